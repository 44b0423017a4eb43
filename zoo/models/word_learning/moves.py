"""Metropolis-Hastings moves on the lexicon: a link comes, goes, or is swapped for another.

A move toggles some links, and deals out afresh only the tokens of those words that were said with
those objects in view, each given those before it, as a sequentially allocated split-merge does.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from zoo.models.word_learning.sources import (
    ETA,
    LINKS,
    REFERENTIAL,
    Chain,
    Layout,
    count_token,
    counted,
    deal,
    draw_attempts,
    inner,
    over_sources,
    toggle,
)
from zoo.numerics.dirichlet import log_multichoose
from zoo.numerics.hyperprior import log_hyperprior
from zoo.numerics.slice import slice_update
from zoo.priors import CompiledPrior


@njit(cache=True, error_model="numpy", _nrt=False)
def _try(data: Layout, chain: Chain, links: int, log_ratio: float, rng: Any) -> bool:
    """Propose toggling the first `links` of `chain.toggled`, and say whether that was accepted.

    They are in ascending order, so that the reverse move deals the tokens in the same order.
    """
    count = 0
    for k in range(links):
        for at in range(data.link_starts[chain.toggled[k]], data.link_starts[chain.toggled[k] + 1]):
            token = data.link_tokens[at]
            if not chain.is_dealt[token]:
                chain.is_dealt[token], chain.dealt[count], count = True, token, count + 1
    for at in range(count - 1, -1, -1):
        token = chain.dealt[at]
        chain.before[at], chain.is_dealt[token] = chain.sources[token], False
        count_token(data, chain, token, -1)
        log_ratio -= math.log(over_sources(data, chain, token, np.inf)[0])
    for k in range(links):
        log_ratio += toggle(data, chain, chain.toggled[k], True)
    for at in range(count):
        log_ratio += math.log(deal(data, chain, chain.dealt[at], rng.random()))
    if log_ratio > -rng.standard_exponential():
        return True
    for at in range(count):
        count_token(data, chain, chain.dealt[at], -1)
    for k in range(links - 1, -1, -1):
        toggle(data, chain, chain.toggled[k], False)
    for at in range(count):
        chain.sources[chain.dealt[at]] = chain.before[at]
        count_token(data, chain, chain.dealt[at], 1)
    return False


@inner
def _appealing(running: np.ndarray, start: int, stop: int, uniform: float) -> int:
    """Return one of the places from start to stop, counted from start, by its appeal."""
    target = running[start] + uniform * (running[stop] - running[start])
    return min(max(np.searchsorted(running, target, side="right") - 1, start), stop - 1) - start


@inner
def _exchange(chain: Chain, one: int, other: int) -> int:
    """Propose that two objects exchange all their names."""
    (words, objects), count = chain.link.shape, 0
    for word in range(words if one != other else 0):
        if chain.link[word, one] != chain.link[word, other]:
            chain.toggled[count] = word * objects + one
            chain.toggled[count + 1] = word * objects + other
            count += 2
    return count


@inner
def _all_or_none(chain: Chain, thing: int, guesses: np.ndarray, rng: Any) -> tuple[int, float]:
    """Propose that an object lose all its names or, if it has none, gain some by these chances.

    A common object may suit no name or several, but not one, so single links cannot cross over.
    """
    count, log_chance, has_names = 0, 0.0, chain.names[thing] > 0
    for word in range(len(guesses)):
        if chain.link[word, thing] > 0 if has_names else rng.random() < guesses[word]:
            chain.toggled[count] = word * len(chain.names) + thing
            count += 1
            log_chance += math.log(guesses[word])
        else:
            log_chance += math.log(1 - guesses[word])
    return count, log_chance if has_names else -log_chance


@inner
def _proposal(data: Layout, chain: Chain, guesses: np.ndarray, rng: Any) -> tuple[int, float]:
    """Put a move's links in `chain.toggled`. Return how many, and the log of the Hastings ratio."""
    (words, objects), on, kind = chain.link.shape, chain.totals[LINKS], rng.random()
    if kind < 0.35:  # a new link
        chain.toggled[0] = new = _appealing(data.by_word, 0, words * objects, rng.random())
        word, thing = divmod(new, objects)
        return 1 - chain.link[word, thing], -math.log((on + 1) * data.appeal[word, thing])
    if kind > 0.94:
        s = int(rng.random() * len(data.in_view))
        one = data.scenes[s, int(rng.random() * data.in_view[s])]
        other = data.scenes[s, int(rng.random() * data.in_view[s])]
        if kind > 0.99:
            return _exchange(chain, min(one, other), max(one, other)), 0.0
        return (
            _all_or_none(chain, one, guesses[one], rng) if one >= 0 and len(guesses) else (0, 0.0)
        )
    if not on:
        return 0, 0.0
    chain.toggled[0] = old = chain.links[int(rng.random() * on)]
    word, thing = divmod(old, objects)
    appeal = data.appeal[word, thing]
    if kind < 0.82 and not len(guesses) and chain.names[thing] == 1:
        return 0, 0.0
    if kind < 0.7:  # a link goes
        return 1, math.log(on * appeal)
    if kind < 0.82:  # a link's word takes another object
        thing = _appealing(data.by_word, word * objects, (word + 1) * objects, rng.random())
    else:  # a link's object takes another word
        word = _appealing(data.by_object, thing * words, (thing + 1) * words, rng.random())
    new = word * objects + thing
    chain.toggled[0], chain.toggled[1] = min(old, new), max(old, new)
    return 2 * (1 - chain.link[word, thing]), math.log(appeal / data.appeal[word, thing])


