"""Ratings and categories: categorical in a component, under a Dirichlet prior."""
