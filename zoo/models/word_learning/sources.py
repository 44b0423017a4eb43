"""The posterior of the lexicon and the tokens' sources, with intentions and fillers summed out.

A token's source is the place in its scene of the object that it names, or FILLER. The posterior is
a product of small terms: one for each situation, one for each object's choice among its names, and
one for the fillers. Each depends on a few counts, so no subset of objects is ever enumerated.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit

FILLER = -1
REFERENTIAL, KAPPA, ETA = range(3)
_NAMED, _NAMELESS, _NAMES, _FILLERS = range(4)
_ALL_FILLERS, _LINKED_WORDS, LINKS = range(3)
_REMEMBERED = 4093

# These functions allocate nothing, and counting references to their many arrays would take longer
# than their arithmetic.
inner = njit(cache=True, error_model="numpy", _nrt=False, forceinline=True)


class Layout(NamedTuple):
    """The data, indexed for the moves. A link is numbered `word * objects + object`."""

    words: np.ndarray
    situations: np.ndarray
    """Both by token."""
    scenes: np.ndarray
    in_view: np.ndarray
    link_starts: np.ndarray
    link_tokens: np.ndarray
    """For each link, the tokens of its word that were said with its object in view."""
    object_starts: np.ndarray
    object_situations: np.ndarray
    appeal: np.ndarray
    """By word and object: how likely the link is to be proposed. It sums to 1."""
    by_word: np.ndarray
    by_object: np.ndarray
    """Running sums of the appeal and of its transpose, from 0."""


class Chain(NamedTuple):
    """The state, and the counts that follow from it."""

    link: np.ndarray
    sources: np.ndarray
    cost: np.ndarray
    hyper: np.ndarray
    """Referential, kappa and eta. An eta of 0 stands for uniform fillers."""
    situation_counts: np.ndarray
    """Objects named here, objects in view with no name at all, name tokens and filler tokens."""
    mentions: np.ndarray
    """Name tokens, by situation and place."""
    names: np.ndarray
    times_named: np.ndarray
    """Both by object."""
    meanings: np.ndarray
    fillers: np.ndarray
    """Both by word."""
    totals: np.ndarray
    links: np.ndarray
    """The links that are on."""
    keys: np.ndarray
    weights: np.ndarray
    """A cache of `situation_weight`."""
    toggled: np.ndarray
    dealt: np.ndarray
    before: np.ndarray
    is_dealt: np.ndarray
    """Room for one move's links, its tokens and their old sources."""


@inner
def over_intentions(
    seen: int, counts: Any, referential: float, stop: float
) -> tuple[float, int, int]:
    """Sum over intentions until the sum passes `stop`.

    Return the sum, and the last intention's size and number of nameless objects. An intention holds
    every object that was named, i others that have names, and j that have none.
    """
    named, nameless, names, fillers = counts
    others, total, ways_i = seen - named - nameless, 0.0, 1.0
    for i in range(others + 1):
        ways = ways_i
        for j in range(nameless + 1):
            each = 1 / max(1, named + i + j)
            total += ways * each**names * (1 - referential * (named + i) * each) ** fillers
            if total > stop:
                return total, named + i + j, j
            ways *= (nameless - j) / (j + 1)
        ways_i *= (others - i) / (i + 1)
    return total, seen, nameless


@inner
def situation_weight(
    data: Layout, chain: Chain, s: int, named: int, names: int, fillers: int
) -> float:
    """Return a situation's term, had it that many more named objects, names and fillers."""
    now, seen = chain.situation_counts, data.in_view[s]
    counts = (
        now[s, _NAMED] + named,
        now[s, _NAMELESS],
        now[s, _NAMES] + names,
        now[s, _FILLERS] + fillers,
    )
    key = (((counts[3] * 128 + counts[2]) * 32 + counts[1]) * 32 + counts[0]) * 32 + seen
    at = key % _REMEMBERED
    if chain.keys[at] != key:
        chain.keys[at] = key
        chain.weights[at] = over_intentions(seen, counts, chain.hyper[REFERENTIAL], np.inf)[0]
    return chain.weights[at]


@inner
def count_token(data: Layout, chain: Chain, token: int, step: int) -> None:
    """Add a token to the counts, or with a step of -1 take it out."""
    s, place = data.situations[token], chain.sources[token]
    if place == FILLER:
        chain.situation_counts[s, _FILLERS] += step
        chain.fillers[data.words[token]] += step
        chain.totals[_ALL_FILLERS] += step
    else:
        chain.situation_counts[s, _NAMED] -= chain.mentions[s, place] > 0
        chain.mentions[s, place] += step
        chain.situation_counts[s, _NAMED] += chain.mentions[s, place] > 0
        chain.situation_counts[s, _NAMES] += step
        chain.times_named[data.scenes[s, place]] += step


@inner
def _filler_weights(chain: Chain) -> float:
    return len(chain.fillers) - (1 - chain.hyper[KAPPA]) * chain.totals[_LINKED_WORDS]


