"""Covariates that move shares: of categories in `overhypotheses`, and of topics in `lda`.

Each term of a formula has some columns of the design matrix, and one scale for the size of its
effects. Each column has a coefficient on each category. A group-level term has an effect on each
category for each of its levels. Here "category" stands for topics too.

=========== ==========================================================================
For         Modules
=========== ==========================================================================
Models      `prior`
Kernels     `sampler` moves the coefficients of a `predictor`, and `scales` their variances
Oracles     `oracle`
Summaries   `effects`, `evidence` and `plots`
=========== ==========================================================================
"""
