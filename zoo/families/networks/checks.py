"""Predictive checks for an underfitted network.

If neighbouring rows share a class more often in the data than in replicates from the fit, then
there is a pattern that the network has missed.
"""

import numpy as np
import xarray as xr

from zoo.families import predictive
from zoo.families.networks.averaging import Evidences, architecture_probabilities
from zoo.families.networks.examples import Examples
from zoo.families.networks.network import log_probabilities
from zoo.numerics.draws import evenly_spaced, pooled

_MAX_ROWS = 2000
_NEAREST = "agreement with nearest row"
_ADJACENT = "agreement along one input"


def of_classes(
    examples: Examples, posterior: xr.Dataset, evidences: Evidences, rng: np.random.Generator
) -> xr.Dataset:
    """Return a fit's group `predictive_checks`.

    Parameters
    ----------
    examples
        The fitted rows.
    posterior
        Holds `weights_H` for each architecture H.
    evidences
        Each replicate comes from one architecture, drawn in proportion to its evidence.
    rng
        The source of randomness.
    """
    from scipy.spatial import KDTree

    rows = rng.permutation(len(examples.classes))[:_MAX_ROWS]
    sample = examples._replace(inputs=examples.inputs[rows], classes=examples.classes[rows])
    untied = sample.inputs + rng.normal(0, 1e-9, sample.inputs.shape)
    _, neighbours = KDTree(untied).query(untied, k=[2])  # the very nearest is the row itself
    nearest = neighbours[:, 0]
    order_by_input = untied.argsort(axis=0)

    def statistics(classes: np.ndarray) -> dict[str, float]:
        is_like_next = np.diff(classes[order_by_input], axis=0) == 0
        return {
            _NEAREST: np.mean(classes[nearest] == classes),
            _ADJACENT: is_like_next.mean(axis=0).max(),
        }

    weights = {hidden: pooled(posterior[f"weights_{hidden}"]) for hidden in evidences}
    probabilities = architecture_probabilities(evidences)
    draw_count = posterior.sizes["chain"] * posterior.sizes["draw"]
    replicates = []
    for draw in evenly_spaced(draw_count, predictive.REPLICATES):
        hidden = int(rng.choice(list(evidences), p=probabilities))
        log_by_class = log_probabilities(sample, hidden, weights[hidden][draw])
        # The Gumbel-max trick draws a class for every row at once.
        classes = (log_by_class + rng.gumbel(size=log_by_class.shape)).argmax(axis=1)
        replicates.append(statistics(classes))

    note = (
        "The share of rows with the class of the row nearest to them, and of the next row along "
        "the input where that share is greatest."
    )
    if len(rows) < len(examples.classes):
        note += f" On {len(rows):,} rows taken at random."
    return predictive.checks(
        statistics(sample.classes),
        replicates,
        note=note,
        upper_only=f"{_NEAREST}; {_ADJACENT}",
    )


def is_underfitted(checks: xr.Dataset) -> bool:
    """Say whether a statistic is greater in the data than in all of a full set of replicates."""
    exceeds_all = checks["observed"] > checks["replicated"].max("replicate")
    return checks.sizes["replicate"] == predictive.REPLICATES and bool(exceeds_all.any())
