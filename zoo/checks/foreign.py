"""Draws from any sampler, as the graph's free variables, and the quantities that follow from them.

Importing this imports PyMC.
"""

import json
import os
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from zoo.checks.agreement import Agreement, agreement
from zoo.contract import State
from zoo.errors import InputError, listed
from zoo.findings import Exact
from zoo.inference.assembly import as_posterior, with_records
from zoo.inference.graph import Graph
from zoo.numerics.draws import pooled

_SAMPLE_DIMS = ("chain", "draw")
_ROUNDING_OF_A_SUM = 1e-4  # which allows for single precision
_STREAM = 1
_ZARR_METADATA = (".zarray", ".zmetadata", "zarr.json")
_RANGES = {"log": (0, np.inf), "logodds": (0, 1), "simplex": (0, 1), "ratios": (0, 1)}


def judged(
    graph: Graph,
    posterior: xr.Dataset,
    exact: Exact,
    false_alarm_rate: float,
    seed: int | None,
    log_evidence: tuple[float, float] | None,
) -> Agreement:
    """Compare anyone's draws with the exact answer, using their free variables alone."""
    variables = free_variables(graph, posterior)
    impossible = outside_support(graph, variables)
    left_out = []
    if impossible:  # nothing can be worked out from them
        draws = variables[[name for name in graph.free if name in exact.mean]]
    else:
        draws = quantities(graph, variables, seed)
    if unused := [name for name in draws if name in posterior and name not in graph.free]:
        left_out.append(f"the given draws of {listed(unused)}, which were worked out afresh")
    return agreement(
        draws,
        exact,
        false_alarm_rate,
        log_evidence=log_evidence,
        impossible=impossible,
        left_out=left_out,
    )


def drawn_by(sampler: Callable[[Any, int], Any], graph: Graph, seed: int) -> xr.Dataset:
    """Run a sampler on a `pm.Model` of its own, which it is free to change."""
    with pm.Model(model=None):
        built = graph.model.build(graph.data)
    with built:
        return posterior_of(sampler(built, seed))


def posterior_of(source: Any) -> xr.Dataset:
    """Return the draws in a DataTree, a Dataset, a fit, a netCDF file or a Zarr folder."""
    if isinstance(source, str | os.PathLike):
        return _read(Path(source))
    source = getattr(source, "idata", source)
    if isinstance(source, xr.DataTree):
        return source.children.get("posterior", source).to_dataset()
    if isinstance(source, xr.Dataset):
        return source
    raise InputError(
        "Draws must be a DataTree, as pm.sample and az.from_dict return, or a netCDF file or Zarr "
        f"folder; these are of the type {type(source).__name__}."
    )


def _read(path: Path) -> xr.Dataset:
    if not path.exists():
        raise InputError(f"There is no file {str(path)!r}.")
    if path.is_dir() and not find_spec("zarr"):
        raise InputError(f"{path} is a folder. To read it as Zarr, run `pip install zarr`.")
    try:
        if path.is_dir():
            _refuse_pickles(path)
        options: Any = {"consolidated": False} if path.is_dir() else {"phony_dims": "sort"}
        engine = "zarr" if path.is_dir() else "h5netcdf"
        with xr.open_datatree(path, engine=engine, **options) as tree:
            return posterior_of(tree).load()
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"Cannot read {path} as netCDF-4 or Zarr: {error}") from None


def _refuse_pickles(folder: Path) -> None:
    """A Zarr array may name pickle as its codec, and reading it would then run its code."""

    def inspect(entry: dict[str, Any]) -> None:
        if {str(entry.get("id")), str(entry.get("name"))} & {"pickle", "numcodecs.pickle"}:
            raise ValueError("it holds pickled objects, which are never opened.")

    for parent, _, files in folder.walk(follow_symlinks=True):
        for name in set(files).intersection(_ZARR_METADATA):
            json.loads((parent / name).read_bytes(), object_hook=inspect)


