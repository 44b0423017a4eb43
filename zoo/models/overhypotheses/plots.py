"""Pictures of what groups share, and of how far each is drawn towards it."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from zoo.data.counts import Counts
from zoo.drawing import BLUE, GREY, ORANGE, label, panels
from zoo.families.counts.theta import FeatureDraws, theta_mean
from zoo.numerics.draws import evenly_spaced

_MAX_FEATURES = 3
_MAX_GROUPS = 300
_MAX_POINTS = 1000


class Shown(NamedTuple):
    """The category that one panel shows: its feature's draws, its place in them, and its name."""

    draws: FeatureDraws
    place: int
    name: str


def shown_categories(data: Counts, features: list[FeatureDraws], column: int | None) -> list[Shown]:
    """Return the category in this column of the data, or else the first features' commonest."""

    def shown(draws: FeatureDraws, place: int) -> Shown:
        return Shown(draws, place, label(data.categories[draws.columns][place]))

    if column is None:
        first = features[:_MAX_FEATURES]
        return [shown(draws, int(draws.beta.mean(axis=0).argmax())) for draws in first]
    draws = next(draws for draws in features if column < draws.columns.stop)
    return [shown(draws, column - draws.columns.start)]


def shrinkage(data: Counts, shown: list[Shown]) -> Figure:
    """Draw each group's observed share and its posterior mean, against the group's size."""
    not_empty = np.flatnonzero(np.diff(data.matrix.indptr))
    rows = not_empty[evenly_spaced(len(not_empty), _MAX_GROUPS)]
    figure, all_axes = panels("Small groups are drawn towards the population", columns=len(shown))
    for axes, (draws, place, name) in zip(all_axes, shown, strict=True):
        counts = data.matrix[rows][:, draws.columns].toarray()
        counts = counts[counts.any(axis=1)]
        sizes = counts.sum(axis=1)
        observed = counts[:, place] / sizes
        theta = theta_mean(counts, draws.alpha, draws.equal_weights, draws.beta)[:, place]
        axes.axhline(draws.beta[:, place].mean(), color=GREY, ls="--", label="population (beta)")
        axes.vlines(sizes, observed, theta, color=GREY, lw=0.6)
        axes.plot(sizes, observed, "x", ms=4, color=ORANGE, label="observed share")
        axes.plot(sizes, theta, "o", ms=3.5, color=BLUE, label="posterior mean (theta)")
        axes.set(xlabel="observations in the group", ylabel=f"share of {name}")
        axes.set_xscale("log" if sizes.max(initial=1) > 30 else "linear")
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def joint(shown: list[Shown]) -> Figure:
    """Draw alpha against one category's beta, with a point for each of some draws."""
    figure, all_axes = panels("The joint posterior of alpha and beta", columns=len(shown))
    for axes, (draws, place, name) in zip(all_axes, shown, strict=True):
        thinned = evenly_spaced(len(draws.alpha), _MAX_POINTS)
        beta = draws.beta[thinned, place]
        axes.plot(beta, draws.alpha[thinned], ".", ms=3, alpha=0.4, color=BLUE, rasterized=True)
        axes.set(xlabel=f"beta of {name}", yscale="log")
    all_axes[0].set_ylabel("alpha (larger: groups more alike)")
    for axes in all_axes[1:]:
        axes.sharey(all_axes[0])
        axes.autoscale(axis="y")
    return figure
