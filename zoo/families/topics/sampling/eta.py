"""The update of eta: slice sampling given z and, where that mixes badly, a jump together with z.

With a few tokens from a great many words, eta and z hold each other in place. A small eta keeps a
word's repeats in one topic, which keeps eta small; a large one does the opposite. The jump proposes
eta together with new assignments, which are drawn token by token.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numba import njit

from zoo.contract import State
from zoo.families.topics.priors import TopicPriors
from zoo.families.topics.sampling.assignments import Assignments
from zoo.families.topics.sampling.log_joint import WordStatistics, log_words, word_statistics
from zoo.families.topics.tokens import Tokens
from zoo.numerics.hyperprior import log_hyperprior
from zoo.numerics.slice import slice_update
from zoo.priors import CompiledPrior

_MOST_TOKENS_FOR_JUMPS = 50
_LEAST_WORDS_PER_TOKEN = 100
_SWEEPS_BETWEEN_JUMPS = 5
_PROPOSALS = 10
_LARGEST_LOG = 300


class EtaUpdate:
    """The topics' side of a kernel."""

    def __init__(self, assignments: Assignments, priors: TopicPriors):
        self.assignments = assignments
        self.tokens = assignments.tokens
        self.priors = priors
        self.prior = priors.eta

    def values(self, state: State) -> Any:
        """Return eta as a float or, if a user's expression varies, in the shape (topics, words)."""
        eta = state["eta"]
        if eta.ndim:
            return eta * np.ones((self.tokens.topic_count, self.tokens.vocabulary_size))
        return float(eta)

    def condition(self, state: State, variables: State) -> None:
        """Move its part of the state to these variables of the graph."""
        if self.prior.is_learned:
            state["eta"] = np.array(variables["eta"])

    def update(self, state: State, rng: np.random.Generator) -> None:
        """Move eta given z, if it is learned."""
        if self.prior.is_learned:
            statistics = word_statistics(self.tokens, self.assignments.cells(state))
            state["eta"][()] = _draw_eta(statistics, self.values(state), self.prior.compiled, rng)

    def next_jump(self, sweeps_done: int) -> float:
        """Return the number of the sweep that `jump` is next to follow. Here there is none."""
        return math.inf

    def jump(self, state: State, alpha: np.ndarray, rng: np.random.Generator) -> None:
        """Move eta and z together, given alpha of shape (topics,) or (documents, topics)."""

    def statistics(self, state: State) -> State:
        """Return what NUTS needs to move eta, if this does not."""
        if self.prior.is_learned:
            return {}
        counts = self.assignments.in_topics(state)
        counts[*self.priors.seeds.T] -= self.priors.seed_weight
        return {"in_topics": counts}

    def log_tensor(self, hyper: Mapping[str, Any]) -> Any:
        """Return the log of phi's prior counts in PyTensor, or None if NUTS has no say in them."""
        is_constant = hyper["eta"].owner is None
        if self.prior.is_learned or is_constant:
            return None
        words = self.tokens.vocabulary_size
        seed_counts = self.priors.seed_counts(words) if len(self.priors.seeds) else np.zeros(words)
        return np.log(hyper["eta"] + seed_counts)


class JumpingEtaUpdate(EtaUpdate):
    """Also jumps, every few sweeps. It needs z alone, so it suits every sweeper and every alpha."""

    @staticmethod
    def applies(tokens: Tokens, priors: TopicPriors) -> bool:
        """Say whether eta may have two modes. The proposal makes no allowance for seed words."""
        most_tokens = min(_MOST_TOKENS_FOR_JUMPS, tokens.vocabulary_size / _LEAST_WORDS_PER_TOKEN)
        return tokens.size <= most_tokens and priors.eta.is_learned and not len(priors.seeds)

    def next_jump(self, sweeps_done: int) -> float:
        return (sweeps_done // _SWEEPS_BETWEEN_JUMPS + 1) * _SWEEPS_BETWEEN_JUMPS

    def jump(self, state: State, alpha: np.ndarray, rng: np.random.Generator) -> None:
        alphas = np.atleast_2d(alpha)
        eta = self.values(state)
        with self.assignments.gathered(state):
            state["eta"][()] = _jump(self.tokens, state["z"], alphas, eta, self.prior.compiled, rng)


@njit(cache=True)
def _log_eta_density(log_eta: float, context: tuple) -> float:
    prior, statistics = context
    return log_hyperprior(log_eta, prior) + log_words(math.exp(log_eta), statistics)


@njit(cache=True)
def _draw_eta(
    statistics: WordStatistics, eta: float, prior: CompiledPrior, rng: np.random.Generator
) -> float:
    context = (prior, statistics)
    return math.exp(slice_update(_log_eta_density, context, math.log(eta), 2.0, rng))


@njit(cache=True)
def _log_weight(
    tokens: Tokens, z: np.ndarray, alphas: np.ndarray, eta: float, uniforms: np.ndarray
) -> float:
    """Return log p(words, z | eta) less the log probability of proposing z, up to a constant.

    The proposal draws each token's topic given the earlier ones. With `uniforms`, one for each
    token, it is drawn into z here; with none, z is only weighed.
    """
    total = 0.0
    in_topic = np.full(alphas.shape[1], eta * (len(tokens.word_starts) - 1))
    for document in range(len(tokens.starts) - 1):
        in_document = alphas[min(document, len(alphas) - 1)].copy()
        for token in range(tokens.starts[document], tokens.starts[document + 1]):
            of_word = np.full(len(in_document), eta)
            for earlier in range(token):
                of_word[z[earlier]] += tokens.words[earlier] == tokens.words[token]
            running = np.cumsum(in_document * of_word / in_topic)
            if len(uniforms):
                z[token] = np.searchsorted(running[:-1], uniforms[token] * running[-1], "right")
            in_document[z[token]] += 1
            in_topic[z[token]] += 1
            total += math.log(running[-1])
    return total


@njit(cache=True)
def _jump(
    tokens: Tokens,
    z: np.ndarray,
    alphas: np.ndarray,
    eta: float,
    prior: CompiledPrior,
    rng: np.random.Generator,
) -> float:
    """Return eta after some Metropolis steps, which change z in place."""
    gap_between_modes = math.log(len(tokens.word_starts))  # they lie near 1 and near 1 / words
    weight = _log_weight(tokens, z, alphas, eta, np.empty(0))
    current = log_hyperprior(math.log(eta), prior) + weight
    for _ in range(_PROPOSALS):
        log_eta = math.log(eta) + rng.normal() * gap_between_modes
        if abs(log_eta) < _LARGEST_LOG:
            new_z = np.empty_like(z)
            weight = _log_weight(tokens, new_z, alphas, math.exp(log_eta), rng.random(len(z)))
            proposed = log_hyperprior(log_eta, prior) + weight
            if rng.standard_exponential() > current - proposed:
                eta = math.exp(log_eta)
                current = proposed
                z[:] = new_z
    return eta
