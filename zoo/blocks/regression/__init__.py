"""Regression of shares on covariates, for counts and for topics alike."""
