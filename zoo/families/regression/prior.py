"""The prior of the effects of covariates, which `overhypotheses` and `lda` share."""

from zoo.contract import Hyperparameter
from zoo.priors import Prior

FREEDOM = 3.0
"""Of the effects' Student's t: the fewest that leave a variance where a level lacks a category."""
MONITORS = ("effect_scale", "log_effect_scale")
"""The prior is meant to hold up the scale of a term that has no effect, so it may move these."""
_MOST_SHAPE = 6
_SHARES_ENOUGH = 36
SCALE_STORY = f"gamma(a, a), a = {_SHARES_ENOUGH} / K kept within 1 and {_MOST_SHAPE}"


def effect_scale(shares: int) -> Hyperparameter:
    """Return the size of each term's effects, on that many categories or topics.

    A few say little of it, and those that do not change would shrink those that do, so the
    prior keeps it from zero. Many can tell it, and would only have small effects denied.
    """
    shape = min(max(_SHARES_ENOUGH / shares, 1), _MOST_SHAPE)
    return Hyperparameter(Prior("gamma", (shape, shape)), dims=("term",), in_kernel=True)
