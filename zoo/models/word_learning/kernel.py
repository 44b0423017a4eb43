"""The chain on the lexicon and the tokens' sources. `zoo.families.lexicons` has its arithmetic."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from zoo.contract import CollapsedKernel, State
from zoo.data.situations import Situations
from zoo.families.lexicons import moves
from zoo.families.lexicons.conditional import draw_sources
from zoo.families.lexicons.guesses import Guesses, guesses_of
from zoo.families.lexicons.layout import layout_of
from zoo.families.lexicons.sources import ETA, FILLER, REFERENTIAL, uncounted
from zoo.numerics.variates import dirichlet_draws
from zoo.priors import Fixed, Priors

_MIN_PILOT_SWEEPS = 20
_MAX_PILOT_SWEEPS = 100
# Besides the names that the pilot run found, each object is guessed to have this many others.
_NAMES_NOT_FOUND = 0.3
_SUREST_GUESS = 0.9


class LexiconKernel(CollapsedKernel[Any, Situations]):
    """Samples links and sources, with the intentions and the fillers' probabilities summed out.

    It updates `referential` and `eta`. A prior on the link cost or on kappa is left to NUTS.
    """

    state_arrays = MappingProxyType(
        {
            "link": "(words, objects): 1 where the word names the object.",
            "sources": "(tokens,): the place in its scene of the object that a token names, or -1.",
            "attempts": "(2,): how many tokens tried to name an intended object, and did not try.",
            "guesses": "(objects, words): the guessed probability of each link, for proposals.",
        }
    )
    record_dims = MappingProxyType({"packed_link": ("byte",)})

    def __init__(self, model: Any, data: Situations, priors: Priors):
        super().__init__(model, data, priors)
        self.optional = () if model.keep_draws else ("link",)
        self.layout = layout_of(data)
        self.learns_fillers = "eta" in priors

    def start(self, rng: np.random.Generator, chain: int) -> State:
        """Give each object a random name and make a pilot run. Odd chains then forget the names."""
        link = np.zeros(self.data.shape, np.int8)
        names = np.argmax(np.log(self.layout.affinity) + rng.gumbel(size=link.shape), axis=0)
        link[names, range(len(names))] = 1
        initial = {"referential": rng.uniform(0.05, 0.6), "eta": rng.lognormal()}
        state = {
            "link": link,
            "sources": np.full(len(self.layout.token_words), FILLER),
            **{name: np.array(initial[name]) for name in self.priors.learned},
            **self.priors.fixed,
            "attempts": np.zeros(2, np.int64),
        }
        state["guesses"] = self._pilot_guesses(state, rng)
        if chain % 2:
            state["link"][:] = 0
            state["sources"][:] = FILLER
        return state

    def _pilot_guesses(self, state: State, rng: np.random.Generator) -> np.ndarray:
        """Guess what each object is called, if anything, from a run in which each has a name.

        Each of its sweeps tries every word with every object that it met. The guesses only shape
        proposals, and never change again.
        """
        pairs = np.flatnonzero(np.diff(self.layout.link_starts))
        sweeps = min(max(len(pairs), _MIN_PILOT_SWEEPS), _MAX_PILOT_SWEEPS)
        warm_up = sweeps // 2
        affinity = self.layout.affinity
        not_found = np.ascontiguousarray((_NAMES_NOT_FOUND * affinity / affinity.sum(axis=0)).T)
        times_linked = np.zeros(self.data.shape)
        for sweep in range(warm_up + sweeps):
            self._advance(state, guesses_of(not_found, state["link"].sum(), pairs), rng, 1)
            if sweep >= warm_up:
                times_linked += state["link"]
        return np.minimum(not_found + times_linked.T / sweeps, _SUREST_GUESS, order="C")

    def condition(self, state: State, variables: State, rng: np.random.Generator) -> None:
        state |= {name: np.array(variables[name]) for name in self.priors.learned}
        link = np.array(variables["link"], np.int8, order="C")
        weights = variables["filler"] if self.learns_fillers else state["kappa"] ** link.any(axis=1)
        filler = weights / weights.sum()
        state["link"] = link
        state["sources"] = draw_sources(self.layout, link, filler, state["referential"], rng)

    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        self._advance(state, guesses_of(state["guesses"], state["guesses"].sum()), rng, sweeps)

    def _advance(
        self, state: State, guesses: Guesses, rng: np.random.Generator, sweeps: int
    ) -> None:
        learned = self.priors.learned
        if self.learns_fillers:
            hyper = np.array([state["referential"], 1, state["eta"]], float)
        else:
            hyper = np.array([state["referential"], state["kappa"], 0], float)
        # The one prior of a probability that kernels update is the conjugate one, beta(a, b).
        a, b = learned["referential"].parameters if "referential" in learned else (0, 0)
        moves.sweep(
            self.layout,
            uncounted(self.layout, state["link"], state["sources"], _link_costs(state), hyper),
            state["attempts"],
            guesses,
            (float(a), float(b)),
            self.priors.get("eta", Fixed(0)).compiled,
            sweeps,
            rng,
        )
        updated = {"referential": hyper[REFERENTIAL], "eta": hyper[ETA]}
        state |= {name: np.array(updated[name]) for name in learned}

    def _filler_counts(self, state: State) -> np.ndarray:
        words = self.layout.token_words[state["sources"] == FILLER]
        return np.bincount(words, minlength=len(self.data.words))

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        drawn = {name: state[name] for name in (*self.priors.learned, "link")}
        if "filler" in names:
            drawn["filler"] = dirichlet_draws(rng, self._filler_counts(state) + state["eta"])
        return drawn

    def record(self, state: State, rng: np.random.Generator) -> State:
        """Return the lexicon at one bit a link, so that every draw of a large one can be kept."""
        return {"packed_link": np.packbits(state["link"])}

    def statistics(self, state: State) -> State:
        return {
            "fillers": self._filler_counts(state).astype(float),
            "attempts": state["attempts"].astype(float),
            "link": state["link"].astype(float),
        }

    def log_marginal(self, hyper: Mapping[str, Any], statistics: Mapping[str, Any]) -> Any:
        import pytensor.tensor as pt

        from zoo.distributions.counts import log_probability

        link = statistics["link"]
        cost = hyper["link_cost"]
        of_links = -(link * cost + pt.softplus(-cost)).sum()

        attempts = statistics["attempts"]
        referential = hyper["referential"]
        of_attempts = attempts[0] * pt.log(referential) + attempts[1] * pt.log1p(-referential)

        counts = statistics["fillers"]
        if self.learns_fillers:
            log_eta = pt.log(hyper["eta"]) * pt.ones(len(self.data.words))
            of_fillers = log_probability(counts[None], log_eta).sum()
        else:
            weights = hyper["kappa"] ** link.max(axis=1)
            of_fillers = (counts * pt.log(weights / weights.sum())).sum()
        return of_links + of_attempts + of_fillers


def _link_costs(state: State) -> np.ndarray:
    """Return the cost with an axis for words and one for objects, either perhaps of length 1."""
    return np.array(state["link_cost"], float, ndmin=2, order="C")
