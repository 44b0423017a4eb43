"""Sentences, as sequences of categories.

`reader` holds the options. `transcripts` reads tagged speech, `plain` reads lines, tables and
lists, and `categories` turns the tags of either into categories.
"""
