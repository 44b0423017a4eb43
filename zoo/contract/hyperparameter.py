"""The one record of a hyperparameter."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from zoo.errors import InputError, unknown
from zoo.priors import AnyPrior, Fixed, Prior, Support


@dataclass(frozen=True)
class Hyperparameter:
    """All that is said of one hyperparameter.

    From this follow `--hyperprior NAME=...`, `build(data, NAME=expression)`, the variable or
    constant in the graph, the check of its shape, and whether the kernel or NUTS updates it.

    Attributes
    ----------
    default
        A `Prior` to learn it under, or its value. None for a variable that `declare` makes itself
        unless a user gives an expression, because `--hyperprior` cannot write its prior.
    dims
        If it is learned, it has a value for each label of these dimensions.
    may_vary_by
        The dimensions to which a given value or expression must broadcast, if more than `dims`.
    support
        The kind of number that it is.
    lower
        A bound below which a prior from `--hyperprior` is cut off.
    may_be_improper
        Whether its posterior can be proper under an improper prior.
    in_kernel
        Whether the model's kernel has an update for it. If not, NUTS moves it between sweeps.
    """

    default: Prior | float | np.ndarray | None
    dims: tuple[str, ...] = ()
    may_vary_by: tuple[str, ...] = ()
    support: Support = "positive"
    lower: float = 0.0
    may_be_improper: bool = False
    in_kernel: bool = False

    @property
    def default_prior(self) -> AnyPrior:
        """The default, as a prior even if it is a value."""
        return self.default if isinstance(self.default, Prior) else Fixed(self.default)

    def accepted(self, name: str, prior: Prior) -> Prior:
        """Return a user's prior for this hyperparameter, or refuse one that does not suit it."""
        if not (prior.is_proper or self.may_be_improper):
            raise InputError(
                f"The {prior.family} hyperprior gives {name} no proper posterior here. "
                "Choose another."
            )
        if self.support == "probability" and prior.support != "probability":
            raise InputError(f"{name} is a probability, so its prior is beta(A, B).")
        if self.support != "probability" and prior.support == "probability":
            raise InputError(f"{name} is not a probability, so its prior cannot be {prior}.")
        if self.support == "positive" and prior.support == "real":
            raise InputError(f"{name} is positive, so its prior cannot be {prior}.")
        return replace(prior, lower=self.lower)

    def is_updated_by_kernel(self, prior: Prior) -> bool:
        """Say whether the model's kernel can update this hyperparameter under that prior."""
        return self.in_kernel and prior.in_kernels and prior.support == self.support


def hyperparameter_named(written: str, known: Collection[str]) -> str:
    """Return the name that is meant: the stories call `prior_kappa` just `kappa`."""
    for name in (written, f"prior_{written}"):
        if name in known:
            return name
    if not known:
        raise InputError(f"This model has no hyperparameters, so {written!r} is none of them.")
    raise unknown("hyperparameter", written, known)
