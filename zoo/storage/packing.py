"""What a saved fit leaves out because loading can put it back, and how it stores the rest."""

import json
import math
import zlib
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from zoo.contract import Model
from zoo.inference.deferred import deferred, follows_from
from zoo.runtime import spool

_POINTWISE_GROUP = "zoo_pointwise"
_REPEATS = "kept_elsewhere"
_LEAST_BYTES_COMPRESSED = 8000
_BYTES_TRIED = 64_000
_WORTHWHILE_RATIO = 0.8
_VALUES_IN_A_CHUNK = 2**17


def without_log_likelihood(idata: xr.DataTree) -> xr.DataTree:
    """Return the tree with only the labels and sizes of a log likelihood that is deferred."""
    if not {"posterior", "log_likelihood"} <= idata.children.keys():
        return idata
    group = idata["log_likelihood"].to_dataset()
    posterior = idata["posterior"].to_dataset()
    if not all(follows_from(array, posterior) and not array.attrs for array in group.values()):
        return idata
    sizes = {name: dict(array.sizes) for name, array in group.items()}
    labels = group.drop_vars(list(group)).assign_attrs(sizes=json.dumps(sizes))
    return idata.drop_nodes("log_likelihood").assign({_POINTWISE_GROUP: xr.DataTree(labels)})


def restore_log_likelihood(idata: xr.DataTree, model: Model[Any], data: Any) -> None:
    """Put back a log likelihood that was left out, to be worked out when it is first read."""
    if _POINTWISE_GROUP not in idata.children:
        return
    group = idata[_POINTWISE_GROUP].to_dataset()
    draws = idata["posterior"].to_dataset().sel(draw=group["draw"].values)
    for name, sizes in json.loads(group.attrs.pop("sizes")).items():
        group[name] = deferred(partial(_pointwise, model, data, name), draws, sizes)
    del idata[_POINTWISE_GROUP]
    idata["log_likelihood"] = group


def _pointwise(model: Model[Any], data: Any, name: str, draws: xr.Dataset) -> np.ndarray:
    from zoo.inference.assembly import pointwise
    from zoo.inference.graph import Graph

    return pointwise(Graph(model, data), name, draws)


def _chains(idata: xr.DataTree) -> list[xr.DataTree]:
    return [group for group in idata.subtree if "chain" in group.attrs]


def without_repeats(idata: xr.DataTree) -> xr.DataTree:
    """Return the tree without the chains' buffers of whole draws that a model's group repeats."""
    idata = idata.copy()
    for chain in _chains(idata):
        number = json.loads(chain.attrs["chain"])["number"]
        repeats = {}
        for name, buffer in chain.data_vars.items():
            variable = str(name).removeprefix("state_kept_")
            if variable == name:
                continue
            for group in idata.children.values():
                if variable in group and _is_padded(buffer.values, group[variable], number):
                    repeats[name] = f"{group.path}/{variable}", dict(buffer.sizes)
        if repeats:
            rest = chain.to_dataset().drop_vars(list(repeats))
            chain.dataset = rest.assign_attrs({_REPEATS: json.dumps(repeats)})
    return idata


def _is_padded(buffer: np.ndarray, by_chain: Any, number: int) -> bool:
    """Say whether the buffer holds that chain's draws and then zeros."""
    if by_chain.dims[:2] != ("chain", "draw") or number >= by_chain.sizes["chain"]:
        return False
    draws = by_chain.variable[number]
    return (
        draws.dtype == buffer.dtype
        and draws.shape == buffer[: len(draws)].shape
        and np.array_equal(draws.values, buffer[: len(draws)], equal_nan=True)
        and not buffer[len(draws) :].any()
    )


def restore_repeats(idata: xr.DataTree) -> None:
    """Put back the buffers that `without_repeats` left out."""
    for chain in _chains(idata):
        number = json.loads(chain.attrs["chain"])["number"]
        for name, (path, sizes) in json.loads(chain.attrs.pop(_REPEATS, "{}")).items():
            draws = np.asarray(idata[path])[number]
            buffer = np.zeros(tuple(sizes.values()), draws.dtype)
            buffer[: len(draws)] = draws
            chain[name] = xr.Variable(tuple(sizes), buffer)


def encoding(group: xr.DataTree, *, is_finished: bool) -> dict[str, dict[str, Any]]:
    """Return how to store a group's arrays of numbers: with checksums, and perhaps compressed."""
    compressed = _compression(group, is_finished=is_finished)
    return {
        str(name): {"fletcher32": True}
        | compressed.get(str(name), {"chunksizes": _chunks(array.shape)})
        for name, array in group.to_dataset(inherit=False).variables.items()
        if array.dtype.kind in "biuf" and array.ndim and array.size  # no others can have chunks
    }


def _chunks(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return a shape that divides this one about evenly, since a part of a chunk takes a whole."""
    if (width := math.prod(shape[1:])) > _VALUES_IN_A_CHUNK:
        return 1, *_chunks(shape[1:])
    pieces = math.ceil(shape[0] / (_VALUES_IN_A_CHUNK // width))
    return math.ceil(shape[0] / pieces), *shape[1:]


def _compression(group: xr.DataTree, *, is_finished: bool) -> dict[str, dict[str, Any]]:
    """Return how to compress arrays. A checkpoint compresses only the data's counts."""

    def pays(array: xr.Variable) -> bool:
        if is_finished:
            return (
                array.dtype.kind in "biuf"
                and array.nbytes > _LEAST_BYTES_COMPRESSED
                and _shrinks(array)
            )
        return group.level == 1 and array.dtype.kind in "iu" and array.size > 10_000

    # Putting like bytes together helps integers, and would part the equal values among floats.
    return {
        str(name): {"compression": "gzip", "compression_opts": 1}
        | {"shuffle": array.dtype.kind in "iu"}
        for name, array in group.data_vars.items()
        if pays(array.variable)
    }


def _shrinks(array: xr.Variable) -> bool:
    """Try stretches from all over it, since continuous draws are slow to compress for no gain."""
    content = np.ravel(array.values).view(np.uint8)
    stretches = np.array_split(content, 16)
    tried = b"".join(stretch[: _BYTES_TRIED // 16].tobytes() for stretch in stretches)
    spool.release()
    return len(zlib.compress(tried, 1)) < _WORTHWHILE_RATIO * len(tried)
