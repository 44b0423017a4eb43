"""The PyMC model, with assignments and missing cells summed out. Importing this imports PyMC."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from zoo.data.records.records import Records
from zoo.distributions.simplex import dirichlet
from zoo.models.dp_mixture.components import level_groups, level_ids
from zoo.models.dp_mixture.priors import Priors


def declare(data: Records, priors: Priors) -> pm.Model:
    count = priors.truncation
    coords = {"row": data.rows, "component": range(1, count + 1), "stick": range(1, count)}
    with pm.Model(coords=coords) as model:
        alpha = priors.alpha or pm.Exponential("alpha", 1)
        v = pm.Beta("v", 1, alpha, dims="stick")
        log_weights = pt.join(0, pt.log(v), [0]) + pt.join(0, [0], pt.cumsum(pt.log1p(-v)))
        pm.Deterministic("weights", pt.exp(log_weights), dims="component")

        log_joint = log_weights + priors.log_jacobians(data)[:, None]
        if data.numeric:
            log_joint += _log_normal(priors.standardised(data), *_normal_components(data, priors))
        levels = level_ids(data)
        for name, group in level_groups(data).items():
            dims = ("component", f"{name}_column", f"{name}_level")
            model.add_coords({dims[1]: range(len(group)), dims[2]: range(group.shape[1])})
            chances = dirichlet(name, np.full(group.shape[1], priors.feature), dims=dims)
            columns = np.searchsorted(data.level_starts, group[:, 0])
            picked = pt.log(chances)[:, np.arange(len(group)), data.codes[:, columns]]
            log_joint += (picked * (levels[:, columns] >= 0)).sum(axis=2).T

        # The rows' cells are constants of the graph; each row is observed once.
        pm.CustomDist(
            "rows",
            pt.logsumexp(log_joint, axis=1),
            logp=lambda times, log_density: times * log_density,
            observed=np.ones(len(data.rows)),
            dims="row",
        )
    return model


def _normal_components(data: Records, priors: Priors) -> tuple[Any, Any, Any]:
    """Sigma ~ InverseWishart(df, I) by Bartlett's decomposition, and mu ~ Normal(0, Sigma / kappa).

    Returns A, where the precision is A A'; A' mu; and the log determinant of A.
    """
    columns = len(data.numeric)
    lower = np.tril_indices(columns, -1)
    pm.modelcontext(None).add_coords({"column": data.numeric, "below": range(len(lower[0]))})
    dims = ("component", "column")
    diagonal = pm.ChiSquared("precision_diagonal", priors.df - np.arange(columns), dims=dims)
    factors = pt.sqrt(diagonal)[:, :, None] * np.eye(columns)
    if columns > 1:
        factors = factors[:, *lower].set(pm.Normal("precision_lower", dims=("component", "below")))
    shifts = pm.Normal("offset", dims=dims) / np.sqrt(priors.kappa)
    return factors, shifts, pt.log(diagonal).sum(axis=1) / 2


def _log_normal(x: np.ndarray, factors: Any, shifts: Any, log_scale: Any) -> Any:
    """By row and component. Integrating a value out projects its direction out of the residual."""
    missing = np.isnan(x)
    residuals = pt.tensordot(np.nan_to_num(x), factors, [[1], [1]]) - shifts
    log_scale = log_scale - np.log(2 * np.pi) / 2 * (~missing).sum(axis=1, keepdims=True)
    units: list[Any] = []
    for column in np.flatnonzero(missing.any(axis=0)):
        direction, is_missing = factors[:, column], missing[:, column, None]
        for unit in units:
            direction -= (direction * unit).sum(axis=-1, keepdims=True) * unit
        length = pt.sqrt((direction**2).sum(axis=-1))
        units.append(direction * (is_missing / length)[..., None])
        residuals -= (residuals * units[-1]).sum(axis=-1, keepdims=True) * units[-1]
        log_scale -= is_missing * pt.log(length)
    return log_scale - (residuals**2).sum(axis=-1) / 2
