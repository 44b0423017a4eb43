"""From the chains' running means to consensus topics, and how well the chains agree on each."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import xarray as xr

from zoo.contract import State
from zoo.data.corpus import Corpus
from zoo.data.runs import in_runs
from zoo.families.kept import kept
from zoo.families.topics.sampling import tally
from zoo.families.topics.summaries import families, status
from zoo.families.topics.summaries.consensus import Consensus, consensus, mixing, overlap
from zoo.families.topics.summaries.shares import shares
from zoo.numerics.draws import evenly_spaced

_SAMPLES = 64
_WORDS_OF_A_HALF = 3
# A chain holds a topic in a part, or merged, if that accounts for this much of it.
_SIZEABLE = 0.25


def agreed_topics(
    corpus: Corpus, states: list[State], classes: np.ndarray
) -> tuple[xr.Dataset, np.ndarray]:
    """Return the consensus topics, numbered by size among those with the same prior.

    Parameters
    ----------
    corpus, states
        What was fitted, and each chain's last state.
    classes : (topics,)
        As in `TopicPriors.classes`.

    Returns
    -------
    topics
        `phi` and `theta`; each topic's `top_word`s; its `overlap` with each chain's version and
        its `stability`, the mean overlap between two chains' versions; the `parts` and
        `part_weights` of `Consensus`; and the arrays of `_samples`, `_differences`,
        `status.judged` and `families.families_of`.
    orders : (chains, topics)
        Each chain's label for each topic.
    """
    # Words that never occur are equally likely in any topic, so they are matched as one word.
    words = min((state["tallied_words"] for state in states), key=len).astype(int)
    others = len(corpus.words) - len(words)
    chain_phi = np.array([tally.mean_phi(state, words, others) for state in states])
    chain_shares = np.array(
        [shares(corpus, state["document_sums"]) / state["offered"] for state in states]
    )
    agreed = consensus(chain_phi, chain_shares, classes).by_size(chain_shares, classes)
    for chain, order in enumerate(agreed.orders):
        chain_phi[chain] = chain_phi[chain, order]
    chain_shares = np.take_along_axis(chain_shares, agreed.orders, axis=1)

    phi = np.repeat(agreed.phi[:, -1:] / max(others, 1), len(corpus.words), axis=1)
    phi[:, words] = agreed.phi[:, : len(words)]
    top = words[np.argsort(-phi[:, words], axis=1, kind="stable")[:, : tally.TOP_WORDS]]
    topics = xr.Dataset(
        {
            "phi": (("topic", "word"), phi),
            "theta": (("document", "topic"), _theta(corpus, states, agreed)),
            "overlap": (("chain", "topic"), [overlap(chain, agreed.phi) for chain in chain_phi]),
            "stability": ("topic", _stability(chain_phi)),
            "top_word": (("topic", "rank"), top),
            "parts": (("chain", "topic", "part"), agreed.parts),
            "part_weights": (("chain", "topic", "part"), agreed.weights),
        },
        coords={
            "topic": np.arange(1, len(classes) + 1),
            "word": np.array(corpus.words, object),
            "document": list(corpus.documents),
        },
    )
    samples = _samples(corpus, states, agreed.orders)
    differences = _differences(agreed, chain_phi, chain_shares, words)
    topics = xr.merge([topics, samples, differences])
    topics.update(status.judged(topics))
    topics.update(families.families_of(topics, chain_phi, chain_shares))
    return topics, agreed.orders


def aligned(posterior: xr.Dataset, chain_orders: np.ndarray) -> xr.Dataset:
    """Return every draw relabelled: within its chain by its `order`, then to the consensus."""
    order = np.take_along_axis(posterior["order"].values, chain_orders[:, None], axis=2)
    posterior = posterior.drop_vars("order")
    for name, array in posterior.data_vars.items():
        if "topic" in array.dims:
            other_axes = [axis for axis in range(2, array.ndim) if array.dims[axis] != "topic"]
            places = np.expand_dims(order, tuple(other_axes))
            values = np.take_along_axis(array.values, places, array.dims.index("topic"))
            posterior[name] = array.copy(data=values)
    return posterior


def _stability(chain_phi: np.ndarray) -> np.ndarray:
    if len(chain_phi) == 1:
        return np.full(chain_phi.shape[1], np.nan)
    return np.mean([overlap(*pair) for pair in combinations(chain_phi, 2)], axis=0, dtype=float)


def _theta(corpus: Corpus, states: list[State], agreed: Consensus) -> np.ndarray:
    """Return the mean of the chains' proportions, each taken to the consensus topics."""
    theta = corpus.zeros((len(corpus.documents), len(agreed.phi)), np.float32)
    for chain, state in enumerate(states):
        matrix = mixing(agreed.parts[chain], agreed.weights[chain]) / np.float32(len(states))
        for rows in in_runs(theta):
            theta[rows] += tally.mean_theta(state, rows)[:, agreed.orders[chain]] @ matrix
    return theta


