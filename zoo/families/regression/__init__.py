"""Covariates that move shares: of categories in `overhypotheses`, and of topics in `lda`.

Each term of a formula has some columns of the design matrix, and one scale for the size of its
effects. Each column has a coefficient on each category. Here "category" stands for topics too.

=========== ==========================================================================
For         Modules
=========== ==========================================================================
Models      `prior`
Kernels     `sampler` moves the coefficients, and `scales` their prior variances
Oracles     `oracle`
Summaries   `effects`, `evidence` and `plots`
=========== ==========================================================================
"""
