"""95% intervals that hold both the posterior's spread within a chain and the chains' disagreement.

Everything here is a proportion. Its interval is that of the Beta distribution which has the
consensus estimate for a mean, and for a variance the mean square of every chain's draws about it.
The chains are a small sample of the modes, so their part is widened as in Student's t.
"""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import xarray as xr
from numba import njit
from scipy import sparse, special

from zoo.contract import State
from zoo.data.corpus import Corpus
from zoo.families.topics.assignments import Tokens, document_counts
from zoo.models.lda import tally
from zoo.runtime import spool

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
    top, theta = topics["top_word"].values, topics["theta"].values
    averages = [sparse.csr_array(corpus.lengths[None] / corpus.size)]
    average = sparse.vstack(averages + ([by_whole(corpus)] if corpus.pieces else []), format="csc")
    averaged = np.zeros((average.shape[0], len(top)))
    for rows in spool.runs(*theta.shape):
        averaged += average[:, rows] @ theta[rows]
    phi = np.take_along_axis(topics["phi"].values, top, 1)
    of_documents = spool.zeros(theta.shape, np.float32, corpus.on_disk)
    of_averages, of_words = np.zeros(averaged.shape), np.zeros(phi.shape)
    runs = [(rows, average[:, rows]) for rows in spool.spans(tokens.starts, len(top))]

    def add(weight: float, proportions: Callable[[slice], Moments], words: Moments) -> None:
        """Add the mean squares of one draw, or of one chain's means, about the estimates."""
        means, variances = -averaged, 0
        for rows, own in runs:
            mean, variance = proportions(rows)
            of_documents[rows] += weight * ((mean - theta[rows]) ** 2 + variance)
            means, variances = means + own @ mean, variances + own.power(2) @ variance
            spool.release()
        of_averages[:] += weight * (means**2 + variances)
        of_words[:] += weight * ((words[0] - phi) ** 2 + words[1])

    ranks = np.full(topics["phi"].shape, top.shape[1], np.int8)
    np.put_along_axis(ranks, top, np.arange(top.shape[1]), axis=1)
    samples = (topics[f"sample_{name}"].values for name in ("z", "eta"))
    for z, eta, alpha in zip(*samples, alphas, strict=True):
        counts = sum(_by_rank(*run, ranks, top.shape[1]) for run in tokens.runs(z))
        totals = np.sum(counts, axis=1) + eta * ranks.shape[1]
        words = _beta_moments(np.delete(counts, -1, axis=1) + eta, totals)
        add(1 / topics.sizes["sample"], partial(_in_a_draw, tokens, z, alpha), words)

    used, places = np.unique(top, return_inverse=True)
    for state, order in zip(states, orders, strict=True) if len(states) > 1 else ():
        words = tally.mean_phi(state, used)[order[:, None], places], np.zeros(())
        add(_widening(len(states)) / len(states), partial(_in_a_chain, state, order), words)

    for rows in spool.runs(*theta.shape):
        of_documents[rows] **= 0.5
    average_sd = np.sqrt(of_averages).astype(np.float32)
    found = {
        "theta_sd": (("document", "topic"), of_documents),
        "share_interval": (("bound", "topic"), bounds(averaged[0], average_sd[0])),
        "top_word_interval": (("bound", "topic", "rank"), bounds(phi, np.sqrt(of_words))),
    }
    if corpus.pieces:
        found["whole_theta_sd"] = ("whole", "topic"), average_sd[1:]
    return xr.Dataset(found)


def _widening(chains: int) -> float:
    """Return how many more times the chains' own mean square counts than the draws show."""
    student = special.stdtrit(chains - 1, _BOUNDS[1]) / special.ndtri(_BOUNDS[1])
    return student**2 * chains / (chains - 1) - 1


def _in_a_draw(tokens: Tokens, z: np.ndarray, alpha: np.ndarray, rows: slice) -> Moments:
    starts = tokens.starts[rows.start : rows.stop + 1]
    own = z[starts[0] : starts[-1]].astype(np.uint16)
    counts = document_counts(starts - starts[0], own, alpha.shape[-1])
    shapes = counts + (alpha[rows] if alpha.ndim > 1 else alpha)
    return _beta_moments(shapes, shapes.sum(axis=1))


def _in_a_chain(state: State, order: np.ndarray, rows: slice) -> Moments:
    return (mean := tally.mean_theta(state, rows)[:, order]), np.zeros_like(mean)


@njit(cache=True)
def _by_rank(words: np.ndarray, z: np.ndarray, ranks: np.ndarray, rest: int) -> np.ndarray:
    """Return the counts by topic and rank, in which all but the top words rank as `rest`."""
    counts = np.zeros((len(ranks), rest + 1))
    for token in range(len(z)):
        counts[z[token], ranks[z[token], words[token]]] += 1
    return counts


def _beta_moments(shapes: np.ndarray, totals: np.ndarray) -> Moments:
    mean = shapes / totals[:, None]
    return mean, mean * (1 - mean) / (totals[:, None] + 1)
