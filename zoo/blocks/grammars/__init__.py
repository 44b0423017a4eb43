"""Grammars: parsing, the inside algorithm, and the search for one."""
