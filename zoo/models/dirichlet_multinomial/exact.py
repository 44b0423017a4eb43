"""Closed forms: the posterior is Dirichlet(prior + totals)."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.special import betaincinv, expit

from zoo.blocks.dirichlet import dirichlet_multinomial_log_pmf, log_multinomial_coefficients
from zoo.data.counts.counts import Counts
from zoo.findings import Evidence, Exact, Table

_METHOD = "closed form"
_OF = {"multinomial": "the counts, in any order", "categorical": "one ordered sequence"}


def posterior(data: Counts, prior: np.ndarray, likelihood: str) -> Exact:
    own, rest = marginals(data, prior)
    total = own + rest
    theta = xr.DataArray(own / total, coords={"category": list(data.categories)})
    sd = theta.copy(data=np.sqrt(own / total * rest / total / (total + 1)))

    shared, separate = _log_evidences(data.matrix, prior)
    orders = log_multinomial_coefficients(data.matrix).sum()
    evidences = {"multinomial": shared, "categorical": shared - orders}
    tables = [_estimates(data, prior)]
    if len(data.groups) > 1:
        left_out = orders if likelihood == "categorical" else 0.0
        tables.append(_bayes_factor(shared - left_out, separate - left_out))
    return Exact(
        mean=xr.Dataset({"theta": theta}),
        sd=xr.Dataset({"theta": sd}),
        evidence=Evidence(float(evidences[likelihood]), 0.0, _METHOD, _OF[likelihood]),
        method=_METHOD,
        tables=tuple(tables),
    )


def marginals(data: Counts, prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each theta's two Beta shapes. Subtracting one from the total could lose the other."""
    own = prior + data.matrix.sum(axis=0)
    before, after = np.cumsum(own)[:-1], np.cumsum(own[::-1])[-2::-1]
    return own, np.r_[0, before] + np.r_[after, 0]


def _log_evidences(counts: sparse.csr_array, prior: np.ndarray) -> tuple[float, float]:
    """Of the counts, if the groups share one theta and if each has its own."""
    totals = sparse.csr_array(counts.sum(axis=0)[None])
    split = log_multinomial_coefficients(counts).sum() - log_multinomial_coefficients(totals)[0]
    shared = dirichlet_multinomial_log_pmf(totals, prior)[0] + split
    return shared, dirichlet_multinomial_log_pmf(counts, prior).sum()


def _estimates(data: Counts, prior: np.ndarray) -> Table:
    totals = data.matrix.sum(axis=0)
    own, rest = marginals(data, prior)
    has_mode = (own >= 1).all() and (own > 1).any()
    frame = pd.DataFrame(
        {
            "count": totals,
            "prior": prior,
            "max_likelihood": totals / totals.sum() if totals.any() else np.nan,
            "mode": (own - 1) / (own - 1).sum() if has_mode else np.nan,
            "mean": own / own.sum(),
            "lower": betaincinv(own, rest, 0.025),
            "upper": betaincinv(own, rest, 0.975),
        },
        index=pd.Index(data.categories, name="category"),
    )
    note = "The mean is also the chance of the next draw; the interval is the central 95%."
    return Table(
        "estimates",
        "Exact estimates",
        frame,
        note if has_mode else f"{note} This posterior has no single mode.",
    )


def _bayes_factor(shared: float, separate: float) -> Table:
    log_factors = np.array([shared - separate, separate - shared])
    frame = pd.DataFrame(
        {
            "log_evidence": [shared, separate],
            "log_bayes_factor": log_factors,
            "probability": expit(log_factors),
        },
        index=pd.Index(["one shared distribution", "each group has its own"], name="hypothesis"),
    )
    note = "Exact, with the same prior for every distribution and even odds beforehand."
    if separate > shared:
        note += " The groups seem to differ, and this model pools them."
    return Table("bayes_factor", "Do the groups share one distribution?", frame, note)
