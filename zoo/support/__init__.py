"""Helpers that know nothing of statistics: drawing, progress bars, tasks and spooled arrays."""
