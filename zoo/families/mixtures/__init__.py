"""Mixtures of rows whose columns are measurements, categories, ratings and counts."""
