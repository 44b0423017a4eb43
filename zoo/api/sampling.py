"""One run of a sampler, with checkpoints as it goes."""

import logging
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import xarray as xr

from zoo.checks.judge import CUT_SHORT
from zoo.contract import Model
from zoo.inference.chains import Chain
from zoo.inference.settings import Settings
from zoo.results.fit import Fit
from zoo.storage import saved_fit
from zoo.storage.checkpoints import Checkpoints, Destination

if TYPE_CHECKING:
    from zoo.inference.graph import Graph

_log = logging.getLogger("zoo")

type Longer = Callable[[Fit], Settings | None]
"""Given a draft of the fit so far, returns settings with more draws, or None to end the run."""


def sample(
    model: Model[Any],
    data: Any,
    settings: Settings,
    out: Destination | None = None,
    chains: list[Chain] | None = None,
    shorter: xr.DataTree | None = None,
    *,
    deadline: float = math.inf,
    longer: Longer = lambda fit: None,
) -> Fit:
    """Return one run, of the length that the settings give or that `longer` takes it to.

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
    longer
        Asked whenever Gibbs chains have reached their length. They carry on from there, so the
        result is that of a run which was asked for at its final length.
    """
    settings = settings.with_defaults(model, data)
    from zoo.inference.graph import Graph  # only now, so that bad settings are refused at once

    graph = Graph(model, data)
    settings.refuse_if_too_large(graph)
    if settings.sampler == "nuts":
        return _by_nuts(graph, settings, out if shorter is None else None, deadline)
    return _by_gibbs(graph, settings, out, chains, shorter, deadline, longer)


def sample_quantities(model: Model[Any], data: Any, settings: Settings) -> xr.Dataset:
    """Return the quantities that `sample` would give, without the cost of the rest of a fit."""
    settings = settings.with_defaults(model, data)
    from zoo.inference import gibbs, nuts
    from zoo.inference.assembly import Assembly
    from zoo.inference.graph import Graph

    graph = Graph(model, data)
    settings.refuse_if_too_large(graph)
    assembly = Assembly(graph, settings.seed)
    if settings.sampler == "nuts":
        idata = assembly.from_nuts(nuts.run(graph, settings))
    else:
        chains = [Chain.new(settings.seed, n) for n in range(settings.schedule.chains)]
        chains = gibbs.run(graph, settings, chains, None, math.inf)
        idata = assembly.from_gibbs(gibbs.presentable(graph, settings, chains))
    return model.quantities(data, idata)


def _by_nuts(graph: "Graph", settings: Settings, out: Destination | None, deadline: float) -> Fit:
    from zoo.inference import nuts
    from zoo.inference.assembly import Assembly

    def assembled(chains: list[nuts.NutsChain]) -> xr.DataTree:
        assembly = Assembly(graph, settings.seed)
        assembly.complete(idata := assembly.from_nuts(chains))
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
    return Fit(graph.model, graph.data, settings, idata)


def _by_gibbs(
    graph: "Graph",
    settings: Settings,
    out: Destination | None,
    chains: list[Chain] | None,
    shorter: xr.DataTree | None,
    deadline: float,
    longer: Longer,
) -> Fit:
    from zoo.inference import gibbs
    from zoo.inference.assembly import Assembly

    def checkpoint(chains: list[Chain]) -> xr.DataTree:
        if shorter is not None:
            return saved_fit.with_extension(shorter, settings, chains)
        return saved_fit.stamped(xr.DataTree(), graph.model, graph.data, settings, chains)

    chains = chains or [Chain.new(settings.seed, n) for n in range(settings.schedule.chains)]
    assembly = Assembly(graph, settings.seed)
    with Checkpoints(out, checkpoint, chains) as checkpoints:
        watch = checkpoints.offer if out else None
        while True:
            chains = gibbs.run(graph, settings, chains, watch, deadline)
            idata = assembly.from_gibbs(gibbs.presentable(graph, settings, chains))
            _mark_if_cut_short(idata, settings, in_warm_up=not any(each.draws for each in chains))
            fit = Fit(graph.model, graph.data, settings, idata)
            if CUT_SHORT in idata.attrs or not (extended := longer(fit)):
                break
            settings = extended
        assembly.complete(idata)
    saved_fit.stamped(idata, graph.model, graph.data, settings, chains)
    return fit


def _mark_if_cut_short(idata: xr.DataTree, settings: Settings, *, in_warm_up: bool) -> None:
    sizes = idata["posterior"].sizes
    if in_warm_up:
        idata.attrs[CUT_SHORT] = "warm-up"
    elif (sizes["chain"], sizes["draw"]) != (settings.chains, settings.draws):
        idata.attrs[CUT_SHORT] = "draws"
