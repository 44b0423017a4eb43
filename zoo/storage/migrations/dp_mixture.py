"""Brings fits that were saved in an earlier format up to date."""

from typing import Any

import numpy as np
import xarray as xr

from zoo.data.cases import Cases
from zoo.families.mixtures.cases import cases_of
from zoo.families.mixtures.components import DIMS
from zoo.numerics.draws import evenly_spaced


def from_format_2(idata: xr.DataTree, options: dict[str, Any]) -> None:
    """In format 2, no cluster was joined to another for being doubtful."""
    if "mixture" in idata:
        idata["mixture/piece"] = idata["mixture/cluster"]


def _in_data_units(
    old: dict[str, np.ndarray], mean: np.ndarray, unit: np.ndarray
) -> dict[str, np.ndarray]:
    """Return whole draws in today's form. Slots that were never filled hold zeros."""
    factors, shifts = old["factors"], old["shifts"]
    solvable = np.where(factors.any(axis=(-1, -2), keepdims=True), factors, np.eye(len(unit)))
    return {
        "stick_log_odds": old["stick_log_odds"],
        "means": mean + unit * np.linalg.solve(solvable.mT, shifts[..., None])[..., 0],
        "factors": factors / unit[:, None],
        "log_levels": old["log_levels"],
        "count_log_odds": np.empty((*shifts.shape[:-1], 0)),
        "dispersion": np.empty((*shifts.shape[:-2], 0)),
    }


def from_format_1(idata: xr.DataTree, options: dict[str, Any]) -> None:
    """Format 1 had a fixed base measure, which goes into the options, and standardised draws."""
    records = Cases.from_dataset(idata["zoo_data"].to_dataset())
    data, columns = cases_of(records, records.numeric, (), spread_ties=False), len(records.numeric)
    idata["zoo_data"] = data.to_dataset()
    if columns:
        options["prior_scale"] = options["prior_scale"] or (data.spreads**2 / 5).tolist()
    mean = np.full(columns, options["prior_mean"] or data.centres)
    scale = np.full(columns, options["prior_scale"] or 1.0)
    unit, gaps = np.sqrt(scale), np.nonzero(np.isnan(data.values))[1]
    fixed = {"feature_prior": options["feature_prior"]} if data.levels else {}
    if columns:
        fixed |= {"prior_mean": mean, "prior_kappa": options["prior_kappa"], "prior_scale": scale}
        fixed["prior_df"] = options["prior_df"] or columns + 2.0

    for group in ("zoo_chains", "zoo_extension"):
        for name, node in (idata.children[group].children if group in idata else {}).items():
            arrays = {str(key): array.values for key, array in node.to_dataset().items()}
            if "state_z" not in arrays:
                continue
            old = {key.removeprefix("state_kept_"): value for key, value in arrays.items()}
            slots, stride = len(old["z"]), int(arrays["state_stride"])
            if options["alpha"]:
                traced = np.full(slots, options["alpha"])
            elif "draws_alpha" in arrays or "posterior" not in idata:
                traced = arrays.get("draws_alpha", np.ones(1))[::stride]
            else:
                traced = idata["posterior"].to_dataset()["alpha"].values[int(name), ::stride]
            whole = {key: np.full((slots, *np.shape(x)), x, float) for key, x in fixed.items()}
            whole |= _in_data_units(old, mean, unit) | {"alpha": np.resize(traced, slots)}
            arrays |= {f"state_kept_{key}": value for key, value in whole.items()}
            arrays |= {f"state_{key}": np.array(value, float) for key, value in fixed.items()}
            arrays["state_filled"] = mean[gaps] + unit[gaps] * arrays["state_filled"]
            del arrays["state_kept_shifts"]
            variables = {
                k: ([f"{k}_axis_{n}" for n in range(v.ndim)], v) for k, v in arrays.items()
            }
            idata[f"{group}/{name}"] = xr.Dataset(variables, attrs=node.attrs)

    if "observed_data" in idata:
        coords = {dim: data.coords[dim] for dim in ("row", "column")}
        idata["observed_data"] = xr.Dataset({"rows": (list(coords), data.cells)}, coords)
    if "mixture" in idata:
        kept, posterior = idata["mixture"].to_dataset(), idata["posterior"].to_dataset()
        whole = _in_data_units({str(key): x.values for key, x in kept.items()}, mean, unit)
        kept = kept[["z", "cluster", "certainty"]]
        kept = kept.assign({k: (("chain", "draw", *DIMS[k]), x) for k, x in whole.items()})
        # Every second, fourth or eighth draw was kept, whichever there was room for.
        stride = 1
        while -(-posterior.sizes["draw"] // stride) > kept.sizes["draw"]:
            stride *= 2
        kept.coords["draw"] = numbers = stride * np.arange(kept.sizes["draw"])
        if "alpha" in posterior:
            kept["alpha"] = ("chain", "draw"), posterior["alpha"].values[:, numbers]
        idata["mixture"] = kept
        if "log_likelihood" in idata:
            logs = idata["log_likelihood"].to_dataset()
            picks = evenly_spaced(len(numbers), logs.sizes["draw"])
            idata["log_likelihood"] = logs.assign_coords(draw=numbers[picks])
