"""Predictive checks for an underfitted network: are near rows more alike than it expects?"""

import numpy as np
import xarray as xr

from zoo.families import predictive
from zoo.models.bayesian_mlp.network import Examples, log_probabilities
from zoo.numerics.draws import evenly_spaced, pooled

_MAX_ROWS = 2000
_NEAREST, _ADJACENT = "agreement with nearest row", "agreement along one input"


def of_classes(
    examples: Examples, posterior: xr.Dataset, shares: dict[int, float], rng: np.random.Generator
) -> xr.Dataset:
    """Return the checks. Each replicate comes from an architecture drawn by its share."""
    from scipy.spatial import KDTree

    rows = rng.permutation(len(examples.classes))[:_MAX_ROWS]
    some = examples._replace(inputs=examples.inputs[rows], classes=examples.classes[rows])
    untied = some.inputs + rng.normal(0, 1e-9, some.inputs.shape)
    nearest, orders = KDTree(untied).query(untied, [2])[1][:, 0], untied.argsort(axis=0)

    def statistics(classes: np.ndarray) -> dict[str, float]:
        adjacent = np.diff(classes[orders], axis=0) == 0
        return {_NEAREST: np.mean(classes[nearest] == classes), _ADJACENT: adjacent.mean(0).max()}

    weights = {hidden: pooled(posterior[f"weights_{hidden}"]) for hidden in shares}
    draws = evenly_spaced(posterior.sizes["chain"] * posterior.sizes["draw"], predictive.REPLICATES)
    replicates = []
    for draw in draws:
        hidden = int(rng.choice(list(shares), p=list(shares.values())))
        logs = log_probabilities(some, hidden, weights[hidden][draw])
        replicates.append(statistics((logs + rng.gumbel(size=logs.shape)).argmax(axis=1)))
    note = (
        "The share of rows with the class of the row nearest to them, and of the next row along "
        "the input where that share is greatest."
    )
    return predictive.checks(
        statistics(some.classes),
        replicates,
        note=note
        + f" On {len(rows):,} rows taken at random." * (len(rows) < len(examples.classes)),
        advice=(
            "The network misses a pattern. Raise --hidden, leave --prior-scale to be learned, or "
            "--ignore columns that tell nothing."
        ),
        upper_only=f"{_NEAREST}; {_ADJACENT}",
    )


def is_underfitted(checks: xr.Dataset) -> bool:
    """Say whether the data outdo all of a full set of replicates in some statistic."""
    outdone = checks["observed"] > checks["replicated"].max("replicate")
    return checks.sizes["replicate"] == predictive.REPLICATES and bool(outdone.any())
