"""From chains' arrays to a tree of groups that ArviZ takes."""

import math
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import xarray as xr

from zoo.contract import State, Summary
from zoo.families import predictive
from zoo.inference.chains import Chain
from zoo.inference.deferred import deferred
from zoo.inference.graph import Graph
from zoo.inference.nuts import NutsChain
from zoo.numerics.draws import evenly_spaced, pooled
from zoo.options import flag
from zoo.runtime import threads

_MAX_POINTWISE_VALUES = 50_000_000  # 400 MB
_POINTWISE_VALUES_STORED = 1_000_000
_SHORTEST_TAIL = 5  # in draws, of those that ArviZ smooths
_SAMPLE_DIMS = ("chain", "draw")


class Assembly:
    """Makes a fit's groups in two steps, so that a run can be judged before the costly ones.

    `from_gibbs` or `from_nuts` gives a draft, as often as a run pauses. `complete` then adds the
    rest to the last draft. BLAS rounds differently on each number of threads, so a model's groups
    are made on one, and do not depend on `--cores`.
    """

    def __init__(self, graph: Graph, seed: int | None):
        self.graph = graph
        self.seed = seed
        self._states: list[State] = []

    def from_gibbs(self, chains: list[Chain]) -> xr.DataTree:
        """Return a draft, from equally long Gibbs chains."""
        draws = [chain.draws for chain in chains]
        stats = [{"diverging": of["diverging"] > 0} if "diverging" in of else {} for of in draws]
        return self._draft(draws, [chain.state or {} for chain in chains], stats)

    def from_nuts(self, chains: list[NutsChain]) -> xr.DataTree:
        """Return a draft, with what the model's kernel would have recorded of each draw."""
        graph = self.graph
        draws = [graph.inside(chain.variables) for chain in chains]
        draws, states = with_records(graph, draws, np.random.default_rng(self.seed))
        return self._draft(draws, states, [chain.stats for chain in chains])

    def complete(self, draft: xr.DataTree) -> None:
        """Add the densities, the predictive checks and the model's last groups, in place."""
        graph = self.graph
        rng = np.random.default_rng(self.seed)
        posterior = draft["posterior"].to_dataset()
        draws = _free_draws(graph, posterior)
        if "log_likelihood" not in draft:
            _add(draft, {"log_likelihood": _log_likelihood(graph, posterior)})
        with threads.limited(1):
            _add(draft, self._summary(draft).last_groups(self._states, rng))

        log_prior = _labelled_like(graph, posterior, _without_flat_tails(graph.log_prior(draws)))
        _add(draft, {"log_prior": log_prior, "scaled_priors": _scaled_priors(graph, posterior)})
        if "predictive_checks" not in draft and len(draws) == len(graph.free):
            total = posterior.sizes["chain"] * posterior.sizes["draw"]
            chosen = evenly_spaced(total, predictive.REPLICATES)
            replicated = graph.replicated({name: draws[name][chosen] for name in draws}, rng)
            checks = predictive.of_any_variables(graph.observed, replicated)
            _add(draft, {"predictive_checks": checks})
        for name in [name for name, group in draft.children.items() if not group.data_vars]:
            del draft[name]

    def _draft(self, chains: list[State], states: list[State], stats: list[State]) -> xr.DataTree:
        graph = self.graph
        self._states = states
        draft = xr.DataTree()
        groups = {
            "posterior": as_posterior(graph, chains),
            "observed_data": graph.labelled(graph.observed),
            "sample_stats": graph.labelled(stacked(stats), _SAMPLE_DIMS),
        }
        _add(draft, groups | self._data_groups)
        with threads.limited(1):
            _add(draft, self._summary(draft).groups(states, np.random.default_rng(self.seed)))
        return draft

    @cached_property
    def _data_groups(self) -> dict[str, xr.Dataset]:
        return self._summary(xr.DataTree()).data_groups(np.random.default_rng(self.seed))

    def _summary(self, idata: xr.DataTree) -> Summary[Any, Any]:
        return self.graph.model.summary(self.graph.model, self.graph.data, idata)


def _add(idata: xr.DataTree, groups: dict[str, xr.Dataset]) -> None:
    """Empty checks are added too, and dropped at the end: a model gives them to have none."""
    for name, group in groups.items():
        if group or name == "predictive_checks":
            idata[name] = xr.DataTree(group)


def stacked(draws: Sequence[State]) -> State:
    """Return single draws as arrays with the draws on their first axis."""
    return {name: np.stack([draw[name] for draw in draws]) for name in draws[0]}


def with_records(
    graph: Graph, chains: list[State], rng: np.random.Generator
) -> tuple[list[State], list[State]]:
    """Return chains of free variables with what a kernel records of each draw, and its states."""
    if not graph.model.kernel:
        return chains, []
    recorded_chains = []
    states = []
    for number, variables in enumerate(chains):
        recorded, state = graph.gibbs.recorded(unstacked(variables), rng, number)
        recorded_chains.append(stacked(recorded))
        states.append(state)
    return recorded_chains, states


