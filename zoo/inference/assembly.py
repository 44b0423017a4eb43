"""From chains' arrays to a tree that ArviZ takes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from pymc.backends.arviz import find_observations

from zoo.contract import Draws, Model, State
from zoo.inference.chains import Chain
from zoo.inference.nuts import NutsChain


def _labelled(
    built: pm.Model, arrays: State, dims: Mapping[str, Any], first: tuple[str, ...]
) -> xr.Dataset:
    def named(name: str) -> tuple[str, ...]:
        unnamed = [f"{name}_dim_{axis}" for axis in range(arrays[name].ndim - len(first))]
        return *first, *dims.get(name, unnamed)

    dataset = xr.Dataset({name: (named(name), arrays[name]) for name in sorted(arrays)})
    labels = {dim: built.coords.get(dim) or range(size) for dim, size in dataset.sizes.items()}
    return dataset.assign_coords({dim: list(values) for dim, values in labels.items()})


def _by_chain(built: pm.Model, chains: Sequence[State], dims: Mapping[str, Any]) -> xr.Dataset:
    arrays = {name: np.stack([chain[name] for chain in chains]) for name in chains[0]}
    return _labelled(built, arrays, {**built.named_vars_to_dims, **dims}, ("chain", "draw"))


def _completed(
    model: Model[Any],
    data: Any,
    seed: int | None,
    built: pm.Model,
    draws: Draws,
    **groups: xr.Dataset,
) -> xr.DataTree:
    observed = _labelled(built, find_observations(built), built.named_vars_to_dims, ())
    groups |= {"posterior": draws.posterior, "observed_data": observed}
    return xr.DataTree.from_dict(groups | model.complete(data, draws, np.random.default_rng(seed)))


def from_gibbs(model: Model[Any], data: Any, seed: int | None, chains: list[Chain]) -> xr.DataTree:
    built = model.declare(data)
    posterior = _by_chain(built, [chain.draws for chain in chains], model.record_dims)
    return _completed(model, data, seed, built, Draws(posterior, [c.state or {} for c in chains]))


def from_nuts(
    model: Model[Any], data: Any, seed: int | None, chains: list[NutsChain]
) -> xr.DataTree:
    built = model.declare(data)
    posterior, stats = (_by_chain(built, part, {}) for part in zip(*chains, strict=True))
    return _completed(model, data, seed, built, Draws(posterior), sample_stats=stats)