@inner
def over_sources(data: Layout, chain: Chain, token: int, stop: float) -> tuple[float, int]:
    """Sum an uncounted token's probability over sources until the sum passes `stop`.

    Return the sum and the last source.
    """
    s, word, eta = data.situations[token], data.words[token], chain.hyper[ETA]
    if eta > 0:
        total = chain.fillers[word] + eta
        total /= chain.totals[_ALL_FILLERS] + eta * len(chain.fillers)
    else:
        total = (chain.hyper[KAPPA] if chain.meanings[word] else 1.0) / _filler_weights(chain)
    without, source = situation_weight(data, chain, s, 0, 0, 0), FILLER
    total *= situation_weight(data, chain, s, 0, 0, 1) / without
    for place in range(data.in_view[s] if chain.meanings[word] else 0):
        thing = data.scenes[s, place]
        if total <= stop and chain.link[word, thing]:
            weight = (
                situation_weight(data, chain, s, int(chain.mentions[s, place] == 0), 1, 0) / without
            )
            total, source = total + weight * chain.hyper[REFERENTIAL] / chain.names[thing], place
    return total, source


@inner
def deal(data: Layout, chain: Chain, token: int, uniform: float) -> float:
    """Draw an uncounted token's source and count it. Return the token's probability."""
    total, source = over_sources(data, chain, token, np.inf)
    if source != FILLER:
        source = over_sources(data, chain, token, uniform * total)[1]
    chain.sources[token] = source
    count_token(data, chain, token, 1)
    return total


@inner
def toggle(data: Layout, chain: Chain, number: int, is_scored: bool) -> float:
    """Toggle a link that no counted token uses. Return the change in the log posterior."""
    word, thing = divmod(number, len(chain.names))
    step, cost = 1 - 2 * chain.link[word, thing], chain.cost
    change = -step * cost[min(word, cost.shape[0] - 1), min(thing, cost.shape[1] - 1)]
    if chain.times_named[thing]:
        change -= chain.times_named[thing] * math.log1p(step / chain.names[thing])
    if chain.meanings[word] == (step < 0):  # the word's first link, or its last
        weights = _filler_weights(chain)
        chain.totals[_LINKED_WORDS] += step
        if chain.hyper[ETA] == 0:
            change += step * chain.fillers[word] * math.log(chain.hyper[KAPPA])
            change -= chain.totals[_ALL_FILLERS] * math.log(_filler_weights(chain) / weights)
    if chain.names[thing] == (step < 0):  # the object's first name, or its last
        for at in range(data.object_starts[thing], data.object_starts[thing + 1]):
            s = data.object_situations[at]
            old = situation_weight(data, chain, s, 0, 0, 0) if is_scored else 1.0
            chain.situation_counts[s, _NAMELESS] -= step
            change += (
                math.log(situation_weight(data, chain, s, 0, 0, 0) / old) if is_scored else 0.0
            )
    chain.link[word, thing] += step
    chain.meanings[word] += step
    chain.names[thing] += step
    return change


@njit(cache=True)
def counted(data: Layout, link: Any, sources: Any, cost: Any, hyper: Any) -> Chain:
    """Return the chain with its counts made. Its list of links and its cache are left to fill."""
    (words, objects), tokens = link.shape, len(sources)
    chain = Chain(
        link,
        sources,
        cost,
        hyper,
        situation_counts=np.zeros((len(data.scenes), 4), np.int64),
        mentions=np.zeros(data.scenes.shape, np.int64),
        names=np.zeros(objects, np.int64),
        times_named=np.zeros(objects, np.int64),
        meanings=np.zeros(words, np.int64),
        fillers=np.zeros(words, np.int64),
        totals=np.zeros(3, np.int64),
        links=np.empty(link.size + 2 * words, np.int64),
        keys=np.empty(_REMEMBERED, np.int64),
        weights=np.empty(_REMEMBERED),
        toggled=np.zeros(2 * words, np.int64),
        dealt=np.zeros(tokens, np.int64),
        before=np.zeros(tokens, np.int64),
        is_dealt=np.zeros(tokens, np.bool_),
    )
    for word, thing in np.ndindex(link.shape):
        chain.totals[_LINKED_WORDS] += link[word, thing] and not chain.meanings[word]
        chain.meanings[word] += link[word, thing]
        chain.names[thing] += link[word, thing]
    for s in range(len(data.scenes)):
        for place in range(data.in_view[s]):
            chain.situation_counts[s, _NAMELESS] += chain.names[data.scenes[s, place]] == 0
    for token in range(tokens):
        count_token(data, chain, token, 1)
    return chain


@njit(cache=True)
def draw_attempts(data: Layout, chain: Chain, attempts: np.ndarray, rng: Any) -> None:
    """Count the tokens that tried to name an intended object, and those that could but did not."""
    attempts[0] = attempts[1] = 0
    referential, now = chain.hyper[REFERENTIAL], chain.situation_counts
    for s in range(len(now)):
        names, fillers = now[s, _NAMES], now[s, _FILLERS]
        counts = now[s, _NAMED], now[s, _NAMELESS], names, fillers
        stop = rng.random() * situation_weight(data, chain, s, 0, 0, 0)
        _, size, nameless = over_intentions(data.in_view[s], counts, referential, stop)
        if size:
            in_vain, failed = referential * nameless / size, 0
            for _ in range(fillers if nameless else 0):
                failed += rng.random() * (1 - referential + in_vain) < in_vain
            attempts[0] += names + failed
            attempts[1] += fillers - failed
