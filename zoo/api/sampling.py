"""One run of a sampler, at a given length, with checkpoints as it goes."""

import logging
import math
from typing import TYPE_CHECKING, Any

import xarray as xr

from zoo.contract import Model
from zoo.inference.chains import Chain
from zoo.inference.settings import Settings
from zoo.results.fit import CUT_SHORT, Fit
from zoo.storage import saved_fit
from zoo.storage.checkpoints import Checkpoints, Destination

if TYPE_CHECKING:
    from zoo.inference.graph import Graph

_log = logging.getLogger("zoo")


def sample(
    model: Model[Any],
    data: Any,
    settings: Settings,
    out: Destination | None = None,
    chains: list[Chain] | None = None,
    shorter: xr.DataTree | None = None,
    *,
    deadline: float = math.inf,
) -> Fit:
    """Return one run, of the length that the settings give.

    Parameters
    ----------
    model, data, settings
        What to fit, to prepared data, and how.
    out
        Where checkpoints go, and whatever an interruption leaves. The caller saves the result.
    chains
        Gibbs chains to carry on from.
    shorter
        The finished fit that those chains extend, which checkpoints leave whole.
    deadline
        When to stop with the draws so far, by `time.monotonic`.
    """
    settings = settings.with_defaults(model, data)
    from zoo.inference.graph import Graph  # only now, so that bad settings are refused at once

    graph = Graph(model, data)
    settings.refuse_if_too_large(graph)
    if settings.sampler == "nuts":
        idata = _by_nuts(graph, settings, out if shorter is None else None, deadline)
    else:
        idata = _by_gibbs(graph, settings, out, chains, shorter, deadline)
    return Fit(model, data, settings, idata)


def _by_nuts(
    graph: "Graph", settings: Settings, out: Destination | None, deadline: float
) -> xr.DataTree:
    from zoo.inference import assembly, nuts

    def assembled(chains: list[nuts.NutsChain]) -> xr.DataTree:
        idata = assembly.from_nuts(graph, settings.seed, chains)
        return saved_fit.stamped(idata, graph.model, graph.data, settings)

    try:
        chains = nuts.run(graph, settings, deadline)
    except nuts.Stopped as stop:
        kept = nuts.equally_long(stop.chains)
        if out and kept and (path := out.last_checkpoint(assembled(kept))):
            _log.warning(f"Saved the draws so far to {path}.")
        raise
    idata = assembled(chains)
    _mark_if_cut_short(idata, settings, in_warm_up=chains[0].is_warm_up)
    return idata


def _by_gibbs(
    graph: "Graph",
    settings: Settings,
    out: Destination | None,
    chains: list[Chain] | None,
    shorter: xr.DataTree | None,
    deadline: float,
) -> xr.DataTree:
    from zoo.inference import assembly, gibbs

    def checkpoint(chains: list[Chain]) -> xr.DataTree:
        if shorter is not None:
            return saved_fit.with_extension(shorter, settings, chains)
        return saved_fit.stamped(xr.DataTree(), graph.model, graph.data, settings, chains)

    chains = chains or [Chain.new(settings.seed, n) for n in range(settings.schedule.chains)]
    with Checkpoints(out, checkpoint, chains) as checkpoints:
        chains = gibbs.run(graph, settings, chains, checkpoints.offer if out else None, deadline)
        presentable = gibbs.presentable(graph, settings, chains)
        idata = assembly.from_gibbs(graph, settings.seed, presentable)
    _mark_if_cut_short(idata, settings, in_warm_up=not any(chain.draws for chain in chains))
    return saved_fit.stamped(idata, graph.model, graph.data, settings, chains)


def _mark_if_cut_short(idata: xr.DataTree, settings: Settings, *, in_warm_up: bool) -> None:
    sizes = idata["posterior"].sizes
    if in_warm_up:
        idata.attrs[CUT_SHORT] = "warm-up"
    elif (sizes["chain"], sizes["draw"]) != (settings.chains, settings.draws):
        idata.attrs[CUT_SHORT] = "draws"
