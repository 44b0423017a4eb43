"""95% intervals that hold both the posterior's spread within a chain and the chains' disagreement.

Everything here is a proportion. Its interval is that of the Beta distribution which has the
consensus estimate for a mean, and for a variance the mean square of every chain's draws about it.
The chains are a small sample of the modes, so their part is widened as in Student's t.
"""

from collections.abc import Iterable

import numpy as np
import xarray as xr
from scipy import sparse, special

from zoo.blocks.topics.assignments import Tokens, cells_of, document_counts
from zoo.contract import State
from zoo.data.corpus.corpus import Corpus
from zoo.models.lda import tally

_BOUNDS = (0.025, 0.975)
_FAR_TAIL = 0.02

type Moments = tuple[np.ndarray, np.ndarray]


def bounds(mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """Return the lower and the upper bounds, along a new first axis."""
    inside = np.clip(np.asarray(mean, float), 1e-12, 1 - 1e-12)
    # Below 1 the Beta piles up at both ends; the mean square can be larger than any Beta's.
    strength = np.clip(inside * (1 - inside) / np.maximum(sd, 1e-9) ** 2 - 1, 1, 1e10)
    lower, upper = (
        special.betaincinv(inside * strength, (1 - inside) * strength, q) for q in _BOUNDS
    )
    # That far out, the tail is of the draws with no tokens at all, which two moments do not show.
    lower = np.where(lower < _FAR_TAIL * inside, 0, lower)
    upper = np.where(1 - upper < _FAR_TAIL * (1 - inside), 1, upper)
    return np.array([np.fmin(lower, mean), np.fmax(upper, mean)])


def by_whole(corpus: Corpus) -> sparse.csr_array:
    """Return the matrix that averages pieces by their lengths, with a row for each whole."""
    assert corpus.pieces
    rows, weights = corpus.pieces.whole_of, corpus.lengths + 1e-9  # a whole may be empty
    weights = weights / np.bincount(rows, weights)[rows]
    return sparse.csr_array((weights, (rows, np.arange(len(rows)))))


def spreads(
    corpus: Corpus,
    tokens: Tokens,
    topics: xr.Dataset,
    states: list[State],
    orders: np.ndarray,
    alphas: Iterable[np.ndarray],
) -> xr.Dataset:
    """Return intervals of the shares and top words, and sds of the documents' proportions."""
    top, documents = topics["top_word"].values, len(corpus.documents)
    averages = [sparse.eye_array(documents), sparse.csr_array(corpus.lengths[None] / corpus.size)]
    average = sparse.vstack(averages + ([by_whole(corpus)] if corpus.pieces else []), format="csr")
    samples = list(zip(*(topics[f"sample_{n}"].values for n in ("z", "eta")), strict=True))
    chains = list(zip(states, orders, strict=True))

    def proportions(z: np.ndarray, alpha: np.ndarray) -> Moments:
        shapes = document_counts(tokens.starts, z.astype(np.uint16), len(top)) + alpha
        mean, variance = _beta_moments(shapes, shapes.sum(axis=1))
        return average @ mean, average.power(2) @ variance

    ranks = np.full(topics["phi"].shape, top.shape[1], np.int8)
    np.put_along_axis(ranks, top, np.arange(top.shape[1]), axis=1)

    def top_words(z: np.ndarray, eta: float) -> Moments:
        cells, shapes = (
            cells_of(tokens, tokens.with_seeds(z)),
            np.zeros((len(top), top.shape[1] + 1)),
        )
        shapes[cells.topics, ranks[cells.topics, cells.words]] = cells.counts
        return _beta_moments(shapes[:, :-1] + eta, cells.totals + eta * ranks.shape[1])

    theta, phi = average @ topics["theta"].values, np.take_along_axis(topics["phi"].values, top, 1)
    theta_sd = _sd(
        theta,
        (proportions(z, alpha) for (z, _), alpha in zip(samples, alphas, strict=True)),
        (average @ tally.mean_theta(state)[:, order] for state, order in chains),
    ).astype(np.float32)
    words, places = np.unique(top, return_inverse=True)
    phi_sd = _sd(
        phi,
        (top_words(z, eta) for z, eta in samples),
        (tally.mean_phi(state, words)[order[:, None], places] for state, order in chains),
    )
    found = {
        "theta_sd": (("document", "topic"), theta_sd[:documents]),
        "share_interval": (("bound", "topic"), bounds(theta[documents], theta_sd[documents])),
        "top_word_interval": (("bound", "topic", "rank"), bounds(phi, phi_sd)),
    }
    if corpus.pieces:
        found["whole_theta_sd"] = ("whole", "topic"), theta_sd[documents + 1 :]
    return xr.Dataset(found)


def _beta_moments(shapes: np.ndarray, totals: np.ndarray) -> Moments:
    mean = shapes / totals[:, None]
    return mean, mean * (1 - mean) / (totals[:, None] + 1)


def _sd(estimate: np.ndarray, draws: Iterable[Moments], means: Iterable[np.ndarray]) -> np.ndarray:
    """Return the sd about the estimate, given moments for each draw and the mean of each chain."""
    total, _ = _mean((mean - estimate) ** 2 + variance for mean, variance in draws)
    between, chains = _mean((mean - estimate) ** 2 for mean in means)
    if chains > 1:
        student = special.stdtrit(chains - 1, _BOUNDS[1]) / special.ndtri(_BOUNDS[1])
        total += between * (student**2 * chains / (chains - 1) - 1)
    return np.sqrt(total)


def _mean(arrays: Iterable[np.ndarray]) -> tuple[np.ndarray, int]:
    total, count = np.zeros(()), 0
    for array in arrays:
        total, count = total + array, count + 1
    return total / count, count
