"""Exact posteriors of tiny corpora. Nothing here shares code with the samplers."""