def unstacked(draws: State) -> list[State]:
    """Return the single draws that `stacked` would make these of."""
    return [dict(zip(draws, values, strict=True)) for values in zip(*draws.values(), strict=True)]


def as_posterior(graph: Graph, chains: Sequence[State]) -> xr.Dataset:
    """Return the chains' variables and records, labelled, with the graph's deterministics."""
    posterior = graph.labelled(_by_chain(chains), _SAMPLE_DIMS, graph.record_dims)
    posterior = posterior.drop_vars("diverging", errors="ignore")
    deterministics = graph.deterministics(_free_draws(graph, posterior))
    return posterior.merge(_labelled_like(graph, posterior, deterministics))


def pointwise(graph: Graph, name: str, posterior: xr.Dataset) -> np.ndarray:
    """Return one observed variable's log likelihood, with the chains end to end."""
    return _without_flat_tails(graph.log_likelihood(_free_draws(graph, posterior), [name]))[name]


def _by_chain(chains: Sequence[State]) -> State:
    """Return the draws by chain, leaving each chain views of them, so that none is held twice."""
    arrays = {}
    for name in chains[0]:
        dtype = np.result_type(*(chain[name] for chain in chains))
        arrays[name] = np.empty((len(chains), *chains[0][name].shape), dtype)
        for chain, view in zip(chains, arrays[name], strict=True):
            view[...] = chain[name]
            chain[name] = view
    return arrays


def _free_draws(graph: Graph, posterior: xr.Dataset) -> State:
    """Return the free variables that the posterior holds, with the chains end to end."""
    return {name: pooled(posterior[name]) for name in graph.free if name in posterior}


def _labelled_like(graph: Graph, posterior: xr.Dataset, arrays: State) -> xr.Dataset:
    """Return arrays that have the chains end to end under the posterior's chains and draws."""
    shape = posterior.sizes["chain"], posterior.sizes["draw"]
    arrays = {name: values.reshape(*shape, *values.shape[1:]) for name, values in arrays.items()}
    numbers = {dim: posterior[dim] for dim in _SAMPLE_DIMS if arrays}
    return graph.labelled(arrays, _SAMPLE_DIMS).assign_coords(numbers)


def _without_flat_tails(log_densities: State) -> State:
    """Return them with noise of 1e-10 on any with a flat tail, or ArviZ's smoothing would raise.

    A flat prior's density is constant, and so is an empty row's likelihood. That of a discrete
    variable can have its greatest or least value in many draws.
    """
    for values in log_densities.values():
        by_draw = values.reshape(len(values), -1)
        at_greatest = np.count_nonzero(by_draw >= by_draw.max(axis=0) - 1e-12, axis=0)
        at_least = np.count_nonzero(by_draw <= by_draw.min(axis=0) + 1e-12, axis=0)
        is_flat = np.maximum(at_greatest, at_least) >= _SHORTEST_TAIL
        by_draw[:, is_flat] -= 1e-10 * np.random.default_rng(0).random((len(values), 1))
    return log_densities


def _log_likelihood(graph: Graph, posterior: xr.Dataset) -> xr.Dataset:
    """Return it for as many draws as there is room for, under their own numbers.

    A large one is deferred, so that it costs no time, memory or file until it is wanted.
    """

    def evaluated(draws: xr.Dataset) -> xr.Dataset:
        values = graph.log_likelihood(_free_draws(graph, draws))
        return _labelled_like(graph, draws, _without_flat_tails(values))

    size = posterior.sizes["chain"] * posterior.sizes["draw"] * graph.observations
    if size <= _POINTWISE_VALUES_STORED:
        return evaluated(posterior)
    thinned = posterior.isel(draw=slice(None, None, math.ceil(size / _MAX_POINTWISE_VALUES)))
    example = evaluated(thinned.isel(chain=[0], draw=[0]))
    if not example:
        return example
    group = example.drop_dims(_SAMPLE_DIMS).assign_coords({d: thinned[d] for d in _SAMPLE_DIMS})
    for name, array in example.items():
        sizes = dict(array.sizes) | {dim: thinned.sizes[dim] for dim in _SAMPLE_DIMS}
        group[name] = deferred(partial(pointwise, graph, str(name)), thinned, sizes)
    return group


def _scaled_priors(graph: Graph, posterior: xr.Dataset) -> xr.Dataset:
    """Return the top-level log priors, each with the option that would change it."""
    log_priors = graph.top_level_priors(_free_draws(graph, posterior))
    group = _labelled_like(graph, posterior, log_priors)
    for name, draws in group.items():
        if name in graph.declaration.hyper.learned:
            draws.attrs["option"] = f'--hyperprior "{name}=..."'
        else:
            draws.attrs["option"] = " or ".join(map(flag, graph.options_behind(str(name))))
    return group
