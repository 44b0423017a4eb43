"""Calibration bands, and draws against the exact answer. Importing this imports Matplotlib."""

import math
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from zoo.checks.ranks import cumulative
from zoo.drawing import BLUE, GREY, ORANGE, label, panels

_COLUMNS = 3


def sampled_against_exact(comparisons: pd.DataFrame, threshold: float) -> Figure:
    """Draw a column for each statistic: the two figures, and under them the gap between them."""
    groups = list(comparisons.groupby("statistic", sort=False))
    size = (max(5, 2.4 * len(groups)), 4.6)
    figure, grid = panels("Sampled against exact: orange is off", 2, len(groups), size)
    for (statistic, rows), (above, below) in zip(groups, grid.reshape(2, -1).T, strict=True):
        colours = np.where(rows["is_off"], ORANGE, BLUE)
        middle = rows["exact"].median()
        above.axline((middle, middle), slope=1, color=GREY, linewidth=0.8, zorder=0)
        above.scatter(rows["exact"], rows["sampled"], 14, colours)
        above.set_title("distribution function" if statistic == "distribution" else statistic)
        below.sharex(above)
        below.axhspan(-threshold, threshold, color="#e3e3e3", zorder=0)
        below.scatter(rows["exact"], rows["z"], 14, colours)
        below.set_xlabel("exact")
        below.locator_params(axis="x", nbins=2)  # covariances have long labels
        if rows["is_off"].any():
            worst = rows["z"].abs().where(rows["is_off"]).idxmax()
            name = fill(label(rows["quantity"][worst], 56), 22)
            below.set_title(f"worst: {name}", fontsize=8)
    grid[0].set_ylabel("sampled")
    grid[len(groups)].set_ylabel("gap, in standard errors")
    return figure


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
