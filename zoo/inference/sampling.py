"""Runs the chains, and assembles their draws into a tree that ArviZ takes."""

from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from zoo.contract import Draws, Kernel, Model, State
from zoo.inference.settings import Settings
from zoo.inference.step import RecordingStep
from zoo.numerics.draws import with_records
from zoo.progress import progress

_TUNING_BLOCKS = 25  # enough to move a progress bar; a step costs a message between processes
_TARGET_ACCEPT = 0.9


def sample(model: Model[Any], data: Any, settings: Settings) -> xr.DataTree:
    """Sample with settled settings, then let the model complete the result."""
    built = model.declare(data)
    states: list[State] = []
    if settings.sampler == "gibbs":
        groups, states = _gibbs(built, model.kernel(data), settings)
    else:
        groups = _nuts(built, settings)
    draws = Draws(groups["posterior"], states)
    groups |= model.complete(data, draws, np.random.default_rng(settings.seed))
    return xr.DataTree.from_dict(groups)


def _run(built: pm.Model, settings: Settings, **arguments: Any) -> dict[str, xr.Dataset]:
    tune, draws, thin = settings.schedule
    total = settings.chains * (tune + draws * thin)
    done = 0
    with progress("Sampling", total) as advance:

        def count(trace: Any, draw: Any) -> None:
            nonlocal done
            sweeps = draw.stats[0]["report"]["sweeps"] if "report" in draw.stats[0] else 1
            done += sweeps
            advance(sweeps)

        idata = pm.sample(
            model=built,
            chains=settings.chains,
            random_seed=settings.seed,
            nuts_sampler="pymc",  # otherwise PyMC takes nutpie wherever it is installed
            callback=count,
            quiet=True,
            compute_convergence_checks=False,
            **arguments,
        )
    if done < total:  # PyMC swallows Ctrl-C and returns shortened chains
        raise KeyboardInterrupt
    return {name: group.to_dataset() for name, group in idata.children.items()}


def _nuts(built: pm.Model, settings: Settings) -> dict[str, xr.Dataset]:
    tune, draws, thin = settings.schedule
    groups = _run(
        built,
        settings,
        tune=tune,
        draws=draws * thin,
        cores=settings.processes(),
        target_accept=_TARGET_ACCEPT,
    )
    diverged = groups["sample_stats"]["diverging"].values.reshape(-1, draws, thin).any(axis=2)
    for name in ("posterior", "sample_stats"):
        kept = groups[name].isel(draw=slice(thin - 1, None, thin))
        groups[name] = kept.assign_coords(draw=np.arange(draws))
    # Thinning must not hide a divergence.
    groups["sample_stats"]["diverging"] = (("chain", "draw"), diverged)
    return groups


def _gibbs(
    built: pm.Model, kernel: Kernel, settings: Settings
) -> tuple[dict[str, xr.Dataset], list[State]]:
    tune, draws, thin = settings.schedule
    blocks = np.diff(np.linspace(0, tune, min(tune, _TUNING_BLOCKS) + 1, dtype=int)).tolist()
    step = RecordingStep(
        built.free_RVs, kernel=kernel, model=built, thin=thin, tuning_blocks=blocks
    )
    # PyMC cannot keep a trace of nothing.
    placeholder = pm.Deterministic("placeholder", pm.math.zeros(()), model=built).name
    groups = _run(
        built,
        settings,
        step=step,
        tune=len(blocks),
        draws=draws,
        cores=settings.processes(kernel.threads),
        # A deterministic could depend on an untraced variable, whose value is never updated.
        var_names=[*step.traced, placeholder] if kernel.untraced else None,
    )
    stats = groups.pop("sample_stats")
    reports = stats["report"].values.reshape(settings.chains, draws)
    posterior = groups["posterior"].drop_vars(placeholder)
    posterior = with_records(posterior, [r["record"] for r in reports.flat], kernel.record_dims)
    posterior.coords.update({d: list(built.coords[d]) for d in posterior.dims if d in built.coords})
    return groups | {"posterior": posterior}, [chain[-1]["state"] for chain in reports]
