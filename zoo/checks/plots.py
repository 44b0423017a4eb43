"""Calibration bands. Importing this imports Matplotlib."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from zoo.checks.ranks import cumulative
from zoo.drawing import BLUE, ORANGE, label, panels

_COLUMNS = 3


def bands(ranks: pd.DataFrame, band: np.ndarray) -> Figure:
    """Draw each quantity's cumulative ranks, less those of uniform ranks, within their band."""
    rows = math.ceil(ranks.shape[1] / _COLUMNS)
    shares = np.arange(1, band.shape[1] + 1) / band.shape[1]
    title = "The truth's ranks: a calibrated sampler stays in the band"
    figure, grid = panels(title, rows, _COLUMNS, (7.5, 0.6 + 1.8 * rows))
    by_quantity = cumulative(ranks.to_numpy(), len(shares))
    for axes, name, counts in zip(grid, ranks, by_quantity, strict=False):
        axes.fill_between(shares, *(band / len(ranks) - shares), color="#e3e3e3")
        inside = ((counts >= band[0]) & (counts <= band[1])).all()
        axes.plot(shares, counts / len(ranks) - shares, color=BLUE if inside else ORANGE)
        axes.set_title(label(name))
    for axes in grid[ranks.shape[1] :]:
        axes.remove()
    figure.supxlabel("rank, as a share of the draws")
    figure.supylabel("cumulative share less uniform")
    return figure
