"""Saved fits and checkpoints, and the rule on what may be replaced."""
