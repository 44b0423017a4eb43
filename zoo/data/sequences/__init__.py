"""Sentences as sequences of categories."""
