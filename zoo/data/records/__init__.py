"""Cases with numeric and categorical columns."""
