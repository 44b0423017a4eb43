"""The chain on the lexicon and the tokens' sources; `moves.py` has its arithmetic."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from zoo.contract import CollapsedKernel, State
from zoo.contract.unconverted import wrapped
from zoo.data.situations import Situations
from zoo.models.word_learning import moves
from zoo.models.word_learning.sources import ETA, FILLER, REFERENTIAL, Layout
from zoo.numerics.variates import dirichlet_draws
from zoo.priors import Prior, Priors

_PAIRS_A_TRY, _LEAST_TRIES, _MOST_PILOT_SWEEPS = 3, 20, 300


def _grouped(keys: np.ndarray, values: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    starts = np.concatenate([[0], np.cumsum(np.bincount(keys, minlength=size))])
    return starts, values[np.argsort(keys, kind="stable")]


def _layout(data: Situations) -> Layout:
    (words, objects), tokens = data.shape, data.tokens.astype(np.int64)
    scenes = np.ascontiguousarray(data.scenes, np.int64)
    situations = np.nonzero(data.utterances >= 0)[0].copy()
    token, place = np.nonzero(scenes[situations] >= 0)
    links = tokens[token] * objects + scenes[situations[token], place]
    # Links are proposed mostly where a word is seldom said without the object.
    shares = data.together() / np.maximum(np.bincount(tokens, minlength=words), 1)[:, None]
    appeal = shares + max(shares.mean() / 3, 1e-9)
    appeal = np.ascontiguousarray(appeal / appeal.sum())
    return Layout(
        tokens,
        situations,
        scenes,
        (scenes >= 0).sum(axis=1),
        *_grouped(links, token, words * objects),
        *_grouped(scenes[scenes >= 0], np.nonzero(scenes >= 0)[0], objects),
        appeal,
        *(np.concatenate([[0], np.cumsum(each)]) for each in (appeal, appeal.T)),
    )


class LexiconKernel(CollapsedKernel):
    """It learns `referential` and `eta`. A prior on the link cost or on kappa is left to NUTS."""

    optional = ("link",)
    record_dims = MappingProxyType({"packed_link": ("byte",)})

    def __init__(self, data: Situations, priors: Priors):
        self.layout, self.shape = _layout(data), data.shape
        self.handed = {k: v for k, v in priors.items() if not isinstance(v, Prior)}
        self.learned = {k: v for k, v in priors.items() if isinstance(v, Prior)}
        pairs = int(np.count_nonzero(np.diff(self.layout.link_starts)))
        self.tries = max(_LEAST_TRIES, pairs // _PAIRS_A_TRY)

    def start(self, rng: np.random.Generator, chain: int) -> State:
        """A pilot run from random names guesses what each object is called, if anything.

        The guesses only shape a proposal, and never change again. Odd chains then forget the names.
        """
        link, appeal = np.zeros(self.shape, np.int8), self.layout.appeal
        link[np.argmax(np.log(appeal) + rng.gumbel(size=self.shape), 0), range(self.shape[1])] = 1
        firsts = {"referential": rng.uniform(0.05, 0.6), "eta": rng.lognormal()}
        state = {"link": link, "sources": np.full(len(self.layout.words), FILLER)}
        state |= {name: np.array(firsts[name]) for name in self.learned}
        state |= self.handed | {"attempts": np.zeros(2, np.int64), "guesses": np.zeros((0, 0))}
        sweeps, guesses = min(self.tries, _MOST_PILOT_SWEEPS), 0.3 * appeal / appeal.sum(axis=0)
        self.sweep(state, rng, sweeps // 4)
        for _ in range(sweeps):
            self.sweep(state, rng, 1)
            guesses += link / sweeps
        if chain % 2:
            link[:], state["sources"][:] = 0, FILLER
        return state | {"guesses": np.minimum(guesses, 0.95).T.copy()}

    def condition(self, state: State, variables: State, rng: np.random.Generator) -> None:
        """Each situation's intention is drawn by enumeration, and then its tokens' sources."""
        state |= {name: np.array(variables[name]) for name in self.learned}
        state["link"] = link = np.array(variables["link"], np.int8, order="C")
        filler = variables["filler"] if "eta" in state else state["kappa"] ** link.any(axis=1)
        filler, names, data = filler / filler.sum(), link.sum(axis=0), self.layout
        state["sources"] = sources = np.full(len(data.words), FILLER)
        could_name = link[data.words[:, None], data.scenes[data.situations]] > 0
        could_name &= data.scenes[data.situations] >= 0
        for s in np.unique(data.situations[could_name.any(axis=1)]):
            tokens = slice(*np.searchsorted(data.situations, [s, s + 1]))
            seen, words = data.scenes[s, : data.in_view[s]], data.words[tokens]
            subsets = np.arange(2 ** len(seen))[:, None] >> np.arange(len(seen)) & 1
            aims = subsets * (names[seen] > 0) / np.maximum(subsets.sum(axis=1, keepdims=True), 1)
            aims = state["referential"] * aims[:, None]
            as_name = aims * link[np.ix_(words, seen)] / np.maximum(names[seen], 1)
            chances = np.dstack([(1 - aims.sum(axis=2)) * filler[words], as_name])
            with np.errstate(divide="ignore"):
                logs = np.log(chances.sum(axis=2)).sum(axis=1)
                logs = np.log(chances[np.argmax(logs + rng.gumbel(size=len(logs)))])
            sources[tokens] = np.argmax(logs + rng.gumbel(size=logs.shape), axis=1) + FILLER

    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        hyper = np.array([state["referential"], state.get("kappa", 1), state.get("eta", 0)], float)
        cost = np.array(state["link_cost"], float, ndmin=2, order="C")
        beta = self.learned["referential"].parameters if "referential" in self.learned else (0, 0)
        moves.sweep(
            self.layout,
            (state["link"], state["sources"], cost, hyper, state["attempts"]),
            state["guesses"],
            (float(beta[0]), float(beta[1])),
            wrapped(self.learned.get("eta", hyper)).compiled,
            self.tries,
            sweeps,
            rng,
        )
        moved = {"referential": hyper[REFERENTIAL], "eta": hyper[ETA]}
        state |= {name: np.array(moved[name]) for name in self.learned}

    def _fillers(self, state: State) -> np.ndarray:
        return np.bincount(self.layout.words[state["sources"] == FILLER], minlength=self.shape[0])

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        drawn = {name: state[name] for name in (*self.learned, "link")}
        if "filler" in names:
            drawn["filler"] = dirichlet_draws(rng, self._fillers(state) + state["eta"])
        return drawn

    def record(self, state: State, rng: np.random.Generator) -> State:
        """Return the lexicon at a bit a link, so that every draw of a large one can be kept."""
        return {"packed_link": np.packbits(state["link"])}

    def statistics(self, state: State) -> State:
        counts = {"fillers": self._fillers(state), "attempts": state["attempts"]}
        return {k: v.astype(float) for k, v in (counts | {"link": state["link"]}).items()}

    def log_marginal(self, hyper: Mapping[str, Any], statistics: Mapping[str, Any]) -> Any:
        import pytensor.tensor as pt

        from zoo.distributions.counts import log_probability

        link, fillers, attempts = (statistics[name] for name in ("link", "fillers", "attempts"))
        cost, referential = hyper["link_cost"], hyper["referential"]
        total = -(link * cost + pt.softplus(-cost)).sum()
        total += attempts[0] * pt.log(referential) + attempts[1] * pt.log1p(-referential)
        if "eta" in hyper:
            log_eta = pt.log(hyper["eta"]) * pt.ones(self.shape[0])
            return total + log_probability(fillers[None], log_eta).sum()
        weights = hyper["kappa"] ** link.max(axis=1)
        return total + (fillers * pt.log(weights / weights.sum())).sum()
