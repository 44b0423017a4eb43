"""Calibration bands. Importing this imports Matplotlib."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from zoo.checks.ranks import cumulative
from zoo.drawing import BLUE, ORANGE, label, panels

_COLUMNS = 3


def bands(ranks: pd.DataFrame, band: np.ndarray) -> Figure:
    rows, shares = -(-ranks.shape[1] // _COLUMNS), np.arange(1, band.shape[1] + 1) / band.shape[1]
    title = "The truth's ranks: a calibrated sampler stays in the band"
    figure, every = panels(title, rows, _COLUMNS, (7.5, 0.6 + 1.8 * rows))
    for axes, name, counts in zip(
        every, ranks, cumulative(ranks.to_numpy(), len(shares)), strict=False
    ):
        axes.fill_between(shares, *(band / len(ranks) - shares), color="#e3e3e3")
        inside = ((counts >= band[0]) & (counts <= band[1])).all()
        axes.plot(shares, counts / len(ranks) - shares, color=BLUE if inside else ORANGE)
        axes.set_title(label(name))
    for axes in every[ranks.shape[1] :]:
        axes.remove()
    figure.supxlabel("rank, as a share of the draws")
    figure.supylabel("cumulative share less uniform")
    return figure
