"""Utterances, each with the objects that were in view."""
