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
# Places in `Chain.hyper` and in `Chain.totals`.
REFERENTIAL, KAPPA, ETA = range(3)
_ALL_FILLER_TOKENS, _LINKED_WORDS, LINKS = range(3)
# A situation's tally is one number that has five counts as its digits: the objects in view, those
# that are named here, those that have no name at all, the tokens that are names, and the fillers.
# These are the digits' values. No count reaches the base.
_BASE = 128
_NAMED_OBJECT, _NAMELESS_OBJECT, _NAME_TOKEN, _FILLER_TOKEN = (_BASE**k for k in range(1, 5))
_CACHE_SIZE = 4093

# These functions allocate nothing, and counting references to their many arrays would take longer
# than their arithmetic.
compiled = njit(cache=True, error_model="numpy", _nrt=False)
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
    tallies : (situations,)
        The counts on which each situation's term depends.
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
    cached_tallies, cached_weights
        Values of `situation_weight`, which hold until `referential` changes.
    toggled
        Room for the links that one move adds or removes.
    moved, old_sources, is_moved : (tokens,)
        Room for the tokens that it allocates afresh, their sources before it, and a mark on each.
    by_place : (places,)
        Room for the probability that one token names the object in each place.
    words_by_count : (tokens + 1,)
        Room for how many words have each number of filler tokens.
    """

    link: np.ndarray
    sources: np.ndarray
    cost: np.ndarray
    hyper: np.ndarray
    tallies: np.ndarray
    mentions: np.ndarray
    names: np.ndarray
    times_named: np.ndarray
    meanings: np.ndarray
    fillers: np.ndarray
    totals: np.ndarray
    links: np.ndarray
    cached_tallies: np.ndarray
    cached_weights: np.ndarray
    toggled: np.ndarray
    moved: np.ndarray
    old_sources: np.ndarray
    is_moved: np.ndarray
    by_place: np.ndarray
    words_by_count: np.ndarray


def uncounted(data: Layout, link: Any, sources: Any, cost: Any, hyper: Any) -> Chain:
    """Return a chain with these arrays as its state, and counts that are left to `count_all`."""
    n_words, n_objects = link.shape
    n_tokens = len(sources)
    return Chain(
        link,
        sources,
        cost,
        hyper,
        tallies=data.scene_sizes.copy(),
        mentions=np.zeros(data.scenes.shape, np.int64),
        names=np.zeros(n_objects, np.int64),
        times_named=np.zeros(n_objects, np.int64),
        meanings=np.zeros(n_words, np.int64),
        fillers=np.zeros(n_words, np.int64),
        totals=np.zeros(3, np.int64),
        links=np.empty(link.size + 2 * n_words, np.int64),
        cached_tallies=np.full(_CACHE_SIZE, -1),
        cached_weights=np.empty(_CACHE_SIZE),
        toggled=np.empty(2 * n_words, np.int64),
        moved=np.empty(n_tokens, np.int64),
        old_sources=np.empty(n_tokens, np.int64),
        is_moved=np.zeros(n_tokens, np.bool_),
        by_place=np.empty(data.scenes.shape[1]),
        words_by_count=np.empty(n_tokens + 1, np.int64),
    )


@compiled
def over_intentions(tally: int, referential: float, stop: float) -> tuple[float, int, int]:
    """Sum a situation's term over the speaker's intentions, until the sum passes `stop`.

    An intention holds every object that was named, i other objects that have names, and j that
    have none. Stopping at a uniform share of the whole sum draws an intention.

    Parameters
    ----------
    tally
        The situation's counts.
    referential
        The probability that a word tries to name an intended object.
    stop
        Infinite, for the whole sum.

    Returns
    -------
    total, size, nameless
        The sum so far, and the last intention's numbers of objects and of nameless objects.
    """
    in_view = tally % _BASE
    named = tally // _NAMED_OBJECT % _BASE
    nameless = tally // _NAMELESS_OBJECT % _BASE
    name_tokens = tally // _NAME_TOKEN % _BASE
    filler_tokens = tally // _FILLER_TOKEN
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
def situation_weight(chain: Chain, tally: int) -> float:
    """Return the term of a situation that has this tally."""
    slot = np.uint64(tally) % np.uint64(_CACHE_SIZE)
    if chain.cached_tallies[slot] != tally:
        chain.cached_tallies[slot] = tally
        chain.cached_weights[slot] = over_intentions(tally, chain.hyper[REFERENTIAL], np.inf)[0]
    return chain.cached_weights[slot]


@inner
def count_token(data: Layout, chain: Chain, token: int, step: int) -> None:
    """Add a token to the counts with a step of 1, or take it out with a step of -1."""
    situation = data.token_situations[token]
    place = chain.sources[token]
    if place == FILLER:
        chain.tallies[situation] += step * _FILLER_TOKEN
        chain.fillers[data.token_words[token]] += step
        chain.totals[_ALL_FILLER_TOKENS] += step
    else:
        is_first_or_last = chain.mentions[situation, place] == (step < 0)
        chain.tallies[situation] += step * (_NAME_TOKEN + is_first_or_last * _NAMED_OBJECT)
        chain.mentions[situation, place] += step
        chain.times_named[data.scenes[situation, place]] += step


@inner
def _total_filler_weight(chain: Chain) -> float:
    """Under uniform fillers, a linked word weighs kappa and any other weighs 1."""
    return len(chain.fillers) - (1 - chain.hyper[KAPPA]) * chain.totals[_LINKED_WORDS]


@inner
def token_probability(data: Layout, chain: Chain, token: int) -> float:
    """Sum an uncounted token's probability over its sources, filling `chain.by_place`."""
    situation = data.token_situations[token]
    word = data.token_words[token]
    eta = chain.hyper[ETA]
    if eta > 0:
        total = chain.fillers[word] + eta
        total /= chain.totals[_ALL_FILLER_TOKENS] + eta * len(chain.fillers)
    else:
        total = (chain.hyper[KAPPA] if chain.meanings[word] else 1.0) / _total_filler_weight(chain)
    tally = chain.tallies[situation]
    per_weight = 1 / situation_weight(chain, tally)
    total *= situation_weight(chain, tally + _FILLER_TOKEN) * per_weight
    for place in range(data.scene_sizes[situation]):
        obj = data.scenes[situation, place]
        chain.by_place[place] = 0
        if chain.link[word, obj]:
            is_first = chain.mentions[situation, place] == 0
            weight = situation_weight(chain, tally + _NAME_TOKEN + is_first * _NAMED_OBJECT)
            chain.by_place[place] = (
                weight * per_weight * chain.hyper[REFERENTIAL] / chain.names[obj]
            )
            total += chain.by_place[place]
    return total


