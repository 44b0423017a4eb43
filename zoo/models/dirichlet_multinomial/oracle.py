"""Closed forms: the posterior is Dirichlet(prior + totals)."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.special import betaincinv, softmax

from zoo.data.counts import Counts
from zoo.findings import Evidence, Exact, Table
from zoo.models.dirichlet_multinomial import varying
from zoo.numerics.dirichlet import dirichlet_multinomial_log_pmf, log_multinomial_coefficients

_METHOD = "closed form"
_OF = {"multinomial": "the counts, in any order", "categorical": "one ordered sequence"}


def posterior(data: Counts, prior: np.ndarray, likelihood: str, with_tables: bool) -> Exact:
    own, rest = marginals(data, prior)
    total = own + rest
    theta = xr.DataArray(own / total, coords={"category": list(data.categories)})
    sd = theta.copy(data=np.sqrt(own / total * rest / total / (total + 1)))

    shared, _ = _log_evidences(data.matrix, prior)
    orders = log_multinomial_coefficients(data.matrix).sum()
    evidences = {"multinomial": shared, "categorical": shared - orders}
    tables = [_estimates(data, prior)] if with_tables else []
    if with_tables and len(data.groups) > 1:
        left_out = orders if likelihood == "categorical" else 0.0
        tables.append(_bayes_factor(data.matrix, prior, left_out))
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


def _bayes_factor(counts: sparse.csr_array, prior: np.ndarray, left_out: float) -> Table:
    """`left_out` is the log number of orders, for a likelihood that is of one sequence."""
    names = ["one shared distribution", "each group has its own"]
    logs = pd.Series(_log_evidences(counts, prior), names).rename_axis("hypothesis")
    note = "Exact"
    if between := varying.log_evidence(counts, prior):
        logs["groups vary around a shared mean"] = between[0]
        note += "" if between[1] else " but for the last, which is by Laplace's approximation"
    note += ", with even odds beforehand. Each Bayes factor is against the best of the others."
    note += "" if between else " The table is too large to weigh groups that vary around a mean."
    if logs.argmax():
        note += " The groups seem to differ, and this model pools them; overhypotheses does not."
    note += (
        " To compare treatments or other sets of rows, do not add their rows up, which makes "
        "chance differences look real: fit overhypotheses with --covariates."
    )
    columns = {
        "log_evidence": logs - left_out,
        "log_bayes_factor": [value - logs.drop(name).max() for name, value in logs.items()],
        "probability": softmax(logs.to_numpy()),
    }
    return Table(
        "bayes_factor", "Do the groups share one distribution?", pd.DataFrame(columns), note
    )
