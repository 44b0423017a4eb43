"""A few tokens from a great many words, where eta and the assignments hold each other in place.

A small eta keeps a word's repeats in one topic, which keeps eta small; a large one does the
opposite. So eta is also proposed together with new assignments, which are drawn token by token.
"""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit

from zoo.contract import State
from zoo.families.topics.assignments import Tokens
from zoo.families.topics.priors import TopicPriors
from zoo.models.lda.kernel import TopicKernel
from zoo.numerics.hyperprior import log_hyperprior
from zoo.priors import CompiledPrior, Prior

_MOST_TOKENS, _LEAST_WORDS_A_TOKEN = 50, 100
_SWEEPS_BETWEEN, _PROPOSALS = 5, 10


def needs_jumps(tokens: Tokens, priors: TopicPriors) -> bool:
    size, words = tokens.starts[-1], len(tokens.word_starts) - 1
    is_sparse = size <= min(_MOST_TOKENS, words / _LEAST_WORDS_A_TOKEN)
    return bool(is_sparse) and isinstance(priors.eta, Prior) and not len(priors.seeds)


@njit(cache=True)
def _log_weight(
    tokens: Tokens, z: np.ndarray, alphas: np.ndarray, eta: float, uniforms: np.ndarray
) -> float:
    """Return log p(words, z | eta) less that of proposing z. With `uniforms`, z is drawn first."""
    total, sizes = 0.0, np.full(alphas.shape[1], eta * (len(tokens.word_starts) - 1))
    for document in range(len(tokens.starts) - 1):
        own = alphas[min(document, len(alphas) - 1)].copy()
        for token in range(tokens.starts[document], tokens.starts[document + 1]):
            repeats = np.full(len(own), eta)
            for earlier in range(token):
                repeats[z[earlier]] += tokens.words[earlier] == tokens.words[token]
            running = np.cumsum(own * repeats / sizes)
            if len(uniforms):
                z[token] = np.searchsorted(running[:-1], uniforms[token] * running[-1], "right")
            own[z[token]] += 1
            sizes[z[token]] += 1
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
    """Return eta after some Metropolis steps, whose length is the gap between its two modes."""
    density = log_hyperprior(math.log(eta), prior) + _log_weight(
        tokens, z, alphas, eta, np.empty(0)
    )
    for _ in range(_PROPOSALS):
        log_eta = math.log(eta) + rng.normal() * math.log(len(tokens.word_starts))
        if abs(log_eta) < 300:
            new = np.empty_like(z)
            weight = _log_weight(tokens, new, alphas, math.exp(log_eta), rng.random(len(z)))
            proposed = log_hyperprior(log_eta, prior) + weight
            if rng.standard_exponential() > density - proposed:
                eta, density, z[:] = math.exp(log_eta), proposed, new
    return eta


@dataclass(frozen=True, eq=False, kw_only=True)
class JumpingKernel(TopicKernel):
    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        stop = int(state["sweeps"]) + sweeps
        while (done := int(state["sweeps"])) < stop:
            super().sweep(state, rng, min(stop - done, _SWEEPS_BETWEEN - done % _SWEEPS_BETWEEN))
            if state["sweeps"] % _SWEEPS_BETWEEN == 0 and "list_lengths" not in state:
                alpha, eta = self._concentrations(state)
                alphas, prior = np.atleast_2d(alpha), self._learned["eta"]
                state["eta"][()] = _jump(self.tokens, state["z"], alphas, eta, prior, rng)
