"""Brings fits that were saved in an earlier format up to date."""

from typing import Any

import numpy as np
import xarray as xr

from zoo.contract import State
from zoo.data.cases import Cases
from zoo.families.mixtures.components import DIMS
from zoo.families.mixtures.reader import with_column_types
from zoo.numerics.draws import evenly_spaced


def from_format_1(idata: xr.DataTree, options: dict[str, Any]) -> None:
    """Format 1 had a fixed base measure, which goes into the options, and standardised draws.

    Every numeric column was a measurement, with its ties intact.
    """
    cases = Cases.from_dataset(idata["zoo_data"].to_dataset())
    data = with_column_types(cases, {}, as_measured=True)
    idata["zoo_data"] = data.to_dataset()

    columns = len(data.numeric)
    if columns:
        options["prior_scale"] = options["prior_scale"] or (data.spreads**2 / 5).tolist()
    mean = np.full(columns, options["prior_mean"] or data.centres)
    scale = np.full(columns, options["prior_scale"] or 1.0)
    unit = np.sqrt(scale)
    fixed = {"feature_prior": options["feature_prior"]} if data.levels else {}
    if columns:
        fixed |= {"prior_mean": mean, "prior_kappa": options["prior_kappa"], "prior_scale": scale}
        fixed["prior_df"] = options["prior_df"] or columns + 2.0

    filled_columns = np.nonzero(np.isnan(data.values))[1]
    for group in ("zoo_chains", "zoo_extension"):
        for chain, node in (idata.children[group].children if group in idata else {}).items():
            arrays = {str(name): array.values for name, array in node.to_dataset().items()}
            if "state_z" not in arrays:
                continue
            alpha = _kept_alpha(idata, int(chain), arrays, options["alpha"])
            _convert_state(arrays, fixed, alpha, mean, unit)
            filled = arrays["state_filled"]
            arrays["state_filled"] = mean[filled_columns] + unit[filled_columns] * filled
            variables = {
                name: ([f"{name}_axis_{axis}" for axis in range(array.ndim)], array)
                for name, array in arrays.items()
            }
            idata[f"{group}/{chain}"] = xr.Dataset(variables, attrs=node.attrs)

    if "observed_data" in idata:
        coords = {dim: data.coords[dim] for dim in ("row", "column")}
        idata["observed_data"] = xr.Dataset({"rows": (list(coords), data.cells)}, coords)
    if "mixture" in idata:
        _convert_whole_draws(idata, mean, unit)


def from_format_2(idata: xr.DataTree, options: dict[str, Any]) -> None:
    """In format 2, no cluster was joined to another for being doubtful."""
    if "mixture" in idata:
        idata["mixture/piece"] = idata["mixture/cluster"]


def from_format_3(idata: xr.DataTree, options: dict[str, Any]) -> None:
    """Up to format 3, the answer was of the components themselves."""
    options["pieces"] = True


def _in_data_units(old: State, mean: np.ndarray, unit: np.ndarray) -> State:
    """Return standardised draws as `Components` holds them. Unfilled slots hold zeros."""
    factors = old["factors"]
    shifts = old["shifts"]
    solvable = np.where(factors.any(axis=(-1, -2), keepdims=True), factors, np.eye(len(unit)))
    return {
        "stick_log_odds": old["stick_log_odds"],
        "means": mean + unit * np.linalg.solve(solvable.mT, shifts[..., None])[..., 0],
        "factors": factors / unit[:, None],
        "log_levels": old["log_levels"],
        "count_log_odds": np.empty((*shifts.shape[:-1], 0)),
        "dispersion": np.empty((*shifts.shape[:-2], 0)),
    }


def _kept_alpha(idata: xr.DataTree, chain: int, arrays: State, fixed: float | None) -> np.ndarray:
    """Return alpha in each draw that a chain kept whole, from wherever it was traced."""
    if fixed:
        return np.array([fixed])
    stride = int(arrays["state_stride"])
    if "draws_alpha" in arrays or "posterior" not in idata:
        return arrays.get("draws_alpha", np.ones(1))[::stride]
    return idata["posterior"].to_dataset()["alpha"].values[chain, ::stride]


def _convert_state(
    arrays: State, fixed: dict[str, Any], alpha: np.ndarray, mean: np.ndarray, unit: np.ndarray
) -> None:
    """Give a chain its hyperparameters, and put the draws that it kept in the data's units."""
    old = {name.removeprefix("state_kept_"): array for name, array in arrays.items()}
    slots = len(old["z"])
    whole = {
        name: np.full((slots, *np.shape(value)), value, float) for name, value in fixed.items()
    }
    whole |= _in_data_units(old, mean, unit) | {"alpha": np.resize(alpha, slots)}
    arrays |= {f"state_kept_{name}": array for name, array in whole.items()}
    arrays |= {f"state_{name}": np.array(value, float) for name, value in fixed.items()}
    del arrays["state_kept_shifts"]


def _convert_whole_draws(idata: xr.DataTree, mean: np.ndarray, unit: np.ndarray) -> None:
    """Put the group `mixture` in the data's units, and number its draws as in the posterior."""
    kept = idata["mixture"].to_dataset()
    posterior = idata["posterior"].to_dataset()
    whole = _in_data_units({str(name): array.values for name, array in kept.items()}, mean, unit)
    kept = kept[["z", "cluster", "certainty"]].assign(
        {name: (("chain", "draw", *DIMS[name]), array) for name, array in whole.items()}
    )
    # Every second, fourth or eighth draw was kept, whichever there was room for.
    stride = 1
    while posterior.sizes["draw"] > stride * kept.sizes["draw"]:
        stride *= 2
    numbers = stride * np.arange(kept.sizes["draw"])
    kept.coords["draw"] = numbers
    if "alpha" in posterior:
        kept["alpha"] = ("chain", "draw"), posterior["alpha"].values[:, numbers]
    idata["mixture"] = kept
    if "log_likelihood" in idata:
        logs = idata["log_likelihood"].to_dataset()
        picks = evenly_spaced(len(numbers), logs.sizes["draw"])
        idata["log_likelihood"] = logs.assign_coords(draw=numbers[picks])
