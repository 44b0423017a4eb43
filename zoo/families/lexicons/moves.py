"""Metropolis-Hastings moves on the lexicon: a link comes, goes, or is swapped for another.

A move toggles some links. It then allocates afresh only the tokens of those words that were said
with those objects in view, each given those before it, as a sequentially allocated split-merge
move does. New links are proposed by the `Guesses` of a pilot run, so that most moves are spent on
links that are in doubt, and a sweep's work is in proportion to the data.

Each `_propose_...` function writes its links to `chain.toggled`, in ascending order. It returns how
many they are, which is 0 if the move cannot be made, and the log of the Hastings ratio.
"""

import math
from typing import Any

import numpy as np

from zoo.families.lexicons.guesses import Guesses
from zoo.families.lexicons.layout import Layout
from zoo.families.lexicons.sources import (
    ETA,
    LINKS,
    REFERENTIAL,
    Chain,
    allocate,
    compiled,
    count_all,
    count_token,
    draw_attempts,
    inlined,
    inner,
    toggle,
    token_probability,
)
from zoo.numerics.dirichlet import log_multichoose
from zoo.numerics.hyperprior import log_hyperprior
from zoo.numerics.slice import slice_update
from zoo.priors import CompiledPrior

# The cumulative probabilities of the kinds of move on a link; the rest change its word. Adding and
# removing are equally likely, and their Hastings ratios rely on that.
_ADD = 0.37
_REMOVE = 0.74
_CHANGE_OBJECT = 0.88
# A renaming must often leave out even the names that the pilot run was sure of.
_SUREST_IN_RENAMING = 0.6
_MOVES_PER_OBJECT = 2  # a renaming and an exchange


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
        toggle(data, chain, chain.toggled[k], is_scored=np.False_)
    for k in range(n_moved):
        chain.sources[chain.moved[k]] = chain.old_sources[k]
        count_token(data, chain, chain.moved[k], 1)


@compiled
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
        log_ratio -= math.log(token_probability(data, chain, token))
    for k in range(n_toggled):
        log_ratio += toggle(data, chain, chain.toggled[k], is_scored=np.True_)
    for k in range(n_moved):
        log_ratio += math.log(allocate(data, chain, chain.moved[k], rng.random()))
    if log_ratio > -rng.standard_exponential():
        return True
    _undo(data, chain, n_toggled, n_moved)
    return False


@compiled
def _drawn_between(cumulative: np.ndarray, start: int, stop: int, uniform: float) -> int:
    """Draw an index from `start` up to `stop` by its probability, and count it from `start`."""
    target = cumulative[start] + uniform * (cumulative[stop] - cumulative[start])
    low = start
    high = stop
    while high - low > 1:
        middle = (low + high) // 2
        if cumulative[middle] <= target:
            low = middle
        else:
            high = middle
    return low - start


@inlined
def _doubt(guesses: Guesses, word: int, obj: int) -> float:
    """Return the probability of going on with a removal. To try a sure link is a waste."""
    return 1 - guesses.probability[obj, word]


@inner
def _log_addition_ratio(guesses: Guesses, word: int, obj: int, n_links: int) -> float:
    """Return the log Hastings ratio of adding a link that will be one of `n_links`."""
    of_adding = guesses.probability[obj, word] / guesses.cumulative[-1]
    return math.log(_doubt(guesses, word, obj) / n_links / of_adding)


@inlined
def _propose_new_link(chain: Chain, guesses: Guesses, uniform: float) -> tuple[int, float]:
    n_words, n_objects = chain.link.shape
    drawn = _drawn_between(guesses.cumulative, 0, n_objects * n_words, uniform)
    obj, word = divmod(drawn, n_words)
    chain.toggled[0] = word * n_objects + obj
    log_ratio = _log_addition_ratio(guesses, word, obj, chain.totals[LINKS] + 1)
    return 1 - chain.link[word, obj], log_ratio


@inlined
def _log_swap_ratio(old_probability: float, new_probability: float) -> float:
    return math.log(old_probability / new_probability)


