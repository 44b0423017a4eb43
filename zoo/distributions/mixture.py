"""The rows of a table under a mixture, with each row's component and missing cells summed out.

Each type of column has its density and its simulator in `zoo.families.mixtures.columns`.
"""

from collections.abc import Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from zoo.distributions.compiled import core, differentiable, distribution
from zoo.distributions.normal_wishart import inverse_wishart, log_determinant, normal
from zoo.distributions.simplex import dirichlet
from zoo.families.mixtures.cases import MixtureCases
from zoo.families.mixtures.columns import COLUMN_TYPES, density

BEYOND_PYMC = SimpleNamespace(
    dirichlet=dirichlet,
    inverse_wishart=inverse_wishart,
    log_determinant=log_determinant,
    normal=normal,
)
"""What column types may use of this package when they build a graph."""

_PARAMETER_DIMS = {"log_weights": ("component",)} | {
    name: dims for column_type in COLUMN_TYPES for name, dims in column_type.parameter_dims.items()
}
_LOG_DENSITY = differentiable(density.log_density, density.gradient, inputs=len(_PARAMETER_DIMS))


def _by_name(parameters: tuple[Any, ...]) -> dict[str, Any]:
    named = zip(_PARAMETER_DIMS.items(), parameters, strict=True)
    return {name: core(parameter, len(dims)) for (name, dims), parameter in named}


def _logp(data: MixtureCases, value: Any, dither: Any, *parameters: Any) -> Any:
    cells = [
        columns.encoded(value[:, columns.places], dither[:, columns.places])
        for columns in map(data.of_type, COLUMN_TYPES)
    ]
    log_density = _LOG_DENSITY(*_by_name(parameters).values(), *cells)
    return pt.specify_shape(log_density, value.type.shape[:1])


def _random(data: MixtureCases, dither: np.ndarray, *parameters: Any, rng: Any, size: Any) -> Any:
    named = _by_name(parameters)
    shape = size or dither.shape[:-1]
    weights = np.exp(named["log_weights"])
    z = rng.choice(len(weights), shape, p=weights / weights.sum())
    cells = np.empty((*shape, dither.shape[-1]))
    for columns in (*data.continuous, *data.discrete):
        cells[..., columns.places] = columns.simulate(named, z, rng)
    return cells - dither  # which is NaN at a missing cell


def mixture_rows(
    name: str, data: MixtureCases, log_weights: Any, parameters: Mapping[str, Any]
) -> Any:
    """Add the observed rows to the open model, and return them.

    Parameters
    ----------
    name
        The name of the variable, whose dimensions are `row` and `column`.
    data
        Its cells are what is observed. NaN is a missing cell, and draws lack the same cells. It is
        a measurement plus its `dither` that is normal.
    log_weights
        Of shape (component,).
    parameters
        What `ColumnType.declare` returned, for every type that the data have.
    """
    components = len(pm.modelcontext(None).coords["component"])
    given = {"log_weights": log_weights, **parameters}
    tensors = [
        given.get(parameter, np.empty([components if dim == "component" else 0 for dim in dims]))
        for parameter, dims in _PARAMETER_DIMS.items()
    ]
    shapes = ",".join(f"({','.join(dims)})" for dims in _PARAMETER_DIMS.values())
    dither = np.pad(data.dither, [(0, 0), (0, len(data.levels))])
    return distribution(
        "Mixture",
        name,
        np.where(np.isnan(data.cells), np.nan, dither),
        *tensors,
        logp=partial(_logp, data),
        random=partial(_random, data),
        signature=f"(column),{shapes}->(column)",
        observed=pt.constant(data.cells),  # PyMC would impute the NaNs of a plain array
        dims=("row", "column"),
    )
