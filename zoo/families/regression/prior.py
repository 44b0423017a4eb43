"""The prior of the effects of covariates, which `overhypotheses` and `lda` share."""

from typing import NamedTuple

import numpy as np

from zoo.contract import Hyperparameter
from zoo.priors import Prior
from zoo.readers.covariates.design import Design


class Names(NamedTuple):
    """What the graph calls the variables of one sort of term, and their first dimensions."""

    scale: str
    variance: str
    coefficient: str
    term_dim: str
    coefficient_dim: str


FIXED = Names("effect_scale", "local_variance", "coefficient", "term", "column")
GROUP_LEVEL = Names("group_scale", "group_variance", "group_effect", "grouping", "level")

DEGREES_OF_FREEDOM = 3.0
"""The degrees of freedom of the effects' Student's t.

They are the fewest that leave an effect with a variance where a level lacks a category.
"""

MONITORS = ("effect_scale", "log_effect_scale", "group_scale", "log_group_scale")
"""A prior is meant to matter to the scale of a term with no effect, or with few groups."""

_MAX_SHAPE = 6
_ENOUGH_CATEGORIES = 36
SCALE_STORY = f"gamma(a, a), a = {_ENOUGH_CATEGORIES} / K kept within 1 and {_MAX_SHAPE}"
GROUP_SCALE = Prior("exponential", (1,))
GROUP_STORY = (
    "A term such as (1 | subject) adds its group's effect to x @ coefficient.\n"
    f"Those effects are like the coefficients, with group_scale ~ {GROUP_SCALE}."
)


def scales(design: Design, categories: int) -> dict[str, Hyperparameter]:
    """Return the hyperparameters for the size of each term's effects, and of any groups'.

    A few categories say little about an `effect_scale`, and those that do not change would shrink
    those that do, so there the prior keeps it from zero. Many categories can determine it, and such
    a prior would only count against small effects. A `group_scale` may always be near zero.

    Parameters
    ----------
    design
        The covariates.
    categories
        The number of categories or topics that have coefficients of their own.
    """
    shape = min(max(_ENOUGH_CATEGORIES / categories, 1), _MAX_SHAPE)
    effect_scale = Prior("gamma", (shape, shape))
    records = {"effect_scale": Hyperparameter(effect_scale, dims=("term",), in_kernel=True)}
    if design.groupings:
        records["group_scale"] = Hyperparameter(GROUP_SCALE, dims=("grouping",), in_kernel=True)
    return records


def scores(categories: int) -> np.ndarray:
    """Return what ordered categories take of a coefficient.

    They span 1, so a coefficient is a change in the log odds of the last against the first.
    """
    return np.linspace(-0.5, 0.5, categories)
