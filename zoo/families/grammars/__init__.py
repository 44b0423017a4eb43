"""Probabilistic context-free grammars: parsing, inference, search and comparison.

======================================== =====================================================
Modules                                  Job
======================================== =====================================================
`rules`, `grammar`, `notation`           What a grammar is, its prior, and its text
`corpus`, `reader`                       The data, with the candidate grammars
`substrings`, `parsing`, `cycles`        Parse a corpus once, into a `forest`
`inside`, `trees`                        Sum over, sample and read out the forest's trees
`problem`, `variational`, `gibbs`        One grammar's posterior, approximated and sampled
`enumeration`                            The same posterior exactly, for the oracle
`coverage`                               Extend or trim a grammar to suit a corpus
`search`                                 Find good grammars of each type
`comparison`                             Weigh the candidates, and say which type wins
`simulation`, `replicates`, `prediction` Draw sentences, check a fit by them, and judge new ones
======================================== =====================================================

Throughout, a rule's *uses* are the number of times that the corpus's trees apply it, or the
expectation of that number. They are sufficient for the rule probabilities.
"""
