"""The posterior is conjugate, so each draw is independent and a sweep has nothing to do."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from zoo.contract import CollapsedKernel, Kernel, State
from zoo.data.counts import Counts
from zoo.numerics.variates import dirichlet_draws
from zoo.priors import Priors


class ConjugateKernel(CollapsedKernel[Any, Counts]):
    """Draws theta from Dirichlet(prior counts + totals).

    Its state holds only the model's one hyperparameter, which is fixed or moved by NUTS.

    Attributes
    ----------
    base : (categories,) array
        What the hyperparameter is multiplied by to give the prior counts.
    totals : (categories,) array
        The counts, summed over the groups.
    """

    def __init__(self, model: Any, data: Counts, priors: Priors):
        super().__init__(model, data, priors)
        self.base = model.base_measure(data)
        self.totals = data.matrix.sum(axis=0)

    def start(self, rng: np.random.Generator, chain: int) -> State:
        return self.priors.fixed

    def condition(self, state: State, variables: State, rng: np.random.Generator) -> None:
        pass

    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        pass

    def posterior_counts(self, state: State) -> np.ndarray:
        """Return the parameters of theta's Dirichlet posterior, by category."""
        return state[self.model.concentration_name] * self.base + self.totals

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        return {"theta": dirichlet_draws(rng, self.posterior_counts(state))}

    def statistics(self, state: State) -> State:
        return {"totals": self.totals[None]}

    def log_marginal(self, hyper: Mapping[str, Any], statistics: Mapping[str, Any]) -> Any:
        from zoo.distributions.counts import log_probability

        prior_counts = hyper[self.model.concentration_name] * self.base
        return log_probability(statistics["totals"], np.log(prior_counts)).sum()


class ProcessKernel(ConjugateKernel):
    """Under `--new-categories` the draw is the same, but alpha's likelihood is a partition's."""

    def log_marginal(self, hyper: Mapping[str, Any], statistics: Mapping[str, Any]) -> Any:
        import pytensor.tensor as pt

        alpha = pt.sum(hyper["alpha"])
        # Draw i + 1 is divided by alpha + i. A difference of log gammas would fail at a huge alpha.
        divisors = alpha + pt.arange(self.totals.sum())
        return np.count_nonzero(self.totals) * pt.log(alpha) - pt.log(divisors).sum()


class GivenKernel(Kernel[Any, Counts]):
    """Under `--theta` the prior is a point, and so every draw is that point."""

    def start(self, rng: np.random.Generator, chain: int) -> State:
        return {}

    def condition(self, state: State, variables: State, rng: np.random.Generator) -> None:
        pass

    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        pass

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        return {"theta": self.model.given_theta(self.data)}
