"""What is worked out from the draws that a fit keeps whole.

`whole` holds `z`, `v`, `alpha`, `beta`, `gamma` and `beta_prior`, each by chain and draw. An empty
kind's beta is all zeros there.
"""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from zoo.contract import State
from zoo.data.counts import Counts
from zoo.families import predictive
from zoo.families.kinds.cells import Cells, log_likelihoods
from zoo.families.kinds.parameters import draw_simplexes, log_concentrations, log_weights
from zoo.numerics.draws import evenly_spaced, pooled
from zoo.numerics.variates import dirichlet_draws

_POINTWISE_WORK = 2e8
_FEWEST_POINTWISE_DRAWS = 25


def variables(data: Counts, whole: xr.Dataset, pick: int) -> State:
    """Return the graph's variables in one of the pooled draws.

    Its empty kinds get betas from the prior. The draw itself seeds them, so that they are the same
    every time.
    """
    names = "v", "alpha", "beta", "gamma", "beta_prior"
    draw = {name: np.array(pooled(whole[name])[pick]) for name in names}
    rng = np.random.default_rng(draw["v"].view(np.uint64))
    empty = ~draw["beta"].any(axis=1)
    beta_prior = np.full(draw["beta"][empty].shape, draw["beta_prior"])
    draw["beta"][empty] = draw_simplexes(beta_prior, data.starts, rng)
    return draw


def log_likelihood(data: Counts, whole: xr.Dataset) -> xr.Dataset:
    """Return each group's log likelihood, with its kind summed out, in the draws we can afford."""
    cells = Cells.of(data.dense(), data.starts)
    rows = np.arange(len(data.groups))
    chains, draws, kinds, _ = whole["beta"].shape
    work = chains * kinds * (3 * len(cells.counts) + len(cells.row_cells) / 10)
    picks = evenly_spaced(draws, max(_FEWEST_POINTWISE_DRAWS, int(_POINTWISE_WORK / (1 + work))))
    logs = np.empty((chains, len(picks), len(rows)))
    for chain, place in np.ndindex(logs.shape[:2]):
        draw = variables(data, whole, chain * draws + picks[place])
        log_a = log_concentrations(draw["alpha"], draw["beta"], data.starts)
        by_kind = [log_likelihoods(cells, rows, kind) for kind in log_a]
        logs[chain, place] = np.logaddexp.reduce(log_weights(draw["v"])[:, None] + by_kind)
    coords = {"chain": range(chains), "draw": whole["draw"][picks], "group": whole["group"]}
    return xr.Dataset({"counts": (tuple(coords), logs)}, coords)


def predictive_checks(data: Counts, whole: xr.Dataset, rng: np.random.Generator) -> xr.Dataset:
    """Return each feature's checks, in which a group keeps its kind and gets a new theta."""
    z, alpha, beta = (pooled(whole[name]) for name in ("z", "alpha", "beta"))

    def theta(columns: slice, draw: int, rows: np.ndarray) -> np.ndarray:
        kinds = z[draw, rows]
        log_a = log_concentrations(alpha[draw, kinds], beta[draw, kinds], data.starts)
        return dirichlet_draws(rng, np.exp(log_a[:, columns]))

    checks = [
        predictive.of_counts(data.matrix[:, columns], len(z), partial(theta, columns), rng)
        for columns in data.blocks.values()
    ]
    if not data.features:
        return checks[0]
    return xr.concat(checks, pd.Index(list(data.blocks), name="feature", dtype=object))
