"""Topics of documents.

Throughout, a token is one occurrence of a word, and `z` holds the topic of every token. `theta` is
each document's proportions of topics and `phi` each topic's probabilities of words. `alpha` and
`eta` are the concentrations of their Dirichlet priors.

============= ==================================================================
`priors`      The priors, as samplers and oracles both take them
`seed_words`  Finding the words that a user wants topics built around
`tokens`      A corpus as flat arrays, and `counts` what is counted from them
`next_words`  The quantity by which tiny corpora are checked
`sampling`    The parts of the Gibbs kernel
`exact`       The oracles, which share no code with those
`summaries`   From the chains to consensus topics, tables, pictures and a verdict
`heldout`     New documents under a fit's topics
============= ==================================================================
"""
