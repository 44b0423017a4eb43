"""The posterior of the lexicon and the tokens' sources, with intentions and fillers summed out.

A token's source is the place in its scene of the object that it names, or `FILLER`. The posterior
is a product of small terms: one for each situation, one for each object's choice among its names,
and one for the fillers. Each depends on a few counts, so no subset of objects is ever enumerated.

A token is "counted" while the counts in the `Chain` include it. To redraw its source, a move takes
it out of the counts, and `allocate` puts it back.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from zoo.families.lexicons.layout import Layout

FILLER = -1
# Places in `Chain.hyper`, in a row of `Chain.situation_counts`, and in `Chain.totals`.
REFERENTIAL, KAPPA, ETA = range(3)
_NAMED_OBJECTS, _NAMELESS_OBJECTS, _NAME_TOKENS, _FILLER_TOKENS = range(4)
_ALL_FILLER_TOKENS, _LINKED_WORDS, LINKS = range(3)
_CACHE_SIZE = 4093

# These functions allocate nothing, and counting references to their many arrays would take longer
# than their arithmetic.
inner = njit(cache=True, error_model="numpy", _nrt=False, forceinline=True)
# For a step that has one caller, and so need not be compiled by itself.
inlined = njit(inline="always")


class Chain(NamedTuple):
    """A chain's state, the counts that follow from it, and room to work in.

    Attributes
    ----------
    link : (words, objects)
        1 where the word names the object.
    sources : (tokens,)
        Each token's source.
    cost : (words or 1, objects or 1)
        The links' costs.
    hyper : (3,)
        Referential, kappa and eta. An eta of 0 stands for uniform fillers.
    situation_counts : (situations, 4)
        The objects that are named here, those in view that have no name at all, the tokens that
        are names, and those that are fillers.
    mentions : (situations, places)
        How many tokens name the object in each place.
    names, times_named : (objects,)
        How many words are linked to each object, and how many tokens name it.
    meanings, fillers : (words,)
        How many objects each word is linked to, and how many of its tokens are fillers.
    totals : (3,)
        The numbers of filler tokens, of words with a link, and of links.
    links
        The first `totals[LINKS]` are the numbers of the links in the lexicon.
    cache_keys, cache_weights
        Values of `situation_weight`, which hold until `referential` changes.
    toggled
        Room for the links that one move adds or removes.
    moved, old_sources, is_moved : (tokens,)
        Room for the tokens that it allocates afresh, their sources before it, and a mark on each.
    """

    link: np.ndarray
    sources: np.ndarray
    cost: np.ndarray
    hyper: np.ndarray
    situation_counts: np.ndarray
    mentions: np.ndarray
    names: np.ndarray
    times_named: np.ndarray
    meanings: np.ndarray
    fillers: np.ndarray
    totals: np.ndarray
    links: np.ndarray
    cache_keys: np.ndarray
    cache_weights: np.ndarray
    toggled: np.ndarray
    moved: np.ndarray
    old_sources: np.ndarray
    is_moved: np.ndarray


@inner
def over_intentions(
    in_view: int, counts: Any, referential: float, stop: float
) -> tuple[float, int, int]:
    """Sum a situation's term over the speaker's intentions, until the sum passes `stop`.

    An intention holds every object that was named, i other objects that have names, and j that
    have none. Stopping at a uniform share of the whole sum draws an intention.

    Parameters
    ----------
    in_view
        How many objects are in view.
    counts
        The four counts in a row of `Chain.situation_counts`.
    referential
        The probability that a word tries to name an intended object.
    stop
        Infinite, for the whole sum.

    Returns
    -------
    total, size, nameless
        The sum so far, and the last intention's numbers of objects and of nameless objects.
    """
    named, nameless, name_tokens, filler_tokens = counts
    others = in_view - named - nameless
    total = 0.0
    ways_of_i = 1.0
    for i in range(others + 1):
        ways = ways_of_i
        for j in range(nameless + 1):
            per_object = 1 / max(1, named + i + j)
            filler_probability = 1 - referential * (named + i) * per_object
            total += ways * per_object**name_tokens * filler_probability**filler_tokens
            if total > stop:
                return total, named + i + j, j
            ways *= (nameless - j) / (j + 1)
        ways_of_i *= (others - i) / (i + 1)
    return total, in_view, nameless


@inner
def situation_weight(
    data: Layout, chain: Chain, situation: int, more_named: int, more_names: int, more_fillers: int
) -> float:
    """Return a situation's term, had it that many more named objects, names and fillers."""
    counts = chain.situation_counts
    in_view = data.scene_sizes[situation]
    named = counts[situation, _NAMED_OBJECTS] + more_named
    nameless = counts[situation, _NAMELESS_OBJECTS]
    names = counts[situation, _NAME_TOKENS] + more_names
    fillers = counts[situation, _FILLER_TOKENS] + more_fillers
    # The key is unique, since a situation has under 128 tokens and under 32 objects.
    key = (((fillers * 128 + names) * 32 + nameless) * 32 + named) * 32 + in_view
    slot = key % _CACHE_SIZE
    if chain.cache_keys[slot] != key:
        chain.cache_keys[slot] = key
        chain.cache_weights[slot] = over_intentions(
            in_view, (named, nameless, names, fillers), chain.hyper[REFERENTIAL], np.inf
        )[0]
    return chain.cache_weights[slot]


