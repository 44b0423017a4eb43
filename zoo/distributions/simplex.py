"""Dirichlet variables that stay accurate where probabilities underflow."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import SimplexTransform, Transform

from zoo.distributions.compiled import distribution


class LogSpaceSimplex(SimplexTransform):
    """PyMC's coordinates, written so that PyTensor cancels the log of the density with this exp.

    With the stock transform a probability below 1e-308 becomes 0 and its density -inf, which
    cuts off half of a Dirichlet(0.001).
    """

    def backward(self, value: Any, *inputs: Any) -> Any:
        logs = pt.concatenate([value, -pt.sum(value, -1, keepdims=True)], axis=-1)
        return pt.exp(logs - pt.logsumexp(logs, axis=-1, keepdims=True))


class _Standardised(LogSpaceSimplex):
    """Those coordinates in units of their prior sd, which ranges from 1 / a to 1 / sqrt(a).

    Where few data inform a Dirichlet, a concentration that varies widely is otherwise a funnel.
    """

    def _moments(self, a: Any) -> tuple[Any, Any]:
        """Any smooth functions would do, and these are close to digamma's and trigamma's."""
        means, variances, size = pt.log(a + 0.5) - 1 / a, 1 / (a + 0.5) + 1 / a**2, a.shape[-1]
        variances = variances * (1 - 2 / size) + variances.sum(axis=-1, keepdims=True) / size**2
        return (means - means.mean(axis=-1, keepdims=True))[..., :-1], pt.sqrt(variances[..., :-1])

    def forward(self, value: Any, *inputs: Any) -> Any:
        mean, sd = self._moments(inputs[-1])
        return (super().forward(value) - mean) / sd

    def backward(self, value: Any, *inputs: Any) -> Any:
        mean, sd = self._moments(inputs[-1])
        return super().backward(mean + sd * value)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        mean, sd = self._moments(inputs[-1])
        return super().log_jac_det(mean + sd * value) + pt.log(sd).sum(axis=-1)


class _Blocks(Transform):
    """Simplexes laid end to end, in the log ratios of each one's elements to its last."""

    name, ndim_supp = "ratios", 1

    def __init__(self, starts: np.ndarray):
        sizes = np.diff(starts)
        self.block = np.repeat(np.arange(len(sizes)), sizes)
        self.free = np.delete(np.arange(starts[-1]), starts[1:] - 1)
        self.last = starts[1:][self.block[self.free]] - 1
        self.places = np.full(starts[-1], len(self.free))
        self.places[self.free] = np.arange(len(self.free))
        steps = np.arange(sizes.max())
        self.members = np.where(steps < sizes[:, None], starts[:-1, None] + steps, starts[-1])

    def by_block(self, values: Any, padding: float) -> Any:
        return _padded(values, padding)[..., self.members]

    def _logs(self, value: Any) -> Any:
        logs = _padded(value, 0.0)[..., self.places]
        return logs - pt.logsumexp(self.by_block(logs, -1e300), axis=-1)[..., self.block]

    def forward(self, value: Any, *inputs: Any) -> Any:
        return pt.log(value)[..., self.free] - pt.log(value)[..., self.last]

    def backward(self, value: Any, *inputs: Any) -> Any:
        return pt.exp(self._logs(value))

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return self._logs(value).sum(axis=-1)


def _padded(values: Any, padding: float) -> Any:
    return pt.concatenate([values, pt.full((*values.shape[:-1], 1), padding, "float64")], axis=-1)


def _logp(blocks: _Blocks, value: Any, concentration: Any) -> Any:
    totals = blocks.by_block(concentration, 0.0).sum(axis=-1)
    terms = (concentration - 1) * pt.log(value) - pt.gammaln(concentration)
    return terms.sum(axis=-1) + pt.gammaln(totals).sum(axis=-1)


def _mean(blocks: _Blocks, variable: Any, size: Any, concentration: Any) -> Any:
    totals = blocks.by_block(concentration, 0.0).sum(axis=-1)[..., blocks.block]
    return pt.broadcast_to(concentration / totals, variable.shape)


def random_simplexes(
    starts: np.ndarray, concentration: np.ndarray, rng: np.random.Generator, size: Any = None
) -> np.ndarray:
    """Return draws of Dirichlets laid end to end, by SciPy's log-gamma, which cannot underflow."""
    from scipy.stats import loggamma

    shape = concentration.shape if size is None else (*size, concentration.shape[-1])
    logs = loggamma.rvs(np.maximum(concentration, 1e-300), size=shape, random_state=rng)
    for reduce in (np.maximum, np.logaddexp):
        logs = logs - np.repeat(reduce.reduceat(logs, starts[:-1], -1), np.diff(starts), -1)
    return np.maximum(np.exp(logs), np.finfo(float).tiny)


def dirichlet(
    name: str,
    concentration: Any,
    dims: str | tuple[str, ...],
    starts: np.ndarray | None = None,
    standardised: bool = False,
) -> Any:
    """Return a Dirichlet over the last of `dims`, to whose length the concentration is broadcast.

    With `starts` it is several, laid end to end: block b is from `starts[b]` to `starts[b + 1]`.
    A single one may be `standardised`, which helps NUTS where its concentration varies widely.
    """
    size = len(pm.modelcontext(None).coords[dims if isinstance(dims, str) else dims[-1]])
    concentration = concentration * pt.ones(size, "float64")
    if size > 1 and (starts is None or len(starts) == 2):
        transform = _Standardised() if standardised else LogSpaceSimplex()
        return pm.Dirichlet(name, concentration, dims=dims, default_transform=transform)
    blocks = _Blocks(starts := np.array([0, size]) if starts is None else starts)
    return distribution(
        "Dirichlets",
        name,
        concentration,
        logp=partial(_logp, blocks),
        random=partial(random_simplexes, starts),
        support_point=partial(_mean, blocks),
        signature="(k)->(k)",
        default_transform=blocks,
        dims=dims,
    )
