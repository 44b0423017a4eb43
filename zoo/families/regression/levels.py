"""The group-level terms in a fit's answers: their names, and their effects on new rows."""

import numpy as np
import xarray as xr

from zoo.data.columns import Columns
from zoo.errors import listed
from zoo.readers.covariates.design import Design


def grouped_by(design: Design) -> str:
    """Return a sentence that names the group-level terms, or nothing if there are none."""
    names = listed(grouping.name for grouping in design.groupings)
    return f"Rows are grouped by {names}." if names else ""


def effects_of_new_rows(
    design: Design, draws: xr.Dataset, others: Columns, rows: int, rng: np.random.Generator
) -> np.ndarray:
    """Return what their groups add to the linear predictor of some rows.

    A row in a fitted group has that group's effect. Any other has one drawn from the groups' prior.

    Parameters
    ----------
    design
        The fit's. It must have a group-level term.
    draws
        The posterior, or one draw of it.
    others, rows
        The new rows' columns, which need not name their groups, and how many rows there are.
    rng
        The source of randomness.

    Returns
    -------
    (..., rows, categories) array
    """
    fitted = draws["group_effect"].values
    sds = draws["group_scale"].values[..., None]
    if "group_variance" in draws:
        sds = np.sqrt(draws["group_variance"].values)
    total = np.zeros((*fitted.shape[:-2], rows, fitted.shape[-1]))
    for place, grouping in enumerate(design.groupings):
        codes = grouping.codes_of(others, rows)
        known = fitted[..., np.sum(design.grouping_of < place) + codes, :]
        unknown = sds[..., [place], :] * rng.standard_normal(total.shape)
        total += np.where(codes[:, None] < 0, unknown, known)
    return total
