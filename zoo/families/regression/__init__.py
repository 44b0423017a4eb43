"""Covariates that move proportions."""
