"""Metropolis-Hastings moves on the lexicon: a link comes, goes, or is swapped for another.

A move toggles some links. It then allocates afresh only the tokens of those words that were said
with those objects in view, each given those before it, as a sequentially allocated split-merge
move does.

Each `_propose_...` function writes its links to `chain.toggled`, in ascending order. It returns how
many they are, which is 0 if the move cannot be made, and the log of the Hastings ratio.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from zoo.families.lexicons.layout import Layout
from zoo.families.lexicons.sources import (
    ETA,
    LINKS,
    REFERENTIAL,
    Chain,
    allocate,
    count_token,
    counted,
    draw_attempts,
    inlined,
    inner,
    over_sources,
    toggle,
)
from zoo.numerics.dirichlet import log_multichoose
from zoo.numerics.hyperprior import log_hyperprior
from zoo.numerics.slice import slice_update
from zoo.priors import CompiledPrior

# The cumulative probabilities of the kinds of move; the rest exchange two objects' names. Adding
# and removing are equally likely, and their Hastings ratios rely on that.
_ADD = 0.35
_REMOVE = 0.7
_CHANGE_OBJECT = 0.82
_CHANGE_WORD = 0.94
_ALL_OR_NONE = 0.99


@inlined
def _list_affected_tokens(data: Layout, chain: Chain, n_toggled: int) -> int:
    """Write the tokens that could use a toggled link to `chain.moved`, and return how many."""
    n_moved = 0
    for k in range(n_toggled):
        number = chain.toggled[k]
        for entry in range(data.link_starts[number], data.link_starts[number + 1]):
            token = data.link_tokens[entry]
            if not chain.is_moved[token]:
                chain.is_moved[token] = True
                chain.moved[n_moved] = token
                n_moved += 1
    return n_moved


@inlined
def _undo(data: Layout, chain: Chain, n_toggled: int, n_moved: int) -> None:
    for k in range(n_moved):
        count_token(data, chain, chain.moved[k], -1)
    for k in range(n_toggled - 1, -1, -1):
        toggle(data, chain, chain.toggled[k], is_scored=False)
    for k in range(n_moved):
        chain.sources[chain.moved[k]] = chain.old_sources[k]
        count_token(data, chain, chain.moved[k], 1)


@njit(cache=True, error_model="numpy", _nrt=False)
def _try_move(data: Layout, chain: Chain, n_toggled: int, log_ratio: float, rng: Any) -> bool:
    """Accept or reject toggling the first `n_toggled` of `chain.toggled`, and say which.

    The links are in ascending order, so the reverse move allocates the tokens in the same order.
    """
    n_moved = _list_affected_tokens(data, chain, n_toggled)
    for k in range(n_moved - 1, -1, -1):
        token = chain.moved[k]
        chain.old_sources[k] = chain.sources[token]
        chain.is_moved[token] = False
        count_token(data, chain, token, -1)
        log_ratio -= math.log(over_sources(data, chain, token, np.inf)[0])
    for k in range(n_toggled):
        log_ratio += toggle(data, chain, chain.toggled[k], is_scored=True)
    for k in range(n_moved):
        log_ratio += math.log(allocate(data, chain, chain.moved[k], rng.random()))
    if log_ratio > -rng.standard_exponential():
        return True
    _undo(data, chain, n_toggled, n_moved)
    return False


@inner
def _drawn_between(cumulative: np.ndarray, start: int, stop: int, uniform: float) -> int:
    """Draw an index from `start` up to `stop` by its probability, and count it from `start`."""
    target = cumulative[start] + uniform * (cumulative[stop] - cumulative[start])
    index = np.searchsorted(cumulative, target, side="right") - 1
    return min(max(index, start), stop - 1) - start


@inlined
def _propose_new_link(data: Layout, chain: Chain, rng: Any) -> tuple[int, float]:
    n_words, n_objects = chain.link.shape
    number = _drawn_between(data.cumulative_by_word, 0, n_words * n_objects, rng.random())
    word, obj = divmod(number, n_objects)
    chain.toggled[0] = number
    log_ratio = -math.log((chain.totals[LINKS] + 1) * data.proposal[word, obj])
    return 1 - chain.link[word, obj], log_ratio


@inlined
def _log_swap_ratio(old_probability: float, new_probability: float) -> float:
    return math.log(old_probability / new_probability)


@inlined
def _propose_swap(data: Layout, chain: Chain, old: int, kind: float, rng: Any) -> tuple[int, float]:
    """Propose that a link keep its word and change its object, or the reverse."""
    n_words, n_objects = chain.link.shape
    word, obj = divmod(old, n_objects)
    old_probability = data.proposal[word, obj]
    if kind < _CHANGE_OBJECT:
        start = word * n_objects
        obj = _drawn_between(data.cumulative_by_word, start, start + n_objects, rng.random())
    else:
        start = obj * n_words
        word = _drawn_between(data.cumulative_by_object, start, start + n_words, rng.random())
    new = word * n_objects + obj
    chain.toggled[0] = min(old, new)
    chain.toggled[1] = max(old, new)
    log_ratio = _log_swap_ratio(old_probability, data.proposal[word, obj])
    return 2 * (1 - chain.link[word, obj]), log_ratio


@inner
def _propose_exchange(chain: Chain, first: int, second: int) -> tuple[int, float]:
    """Propose that two objects, the lower first, exchange all their names."""
    n_words, n_objects = chain.link.shape
    n_toggled = 0
    for word in range(n_words if first != second else 0):
        if chain.link[word, first] != chain.link[word, second]:
            chain.toggled[n_toggled] = word * n_objects + first
            chain.toggled[n_toggled + 1] = word * n_objects + second
            n_toggled += 2
    return n_toggled, 0.0


@inner
def _propose_all_or_none(
    chain: Chain, obj: int, guesses: np.ndarray, rng: Any
) -> tuple[int, float]:
    """Propose that an object lose all its names or, if it has none, gain some.

    It gains each word with the probability in `guesses`. A common object may suit no name or
    several, but not one, so moves of single links cannot cross from the one state to the other.
    """
    has_names = chain.names[obj] > 0
    n_toggled = 0
    log_probability = 0.0
    for word in range(len(guesses)):
        is_toggled = chain.link[word, obj] > 0 if has_names else rng.random() < guesses[word]
        if is_toggled:
            chain.toggled[n_toggled] = word * len(chain.names) + obj
            n_toggled += 1
            log_probability += math.log(guesses[word])
        else:
            log_probability += math.log(1 - guesses[word])
    return n_toggled, log_probability if has_names else -log_probability


@inner
def _propose(data: Layout, chain: Chain, guesses: np.ndarray, rng: Any) -> tuple[int, float]:
    """Propose a move of a random kind."""
    kind = rng.random()
    is_pilot = len(guesses) == 0
    if kind < _ADD:
        return _propose_new_link(data, chain, rng)

    if kind > _CHANGE_WORD:  # a move of whole objects, which are taken from one random scene
        situation = int(rng.random() * len(data.scene_sizes))
        first = data.scenes[situation, int(rng.random() * data.scene_sizes[situation])]
        second = data.scenes[situation, int(rng.random() * data.scene_sizes[situation])]
        if kind > _ALL_OR_NONE:
            return _propose_exchange(chain, min(first, second), max(first, second))
        if first < 0 or is_pilot:
            return 0, 0.0
        return _propose_all_or_none(chain, first, guesses[first], rng)

    n_links = chain.totals[LINKS]
    if not n_links:
        return 0, 0.0
    old = chain.links[int(rng.random() * n_links)]
    word, obj = divmod(old, len(chain.names))
    if is_pilot and kind < _CHANGE_OBJECT and chain.names[obj] == 1:
        return 0, 0.0  # the object would lose its last name
    if kind < _REMOVE:
        chain.toggled[0] = old
        return 1, math.log(n_links * data.proposal[word, obj])
    return _propose_swap(data, chain, old, kind, rng)


@inner
def _update_list_of_links(chain: Chain, n_toggled: int) -> None:
    for k in range(n_toggled):
        number = chain.toggled[k]
        n_links = chain.totals[LINKS]
        if chain.link[divmod(number, len(chain.names))]:
            chain.links[n_links] = number
            chain.totals[LINKS] = n_links + 1
        else:
            place = 0
            while chain.links[place] != number:
                place += 1
            chain.links[place] = chain.links[n_links - 1]
            chain.totals[LINKS] = n_links - 1


@inlined
def _list_links(chain: Chain, flat_link: np.ndarray) -> None:
    chain.totals[LINKS] = 0
    for number in range(len(flat_link)):
        if flat_link[number]:
            chain.links[chain.totals[LINKS]] = number
            chain.totals[LINKS] += 1


@njit(cache=True)
def _log_eta_density(log_eta: float, context: Any) -> float:
    """Return the log posterior of log(eta), given each word's count as a filler."""
    fillers, prior = context
    total = log_hyperprior(log_eta, prior)
    total -= log_multichoose(log_eta + math.log(len(fillers)), float(fillers.sum()))
    for count in fillers:
        total += log_multichoose(log_eta, float(count))
    return total


