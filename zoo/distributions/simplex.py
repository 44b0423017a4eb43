"""Dirichlet variables that stay accurate where probabilities underflow."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import SimplexTransform, Transform

from zoo.distributions.compiled import distribution


class LogSpaceSimplex(SimplexTransform):
    """PyMC's coordinates for a simplex, with probabilities written as the exp of their logs.

    PyTensor then cancels that exp with the log in the density. With PyMC's own transform a
    probability below 1e-308 becomes 0 and its log density -inf, which cuts off half of a
    Dirichlet(0.001).
    """

    def backward(self, value: Any, *inputs: Any) -> Any:
        logs = pt.concatenate([value, -pt.sum(value, -1, keepdims=True)], axis=-1)
        return pt.exp(logs - pt.logsumexp(logs, axis=-1, keepdims=True))


class _Standardised(LogSpaceSimplex):
    """Those coordinates in units of their prior sd, which ranges from 1 / a to 1 / sqrt(a).

    Here a is the concentration. If it varies widely, and few data inform the Dirichlet, then the
    posterior in the plain coordinates is a funnel.
    """

    def _moments(self, a: Any) -> tuple[Any, Any]:
        """Return roughly the prior mean and sd of the coordinates, which are centred log gammas.

        Any smooth functions would be valid. These are close to digamma and trigamma.
        """
        size = a.shape[-1]
        means = pt.log(a + 0.5) - 1 / a
        variances = 1 / (a + 0.5) + 1 / a**2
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
    """Simplexes laid end to end. The coordinates are log ratios to each block's last element.

    Attributes
    ----------
    block : (elements,)
        The block that each element is in.
    free, last : (coordinates,)
        For each coordinate, the elements that are its ratio's numerator and denominator.
    coordinate : (elements,)
        Each element's coordinate. For a block's last element it is one past the end.
    members : (blocks, longest block)
        Each block's elements, padded with one past the end.
    """

    name = "ratios"
    ndim_supp = 1

    def __init__(self, starts: np.ndarray):
        sizes = np.diff(starts)
        self.block = np.repeat(np.arange(len(sizes)), sizes)
        self.free = np.delete(np.arange(starts[-1]), starts[1:] - 1)
        self.last = starts[1:][self.block[self.free]] - 1
        self.coordinate = np.full(starts[-1], len(self.free))
        self.coordinate[self.free] = np.arange(len(self.free))
        offsets = np.arange(sizes.max())
        self.members = np.where(offsets < sizes[:, None], starts[:-1, None] + offsets, starts[-1])

    def by_block(self, values: Any, padding: float) -> Any:
        """Return (..., elements) as (..., blocks, longest block), with short blocks padded."""
        return _padded(values, padding)[..., self.members]

    def _log_probabilities(self, value: Any) -> Any:
        logs = _padded(value, 0.0)[..., self.coordinate]
        return logs - pt.logsumexp(self.by_block(logs, -1e300), axis=-1)[..., self.block]

    def forward(self, value: Any, *inputs: Any) -> Any:
        return pt.log(value)[..., self.free] - pt.log(value)[..., self.last]

    def backward(self, value: Any, *inputs: Any) -> Any:
        return pt.exp(self._log_probabilities(value))

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return self._log_probabilities(value).sum(axis=-1)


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
    """Simulate Dirichlets laid end to end, from SciPy's log-gamma draws, which cannot underflow.

    Parameters
    ----------
    starts : (blocks + 1,)
        Block b is from `starts[b]` up to `starts[b + 1]`.
    concentration : (..., elements)
        Those of all the blocks, end to end.
    rng
        The source of randomness.
    size
        The leading shape of the result; by default, the concentration's.

    Returns
    -------
    (..., elements)
        Probabilities that sum to 1 in each block. None is exactly 0.
    """
    from scipy.stats import loggamma

    shape = concentration.shape if size is None else (*size, concentration.shape[-1])
    logs = loggamma.rvs(np.maximum(concentration, 1e-300), size=shape, random_state=rng)
    # Each block's largest is subtracted before its total is, or huge logs would round that away.
    for reduction in (np.maximum, np.logaddexp):
        by_block = reduction.reduceat(logs, starts[:-1], axis=-1)
        logs = logs - np.repeat(by_block, np.diff(starts), axis=-1)
    return np.maximum(np.exp(logs), np.finfo(float).tiny)


def dirichlet(
    name: str,
    concentration: Any,
    dims: str | tuple[str, ...],
    starts: np.ndarray | None = None,
    *,
    standardised: bool = False,
) -> Any:
    """Add a Dirichlet variable to the open `pm.Model`, and return it.

    Parameters
    ----------
    name
        The variable's name.
    concentration
        A number, an array or a tensor that broadcasts to `dims`.
    dims
        The variable's dimensions. The probabilities lie along the last.
    starts : (blocks + 1,), optional
        Makes it several Dirichlets laid end to end: block b is from `starts[b]` up to
        `starts[b + 1]`.
    standardised
        Whether NUTS moves it in units of its prior sd, which helps where the concentration varies
        widely. It has no effect on several blocks.
    """
    last_dim = dims if isinstance(dims, str) else dims[-1]
    size = len(pm.modelcontext(None).coords[last_dim])
    concentration = concentration * pt.ones(size, "float64")
    if starts is None:
        starts = np.array([0, size])
    if size > 1 and len(starts) == 2:
        transform = _Standardised() if standardised else LogSpaceSimplex()
        return pm.Dirichlet(name, concentration, dims=dims, default_transform=transform)
    blocks = _Blocks(starts)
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
