"""Closed forms: the posterior is Dirichlet(prior counts + totals)."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.special import betaincinv, softmax

from zoo.contract import Oracle
from zoo.data.counts import Counts
from zoo.families.counts import varying
from zoo.families.marginals import Dirichlets
from zoo.families.oracles import over_hyperparameter
from zoo.findings import Evidence, Exact, Table
from zoo.models.dirichlet_multinomial.pairs import beta_marginals, pairs_of
from zoo.numerics.dirichlet import dirichlet_multinomial_log_pmf, log_multinomial_coefficients

SHARED = "one shared distribution"
_METHOD = "closed form"
_EVIDENCE_OF = {"multinomial": "the counts, in any order", "categorical": "one ordered sequence"}


class ConjugateOracle(Oracle[Any, Counts]):
    """The closed form. A learned hyperparameter is integrated out by quadrature."""

    description = "Closed form, at any size."

    def exact(self) -> Exact:
        name = self.model.concentration_name
        prior = self.model.priors(self.data)[name]
        base = self.model.base_measure(self.data)
        answer = over_hyperparameter(lambda value: self._given(value * base), name, prior)
        if prior.is_learned:
            return answer
        prior_counts = prior.value * base
        pairs = pairs_of(self.model, self.data, prior_counts)
        tables = [pairs.table()] if pairs else []
        return replace(answer, tables=(*tables, *self.tables(prior_counts)))

    def is_quick(self) -> bool:
        return not self.model.hyperprior

    def tables(self, prior_counts: np.ndarray) -> list[Table]:
        """Return the estimates under these prior counts and, for several groups, Bayes factors."""
        tables = [_estimates(self.data, prior_counts)]
        if len(self.data.groups) > 1:
            tables.append(_bayes_factors(self.data.matrix, prior_counts, self._log_orders()))
        return tables

    def _given(self, prior_counts: np.ndarray) -> Exact:
        a, b = beta_marginals(prior_counts + self.data.matrix.sum(axis=0))
        total = a + b
        mean = xr.DataArray(a / total, coords={"category": list(self.data.categories)})
        sd = mean.copy(data=np.sqrt(a / total * b / total / (total + 1)))
        log_evidence = _log_evidence_if_shared(self.data.matrix, prior_counts) - self._log_orders()
        return Exact(
            mean=xr.Dataset({"theta": mean}),
            sd=xr.Dataset({"theta": sd}),
            evidence=Evidence(
                float(log_evidence), 0.0, _METHOD, _EVIDENCE_OF[self.model.likelihood]
            ),
            method=_METHOD,
            distributions={"theta": Dirichlets(np.ones(1), a[None], np.array([0, len(a)]))},
        )

    def _log_orders(self) -> float:
        """Return the log of how many of the likelihood's outcomes give these counts."""
        if self.model.likelihood == "multinomial":
            return 0.0
        return log_multinomial_coefficients(self.data.matrix).sum()


def _log_evidence_if_shared(counts: sparse.csr_array, prior_counts: np.ndarray) -> float:
    """Return the log probability of the totals, and of their being so divided between groups."""
    totals = sparse.csr_array(counts.sum(axis=0)[None])
    division = log_multinomial_coefficients(counts).sum() - log_multinomial_coefficients(totals)[0]
    return dirichlet_multinomial_log_pmf(totals, prior_counts)[0] + division


def _estimates(data: Counts, prior_counts: np.ndarray) -> Table:
    totals = data.matrix.sum(axis=0)
    a, b = beta_marginals(prior_counts + totals)
    has_mode = (a >= 1).all() and (a > 1).any()
    frame = pd.DataFrame(
        {
            "count": totals,
            "prior": prior_counts,
            "max_likelihood": totals / totals.sum() if totals.any() else np.nan,
            "mode": (a - 1) / (a - 1).sum() if has_mode else np.nan,
            "mean": a / a.sum(),
            "lower": betaincinv(a, b, 0.025),
            "upper": betaincinv(a, b, 0.975),
        },
        index=pd.Index(data.categories, name="category"),
    )
    note = "The mean is also the probability of the next draw; the interval is the central 95%."
    if not has_mode:
        note += " This posterior has no single mode."
    title = "Exact estimates" + (", with the rows pooled" if len(data.groups) > 1 else "")
    return Table("estimates", title, frame, note)


def _bayes_factors(counts: sparse.csr_array, prior_counts: np.ndarray, log_orders: float) -> Table:
    """Weigh the ways in which groups may differ. `log_orders` is taken from each log evidence."""
    by_hypothesis = {
        SHARED: _log_evidence_if_shared(counts, prior_counts),
        "each group has its own": dirichlet_multinomial_log_pmf(counts, prior_counts).sum(),
    }
    if_varying = varying.log_evidence(counts, prior_counts)
    if if_varying:
        by_hypothesis["groups vary around a shared mean"] = if_varying.value
    logs = pd.Series(by_hypothesis).rename_axis("hypothesis")

    note = "Exact"
    if if_varying and not if_varying.is_exact:
        note += " but for the last, which is by Laplace's approximation"
    note += ", with even odds beforehand. Each Bayes factor is against the best of the others."
    if not if_varying:
        note += " The table is too large to weigh groups that vary around a mean."
    if logs.idxmax() != SHARED:
        note += " The groups seem to differ, and the estimates pool them; overhypotheses does not."
    note += (
        " To compare treatments or other sets of rows, do not add their rows up, which makes "
        "chance differences look real: fit overhypotheses with --covariates."
    )
    columns = {
        "log_evidence": logs - log_orders,
        "log_bayes_factor": [value - logs.drop(name).max() for name, value in logs.items()],
        "probability": softmax(logs.to_numpy()),
    }
    title = "Do the groups share one distribution?"
    return Table("bayes_factor", title, pd.DataFrame(columns), note)
