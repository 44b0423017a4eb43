"""The fit, and the files it is written to."""