@inner
def allocate(data: Layout, chain: Chain, token: int, uniform: float) -> float:
    """Draw an uncounted token's source and count it. Return the token's probability."""
    probability = token_probability(data, chain, token)
    level = uniform * probability
    chain.sources[token] = FILLER
    for place in range(data.scene_sizes[data.token_situations[token]]):
        level -= chain.by_place[place]
        if level < 0:
            chain.sources[token] = place
            break
    count_token(data, chain, token, 1)
    return probability


@inlined
def _log_dilution(times_named: int, names: int, step: int) -> float:
    """Return the log probability that an object's tokens lose when it gains `step` names."""
    return times_named * math.log1p(step / names) if times_named else 0.0


@inner
def toggle(data: Layout, chain: Chain, number: int, is_scored: np.bool_) -> float:
    """Add or remove a link that no counted token uses, and return the change in log posterior.

    Unless `is_scored`, the situations' terms are left out of that change, to save time. It is
    NumPy's boolean, since Numba would compile this twice for Python's two constants.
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
            tally = chain.tallies[situation]
            new_tally = tally - step * _NAMELESS_OBJECT
            chain.tallies[situation] = new_tally
            if is_scored:
                change += math.log(
                    situation_weight(chain, new_tally) / situation_weight(chain, tally)
                )
    chain.link[word, obj] += step
    chain.meanings[word] += step
    chain.names[obj] += step
    return change


@inlined
def count_all(data: Layout, chain: Chain) -> None:
    """Fill in the counts of a chain that is `uncounted`. Its `links` are still left to list."""
    for word in range(len(chain.meanings)):
        for obj in range(len(chain.names)):
            if chain.link[word, obj]:
                chain.meanings[word] += 1
                chain.names[obj] += 1
        chain.totals[_LINKED_WORDS] += chain.meanings[word] > 0
    for situation in range(len(data.scenes)):
        for place in range(data.scene_sizes[situation]):
            if not chain.names[data.scenes[situation, place]]:
                chain.tallies[situation] += _NAMELESS_OBJECT
    for token in range(len(chain.sources)):
        count_token(data, chain, token, 1)


@inlined
def draw_attempts(chain: Chain, attempts: np.ndarray, rng: Any) -> None:
    """Draw the two counts given which `referential` is a binomial probability, into `attempts`.

    Where the intention is not empty, they are the tokens that tried to name an intended object, and
    those that did not try. A token that tried to name a nameless object came out as a filler.
    """
    attempts[0] = attempts[1] = 0
    referential = chain.hyper[REFERENTIAL]
    for situation in range(len(chain.tallies)):
        tally = chain.tallies[situation]
        names = tally // _NAME_TOKEN % _BASE
        fillers = tally // _FILLER_TOKEN
        stop = rng.random() * situation_weight(chain, tally)
        _, intended, intended_nameless = over_intentions(tally, referential, stop)
        if intended:
            failure_probability = referential * intended_nameless / intended
            filler_probability = 1 - referential + failure_probability
            failures = 0
            for _ in range(fillers if intended_nameless else 0):
                failures += rng.random() * filler_probability < failure_probability
            attempts[0] += names + failures
            attempts[1] += fillers - failures