@inlined
def _propose_swap(
    data: Layout, chain: Chain, guesses: Guesses, old: int, kind: float, uniform: float
) -> tuple[int, float]:
    """Propose that a link keep its word and change its object, or the reverse."""
    n_words, n_objects = chain.link.shape
    word, obj = divmod(old, n_objects)
    if kind < _CHANGE_OBJECT:
        old_probability = data.affinity[word, obj]
        start = word * n_objects
        obj = _drawn_between(data.cumulative_affinity, start, start + n_objects, uniform)
        new_probability = data.affinity[word, obj]
    else:
        old_probability = guesses.probability[obj, word]
        start = obj * n_words
        word = _drawn_between(guesses.cumulative, start, start + n_words, uniform)
        new_probability = guesses.probability[obj, word]
    new = word * n_objects + obj
    chain.toggled[0] = min(old, new)
    chain.toggled[1] = max(old, new)
    return 2 * (1 - chain.link[word, obj]), _log_swap_ratio(old_probability, new_probability)


@inner
def _scene_with(data: Layout, obj: int, uniform: float) -> int:
    """Return a random one of the situations in which the object is in view."""
    start = data.object_starts[obj]
    return data.object_situations[start + int(uniform * (data.object_starts[obj + 1] - start))]


@inlined
def _confusable(data: Layout, obj: int, rng: Any) -> int:
    """Draw an object that is seldom seen apart from this one. Failing that, return this one."""
    if data.object_starts[obj] == data.object_starts[obj + 1]:
        return obj
    situation = _scene_with(data, obj, rng.random())
    other = data.scenes[situation, int(rng.random() * data.scene_sizes[situation])]
    situation = _scene_with(data, other, rng.random())
    is_mutual = False
    for place in range(data.scene_sizes[situation]):
        is_mutual |= data.scenes[situation, place] == obj
    return other if is_mutual else obj


@inlined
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


@inlined
def _propose_renaming(chain: Chain, obj: int, guesses: np.ndarray, rng: Any) -> tuple[int, float]:
    """Propose new names for an object, whatever it has now: none, or as often, a random set.

    The set holds each word with about the probability in `guesses`. A common object may suit one
    set of names or another, but nothing in between, so moves of single links cannot cross.
    """
    draws_names = rng.random() < 0.5
    n_toggled = 0
    n_new_names = 0
    old_probability = 1.0
    new_probability = 1.0
    for word in range(len(guesses) if draws_names or chain.names[obj] else 0):
        guess = min(guesses[word], _SUREST_IN_RENAMING)
        is_old = chain.link[word, obj] > 0
        is_new = draws_names and rng.random() < guess
        n_new_names += is_new
        old_probability *= guess if is_old else 1 - guess
        new_probability *= guess if is_new else 1 - guess
        if is_new != is_old:
            chain.toggled[n_toggled] = word * len(chain.names) + obj
            n_toggled += 1
    # There are two ways to propose no names.
    old_probability += chain.names[obj] == 0
    new_probability += n_new_names == 0
    if min(old_probability, new_probability) < 1e-300:
        return 0, 0.0  # the reverse move is refused too
    return n_toggled, math.log(old_probability / new_probability)


@inlined
def _propose_for_link(data: Layout, chain: Chain, guesses: Guesses, rng: Any) -> tuple[int, float]:
    """Propose a random kind of move on one link."""
    kind = rng.random()
    if kind < _ADD:
        return _propose_new_link(chain, guesses, rng.random())

    n_links = chain.totals[LINKS]
    if not n_links:
        return 0, 0.0
    old = chain.links[int(rng.random() * n_links)]
    word, obj = divmod(old, len(chain.names))
    if len(guesses.scanned) and kind < _CHANGE_OBJECT and chain.names[obj] == 1:
        return 0, 0.0  # the object would lose its last name in a pilot run
    if kind < _REMOVE:
        chain.toggled[0] = old
        is_tried = rng.random() < _doubt(guesses, word, obj)
        return int(is_tried), -_log_addition_ratio(guesses, word, obj, n_links)
    return _propose_swap(data, chain, guesses, old, kind, rng.random())


@inlined
def _propose_in_scan(chain: Chain, number: int) -> tuple[int, float]:
    """Propose to toggle this link, unless it is its object's last name."""
    word, obj = divmod(number, len(chain.names))
    chain.toggled[0] = number
    return int(chain.names[obj] > chain.link[word, obj]), 0.0


