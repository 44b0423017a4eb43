"""Counts: negative binomial in a component, under a beta prior."""
