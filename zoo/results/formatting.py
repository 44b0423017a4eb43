"""How figures are written for people, in the terminal and on pages."""

import math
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
    return pd.api.types.is_numeric_dtype(values) or any(isinstance(v, Evidence) for v in values)


def evidence_lines(evidence: Evidence) -> tuple[str, str]:
    error = f" ± {evidence.se:.1g}" if evidence.se else ""
    return f"Log evidence {evidence.value:.6f}{error}", f"Of {evidence.of}; by {evidence.method}."


def cell(value: Any, column: str = "") -> str:
    if isinstance(value, Evidence):
        return f"{value.value:,.3f}" + (f" ± {value.se:.2g}" if value.se >= 5e-4 else "")
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if value is None or value is pd.NA or (isinstance(value, float) and math.isnan(value)):
        return ""
    if not isinstance(value, float | np.floating):
        return str(value)
    value = float(value)
    if "ESS" in column:
        return f"{value:.0f}"
    if column == "R-hat":
        return f"{value:.3f}" if value < 100 else f"{value:.0e}"
    if column in ("mcse", "se", "its se") and value:
        return (
            f"{value:.0f}" if value >= 10 else f"{value:.2g}" if value >= 1e-3 else f"{value:.0e}"
        )
    if value == 0:
        return "0"
    if abs(value) < 1e-99:
        return f"{value:.0e}"
    if value and not 1e-3 <= abs(value) < 1e9:
        return f"{value:.1e}"
    return f"{value:.{4 if abs(value) < 1 else 3 if abs(value) < 100 else 1}f}"
