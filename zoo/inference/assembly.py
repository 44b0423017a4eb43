"""From chains' arrays to a tree that ArviZ takes."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import xarray as xr

from zoo.contract import State
from zoo.families import predictive
from zoo.inference.chains import Chain
from zoo.inference.deferred import deferred
from zoo.inference.graph import Graph
from zoo.inference.nuts import NutsChain
from zoo.numerics.draws import evenly_spaced, pooled
from zoo.options import flag

_MAX_POINTWISE_VALUES = 50_000_000  # 400 MB
_POINTWISE_VALUES_STORED = 1_000_000
_SAMPLE_DIMS = ("chain", "draw")


def stacked(rows: Sequence[State]) -> State:
    return {name: np.stack([row[name] for row in rows]) for name in rows[0]}


def _gathered(chains: Sequence[State]) -> State:
    """Return the draws by chain, leaving each chain views of them, so that none is held twice."""
    found = {}
    for name in chains[0]:
        dtype = np.result_type(*(chain[name] for chain in chains))
        found[name] = np.empty((len(chains), *chains[0][name].shape), dtype)
        for chain, own in zip(chains, found[name], strict=True):
            own[...], chain[name] = chain[name], own
    return found


def as_posterior(graph: Graph, chains: Sequence[State]) -> xr.Dataset:
    """Return the chains' variables and records, labelled, with the graph's deterministics."""
    dims = graph.gibbs.kernel.record_dims if graph.model.kernel else {}
    posterior = graph.labelled(_gathered(chains), _SAMPLE_DIMS, dims)
    posterior = posterior.drop_vars("diverging", errors="ignore")
    return posterior.merge(_like(graph, posterior, graph.deterministics(_pooled(graph, posterior))))


def _pooled(graph: Graph, posterior: xr.Dataset) -> State:
    return {name: pooled(posterior[name]) for name in graph.free if name in posterior}


def _like(graph: Graph, posterior: xr.Dataset, arrays: State) -> xr.Dataset:
    """Return arrays by draw under the posterior's own chain and draw numbers."""
    shape = posterior.sizes["chain"], posterior.sizes["draw"]
    arrays = {name: values.reshape(*shape, *values.shape[1:]) for name, values in arrays.items()}
    numbers = {dim: posterior[dim] for dim in _SAMPLE_DIMS if arrays}
    return graph.labelled(arrays, _SAMPLE_DIMS).assign_coords(numbers)


def _untied(logs: State) -> State:
    """Return log densities in which a constant varies by 1e-10, or ArviZ's smoothing would raise.

    A flat prior's density is one, and so is an empty row's likelihood.
    """
    for values in logs.values():
        by_draw = values.reshape(len(values), -1)
        constant = by_draw.max(axis=0) - by_draw.min(axis=0) < 1e-12
        by_draw[:, constant] -= 1e-10 * np.random.default_rng(0).random((len(values), 1))
    return logs


def pointwise(graph: Graph, name: str, posterior: xr.Dataset) -> np.ndarray:
    """Return one observed variable's log likelihood, by pooled draw."""
    return _untied(graph.log_likelihood(_pooled(graph, posterior), [name]))[name]


def _log_likelihood(graph: Graph, posterior: xr.Dataset) -> xr.Dataset:
    """Return it for as many draws as there is room for, under their own numbers.

    A large one is deferred, so that it costs no time, memory or file until it is wanted.
    """
    observations = sum(len(np.atleast_1d(values)) for values in graph.observed.values())
    values = posterior.sizes["chain"] * posterior.sizes["draw"] * observations
    if values <= _POINTWISE_VALUES_STORED:
        return _like(graph, posterior, _untied(graph.log_likelihood(_pooled(graph, posterior))))
    some = posterior.isel(draw=slice(None, None, -(-values // _MAX_POINTWISE_VALUES)))
    first = some.isel(chain=[0], draw=[0])
    if not (one := _like(graph, first, graph.log_likelihood(_pooled(graph, first)))):
        return one
    group = one.drop_dims(_SAMPLE_DIMS).assign_coords({dim: some[dim] for dim in _SAMPLE_DIMS})
    for name, array in one.items():
        sizes = dict(array.sizes) | {dim: some.sizes[dim] for dim in _SAMPLE_DIMS}
        group[name] = deferred(partial(pointwise, graph, str(name)), some, sizes)
    return group


def _scaled_priors(graph: Graph, posterior: xr.Dataset) -> xr.Dataset:
    """Return the top-level log priors, each with the option that would change it."""
    found = _like(graph, posterior, graph.top_level_priors(_pooled(graph, posterior)))
    for name, draws in found.items():
        options = [flag(option) for option in graph.options_behind(str(name))]
        is_hyperparameter = name in graph.declaration.hyper.learned
        draws.attrs["option"] = (
            f'--hyperprior "{name}=..."' if is_hyperparameter else " or ".join(options)
        )
    return found


def _assembled(
    graph: Graph, chains: list[State], states: list[State], stats: list[State], seed: int | None
) -> xr.DataTree:
    rng, posterior = np.random.default_rng(seed), as_posterior(graph, chains)
    groups = {
        "posterior": posterior,
        "observed_data": graph.labelled(graph.observed),
        "log_likelihood": _log_likelihood(graph, posterior),
        "sample_stats": graph.labelled(stacked(stats), _SAMPLE_DIMS),
    }
    sampled = xr.DataTree.from_dict({name: group for name, group in groups.items() if group})
    own = graph.model.summary(graph.model, graph.data, sampled).groups(states, rng)
    if "posterior" in own and groups["log_likelihood"]:  # it must follow from the draws as saved
        groups["log_likelihood"] = _log_likelihood(graph, own["posterior"])
    groups |= own
    draws = _pooled(graph, posterior := groups["posterior"])
    groups["log_prior"] = _like(graph, posterior, _untied(graph.log_prior(draws)))
    groups["scaled_priors"] = _scaled_priors(graph, posterior)
    if "predictive_checks" not in groups and len(draws) == len(graph.free):
        some = evenly_spaced(
            posterior.sizes["chain"] * posterior.sizes["draw"], predictive.REPLICATES
        )
        replicated = graph.replicated({name: values[some] for name, values in draws.items()}, rng)
        groups["predictive_checks"] = predictive.of_any_variables(graph.observed, replicated)
    return xr.DataTree.from_dict({name: group for name, group in groups.items() if group})


def from_gibbs(graph: Graph, seed: int | None, chains: list[Chain]) -> xr.DataTree:
    draws = [chain.draws for chain in chains]
    stats = [{k: v > 0 for k, v in chain.draws.items() if k == "diverging"} for chain in chains]
    return _assembled(graph, draws, [chain.state or {} for chain in chains], stats, seed)


def from_nuts(graph: Graph, seed: int | None, chains: list[NutsChain]) -> xr.DataTree:
    """Return the tree, with what the model's kernel would have recorded of each draw."""
    draws, states = [graph.inside(variables) for variables, _ in chains], []
    if graph.model.kernel:
        rng = np.random.default_rng(seed)
        for number, chain in enumerate(draws):
            rows = [dict(zip(chain, row, strict=True)) for row in zip(*chain.values(), strict=True)]
            rows, state = graph.gibbs.recorded(rows, rng, number)
            draws[number] = stacked(rows)
            states.append(state)
    return _assembled(graph, draws, states, [stats for _, stats in chains], seed)