@inner
def count_token(data: Layout, chain: Chain, token: int, step: int) -> None:
    """Add a token to the counts with a step of 1, or take it out with a step of -1."""
    situation = data.token_situations[token]
    place = chain.sources[token]
    if place == FILLER:
        chain.situation_counts[situation, _FILLER_TOKENS] += step
        chain.fillers[data.token_words[token]] += step
        chain.totals[_ALL_FILLER_TOKENS] += step
    else:
        chain.situation_counts[situation, _NAMED_OBJECTS] -= chain.mentions[situation, place] > 0
        chain.mentions[situation, place] += step
        chain.situation_counts[situation, _NAMED_OBJECTS] += chain.mentions[situation, place] > 0
        chain.situation_counts[situation, _NAME_TOKENS] += step
        chain.times_named[data.scenes[situation, place]] += step


@inner
def _total_filler_weight(chain: Chain) -> float:
    """Under uniform fillers, a linked word weighs kappa and any other weighs 1."""
    return len(chain.fillers) - (1 - chain.hyper[KAPPA]) * chain.totals[_LINKED_WORDS]


@inner
def over_sources(data: Layout, chain: Chain, token: int, stop: float) -> tuple[float, int]:
    """Sum an uncounted token's probability over its sources, until the sum passes `stop`.

    Returns
    -------
    total, source
        The sum so far, and the last source in it.
    """
    situation = data.token_situations[token]
    word = data.token_words[token]
    eta = chain.hyper[ETA]
    if eta > 0:
        total = chain.fillers[word] + eta
        total /= chain.totals[_ALL_FILLER_TOKENS] + eta * len(chain.fillers)
    else:
        total = (chain.hyper[KAPPA] if chain.meanings[word] else 1.0) / _total_filler_weight(chain)
    without_token = situation_weight(data, chain, situation, 0, 0, 0)
    total *= situation_weight(data, chain, situation, 0, 0, 1) / without_token
    source = FILLER
    for place in range(data.scene_sizes[situation] if chain.meanings[word] else 0):
        obj = data.scenes[situation, place]
        if total <= stop and chain.link[word, obj]:
            newly_named = int(chain.mentions[situation, place] == 0)
            weight = situation_weight(data, chain, situation, newly_named, 1, 0) / without_token
            total += weight * chain.hyper[REFERENTIAL] / chain.names[obj]
            source = place
    return total, source


@inner
def allocate(data: Layout, chain: Chain, token: int, uniform: float) -> float:
    """Draw an uncounted token's source and count it. Return the token's probability."""
    probability, source = over_sources(data, chain, token, np.inf)
    if source != FILLER:
        source = over_sources(data, chain, token, uniform * probability)[1]
    chain.sources[token] = source
    count_token(data, chain, token, 1)
    return probability


@inlined
def _log_dilution(times_named: int, names: int, step: int) -> float:
    """Return the log probability that an object's tokens lose when it gains `step` names."""
    return times_named * math.log1p(step / names) if times_named else 0.0


