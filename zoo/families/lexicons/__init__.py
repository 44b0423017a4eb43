"""Lexicons that link words to objects: their likelihood, sampler, enumeration and summaries."""
