"""Array mathematics that more than one model needs."""
