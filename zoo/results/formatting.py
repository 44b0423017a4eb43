"""How tables and figures are written for people: in the terminal, on pages and as CSV."""

import math
import re
from typing import Any

import numpy as np
import pandas as pd

from zoo.findings import Evidence

HEADINGS = {
    "lower": "2.5%",
    "upper": "97.5%",
    "ess": "ESS",
    "ess_tail": "tail ESS",
    "r_hat": "R-hat",
    "exact_mean": "exact",
}


def holds_figures(values: pd.Series) -> bool:
    """Say whether a column is of numbers, which are aligned to the right."""
    return pd.api.types.is_numeric_dtype(values) or any(isinstance(v, Evidence) for v in values)


def evidence_lines(evidence: Evidence) -> tuple[str, str]:
    """Return a line with the log evidence and its error, and one on what it is of."""
    error = f" ± {evidence.se:.1g}" if evidence.se else ""
    return f"Log evidence {evidence.value:.6f}{error}", f"Of {evidence.of}; by {evidence.method}."


def cell(value: Any, column: str = "") -> str:
    """Return one cell of a table as text, with as many digits as suit that column."""
    if isinstance(value, Evidence):
        return f"{value.value:,.3f}" + (f" ± {value.se:.2g}" if value.se >= 5e-4 else "")
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if value is None or value is pd.NA or (isinstance(value, float) and math.isnan(value)):
        return ""
    if not isinstance(value, float | np.floating):
        return str(value)
    if "ESS" in column:
        return f"{value:.0f}"
    if column == "R-hat":
        return f"{value:.3f}" if value < 100 else f"{value:.0e}"
    if column in ("mcse", "se", "its se") and value:
        return _standard_error(float(value))
    return _estimate(float(value))


def _standard_error(value: float) -> str:
    if value >= 10:
        return f"{value:.0f}"
    return f"{value:.2g}" if value >= 1e-3 else f"{value:.0e}"


def _estimate(value: float) -> str:
    if value == 0:
        return "0"
    if abs(value) < 1e-99:
        return f"{value:.0e}"
    if not 1e-3 <= abs(value) < 1e9:
        return f"{value:.1e}"
    decimals = 4 if abs(value) < 1 else 3 if abs(value) < 100 else 1
    return f"{value:.{decimals}f}"


def _inert(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell)
    return f"'{cell}" if is_formula else cell


def spreadsheet_csv(frame: pd.DataFrame) -> str:
    """Return CSV in which a label such as `=1+1` is text to a spreadsheet, not a formula."""
    frame = with_index_shown(frame).rename(columns=_inert)
    for position in range(frame.shape[1]):
        if not pd.api.types.is_numeric_dtype(cells := frame.iloc[:, position]):
            frame.isetitem(position, cells.map(_inert))
    return frame.to_csv(index=False, lineterminator="\n")


def with_index_shown(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame with a named index as its first columns, and without an unnamed one."""
    return frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