@compiled
def _propose(
    data: Layout, chain: Chain, guesses: Guesses, move: int, rng: Any
) -> tuple[int, float]:
    """Propose a sweep's move of this number: any scan, then those of objects, then of links."""
    if move < len(guesses.scanned):
        return _propose_in_scan(chain, guesses.scanned[move])
    obj, kind = divmod(move - len(guesses.scanned), _MOVES_PER_OBJECT)
    if obj >= len(chain.names):
        return _propose_for_link(data, chain, guesses, rng)
    if kind:
        other = _confusable(data, obj, rng)
        return _propose_exchange(chain, min(obj, other), max(obj, other))
    if len(guesses.scanned):
        return 0, 0.0
    return _propose_renaming(chain, obj, guesses.probability[obj], rng)


@inlined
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
def _list_links(chain: Chain) -> None:
    n_words, n_objects = chain.link.shape
    chain.totals[LINKS] = 0
    for word in range(n_words):
        for obj in range(n_objects if chain.meanings[word] else 0):
            if chain.link[word, obj]:
                chain.links[chain.totals[LINKS]] = word * n_objects + obj
                chain.totals[LINKS] += 1


@compiled
def _log_eta_density(log_eta: float, context: Any) -> float:
    """Return the log posterior of log(eta), given how many words have each count as a filler."""
    words_by_count, prior = context
    total = log_hyperprior(log_eta, prior)
    n_words = 0
    n_tokens = 0
    for count in range(len(words_by_count)):
        if words_by_count[count]:
            total += words_by_count[count] * log_multichoose(log_eta, float(count))
            n_words += words_by_count[count]
            n_tokens += words_by_count[count] * count
    return total - log_multichoose(log_eta + math.log(n_words), float(n_tokens))


@inlined
def _update_eta(chain: Chain, prior: CompiledPrior, rng: Any) -> None:
    """Most words share their count with many others, so each count's term is worked out once."""
    greatest = 0
    for word in range(len(chain.fillers)):
        greatest = max(greatest, chain.fillers[word])
    for count in range(greatest + 1):
        chain.words_by_count[count] = 0
    for word in range(len(chain.fillers)):
        chain.words_by_count[chain.fillers[word]] += 1
    context = chain.words_by_count[: greatest + 1], prior
    log_eta = slice_update(_log_eta_density, context, math.log(chain.hyper[ETA]), 1.0, rng)
    chain.hyper[ETA] = math.exp(log_eta)


@compiled
def sweep(
    data: Layout,
    chain: Chain,
    attempts: np.ndarray,
    guesses: Guesses,
    referential_prior: tuple[float, float],
    eta_prior: CompiledPrior,
    sweeps: int,
    rng: np.random.Generator,
) -> None:
    """Advance a chain in place. A sweep updates the sources, the lexicon and the hyperparameters.

    Parameters
    ----------
    data
        The situations.
    chain
        As `uncounted` returns it.
    attempts : (2,)
        Is filled with the counts of `draw_attempts`.
    guesses
        Which links are proposed, and how many moves a sweep has.
    referential_prior
        The two parameters of its beta prior, or zeros if it is not updated here.
    eta_prior
        Its prior, which also says whether it is updated here.
    sweeps
        How many sweeps to make.
    rng
        The source of all randomness.
    """
    moves = len(guesses.scanned) + _MOVES_PER_OBJECT * len(chain.names) + guesses.moves
    count_all(data, chain)
    for _ in range(sweeps):
        _list_links(chain)  # afresh, so that a resumed chain has them in the same order
        for token in range(len(chain.sources)):
            if chain.meanings[data.token_words[token]]:
                count_token(data, chain, token, -1)
                allocate(data, chain, token, rng.random())
        for move in range(moves):
            n_toggled, log_ratio = _propose(data, chain, guesses, move, rng)
            if n_toggled and _try_move(data, chain, n_toggled, log_ratio, rng):
                _update_list_of_links(chain, n_toggled)
        draw_attempts(chain, attempts, rng)
        if referential_prior[0]:
            drawn = rng.beta(referential_prior[0] + attempts[0], referential_prior[1] + attempts[1])
            chain.hyper[REFERENTIAL] = min(max(drawn, 1e-300), 1 - 1e-15)
            for slot in range(len(chain.cached_tallies)):
                chain.cached_tallies[slot] = -1
        if eta_prior.is_learned:
            _update_eta(chain, eta_prior, rng)