@njit(cache=True)
def sweep(
    data: Layout,
    state: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    guesses: np.ndarray,
    referential_prior: tuple[float, float],
    eta_prior: CompiledPrior,
    moves: int,
    sweeps: int,
    rng: np.random.Generator,
) -> None:
    """Advance a chain in place. A sweep updates the sources, the lexicon and the hyperparameters.

    Parameters
    ----------
    data
        The situations.
    state
        A `Chain`'s `link`, `sources`, `cost` and `hyper`, and the counts of `draw_attempts`.
    guesses : (objects, words)
        The probability with which a nameless object is offered each word. If the array is empty,
        this is a pilot run to make those guesses, in which every object keeps a name.
    referential_prior
        The two parameters of its beta prior, or zeros if it is not updated here.
    eta_prior
        Its prior, which also says whether it is updated here.
    moves
        How many moves on the lexicon are proposed in each sweep.
    sweeps
        How many sweeps to make.
    rng
        The source of all randomness.
    """
    link, sources, cost, hyper, attempts = state
    chain = counted(data, link, sources, cost, hyper)
    flat_link = link.ravel()
    for _ in range(sweeps):
        chain.cache_keys[:] = -1
        _list_links(chain, flat_link)  # afresh, so that a resumed chain has them in the same order
        for token in range(len(sources)):
            if chain.meanings[data.token_words[token]]:
                count_token(data, chain, token, -1)
                allocate(data, chain, token, rng.random())
        for _ in range(moves):
            n_toggled, log_ratio = _propose(data, chain, guesses, rng)
            if n_toggled and _try_move(data, chain, n_toggled, log_ratio, rng):
                _update_list_of_links(chain, n_toggled)
        draw_attempts(data, chain, attempts, rng)
        if referential_prior[0]:
            drawn = rng.beta(referential_prior[0] + attempts[0], referential_prior[1] + attempts[1])
            hyper[REFERENTIAL] = min(max(drawn, 1e-300), 1 - 1e-15)
        if eta_prior.is_learned:
            context = chain.fillers, eta_prior
            log_eta = slice_update(_log_eta_density, context, math.log(hyper[ETA]), 1.0, rng)
            hyper[ETA] = math.exp(log_eta)
