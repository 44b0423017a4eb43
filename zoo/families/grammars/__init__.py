"""Probabilistic grammars: parsing, evidence and search."""