def _samples(corpus: Corpus, states: list[State], orders: np.ndarray) -> xr.Dataset:
    """Return whole draws from every chain, relabelled. Intervals and predictions use these.

    They are `sample_z`, `sample_alpha` and `sample_eta`. `sample_chain` and `sample_draw` say where
    in the posterior each comes from.
    """
    draws = [kept(state) for state in states]
    per_chain = -(-_SAMPLES // len(states))
    chosen = [
        (chain, slot)
        for chain in range(len(states))
        for slot in evenly_spaced(len(draws[chain]["z"]), per_chain)
    ]
    dtype = states[0]["kept_z"].dtype

    def relabelled_runs() -> Iterator[np.ndarray]:
        for chain, slot in chosen:
            labels = np.argsort(orders[chain]).astype(dtype)
            z = draws[chain]["z"][slot]
            yield from (labels[z[run]] for run in in_runs(z))

    z = corpus.joined(relabelled_runs(), dtype).reshape(len(chosen), -1)
    alpha = [draws[chain]["priors"][slot, orders[chain]] for chain, slot in chosen]
    eta = [draws[chain]["priors"][slot, -1] for chain, slot in chosen]
    numbers = [slot * int(states[chain]["stride"]) for chain, slot in chosen]
    return xr.Dataset(
        {
            "sample_z": (("sample", "token"), z),
            "sample_alpha": (("sample", "topic"), alpha),
            "sample_eta": ("sample", eta),
            "sample_chain": ("sample", [chain for chain, _ in chosen]),
            "sample_draw": ("sample", numbers),
        }
    )


def _differences(
    agreed: Consensus, chain_phi: np.ndarray, chain_shares: np.ndarray, words: np.ndarray
) -> xr.Dataset:
    """Return how each chain holds each consensus topic, if not as it is.

    It may be missing (`is_absent`), in two halves (`is_split`), or one with another topic, whose
    number is then in `merged_with` in place of 0. `split_words` tell the halves apart, in the chain
    that splits the topic most.
    """
    chains, topics = chain_shares.shape
    every = np.arange(topics)
    sizes = np.zeros((chains, topics))
    merged_with = np.zeros((chains, topics), int)
    second_share = np.zeros((chains, topics))
    halves = np.zeros((chains, topics, 2), int)  # the two of the chain's topics that hold the most
    for chain in range(chains):
        # Rows are the chain's topics, and columns those of the consensus.
        weights = mixing(agreed.parts[chain], agreed.weights[chain]).toarray()
        tokens = weights * chain_shares[chain, :, None]
        sizes[chain] = tokens.sum(axis=0)
        halves[chain] = np.argsort(-tokens, axis=0)[[0, min(1, topics - 1)]].T
        main, second = halves[chain].T
        second_is_mostly_this = (weights[second, every] > 0.5) & (second != main)
        second_share[chain] = second_is_mostly_this * tokens[second, every] / (sizes[chain] + 1e-30)
        sharing = np.where(main[:, None] == main, weights[main], 0)
        np.fill_diagonal(sharing, 0)
        is_merged = sharing.max(axis=1) >= _SIZEABLE
        merged_with[chain] = np.where(is_merged, sharing.argmax(axis=1) + 1, 0)
    is_absent = sizes < _SIZEABLE * sizes.mean(axis=0)

    split_words = np.zeros((topics, 2, min(_WORDS_OF_A_HALF, len(words))), int)
    for k, chain in enumerate(second_share.argmax(axis=0)):
        difference = np.subtract(*chain_phi[chain, halves[chain, k], : len(words)])
        split_words[k] = words[np.argsort([-difference, difference])[:, :_WORDS_OF_A_HALF]]
    return xr.Dataset(
        {
            "is_absent": (("chain", "topic"), is_absent.astype(np.int8)),
            "is_split": (("chain", "topic"), (second_share >= _SIZEABLE).astype(np.int8)),
            "merged_with": (("chain", "topic"), np.where(is_absent, 0, merged_with)),
            "split_words": (("topic", "half", "split_rank"), split_words),
        }
    )
