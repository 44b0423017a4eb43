"""Gibbs sampling of the tokens' topics, and of the concentrations that were not given."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import batched, repeat
from types import MappingProxyType
from typing import Any

import numpy as np

from zoo.contract import CollapsedKernel, Generators, State
from zoo.data.corpus import Corpus
from zoo.families.regression.scales import Held
from zoo.families.topics.next_words import has_next_words
from zoo.families.topics.priors import TopicPriors
from zoo.families.topics.sampling import starting, sweepers, tally
from zoo.families.topics.sampling.alpha import AlphaUpdate
from zoo.families.topics.sampling.assignments import Assignments, given_parameters
from zoo.families.topics.sampling.eta import EtaUpdate, JumpingEtaUpdate
from zoo.families.topics.sampling.log_joint import log_words, word_statistics
from zoo.families.topics.sampling.parallel import on_threads
from zoo.families.topics.sampling.regression import RegressionUpdate
from zoo.families.topics.sampling.sharded import ShardedSweeper, Shards
from zoo.families.topics.tokens import Tokens
from zoo.numerics.variates import dirichlet_draws
from zoo.priors import Priors
from zoo.runtime import tasks

_SPARSE_FROM_TOPICS = 193
_SWEEPS_PER_STEP_OF_A_PATH = 2
_TOKENS_THAT_OUTWEIGH_PYTHON = 50_000
_MOST_SWEEPS_OUT_OF_REACH = 20  # of Ctrl-C, which cannot stop a thread

type _Advance = Callable[[Sequence[State], Generators, int], None]


class TopicKernel(CollapsedKernel[Any, Corpus]):
    """LDA's one kernel. The options choose its parts from `zoo.families.topics.sampling`.

    Attributes
    ----------
    sweeper
        Redraws z, the topic of every token.
    alpha_update, eta_update
        Move the priors of theta and of phi, given z.
    assignments
        Counts z, be it here or on workers.
    tally
        Keeps the running means that the summary is made from.
    """

    record_dims = MappingProxyType({"order": ("topic",), "token_share": ("topic",)})

    def __init__(self, model: Any, data: Corpus, priors: Priors):
        super().__init__(model, data, priors)
        # The model's own priors say which topics may swap labels, whoever updates alpha.
        self.declared: TopicPriors = model.topic_priors(data)
        topic_priors = self.declared._replace(alpha=priors["alpha"], eta=priors["eta"])
        self.tokens = (Tokens.outline if model.shards else Tokens.of)(data, topic_priors)
        self.tally = tally.Tally(data, self.tokens, self.declared.classes, model.memory)
        self.threads = model.threads or 1
        self.optional = () if model.keep_draws or has_next_words(data) else ("theta", "phi")

        self.assignments: Assignments
        self.sweeper: sweepers.Sweeper
        if model.shards:
            shards = Shards(data, self.tokens, self.tally, model.shards, self.threads)
            self.assignments = shards
            self.sweeper = ShardedSweeper(shards)
            self.team = shards.team
        else:
            self.assignments = Assignments(self.tokens)
            self.sweeper = self._local_sweeper()
        self.chains_abreast = self.sweeper.chains_abreast
        is_mostly_sweeping = self.tokens.size >= _TOKENS_THAT_OUTWEIGH_PYTHON
        self.trips_abreast = self.chains_abreast if is_mostly_sweeping else 1
        self.spreads_chains = is_mostly_sweeping and self.chains_abreast > 1
        self.alpha_update = self._alpha_update()
        jumps = JumpingEtaUpdate.applies(self.tokens, topic_priors)
        self.eta_update = (JumpingEtaUpdate if jumps else EtaUpdate)(self.assignments, topic_priors)

        self.state_arrays = {
            "z": "(tokens,): the topic of every token, and then of the seed words' fixed tokens.",
            "sweeps": "(): how many sweeps the chain has made, which times the other updates.",
            **tally.STATE_ARRAYS,
            **self.sweeper.state_arrays,
            **self.alpha_update.state_arrays,
        }

    def _local_sweeper(self) -> sweepers.Sweeper:
        eta = self.priors["eta"]
        if not eta.is_learned and eta.value.ndim:
            return sweepers.GeneralSweeper(self.tokens)
        if self.model.threads:
            return sweepers.ThreadedSweeper(self.tokens, self.threads)
        if self.model.topics >= _SPARSE_FROM_TOPICS:
            return sweepers.SparseSweeper(self.tokens)
        return sweepers.AbreastSweeper(self.tokens)

    def _alpha_update(self) -> AlphaUpdate:
        if not self.model.reader.covariates:
            return AlphaUpdate(self.assignments, self.priors["alpha"])
        design = self.model.reader.design(self.data)
        return RegressionUpdate(
            self.assignments, self.priors, design, self.model.degrees_of_freedom
        )

    def start(self, rng: np.random.Generator, chain: int) -> State:
        return self.start_abreast([rng], [chain])[0]

    def start_abreast(self, rngs: Generators, chains: Sequence[int]) -> list[State]:
        zs = starting.first_zs(self.data, self.tokens, self.declared, rngs)
        states = [self._first_state(z, rng) for z, rng in zip(zs, rngs, strict=True)]
        if self.priors["alpha"].is_learned or self.priors["eta"].is_learned:
            # Topics first form without covariates.
            self._in_groups(self._hold, states, rngs, starting.held_sweeps(self.tokens))
        for state, rng in zip(states, rngs, strict=True):
            self.alpha_update.start(state, rng)
        return states

    def _first_state(self, z: np.ndarray, rng: np.random.Generator) -> State:
        topics = self.model.topics
        alpha = starting.typical_alpha(self.tokens, topics) * rng.lognormal(0, 0.25)
        eta = rng.lognormal(np.log(starting.TYPICAL_ETA), 0.5)
        state = {
            "z": z,
            **self.tally.empty(),
            "sweeps": np.zeros((), np.int64),
            "alpha": np.full(topics, alpha),
            "eta": np.array(eta),
            **self.priors.fixed,
        }
        self.sweeper.reset(state)
        return state

    def condition(self, state: State, variables: State, rng: np.random.Generator) -> None:
        state["z"] = given_parameters(self.tokens, variables, rng)
        self.sweeper.reset(state)
        self.alpha_update.condition(state, variables)
        self.eta_update.condition(state, variables)

    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        self.sweep_abreast([state], [rng], sweeps, tuning=False)

    def sweep_abreast(
        self, states: Sequence[State], rngs: Generators, sweeps: int, *, tuning: bool
    ) -> None:
        if len({int(state["sweeps"]) for state in states}) > 1:  # their updates fall due apart
            super().sweep_abreast(states, rngs, sweeps, tuning=tuning)
        else:
            self._in_groups(self._sweep_group, states, rngs, sweeps)

    def _in_groups(
        self, advance: _Advance, states: Sequence[State], rngs: Generators, sweeps: int
    ) -> None:
        """Advance the chains in groups that the sweeper takes, on threads if that pays."""
        threads = tasks.cores() if self.spreads_chains else 1
        size = min(math.ceil(len(states) / threads), self.chains_abreast)
        if len(states) <= size:
            advance(states, rngs, sweeps)
            return
        with on_threads(threads) as run:
            for block in batched(range(sweeps), _MOST_SWEEPS_OUT_OF_REACH):
                list(run(advance, batched(states, size), batched(rngs, size), repeat(len(block))))

    def _hold(self, states: Sequence[State], rngs: Generators, sweeps: int) -> None:
        self._sweep_z(states, [self.alpha_update.baseline(state) for state in states], rngs, sweeps)

    def _sweep_group(self, states: Sequence[State], rngs: Generators, sweeps: int) -> None:
        done = int(states[0]["sweeps"])
        last = done + sweeps
        while done < last:
            # A jump changes z, so it must come between two of the sweeper's blocks.
            next_jump = self.eta_update.next_jump(done)
            done = int(min(last, next_jump))
            self._advance(states, rngs, until=done)
            if done == next_jump:
                for state, rng in zip(states, rngs, strict=True):
                    self.eta_update.jump(state, self.alpha_update.values(state), rng)
                    self.sweeper.reset(state)

    def _advance(self, states: Sequence[State], rngs: Generators, until: int) -> None:
        """Sweep z up to the sweep of that number, updating alpha and eta whenever they are due."""
        period = self.alpha_update.period
        done = int(states[0]["sweeps"])
        with self.sweeper.sweeping(states) as sweep:
            while done < until:
                sweeps = min(period - done % period, until - done)
                alphas = [self.alpha_update.values(state) for state in states]
                sweep(alphas, [self.eta_update.values(state) for state in states], rngs, sweeps)
                done += sweeps
                if done % period == 0:
                    for state, rng in zip(states, rngs, strict=True):
                        self.alpha_update.update(state, rng)
                        self.eta_update.update(state, rng)
        for state in states:
            state["sweeps"][()] = until

    def _sweep_z(
        self, states: Sequence[State], alphas: Sequence[np.ndarray], rngs: Generators, sweeps: int
    ) -> None:
        """Sweep z alone. These sweeps are not counted."""
        with self.sweeper.sweeping(states) as sweep:
            sweep(alphas, [self.eta_update.values(state) for state in states], rngs, sweeps)

    def step_at(self, states: list[State], held: Held, rng: np.random.Generator) -> list[float]:
        """Take a step of `zoo.families.regression.evidence.Path`, which needs covariates."""
        update = self.alpha_update
        assert isinstance(update, RegressionUpdate)
        for state in states:
            update.shrinkage.hold(state, held)
        alphas = [update.values(state) for state in states]
        self._sweep_z(states, alphas, [rng] * len(states), _SWEEPS_PER_STEP_OF_A_PATH)
        return [update.regress(state, rng, held).evidence_slope(held) for state in states]

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        shapes = {
            "theta": lambda: self.assignments.in_documents(state) + self.alpha_update.values(state),
            "phi": lambda: self.assignments.in_topics(state) + state["eta"],
        }
        # Either order is right, but a seed's draws depend on it.
        order = ("phi", "theta") if self.model.reader.covariates else ("theta", "phi")
        drawn = {name: dirichlet_draws(rng, shapes[name]()) for name in order if name in names}
        return self.alpha_update.variables(state) | {"eta": state["eta"]} | drawn

    def record(self, state: State, rng: np.random.Generator) -> State:
        """Tally this draw. `order[label]` is the sampler's topic that was given that label."""
        alpha = self.alpha_update.values(state)
        eta = self.eta_update.values(state)
        cells = self.assignments.cells(state)
        order = self.tally.add_words(state, cells, eta)
        priors = np.append(self.alpha_update.baseline(state)[order], eta)
        of_documents = self.assignments.tally_documents(state, alpha, order, priors)
        of_words = log_words(eta, word_statistics(self.tokens, cells))
        return {
            "log_joint": np.array(of_words + of_documents),
            "order": order,
            "token_share": cells.totals / cells.totals.sum(),
        }

    def snapshot(self, state: State) -> State:
        self.assignments.gather(state)
        return super().snapshot(state)

    def statistics(self, state: State) -> State:
        return self.alpha_update.statistics(state) | self.eta_update.statistics(state)

    def log_marginal(self, hyper: Mapping[str, Any], statistics: Mapping[str, Any]) -> Any:
        """The counts in each document, and those in each topic, are Dirichlet-multinomial."""
        from zoo.distributions.counts import log_probability

        log_concentrations = {
            "in_documents": self.alpha_update.log_tensor(hyper, statistics),
            "in_topics": self.eta_update.log_tensor(hyper),
        }
        return sum(
            log_probability(statistics[counts], logs).sum()
            for counts, logs in log_concentrations.items()
            if logs is not None
        )
