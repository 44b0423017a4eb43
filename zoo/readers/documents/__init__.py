"""Documents, as text or as counts of words."""
