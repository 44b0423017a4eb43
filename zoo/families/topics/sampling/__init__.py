"""The parts of a topic model's Gibbs kernel.

A kernel takes one of each kind, and any go together but shards and covariates:

============ ======================================= ============================================
Part         Job                                     Kinds
============ ======================================= ============================================
Sweeper      Redraws the topic of every token        Four in `sweepers`, and one in `sharded`
Alpha update Moves the prior of the documents        `alpha`, or `regression` with covariates
Eta update   Moves the prior of the topics           In `eta`: plain, or with a jump
Assignments  Counts z, wherever it is held           `assignments` here, or `sharded` on workers
============ ======================================= ============================================

`starting` gives a chain its first state, and `tally` keeps what the summaries need of its draws.
"""
