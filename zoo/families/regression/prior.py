"""The prior of the effects of covariates, which `overhypotheses` and `lda` share."""

from zoo.contract import Hyperparameter
from zoo.priors import Prior

DEGREES_OF_FREEDOM = 3.0
"""The degrees of freedom of the effects' Student's t.

They are the fewest that leave an effect with a variance where a level lacks a category.
"""

MONITORS = ("effect_scale", "log_effect_scale")
"""The prior is meant to hold up the scale of a term that has no effect, so it may move these."""

_MAX_SHAPE = 6
_ENOUGH_CATEGORIES = 36
SCALE_STORY = f"gamma(a, a), a = {_ENOUGH_CATEGORIES} / K kept within 1 and {_MAX_SHAPE}"


def effect_scale(categories: int) -> Hyperparameter:
    """Return the hyperparameter for the size of each term's effects.

    A few categories say little about a scale, and those that do not change would shrink those that
    do, so there the prior keeps it from zero. Many categories can determine it, and such a prior
    would only count against small effects.

    Parameters
    ----------
    categories
        The number of categories or topics.
    """
    shape = min(max(_ENOUGH_CATEGORIES / categories, 1), _MAX_SHAPE)
    return Hyperparameter(Prior("gamma", (shape, shape)), dims=("term",), in_kernel=True)
