"""What is diagnosed and checked of a network, in place of its weights.

Hidden units can be swapped and negated, so chains need not agree on a weight. They must agree on
these `figures`: the log likelihood, and then the probability that each of a few rows is given for
the class that it has.
"""

import numpy as np
import xarray as xr

from zoo.data.cases import Cases
from zoo.families.networks.examples import Examples
from zoo.families.networks.network import log_probabilities, of_own_class
from zoo.numerics.draws import evenly_spaced

_ROWS_WATCHED = 6
_DRAWS_AT_ONCE = 20


def figures(examples: Examples, log_by_class: np.ndarray) -> np.ndarray:
    """Return them from log probabilities: (..., rows, classes) gives (..., figures)."""
    by_row = of_own_class(examples, log_by_class)
    watched = np.exp(by_row[..., evenly_spaced(by_row.shape[-1], _ROWS_WATCHED)])
    return np.concatenate([by_row.sum(axis=-1, keepdims=True), watched], axis=-1)


def figures_of_draws(examples: Examples, hidden: int, weights: np.ndarray) -> np.ndarray:
    """Return them from weights: (chains, draws, weights) gives (chains, draws, figures)."""
    blocks = np.array_split(weights, 1 + weights.shape[1] // _DRAWS_AT_ONCE, axis=1)
    parts = [figures(examples, log_probabilities(examples, hidden, block)) for block in blocks]
    return np.concatenate(parts, axis=1)


def labelled(
    data: Cases, by_hidden: dict[int, np.ndarray], leading: tuple[str, ...] = ()
) -> xr.Dataset:
    """Return the figures as the quantities `log_likelihood` and `own_class`.

    Parameters
    ----------
    data
        The fitted rows, for their labels.
    by_hidden
        Each architecture's figures, with the shape (..., figures).
    leading
        The names of the dimensions before the last.
    """
    stacked = np.stack(list(by_hidden.values()), axis=-2)
    rows = [data.rows[row] for row in evenly_spaced(len(data.rows), _ROWS_WATCHED)]
    return xr.Dataset(
        {
            "log_likelihood": ((*leading, "hidden"), stacked[..., 0]),
            "own_class": ((*leading, "hidden", "row"), stacked[..., 1:]),
        },
        coords={"hidden": list(by_hidden), "row": rows},
    )
