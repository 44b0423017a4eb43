"""Sentences and transcripts."""
