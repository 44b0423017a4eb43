"""Matches the chains' topics, and pools each topic over only the chains that agree on it."""

import numpy as np
import xarray as xr

from zoo.blocks.alignment import best_order
from zoo.blocks.draws import evenly_spaced
from zoo.blocks.kept import kept
from zoo.blocks.topics.assignments import Tokens, cells_of
from zoo.blocks.topics.priors import TopicPriors
from zoo.blocks.variates import dirichlet_draws
from zoo.contract import State
from zoo.data.corpus.corpus import Corpus
from zoo.models.lda import tally

ALIKE = 0.7
"""Two topics are the same one if this much of their probability falls on the same words."""
TOP_WORDS = 20
_SAMPLES_FOR_PREDICTION = 64
_DRAWS_FOR_INTERVALS = 400


def pool(
    corpus: Corpus,
    tokens: Tokens,
    priors: TopicPriors,
    states: list[State],
    log_joint: np.ndarray,
    rng: np.random.Generator,
) -> tuple[xr.Dataset, np.ndarray]:
    """Return the pooled topics, by size among those with one prior, and each chain's labels."""
    reference = states[int(log_joint.mean(axis=1).argmax())]
    classes, sizes = priors.classes, corpus.lengths @ tally.mean_theta(reference)
    by_size = np.empty(priors.topics, int)
    by_size[np.argsort(classes, kind="stable")] = np.lexsort((-sizes, classes))
    target = tally.mean_phi(reference)[by_size]
    roots = np.sqrt(target)

    phi, theta = np.zeros_like(target), np.zeros_like(reference["document_sums"])
    orders, overlaps = [], []
    for state in states:
        own = tally.mean_phi(state)
        order = by_size if state is reference else best_order(roots @ np.sqrt(own).T, classes)
        overlap = np.minimum(own := own[order], target).sum(axis=1)
        phi += own * (overlap >= ALIKE)[:, None]
        theta += tally.mean_theta(state)[:, order] * (overlap >= ALIKE)
        orders.append(order)
        overlaps.append(overlap)
    alike = np.array(overlaps) >= ALIKE
    phi /= phi.sum(axis=1, keepdims=True)
    theta /= alike.sum(axis=0)
    theta /= theta.sum(axis=1, keepdims=True)
    others = [row for row, state in zip(overlaps, states, strict=True) if state is not reference]

    top = np.argsort(-phi, axis=1, kind="stable")[:, :TOP_WORDS]
    samples = _samples(states, orders)
    topics = xr.Dataset(
        {
            "phi": (("topic", "word"), phi),
            "theta": (("document", "topic"), theta),
            "overlap": (("chain", "topic"), np.array(overlaps)),
            "stability": (
                "topic",
                np.mean(others, axis=0) if others else np.full(len(phi), np.nan),
            ),
            "top_word": (("topic", "rank"), top),
        },
        coords={
            "topic": np.arange(1, priors.topics + 1),
            "word": list(corpus.words),
            "document": list(corpus.documents),
        },
    ).merge(samples)
    pooled = alike[samples["sample_chain"].values]
    word_bounds, share_bounds = _intervals(tokens, samples, pooled, top, rng)
    topics["top_word_interval"] = ("bound", "topic", "rank"), word_bounds
    topics["share_interval"] = ("bound", "topic"), share_bounds
    return topics, np.array(orders)


def _samples(states: list[State], orders: list[np.ndarray]) -> xr.Dataset:
    """Whole draws from every chain, relabelled. Predictions average over these."""
    z, priors, chains = [], [], []
    for chain, (state, order) in enumerate(zip(states, orders, strict=True)):
        own = kept(state)
        labels = np.argsort(order).astype(own["z"].dtype)
        for slot in evenly_spaced(len(own["z"]), -(-_SAMPLES_FOR_PREDICTION // len(states))):
            z.append(labels[own["z"][slot]])
            priors.append(own["priors"][slot][[*order, -1]])
            chains.append(chain)
    return xr.Dataset(
        {
            "sample_z": (("sample", "token"), np.array(z)),
            "sample_alpha": (("sample", "topic"), np.array(priors)[:, :-1]),
            "sample_eta": ("sample", np.array(priors)[:, -1]),
            "sample_chain": ("sample", chains),
        }
    )


def _intervals(
    tokens: Tokens,
    samples: xr.Dataset,
    pooled: np.ndarray,
    top: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Central 95% intervals of the top words' probabilities and of the topics' shares."""
    words, repeats = len(tokens.word_starts) - 1, -(-_DRAWS_FOR_INTERVALS // len(pooled))
    ranks = np.full((len(top), words), -1, np.int8)
    np.put_along_axis(ranks, top, np.arange(top.shape[1]), axis=1)
    draws, shares = [], []
    for z, eta, used in zip(
        samples["sample_z"].values, samples["sample_eta"].values, pooled, strict=True
    ):
        cells = cells_of(tokens, tokens.with_seeds(z))
        shapes = np.full((len(top), top.shape[1] + 1), eta)  # the last is all the other words
        shapes[:, -1] *= words - top.shape[1]
        np.add.at(shapes, (cells.topics, ranks[cells.topics, cells.words]), cells.counts)
        phi = dirichlet_draws(rng, np.tile(shapes, (repeats, 1, 1)))[..., :-1]
        draws.append(np.where(used[:, None], phi, np.nan))
        shares.append(np.where(used, (cells.totals - tokens.seed_totals) / len(z), np.nan))
    bounds = [0.025, 0.975]
    return np.nanquantile(np.concatenate(draws), bounds, axis=0), np.nanquantile(
        shares, bounds, axis=0
    )
