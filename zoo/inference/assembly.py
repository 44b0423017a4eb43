"""From chains' arrays to a tree of groups that ArviZ takes."""

import math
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


def from_gibbs(graph: Graph, seed: int | None, chains: list[Chain]) -> xr.DataTree:
    """Return the groups of a fit, from equally long Gibbs chains."""
    draws = [chain.draws for chain in chains]
    states = [chain.state or {} for chain in chains]
    stats = [{"diverging": of["diverging"] > 0} if "diverging" in of else {} for of in draws]
    return _assembled(graph, draws, states, stats, seed)


def from_nuts(graph: Graph, seed: int | None, chains: list[NutsChain]) -> xr.DataTree:
    """Return the groups of a fit, with what the model's kernel would have recorded of each draw."""
    draws = [graph.inside(chain.variables) for chain in chains]
    states = []
    if graph.model.kernel:
        rng = np.random.default_rng(seed)
        for number, variables in enumerate(draws):
            recorded, state = graph.gibbs.recorded(_unstacked(variables), rng, number)
            draws[number] = stacked(recorded)
            states.append(state)
    return _assembled(graph, draws, states, [chain.stats for chain in chains], seed)


def stacked(draws: Sequence[State]) -> State:
    """Return single draws as arrays with the draws on their first axis."""
    return {name: np.stack([draw[name] for draw in draws]) for name in draws[0]}


def _unstacked(draws: State) -> list[State]:
    return [dict(zip(draws, values, strict=True)) for values in zip(*draws.values(), strict=True)]


def as_posterior(graph: Graph, chains: Sequence[State]) -> xr.Dataset:
    """Return the chains' variables and records, labelled, with the graph's deterministics."""
    posterior = graph.labelled(_by_chain(chains), _SAMPLE_DIMS, graph.record_dims)
    posterior = posterior.drop_vars("diverging", errors="ignore")
    deterministics = graph.deterministics(_free_draws(graph, posterior))
    return posterior.merge(_labelled_like(graph, posterior, deterministics))


def pointwise(graph: Graph, name: str, posterior: xr.Dataset) -> np.ndarray:
    """Return one observed variable's log likelihood, with the chains end to end."""
    return _never_constant(graph.log_likelihood(_free_draws(graph, posterior), [name]))[name]


def _assembled(
    graph: Graph, chains: list[State], states: list[State], stats: list[State], seed: int | None
) -> xr.DataTree:
    rng = np.random.default_rng(seed)
    posterior = as_posterior(graph, chains)
    groups = {
        "posterior": posterior,
        "observed_data": graph.labelled(graph.observed),
        "log_likelihood": _log_likelihood(graph, posterior),
        "sample_stats": graph.labelled(stacked(stats), _SAMPLE_DIMS),
    }
    added = graph.model.summary(graph.model, graph.data, _tree(groups)).groups(states, rng)
    if "posterior" in added and groups["log_likelihood"]:  # it must follow from the draws as saved
        groups["log_likelihood"] = _log_likelihood(graph, added["posterior"])
    groups |= added

    posterior = groups["posterior"]
    draws = _free_draws(graph, posterior)
    groups["log_prior"] = _labelled_like(graph, posterior, _never_constant(graph.log_prior(draws)))
    groups["scaled_priors"] = _scaled_priors(graph, posterior)
    if "predictive_checks" not in groups and len(draws) == len(graph.free):
        total = posterior.sizes["chain"] * posterior.sizes["draw"]
        chosen = evenly_spaced(total, predictive.REPLICATES)
        replicated = graph.replicated({name: values[chosen] for name, values in draws.items()}, rng)
        groups["predictive_checks"] = predictive.of_any_variables(graph.observed, replicated)
    return _tree(groups)


def _tree(groups: dict[str, xr.Dataset]) -> xr.DataTree:
    return xr.DataTree.from_dict({name: group for name, group in groups.items() if group})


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


def _never_constant(log_densities: State) -> State:
    """Return them with noise of 1e-10 on any that is constant, or ArviZ's smoothing would raise.

    A flat prior's density is constant, and so is an empty row's likelihood.
    """
    for values in log_densities.values():
        by_draw = values.reshape(len(values), -1)
        is_constant = by_draw.max(axis=0) - by_draw.min(axis=0) < 1e-12
        by_draw[:, is_constant] -= 1e-10 * np.random.default_rng(0).random((len(values), 1))
    return log_densities


def _log_likelihood(graph: Graph, posterior: xr.Dataset) -> xr.Dataset:
    """Return it for as many draws as there is room for, under their own numbers.

    A large one is deferred, so that it costs no time, memory or file until it is wanted.
    """

    def evaluated(draws: xr.Dataset) -> xr.Dataset:
        values = graph.log_likelihood(_free_draws(graph, draws))
        return _labelled_like(graph, draws, _never_constant(values))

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
