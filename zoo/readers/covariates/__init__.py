"""Formulas, and the columns that they name."""
