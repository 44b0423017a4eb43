"""Array machinery that models share."""
