"""A model's exact posterior, against which its samplers are checked."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from zoo.findings import Exact


@dataclass(frozen=True, eq=False)
class Oracle[M, D](ABC):
    """Computes the posterior without a Markov chain. It shares no code with the model's kernel.

    Attributes
    ----------
    model, data
        The model's options, and what it is fitted to.
    description
        How the answer is found, and up to what size; `zoo show` prints it.
    """

    model: M
    data: D

    description: ClassVar[str] = "`zoo exact` gives it."

    @abstractmethod
    def exact(self) -> Exact:
        """Return the posterior mean and sd of the model's quantities.

        Raises
        ------
        NoExactAnswer
            At once, if the data are out of reach.
        """

    def is_quick(self) -> bool:
        """Say whether `exact` takes about a second at most, and so is shown beside every fit."""
        return False
