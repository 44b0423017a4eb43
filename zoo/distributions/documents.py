"""The words of documents that mix topics, with each word's topic summed out."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor.variable import TensorConstant

from zoo.data.corpus import Corpus
from zoo.distributions.compiled import core, distribution


def topic_mixture(name: str, theta: Any, phi: Any, observed: Corpus) -> Any:
    """Declare the word of every token, which is Categorical(theta[its document] @ phi).

    Parameters
    ----------
    name
        Of the variable. Its dimension is `token`, which is added here and has no labels.
    theta : (documents, topics)
    phi : (topics, words)
    observed
        The documents.
    """
    _, words = observed.tokens()
    pm.modelcontext(None).add_coord("token", length=len(words))
    # Neither of these copies the tokens, which may be more than memory holds.
    document = pt.repeat(np.arange(len(observed.documents), dtype=np.int32), observed.lengths)
    constant = TensorConstant(pt.TensorType("int32", words.shape), words.view(np.int32))
    return distribution(
        "TopicMixture",
        name,
        pt.specify_shape(document, len(words)),
        pt.log(theta),
        pt.log(phi),
        logp=_logp,
        random=_random,
        signature="(),(d,k),(k,v)->()",
        dtype="int32",
        observed=constant,
        dims="token",
    )


def _logp(word: Any, document: Any, log_theta: Any, log_phi: Any) -> Any:
    return pt.logsumexp(core(log_theta, 2)[document] + core(log_phi, 2).T[word], axis=-1)


def _random(
    document: np.ndarray, log_theta: Any, log_phi: Any, rng: np.random.Generator, size: Any
) -> np.ndarray:
    document = np.broadcast_to(document, size or document.shape).astype(np.int64)
    topic = _categorical(core(log_theta, 2), document, rng)
    return _categorical(core(log_phi, 2), topic, rng)


def _categorical(logs: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a column for each of `rows`, drawn by that row's log probabilities.

    Row r's running sums are put between r and r + 1, so that one search serves all the rows.
    """
    running = np.cumsum(np.exp(logs), axis=1)
    running = running / running[:, -1:] + np.arange(len(logs))[:, None]
    places = np.searchsorted(running.ravel(), rows + rng.random(rows.shape), side="right")
    return np.minimum(places - rows * logs.shape[1], logs.shape[1] - 1)