@inner
def toggle(data: Layout, chain: Chain, number: int, is_scored: bool) -> float:  # noqa: FBT001
    """Add or remove a link that no counted token uses, and return the change in log posterior.

    Unless `is_scored`, the situations' terms are left out of that change, to save time.
    """
    word, obj = divmod(number, len(chain.names))
    step = 1 - 2 * chain.link[word, obj]
    cost = chain.cost
    change = -step * cost[min(word, cost.shape[0] - 1), min(obj, cost.shape[1] - 1)]
    change -= _log_dilution(chain.times_named[obj], chain.names[obj], step)
    if chain.meanings[word] == (step < 0):  # the word gains its first link, or loses its last
        old_total = _total_filler_weight(chain)
        chain.totals[_LINKED_WORDS] += step
        if chain.hyper[ETA] == 0:
            log_growth = math.log(_total_filler_weight(chain) / old_total)
            change += step * chain.fillers[word] * math.log(chain.hyper[KAPPA])
            change -= chain.totals[_ALL_FILLER_TOKENS] * log_growth
    if chain.names[obj] == (step < 0):  # the object gains its first name, or loses its last
        for entry in range(data.object_starts[obj], data.object_starts[obj + 1]):
            situation = data.object_situations[entry]
            old_weight = situation_weight(data, chain, situation, 0, 0, 0) if is_scored else 1.0
            chain.situation_counts[situation, _NAMELESS_OBJECTS] -= step
            if is_scored:
                change += math.log(situation_weight(data, chain, situation, 0, 0, 0) / old_weight)
    chain.link[word, obj] += step
    chain.meanings[word] += step
    chain.names[obj] += step
    return change


@njit(cache=True)
def counted(data: Layout, link: Any, sources: Any, cost: Any, hyper: Any) -> Chain:
    """Return a chain with these arrays as its state. Its `links` and its cache are left to fill."""
    n_words, n_objects = link.shape
    n_tokens = len(sources)
    chain = Chain(
        link,
        sources,
        cost,
        hyper,
        situation_counts=np.zeros((len(data.scenes), 4), np.int64),
        mentions=np.zeros(data.scenes.shape, np.int64),
        names=np.zeros(n_objects, np.int64),
        times_named=np.zeros(n_objects, np.int64),
        meanings=np.zeros(n_words, np.int64),
        fillers=np.zeros(n_words, np.int64),
        totals=np.zeros(3, np.int64),
        links=np.empty(link.size + 2 * n_words, np.int64),
        cache_keys=np.empty(_CACHE_SIZE, np.int64),
        cache_weights=np.empty(_CACHE_SIZE),
        toggled=np.zeros(2 * n_words, np.int64),
        moved=np.zeros(n_tokens, np.int64),
        old_sources=np.zeros(n_tokens, np.int64),
        is_moved=np.zeros(n_tokens, np.bool_),
    )
    for word, obj in np.ndindex(link.shape):
        chain.totals[_LINKED_WORDS] += link[word, obj] and not chain.meanings[word]
        chain.meanings[word] += link[word, obj]
        chain.names[obj] += link[word, obj]
    for situation in range(len(data.scenes)):
        for place in range(data.scene_sizes[situation]):
            is_nameless = chain.names[data.scenes[situation, place]] == 0
            chain.situation_counts[situation, _NAMELESS_OBJECTS] += is_nameless
    for token in range(n_tokens):
        count_token(data, chain, token, 1)
    return chain


@njit(cache=True)
def draw_attempts(data: Layout, chain: Chain, attempts: np.ndarray, rng: Any) -> None:
    """Draw the two counts given which `referential` is a binomial probability, into `attempts`.

    Where the intention is not empty, they are the tokens that tried to name an intended object, and
    those that did not try. A token that tried to name a nameless object came out as a filler.
    """
    attempts[0] = attempts[1] = 0
    referential = chain.hyper[REFERENTIAL]
    counts = chain.situation_counts
    for situation in range(len(counts)):
        named = counts[situation, _NAMED_OBJECTS]
        nameless = counts[situation, _NAMELESS_OBJECTS]
        names = counts[situation, _NAME_TOKENS]
        fillers = counts[situation, _FILLER_TOKENS]
        stop = rng.random() * situation_weight(data, chain, situation, 0, 0, 0)
        _, intended, intended_nameless = over_intentions(
            data.scene_sizes[situation], (named, nameless, names, fillers), referential, stop
        )
        if intended:
            failure_probability = referential * intended_nameless / intended
            filler_probability = 1 - referential + failure_probability
            failures = 0
            for _ in range(fillers if intended_nameless else 0):
                failures += rng.random() * filler_probability < failure_probability
            attempts[0] += names + failures
            attempts[1] += fillers - failures
