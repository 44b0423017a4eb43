"""Intervals of effects that do not lean on the other categories.

Where most categories do not change with a term, its learned scale is small, and a category with
few counts is then taken not to change either. The posterior's intervals cover on average over the
categories, but miss the effects that there are, which are what a reader looks for. So the chains
go on with every small scale held at a wider one, and an interval is reported that spans both runs'.
"""

from copy import deepcopy
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from zoo.contract import State, Summary
from zoo.data.counts import Counts
from zoo.families.regression.effects import clearest_first
from zoo.priors import Fixed, Priors
from zoo.runtime.progress import progress

WIDE_SCALE = 0.5
"""Under it, 95% of effects are within a factor of 5 for one sd of a covariate."""

_SETTLING_SWEEPS = 30
_DRAWS = 600


def unshrunk_effects(
    summary: Summary[Any, Counts], states: list[State], rng: np.random.Generator
) -> dict[str, xr.Dataset]:
    """Return the group `unshrunk_effects`, by its name.

    There is none if no scale is small, if the user chose the scales' prior, or if a hyperparameter
    needs NUTS.

    Parameters
    ----------
    summary
        The fit's.
    states, rng
        As in `Summary.groups`. The states are not changed.

    Returns
    -------
    dict
        The group holds `lower` and `upper`, the ends of central 95% intervals, by contrast and
        category.
    """
    model = summary.model
    data = summary.data
    priors = model.priors(data)
    records = model.hyperparameters(data)
    if data.is_ordered or "effect_scale" in model.hyperprior_names:
        return {}
    if not all(records[name].is_updated_by_kernel(prior) for name, prior in priors.learned.items()):
        return {}
    learned = summary.idata["posterior"].dataset["effect_scale"].median(("chain", "draw")).values
    if learned.min() >= WIDE_SCALE:
        return {}

    scales = np.maximum(learned, WIDE_SCALE)
    kernel = model.kernel_for(data, Priors(priors | {"effect_scale": Fixed(scales)}))
    design = model.reader.design(data)
    coefficients = []
    with progress("Freeing the rare categories", len(states)) as advance:
        for state in deepcopy(states):
            # The state's coefficients are relative to the scales, and are to stay where they are.
            ratios = state["effect_scale"] / scales
            state["standard"][: len(design.term_of)] *= ratios[design.term_of, None]
            state["effect_scale"] = scales
            kernel.sweep(state, rng, _SETTLING_SWEEPS)
            for _ in range(ceil(_DRAWS / len(states))):
                kernel.sweep(state, rng, 1)
                coefficients.append(kernel.draw(state, rng, ())["coefficient"])
            advance(1)

    draws = np.array(coefficients)
    bounds = {
        name: np.quantile(contrast @ draws, [0.025, 0.975], axis=0)
        for name, contrast in design.linear_contrasts.items()
    }
    lower, upper = np.stack(list(bounds.values()), axis=1)
    dims = "contrast", "category"
    coords = {"contrast": list(bounds), "category": list(data.categories)}
    return {
        "unshrunk_effects": xr.Dataset({"lower": (dims, lower), "upper": (dims, upper)}, coords)
    }


def widened(effects: pd.DataFrame, unshrunk: xr.Dataset) -> pd.DataFrame:
    """Return a table of effects, the clearest first, whose intervals span the unshrunk ones too."""
    rows = pd.MultiIndex.from_arrays([effects.index, effects["category"]])
    bounds = unshrunk.to_dataframe(["contrast", "category"]).loc[rows]
    spanning = effects.assign(
        lower=np.minimum(effects["lower"], bounds["lower"].to_numpy()),
        upper=np.maximum(effects["upper"], bounds["upper"].to_numpy()),
    )
    return clearest_first([spanning.reset_index()])
