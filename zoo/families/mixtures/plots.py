"""Pictures of a mixture: its density, its best partition, and who is with whom."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from zoo.drawing import BLUE, label, labels, panels
from zoo.families.mixtures.cases import MixtureCases
from zoo.families.mixtures.groups.joining import groups_of_rows
from zoo.families.partitions.estimates import co_clustering
from zoo.numerics.draws import evenly_spaced

_MAX_COLUMNS = 6
_MAX_ROWS = 400
_MAX_POINTS = 3000
_MAX_ROWS_NAMED = 25
_ROWS_OF_AN_OUTLINE = 5
_SDS_OF_AN_OUTLINE = 1.5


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
    """Draw how often each two rows are together in the kept draws."""
    order = np.lexsort((-kept["certainty"].values, kept["cluster"].values))
    order = order[evenly_spaced(len(order), _MAX_ROWS)]
    figure, [axes] = panels("The probability that two rows share a cluster", size=(5, 4.2))
    image = axes.imshow(co_clustering(groups_of_rows(kept)[:, order]), vmin=0, vmax=1, cmap="Blues")
    figure.colorbar(image)
    names = labels(data.rows[row] for row in order) if len(order) <= _MAX_ROWS_NAMED else []
    axes.set_xticks(range(len(names)), names, rotation=90)
    axes.set_yticks(range(len(names)), names)
    axes.set_xlabel(f"{len(order)} rows, in the order of the best partition")
    return figure


def partition(data: MixtureCases, kept: xr.Dataset) -> Figure:
    """Draw the rows in two numeric columns, coloured by their cluster."""
    figure, [axes] = panels("The best partition; fainter rows are less certain", size=(5.5, 3.8))
    _scatter(axes, data, kept, (0.15 + 0.85 * kept["certainty"].values ** 2).clip(max=1))
    return figure


def groups(data: MixtureCases, kept: xr.Dataset) -> Figure:
    """Draw each piece as an outline, linked to the nearest pieces of its own group."""
    title = "Groups, by colour; outlines are pieces, and lines join them"
    figure, [axes] = panels(title, size=(5.5, 3.8))
    shown = _scatter(axes, data, kept, np.full(len(data.rows), 0.3))
    frame = pd.DataFrame(data.values[:, shown]).assign(
        piece=kept["piece"].values, group=kept["cluster"].values
    )
    angles = np.linspace(0, 2 * np.pi, 60)
    circle = _SDS_OF_AN_OUTLINE * np.array([np.cos(angles), np.sin(angles)])
    centres: dict[int, list[np.ndarray]] = {}
    for _, rows in frame.dropna().groupby("piece"):
        if len(rows) >= _ROWS_OF_AN_OUTLINE:
            group = rows["group"].mode()[0]
            points = rows[[0, 1]].to_numpy()
            variances, directions = np.linalg.eigh(np.cov(points.T))
            outline = points.mean(axis=0) + (directions * np.sqrt(variances.clip(0)) @ circle).T
            axes.plot(*outline.T, color=_colours(group), lw=0.8)
            centres.setdefault(group, []).append(points.mean(axis=0))
    for group, listed in centres.items():
        points = np.array(listed)
        standard = points / data.spreads[shown]
        for link in zip(*minimum_spanning_tree(cdist(standard, standard)).nonzero(), strict=True):
            axes.plot(*points[list(link)].T, color="black", lw=1)
        axes.scatter(*points.T, color=_colours(group), edgecolors="black", s=24, zorder=3)
    return figure


def _colours(clusters: ArrayLike) -> np.ndarray:
    """Return ten strong colours and then their ten pale partners, over and over."""
    rounds, places = np.divmod(np.asarray(clusters), 10)
    return np.asarray(colormaps["tab20"](2 * places + rounds % 2))


def _scatter(axes: Axes, data: MixtureCases, kept: xr.Dataset, opacity: np.ndarray) -> np.ndarray:
    """Draw the rows in the two columns in which the clusters differ most, and return those."""
    clusters = kept["cluster"].values
    frame = pd.DataFrame((data.values - data.centres) / data.spreads)
    between = frame.groupby(clusters).transform("mean").var().fillna(0)
    shown = np.sort(np.argsort(-between.round(6).to_numpy(), kind="stable")[:2])
    rows = evenly_spaced(len(data.rows), _MAX_POINTS)
    axes.scatter(
        data.values[rows, shown[0]],
        data.values[rows, shown[1]],
        color=_colours(clusters[rows]),
        alpha=opacity[rows],
        s=14,
        linewidths=0,
        rasterized=True,
    )
    axes.set(xlabel=label(data.numeric[shown[0]]), ylabel=label(data.numeric[shown[1]]))
    return shown