def free_variables(graph: Graph, posterior: xr.Dataset) -> xr.Dataset:
    """Return the draws of the graph's free variables, under the graph's own labels.

    Dimensions and labels are matched by name if they are the graph's, and else by position.
    """
    if missing := [name for name in graph.free if name not in posterior]:
        raise InputError(
            f"The draws lack {listed(missing)}. They must hold every free variable, on its natural "
            f"scale: {', '.join(graph.free)}. They hold {listed(posterior) or 'nothing'}."
        )
    if "draw" in posterior.dims and "chain" not in posterior.dims:
        posterior = posterior.expand_dims("chain")
    arrays = {name: _aligned(graph, posterior[name]) for name in graph.free}
    return graph.labelled(arrays, _SAMPLE_DIMS)


def _aligned(graph: Graph, array: xr.DataArray) -> np.ndarray:
    name = str(array.name)
    if not all(array.sizes.get(dim) for dim in _SAMPLE_DIMS) or array.dtype.kind not in "biuf":
        raise InputError(f"The draws of {name} must be numbers, with dimensions chain and draw.")
    dims = tuple(graph.built.named_vars_to_dims.get(name, ()))
    has_our_dims = set(array.dims) == {*_SAMPLE_DIMS, *dims}
    array = array.transpose(*_SAMPLE_DIMS, *(dims if has_our_dims else [...]))
    shape = graph.shape(name)
    if array.shape[2:] != shape:
        raise InputError(
            f"A draw of {name} has the shape {array.shape[2:]}, and the model's is {shape}. Give "
            "the data and the options that the draws were made with."
        )
    for given_dim, dim in zip(array.dims[2:], dims, strict=False):
        given = [str(label) for label in array[given_dim].values]
        wanted = [str(label) for label in graph.built.coords[dim] or given]
        is_numbered = np.array_equal(array[given_dim], np.arange(len(given)))
        if given == wanted or is_numbered:
            continue
        if sorted(given) != sorted(wanted):
            raise InputError(
                f"The draws of {name} are labelled {listed(given)}, and the model's {dim} is "
                f"{listed(wanted)}. Give them those labels, or none."
            )
        array = array.isel({given_dim: [given.index(label) for label in wanted]})
    return array.values.astype(float)


def outside_support(graph: Graph, variables: xr.Dataset) -> list[str]:
    """Return a sentence for each way in which some draws are impossible under the model."""
    sentences = []
    for name in graph.free:
        values = pooled(variables[name])
        for fault, is_faulty in _faults(graph, name, values):
            if count := is_faulty.reshape(len(values), -1).any(axis=1).sum():
                sentences.append(
                    f"The support is off for {name}: {count:,} of {len(values):,} draws {fault}."
                )
    return sentences


def _faults(graph: Graph, name: str, values: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    yield "are not finite", ~np.isfinite(values)
    variable = graph.built[name]
    transform = graph.built.rvs_to_transforms[variable]
    kind = getattr(transform, "name", "")
    lowest, highest = _RANGES.get(kind, (-np.inf, np.inf))
    if variable.owner.op.name == "bernoulli":
        lowest, highest = 0, 1
    yield f"have a value below {lowest}", values < lowest
    yield f"have a value above {highest}", values > highest
    if "int" in variable.dtype:
        yield "are not whole numbers", abs(values - values.round()) > 0
    if kind in ("simplex", "ratios"):
        block = getattr(transform, "block", np.zeros(1))
        sums = np.add.reduceat(values, np.unique(block, return_index=True)[1], axis=-1)
        yield "do not sum to 1", abs(sums - 1) > _ROUNDING_OF_A_SUM


def as_chains(graph: Graph, variables: xr.Dataset) -> list[State]:
    """Return each chain's draws as a kernel would hold them. They must be in the support."""
    arrays = {name: variables[name].values.astype(graph.built[name].dtype) for name in graph.free}
    return [
        graph.inside({name: values[chain] for name, values in arrays.items()})
        for chain in range(variables.sizes["chain"])
    ]


def quantities(graph: Graph, variables: xr.Dataset, seed: int | None) -> xr.Dataset:
    """Return the model's quantities. What the graph sums out is drawn afresh, given each draw."""
    # A stream of its own, since the sampler may have used this very seed.
    rng = np.random.default_rng([seed or 0, _STREAM])
    chains, _ = with_records(graph, as_chains(graph, variables), rng)
    idata = xr.DataTree.from_dict({"posterior": as_posterior(graph, chains)})
    return graph.model.quantities(graph.data, idata)
