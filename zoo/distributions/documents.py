"""The words of documents that mix topics, with each word's topic summed out."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor.variable import TensorConstant

from zoo.distributions.compiled import core, distribution


def _logp(word: Any, document: Any, log_theta: Any, log_phi: Any) -> Any:
    return pt.logsumexp(core(log_theta, 2)[document] + core(log_phi, 2).T[word], axis=-1)


def _categorical(logs: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a column for each of `rows`, by one search through all the rows' running sums."""
    running = np.cumsum(np.exp(logs), axis=1)
    running = running / running[:, -1:] + np.arange(len(logs))[:, None]
    found = np.searchsorted(running.ravel(), rows + rng.random(rows.shape), side="right")
    return np.minimum(found - rows * logs.shape[1], logs.shape[1] - 1)


def _random(
    document: np.ndarray, log_theta: Any, log_phi: Any, rng: np.random.Generator, size: Any
) -> np.ndarray:
    document = np.broadcast_to(document, size or document.shape).astype(np.int64)
    return _categorical(core(log_phi, 2), _categorical(core(log_theta, 2), document, rng), rng)


def topic_mixture(
    name: str, lengths: np.ndarray, theta: Any, phi: Any, observed: np.ndarray, dims: str
) -> Any:
    """Return the observed word of every token, given how many tokens each document has."""
    # Neither of these copies the tokens, which may be more than memory holds.
    document = pt.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    document = pt.specify_shape(document, len(observed))
    ids = observed.astype(np.uint32, copy=False).view(np.int32)
    words = TensorConstant(pt.TensorType("int32", observed.shape), ids)
    return distribution(
        "TopicMixture",
        name,
        document,
        pt.log(theta),
        pt.log(phi),
        logp=_logp,
        random=_random,
        signature="(),(d,k),(k,v)->()",
        dtype="int32",
        observed=words,
        dims=dims,
    )
