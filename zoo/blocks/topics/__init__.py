"""Sweeps over the topics of tokens, and what follows from them."""
