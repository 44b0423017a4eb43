"""The mixture's oracle: a sum over all partitions."""

import math
from functools import cached_property
from typing import Any

from zoo.contract import Oracle
from zoo.families.mixtures.cases import MixtureCases
from zoo.families.mixtures.exact import MAX_ROWS, Enumeration
from zoo.findings import Exact


class MixtureOracle(Oracle[Any, MixtureCases]):
    description = (
        f"A sum over all partitions, for the declared truncation: {MAX_ROWS} rows. A learned base "
        "measure is integrated out by importance sampling."
    )

    @cached_property
    def enumeration(self) -> Enumeration:
        """The sum, under the model's options."""
        priors = self.model.priors(self.data)
        coords = self.data.coords
        learned_sizes = {
            name: math.prod(len(coords[dim]) for dim in record.dims)
            for name, record in self.model.hyperparameters(self.data).items()
            if priors[name].is_learned and name != "alpha"
        }
        return Enumeration(
            data=self.data,
            priors=priors,
            learned_sizes=learned_sizes,
            components=self.model.components(self.data),
            finite=self.model.is_finite,
        )

    def exact(self) -> Exact:
        return self.enumeration.posterior()

    def is_quick(self) -> bool:
        return len(self.data.rows) <= (8 if self.enumeration.learned_sizes else 13)
