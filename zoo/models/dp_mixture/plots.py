"""Pictures of a mixture: its density, its number of clusters, and who is with whom."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from zoo.blocks.draws import evenly_spaced, pooled
from zoo.data.records.records import Records
from zoo.models.dp_mixture.partition import co_clustering
from zoo.support.drawing import BLUE, label, labels, panels

_COLUMNS, _ROWS, _POINTS, _ROWS_NAMED = 6, 400, 3000, 25


def density(data: Records, curves: pd.DataFrame) -> Figure:
    names = data.numeric[:_COLUMNS]
    rows = (len(names) + 1) // 2
    figure, every = panels(
        "Predictive density with a 95% band", rows, min(2, len(names)), (7, 0.6 + 2.2 * rows)
    )
    for axes, name, values in zip(every, names, data.values.T, strict=False):
        curve = curves.loc[name]
        axes.hist(values[~np.isnan(values)], bins=30, density=True, color="#dddddd")
        axes.fill_between(
            curve["value"], curve["lower"], curve["upper"], color=BLUE, alpha=0.25, lw=0
        )
        axes.plot(curve["value"], curve["density"], color=BLUE)
        axes.set_xlabel(label(name))
    for axes in every[len(names) :]:
        axes.remove()
    return figure


def number_of_clusters(table: pd.DataFrame) -> Figure:
    figure, [axes] = panels("Number of occupied clusters, ± 2 mcse", size=(5.5, 2.8))
    axes.bar(table.index, table["probability"], yerr=2 * table["mcse"], color=BLUE)
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="clusters", ylabel="posterior probability")
    return figure


def together(data: Records, kept: xr.Dataset) -> Figure:
    order = np.lexsort((-kept["certainty"].values, kept["cluster"].values))
    order = order[evenly_spaced(len(order), _ROWS)]
    figure, [axes] = panels("The chance that two rows share a cluster", size=(5, 4.2))
    image = axes.imshow(co_clustering(pooled(kept["z"])[:, order]), vmin=0, vmax=1, cmap="Blues")
    figure.colorbar(image)
    names = labels(data.rows[row] for row in order) if len(order) <= _ROWS_NAMED else []
    axes.set_xticks(range(len(names)), names, rotation=90)
    axes.set_yticks(range(len(names)), names)
    axes.set_xlabel(f"{len(order)} rows, in the order of the best partition")
    return figure


def partition(data: Records, kept: xr.Dataset) -> Figure:
    rows = evenly_spaced(len(data.rows), _POINTS)
    figure, [axes] = panels("The best partition; fainter rows are less certain", size=(5.5, 3.8))
    colours, certainty = kept["cluster"].values[rows].clip(max=9), kept["certainty"].values[rows]
    style = {
        "cmap": "tab10",
        "vmin": -0.5,
        "vmax": 9.5,
        "s": 14,
        "linewidths": 0,
        "rasterized": True,
    }
    axes.scatter(
        *data.values[rows, :2].T, c=colours, alpha=(0.15 + 0.85 * certainty**2).clip(max=1), **style
    )
    axes.set(xlabel=label(data.numeric[0]), ylabel=label(data.numeric[1]))
    return figure