@inner
def _relist(chain: Chain, toggled: int) -> None:
    for k in range(toggled):
        number, on = chain.toggled[k], chain.totals[LINKS]
        if chain.link[divmod(number, len(chain.names))]:
            chain.links[on], chain.totals[LINKS] = number, on + 1
        else:
            at = 0
            while chain.links[at] != number:
                at += 1
            chain.links[at], chain.totals[LINKS] = chain.links[on - 1], on - 1


@njit(cache=True)
def _log_eta(log_eta: float, context: Any) -> float:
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
    beta: tuple[float, float],
    eta_prior: CompiledPrior,
    tries: int,
    sweeps: int,
    rng: np.random.Generator,
) -> None:
    """Advance the chain in place. `beta` is the prior of referential, or zeros if that is given.

    `guesses` are by object and word. With none this is a pilot, in which every object keeps a name.
    """
    link, sources, cost, hyper, attempts = state
    chain, flat = counted(data, link, sources, cost, hyper), link.ravel()
    for _ in range(sweeps):
        chain.keys[:], chain.totals[LINKS] = -1, 0
        for number in range(len(flat)):  # listed afresh, so that a resumed chain has the same list
            if flat[number]:
                chain.links[chain.totals[LINKS]] = number
                chain.totals[LINKS] += 1
        for token in range(len(sources)):
            if chain.meanings[data.words[token]]:
                count_token(data, chain, token, -1)
                deal(data, chain, token, rng.random())
        for _ in range(tries):
            toggled, log_ratio = _proposal(data, chain, guesses, rng)
            if toggled and _try(data, chain, toggled, log_ratio, rng):
                _relist(chain, toggled)
        draw_attempts(data, chain, attempts, rng)
        if beta[0]:
            drawn = rng.beta(beta[0] + attempts[0], beta[1] + attempts[1])
            hyper[REFERENTIAL] = min(max(drawn, 1e-300), 1 - 1e-15)
        if eta_prior.is_learned:
            context = chain.fillers, eta_prior
            hyper[ETA] = math.exp(slice_update(_log_eta, context, math.log(hyper[ETA]), 1.0, rng))
