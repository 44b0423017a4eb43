"""Dirichlet-multinomial counts in groups."""
