"""The oracle: every lexicon, and within each situation every intention.

With learned fillers the likelihood is a polynomial in their frequencies, whose terms have known
means under the Dirichlet. It is a polynomial in `referential` too, so Gauss-Jacobi nodes are exact.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import logsumexp, roots_sh_jacobi

from zoo.data.situations import Situations
from zoo.errors import NoExactAnswer
from zoo.families.oracles import over_hyperparameter
from zoo.findings import Evidence, Exact
from zoo.priors import Prior, Priors

_MAX_LINKS, _MAX_SECONDS, _MAX_VALUES = 20, 40, 2e7
_SECONDS_A_VALUE, _SECONDS_A_STEP, _NODES = 1e-8, 2e-5, 200


def _integrated(priors: Priors) -> list[str]:
    return [k for k, v in priors.items() if isinstance(v, Prior) and k != "referential"]


def seconds(data: Situations, priors: Priors) -> float:
    """Return a rough forecast of the time taken, the same on every machine."""
    if math.prod(data.shape) > _MAX_LINKS or len(_integrated(priors)) > 1:
        return np.inf
    nodes = len(data.tokens) // 2 + 2 if isinstance(priors["referential"], Prior) else 1
    terms = np.prod(np.bincount(data.tokens) + 1.0) if "eta" in priors else 1
    if (values := 2.0 ** math.prod(data.shape) * terms) * nodes > _MAX_VALUES:
        return np.inf
    steps = 2.0 ** (data.scenes >= 0).sum(axis=1) @ (data.utterances >= 0).sum(axis=1)
    steps *= _NODES if "kappa" in _integrated(priors) else 1
    steps += _NODES * len(_integrated(priors))
    return nodes * steps * (_SECONDS_A_STEP + _SECONDS_A_VALUE * values)


def _intentions(link: np.ndarray, scene: np.ndarray, words: np.ndarray) -> Iterator[Any]:
    """Yield, by lexicon, the chance that an attempt to refer finds a name, and finds each word."""
    names = link[:, :, scene].sum(axis=1, dtype=np.int8)
    naming = link[:, words[:, None], scene] / np.maximum(names, 1)[:, None]
    for is_intended in product((0, 1), repeat=len(scene)):
        aims = np.array(is_intended) / max(1, sum(is_intended))
        yield (names > 0) @ aims, (naming @ aims).T


def _likelihoods(
    data: Situations, link: np.ndarray, referential: float, kappa: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return by lexicon a log scale, and the coefficient of each power of the frequencies.

    With uniform fillers there is just the constant term.
    """
    powers = tuple(np.bincount(data.tokens, minlength=link.shape[1]) + 1) if kappa is None else ()
    terms, scale = np.zeros((*powers, len(link))), np.zeros(len(link))
    terms[(0,) * len(powers)] = 1
    if kappa is not None:
        filler = np.where(link.any(axis=2), kappa, 1.0)
        filler /= filler.sum(axis=1, keepdims=True)
    for said, seen in zip(data.utterances, data.scenes, strict=True):
        words, scene, total = said[said >= 0], seen[seen >= 0], np.zeros_like(terms)
        for finds_name, finds_word in _intentions(link, scene, words):
            given = terms
            for word, as_name in zip(words, finds_word, strict=True):
                as_filler = np.roll(given, 1, word) if kappa is None else given * filler[:, word]
                given = (1 - referential * finds_name) * as_filler + referential * as_name * given
            total += given / 2 ** len(scene)
        size = np.maximum(total.reshape(-1, len(link)).sum(axis=0), 1e-300)
        terms, scale = total / size, scale + np.log(size)
    return scale, terms.reshape(-1, len(link))


def _log_moments(data: Situations, eta: float) -> np.ndarray:
    """Return the log of the Dirichlet's mean of each product of powers."""

    def log_rising(start: float, most: Any) -> np.ndarray:
        return np.concatenate([[0], np.cumsum(np.log(start + np.arange(most)))])

    counts = np.bincount(data.tokens, minlength=len(data.words))
    powers = np.indices(tuple(counts + 1)).reshape(len(counts), -1)
    above = log_rising(eta, counts.max())[powers].sum(axis=0)
    return above - log_rising(eta * len(counts), counts.sum())[powers.sum(axis=0)]


def posterior(data: Situations, priors: Priors) -> Exact:
    if seconds(data, priors) > _MAX_SECONDS:
        raise NoExactAnswer(
            f"These data are beyond the oracle, which handles up to {_MAX_LINKS} possible links "
            "with --fillers uniform, and about 10 in a dozen tokens with learned fillers. It can "
            "learn one hyperparameter besides referential. Sample them with `zoo fit`."
        )
    links = math.prod(data.shape)
    flat = np.indices((2,) * links, np.int8).reshape(links, -1).T
    link, sizes = flat.reshape(-1, *data.shape), flat.sum(axis=1)
    if isinstance(prior := priors["referential"], Prior):
        a, b = prior.parameters
        nodes, node_weights = roots_sh_jacobi(len(data.tokens) // 2 + 2, a + b - 1, a)
    else:
        nodes, node_weights = prior[None], np.ones(1)

    @lru_cache(1)
    def likelihoods(kappa: float | None) -> list[tuple[np.ndarray, np.ndarray]]:
        return [_likelihoods(data, link, node, kappa) for node in nodes]

    def exact_at(link_cost: float, kappa: float | None = None, eta: float | None = None) -> Exact:
        moments = np.zeros(1) if eta is None else _log_moments(data, eta)
        with np.errstate(divide="ignore"):
            means = np.exp(moments - moments.max())
            logs = np.array([scale + np.log(means @ terms) for scale, terms in likelihoods(kappa)])
        logs += moments.max() + np.log(node_weights / node_weights.sum())[:, None]
        logs -= link_cost * sizes + links * np.logaddexp(0, -link_cost)
        weights = np.exp(logs - (evidence := logsumexp(logs)))
        by_lexicon = weights.sum(axis=0)
        on = np.array([by_lexicon @ column for column in flat.T]).reshape(data.shape)
        coords = {"word": list(data.words), "object": list(data.objects)}
        mean = xr.Dataset({"link": (tuple(coords), on)}, coords)
        sd = np.sqrt(abs(mean * (1 - mean)))
        scalars = {"n_links": (sizes, by_lexicon)}
        scalars |= {"referential": (nodes, weights.sum(axis=1))} if len(nodes) > 1 else {}
        for name, (values, chances) in scalars.items():
            mean[name] = centre = chances @ values
            sd[name] = np.sqrt(chances @ (values - centre) ** 2)
        method = f"enumeration of {len(link):,} lexicons"
        found = Evidence(evidence, 0.0, method, "the ordered words, given the objects and lengths")
        return Exact(mean=mean, sd=sd, evidence=found, method=method)  # type: ignore[arg-type]

    fixed = {
        k: float(v) for k, v in priors.items() if k != "referential" and not isinstance(v, Prior)
    }
    for name in _integrated(priors):
        learned: Any = priors[name]
        return over_hyperparameter(lambda x, k=name: exact_at(**fixed, **{k: x}), name, learned)  # type: ignore[misc]
    return exact_at(**fixed)
