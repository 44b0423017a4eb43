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
from zoo.data.runs import in_runs
from zoo.families.topics.counts import document_counts
from zoo.families.topics.sampling import tally
from zoo.families.topics.summaries.shares import by_whole
from zoo.families.topics.tokens import Tokens

_LOWER = 0.025
_UPPER = 0.975
_FAR_TAIL = 0.02

type Moments = tuple[np.ndarray, np.ndarray]
"""Means and variances."""


def bounds(mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """Return the lower and the upper bounds, along a new first axis. They are NaN where `sd` is."""
    inside = np.clip(np.asarray(mean, float), 1e-12, 1 - 1e-12)
    # Below 1 the Beta piles up at both ends; the mean square can be larger than any Beta's.
    strength = np.clip(inside * (1 - inside) / np.maximum(sd, 1e-9) ** 2 - 1, 1, 1e10)
    shapes = (inside * strength, (1 - inside) * strength)
    lower = special.betaincinv(*shapes, _LOWER)
    upper = special.betaincinv(*shapes, _UPPER)
    # That far out, the tail is of the draws with no tokens at all, which two moments do not show.
    lower = np.where(lower < _FAR_TAIL * inside, 0, lower)
    upper = np.where(1 - upper < _FAR_TAIL * (1 - inside), 1, upper)
    return np.where(np.isnan(sd), np.nan, [np.fmin(lower, mean), np.fmax(upper, mean)])


def spreads(
    corpus: Corpus,
    tokens: Tokens,
    topics: xr.Dataset,
    states: list[State],
    orders: np.ndarray,
    alphas: Iterable[np.ndarray],
) -> xr.Dataset:
    """Return the uncertainty of the consensus.

    Parameters
    ----------
    corpus, tokens, states
        What was fitted, and each chain's last state.
    topics, orders
        What `agreed_topics` returned.
    alphas
        The documents' alpha in each draw that was kept whole.

    Returns
    -------
    Dataset
        `share_interval`, `top_word_interval`, `theta_sd` and, if documents were cut into pieces,
        `whole_theta_sd`.
    """
    top = topics["top_word"].values
    squares = _MeanSquares(corpus, topics)

    # Every word but a topic's top ones has the rank after theirs.
    ranks = np.full(topics["phi"].shape, top.shape[1], np.int8)
    np.put_along_axis(ranks, top, np.arange(top.shape[1]), axis=1)
    draws = zip(topics["sample_z"].values, topics["sample_eta"].values, alphas, strict=True)
    for z, eta, alpha in draws:
        counts = np.zeros((len(top), top.shape[1] + 1))
        for run in tokens.runs(z):
            _count_by_rank(*run, ranks, counts)
        totals = np.sum(counts, axis=1) + eta * len(corpus.words)
        top_words = _beta_moments(np.delete(counts, -1, axis=1) + eta, totals)
        theta = partial(theta_in_a_draw, tokens, z, alpha)
        squares.add(1 / topics.sizes["sample"], theta, top_words)

    if len(states) > 1:
        used, places = np.unique(top, return_inverse=True)
        for state, order in zip(states, orders, strict=True):
            top_words = (tally.mean_phi(state, used)[order[:, None], places], np.zeros(()))
            theta = partial(_theta_in_a_chain, state, order)
            squares.add(widening(len(states)) / len(states), theta, top_words)
    return squares.finished()


class _MeanSquares:
    """Weighted sums of squares about the consensus: of theta, its averages, and the top words.

    The first average is over the whole corpus, which gives the shares. Any others are over the
    pieces of each document that was cut.
    """

    def __init__(self, corpus: Corpus, topics: xr.Dataset):
        self.corpus = corpus
        self.theta = topics["theta"].values
        self.top_words = np.take_along_axis(topics["phi"].values, topics["top_word"].values, 1)
        blocks = [sparse.csr_array(corpus.lengths[None] / corpus.size)]
        if corpus.pieces:
            blocks.append(by_whole(corpus))
        averaging = sparse.vstack(blocks, format="csc")
        self.averages = np.zeros((averaging.shape[0], topics.sizes["topic"]))
        for rows in in_runs(self.theta):
            self.averages += averaging[:, rows] @ self.theta[rows]
        self.averaging_by_run = [averaging[:, rows] for rows in self._runs()]

        self.of_theta = corpus.zeros(self.theta.shape, np.float32)
        self.of_averages = np.zeros(self.averages.shape)
        self.of_top_words = np.zeros(self.top_words.shape)

    def _runs(self) -> Iterable[slice]:
        return self.corpus.document_runs(width=self.theta.shape[1])

    def add(self, weight: float, theta_of: Callable[[slice], Moments], top_words: Moments) -> None:
        """Add one draw, or one chain's means. `theta_of` gives theta for a run of documents."""
        errors = -self.averages
        variances = np.zeros(errors.shape)
        for rows, averaging in zip(self._runs(), self.averaging_by_run, strict=True):
            mean, variance = theta_of(rows)
            self.of_theta[rows] += weight * ((mean - self.theta[rows]) ** 2 + variance)
            errors += averaging @ mean
            variances += averaging.power(2) @ variance
        self.of_averages += weight * (errors**2 + variances)
        mean, variance = top_words
        self.of_top_words += weight * ((mean - self.top_words) ** 2 + variance)

    def finished(self) -> xr.Dataset:
        """Return the intervals and sds. The sums of theta are used up, to save their room."""
        for rows in in_runs(self.of_theta):
            self.of_theta[rows] **= 0.5
        average_sd = np.sqrt(self.of_averages).astype(np.float32)
        top_word_interval = bounds(self.top_words, np.sqrt(self.of_top_words))
        variables = {
            "theta_sd": (("document", "topic"), self.of_theta),
            "share_interval": (("bound", "topic"), bounds(self.averages[0], average_sd[0])),
            "top_word_interval": (("bound", "topic", "rank"), top_word_interval),
        }
        if self.corpus.pieces:
            variables["whole_theta_sd"] = (("whole", "topic"), average_sd[1:])
        return xr.Dataset(variables)


def widening(chains: int) -> float:
    """Return how many more times the chains' own mean square counts than the draws show."""
    student = special.stdtrit(chains - 1, _UPPER) / special.ndtri(_UPPER)
    return student**2 * chains / (chains - 1) - 1


def theta_in_a_draw(tokens: Tokens, z: np.ndarray, alpha: np.ndarray, rows: slice) -> Moments:
    """Return the moments of a run of documents' theta given z, each (documents, topics)."""
    starts = tokens.starts[rows.start : rows.stop + 1]
    run_z = z[starts[0] : starts[-1]].astype(np.uint16)
    counts = document_counts(starts - starts[0], run_z, alpha.shape[-1])
    shapes = counts + (alpha[rows] if alpha.ndim > 1 else alpha)
    return _beta_moments(shapes, shapes.sum(axis=1))


def _theta_in_a_chain(state: State, order: np.ndarray, rows: slice) -> Moments:
    mean = tally.mean_theta(state, rows)[:, order]
    return mean, np.zeros_like(mean)


def _beta_moments(shapes: np.ndarray, totals: np.ndarray) -> Moments:
    mean = shapes / totals[:, None]
    return mean, mean * (1 - mean) / (totals[:, None] + 1)


@njit(cache=True)
def _count_by_rank(words: np.ndarray, z: np.ndarray, ranks: np.ndarray, counts: np.ndarray) -> None:
    for token in range(len(z)):
        counts[z[token], ranks[z[token], words[token]]] += 1
