"""Helpers that know nothing of statistics: drawing, progress bars and running tasks."""
