"""Counts of categories in groups."""
