"""Tables with one case in each row."""
