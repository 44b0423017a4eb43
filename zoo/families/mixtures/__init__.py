"""Mixtures of rows whose columns are measurements, categories, ratings and counts.

All that depends on a column's type is in the package `columns`, which says how to add a type.
"""
