"""Pictures of a mixture: its density, its best partition, and who is with whom."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from zoo.drawing import BLUE, label, labels, panels
from zoo.families.mixtures.cases import MixtureCases
from zoo.families.partitions.estimates import co_clustering
from zoo.numerics.draws import evenly_spaced, pooled

_MAX_COLUMNS = 6
_MAX_ROWS = 400
_MAX_POINTS = 3000
_MAX_ROWS_NAMED = 25


def density(data: MixtureCases, curves: pd.DataFrame) -> Figure:
    """Draw the first numeric columns' values under the `curves` of `parameters.densities`."""
    names = data.numeric[:_MAX_COLUMNS]
    continuous = {name for columns in data.continuous for name in columns.names}
    rows = (len(names) + 1) // 2
    figure, all_axes = panels(
        "Predictive density with a 95% band", rows, min(2, len(names)), (7, 0.6 + 2.2 * rows)
    )
    for axes, name, cells, step in zip(all_axes, names, data.values.T, data.steps, strict=False):
        values = cells[~np.isnan(cells)]
        if name in continuous:
            axes.hist(values, bins=30, density=True, color="#dddddd")
        else:
            distinct, repeats = np.unique(values, return_counts=True)
            axes.bar(distinct, repeats / len(values), 0.8 * step, color="#dddddd")
        curve = curves.loc[[name]]
        axes.fill_between(
            curve["value"], curve["lower"], curve["upper"], color=BLUE, alpha=0.25, lw=0
        )
        axes.plot(curve["value"], curve["density"], color=BLUE)
        axes.set_xlabel(label(name))
    for axes in all_axes[len(names) :]:
        axes.remove()
    return figure


def together(data: MixtureCases, kept: xr.Dataset) -> Figure:
    """Draw how often each two rows share a component in the kept draws."""
    order = np.lexsort((-kept["certainty"].values, kept["cluster"].values))
    order = order[evenly_spaced(len(order), _MAX_ROWS)]
    figure, [axes] = panels("The probability that two rows share a cluster", size=(5, 4.2))
    image = axes.imshow(co_clustering(pooled(kept["z"])[:, order]), vmin=0, vmax=1, cmap="Blues")
    figure.colorbar(image)
    names = labels(data.rows[row] for row in order) if len(order) <= _MAX_ROWS_NAMED else []
    axes.set_xticks(range(len(names)), names, rotation=90)
    axes.set_yticks(range(len(names)), names)
    axes.set_xlabel(f"{len(order)} rows, in the order of the best partition")
    return figure


def partition(data: MixtureCases, kept: xr.Dataset) -> Figure:
    """Draw the rows in two numeric columns, coloured by their cluster."""
    rows = evenly_spaced(len(data.rows), _MAX_POINTS)
    figure, [axes] = panels("The best partition; fainter rows are less certain", size=(5.5, 3.8))
    colours = kept["cluster"].values[rows].clip(max=9)
    certainty = kept["certainty"].values[rows]
    # The two columns in which the clusters differ most, or else the first two.
    frame = pd.DataFrame((data.values - data.centres) / data.spreads)
    between = frame.groupby(kept["cluster"].values).transform("mean").var().fillna(0)
    shown = np.sort(np.argsort(-between.round(6).to_numpy(), kind="stable")[:2])
    style = {
        "cmap": "tab10",
        "vmin": -0.5,
        "vmax": 9.5,
        "s": 14,
        "linewidths": 0,
        "rasterized": True,
    }
    axes.scatter(
        *data.values[rows][:, shown].T,
        c=colours,
        alpha=(0.15 + 0.85 * certainty**2).clip(max=1),
        **style,
    )
    axes.set(xlabel=label(data.numeric[shown[0]]), ylabel=label(data.numeric[shown[1]]))
    return figure
