"""From the chains' running means to consensus topics, and how well the chains agree on each."""

from itertools import combinations

import numpy as np
import xarray as xr
from scipy import sparse

from zoo.contract import State
from zoo.data.corpus import Corpus
from zoo.families.kept import kept
from zoo.families.topics.consensus import Consensus, consensus, overlap
from zoo.models.lda import tally
from zoo.numerics.draws import evenly_spaced
from zoo.runtime import spool

_SAMPLES = 64
_WORDS_OF_A_PART = 3
# A chain holds a topic in a part, or merged, if that accounts for this much of it.
_SIZEABLE = 0.25


def agreed_topics(
    corpus: Corpus, states: list[State], classes: np.ndarray
) -> tuple[xr.Dataset, np.ndarray]:
    """Return the topics, by size among those with one prior, and each chain's labels for them.

    Words that never occur are equally likely in any topic, so they can be matched as one word.
    """
    words = min((state["tallied_words"] for state in states), key=len).astype(int)
    others = len(corpus.words) - len(words)
    own_phi = np.array([tally.mean_phi(state, words, others) for state in states])
    own_shares = np.array([tally.shares(corpus, s["document_sums"]) / s["offered"] for s in states])
    found = consensus(own_phi, own_shares, classes).by_size(own_shares, classes)
    for own, order in zip(own_phi, found.orders, strict=True):
        own[:] = own[order]
    own_shares = np.take_along_axis(own_shares, found.orders, axis=1)

    theta = spool.zeros((len(corpus.documents), len(classes)), np.float32, corpus.on_disk)
    for state, order, parts, weights in zip(states, *found[1:], strict=True):
        matrix = mixing(parts, weights) / np.float32(len(states))
        for rows in spool.runs(*theta.shape):
            theta[rows] += tally.mean_theta(state, rows)[:, order] @ matrix
    pairs = [overlap(*pair) for pair in combinations(own_phi, 2)] or [np.full(len(classes), np.nan)]
    phi = np.repeat(found.phi[:, -1:] / max(others, 1), len(corpus.words), axis=1)
    phi[:, words] = found.phi[:, : len(words)]
    top = words[np.argsort(-phi[:, words], axis=1, kind="stable")[:, : tally.TOP_WORDS]]
    topics = xr.Dataset(
        {
            "phi": (("topic", "word"), phi),
            "theta": (("document", "topic"), theta),
            "overlap": (("chain", "topic"), [overlap(own, found.phi) for own in own_phi]),
            "stability": ("topic", np.mean(pairs, axis=0, dtype=float)),
            "top_word": (("topic", "rank"), top),
            "parts": (("chain", "topic", "part"), found.parts),
            "part_weights": (("chain", "topic", "part"), found.weights),
        },
        coords={
            "topic": np.arange(1, len(classes) + 1),
            "word": np.array(corpus.words, object),
            "document": list(corpus.documents),
        },
    )
    samples = _samples(states, found.orders, corpus.on_disk)
    return xr.merge([topics, samples, _readings(found, own_phi, own_shares, words)]), found.orders


def mixing(parts: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    """Return the matrix that takes proportions of one chain's topics to those of the consensus."""
    rows = np.repeat(np.arange(len(parts)), parts.shape[1])
    return sparse.csr_array((weights.ravel(), (rows, parts.ravel())), (len(parts), len(parts)))


def _samples(states: list[State], orders: np.ndarray, on_disk: bool) -> xr.Dataset:
    """Return whole draws from every chain, relabelled. Predictions average over these."""
    z, priors, chains, draws = spool.Growing(states[0]["kept_z"].dtype, on_disk), [], [], []
    for chain, (state, order) in enumerate(zip(states, orders, strict=True)):
        own = kept(state)
        labels = np.argsort(order).astype(own["z"].dtype)
        for slot in evenly_spaced(len(own["z"]), -(-_SAMPLES // len(states))):
            for run in spool.runs(own["z"].shape[1]):
                z.append(labels[own["z"][slot, run]])
            priors.append(own["priors"][slot][[*order, -1]])
            chains.append(chain)
            draws.append(slot * int(state["stride"]))
    return xr.Dataset(
        {
            "sample_z": (("sample", "token"), z.finished().reshape(len(chains), -1)),
            "sample_alpha": (("sample", "topic"), np.array(priors)[:, :-1]),
            "sample_eta": ("sample", np.array(priors)[:, -1]),
            "sample_chain": ("sample", chains),
            "sample_draw": ("sample", draws),
        }
    )


def _readings(
    found: Consensus, own_phi: np.ndarray, own_shares: np.ndarray, words: np.ndarray
) -> xr.Dataset:
    """Return how each chain holds each topic: merged with another, in two parts, or not at all."""
    chains, topics = own_shares.shape
    every = np.arange(topics)
    held, merged_with = np.zeros((chains, topics)), np.full((chains, topics), -1)
    second_part, halves = np.zeros((chains, topics)), np.zeros((chains, topics, 2), int)
    for chain in range(chains):
        weights = mixing(found.parts[chain], found.weights[chain]).toarray()
        tokens = weights * own_shares[chain, :, None]  # by the chain's topic and the consensus's
        held[chain] = tokens.sum(axis=0)
        halves[chain] = np.argsort(-tokens, axis=0)[[0, min(1, topics - 1)]].T
        main, second = halves[chain].T
        is_own_part = (weights[second, every] > 0.5) & (second != main)
        second_part[chain] = is_own_part * tokens[second, every] / (held[chain] + 1e-30)
        sharing = np.where(main[:, None] == main, weights[main], 0)
        np.fill_diagonal(sharing, 0)
        merged_with[chain] = np.where(sharing.max(axis=1) >= _SIZEABLE, sharing.argmax(axis=1), -1)
    is_absent = held < _SIZEABLE * held.mean(axis=0)

    part_words = np.zeros((topics, 2, min(_WORDS_OF_A_PART, len(words))), int)
    for k, chain in enumerate(second_part.argmax(axis=0)):
        difference = np.subtract(*own_phi[chain, halves[chain, k], : len(words)])
        part_words[k] = words[np.argsort([-difference, difference])[:, :_WORDS_OF_A_PART]]
    return xr.Dataset(
        {
            "is_absent": (("chain", "topic"), is_absent.astype(np.int8)),
            "is_split": (("chain", "topic"), (second_part >= _SIZEABLE).astype(np.int8)),
            "merged_with": (("chain", "topic"), np.where(is_absent, 0, merged_with + 1)),
            "split_words": (("topic", "half", "split_rank"), part_words),
        }
    )
