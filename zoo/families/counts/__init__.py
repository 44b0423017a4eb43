"""Dirichlet-multinomial counts in groups.

Group i has the counts `Multinomial(n[i], theta[i])`, where `theta[i] ~ Dirichlet(alpha * beta)`.
The number alpha says how alike the groups are, and beta holds the population's proportions.
Throughout, `a` is a prior count `alpha * beta[k]`. With theta integrated out, a cell that holds n
contributes the term `multichoose(a, n) = a (a + 1) ... (a + n - 1) / n!` to the likelihood, and
each group divides it by `multichoose(alpha, n[i])`.

=========== ==========================================================================
For         Modules
=========== ==========================================================================
Kernels     `concentration`, and `regression` where beta depends on covariates; `evenness`
            learns beta's prior count, whose default is in `prior`
Oracles     `stirling`, `nested_quadrature` and `laplace` integrate beta out; `marginal`
            and `varying` then integrate over alpha
Summaries   `theta` and `new_groups`
=========== ==========================================================================
"""
