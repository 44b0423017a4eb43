"""Pictures of what groups share, and of how far each is drawn towards it."""

import numpy as np
from matplotlib.figure import Figure

from zoo.data.counts import Counts
from zoo.drawing import BLUE, GREY, ORANGE, label, panels
from zoo.models.overhypotheses.shrinkage import theta_mean
from zoo.models.overhypotheses.summary import FeatureDraws
from zoo.numerics.draws import evenly_spaced

_FEATURES, _GROUPS, _POINTS = 3, 300, 1000


def _shown(
    data: Counts, features: list[FeatureDraws], chosen: int | None
) -> list[tuple[FeatureDraws, int, str]]:
    """Return each panel's draws, with the place and label of its chosen or commonest category."""
    if chosen is None:
        places = [(draws, int(draws.beta.mean(axis=0).argmax())) for draws in features[:_FEATURES]]
    else:
        own = next(draws for draws in features if chosen < draws.columns.stop)
        places = [(own, chosen - own.columns.start)]
    return [(draws, k, label(data.categories[draws.columns][k])) for draws, k in places]


def shrinkage(data: Counts, draws_of: list[FeatureDraws], chosen: int | None) -> Figure:
    features, rows = _shown(data, draws_of, chosen), np.flatnonzero(np.diff(data.matrix.indptr))
    figure, every = panels("Small groups are drawn towards the population", columns=len(features))
    for axes, (draws, k, name) in zip(every, features, strict=True):
        counts = data.matrix[rows[evenly_spaced(len(rows), _GROUPS)]][:, draws.columns].toarray()
        counts = counts[counts.any(axis=1)]
        sizes, even = counts.sum(axis=1), np.full(len(draws.alpha), 1 / len(draws.alpha))
        own, pulled = counts[:, k] / sizes, theta_mean(counts, draws.alpha, even, draws.beta)[:, k]
        axes.axhline(draws.beta[:, k].mean(), color=GREY, ls="--", label="population (beta)")
        axes.vlines(sizes, own, pulled, color=GREY, lw=0.6)
        axes.plot(sizes, own, "x", ms=4, color=ORANGE, label="observed share")
        axes.plot(sizes, pulled, "o", ms=3.5, color=BLUE, label="posterior mean (theta)")
        axes.set(xlabel="observations in the group", ylabel=f"share of {name}")
        axes.set_xscale("log" if sizes.max(initial=1) > 30 else "linear")
    figure.legend(*every[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def joint(data: Counts, draws_of: list[FeatureDraws], chosen: int | None) -> Figure:
    features = _shown(data, draws_of, chosen)
    figure, every = panels("The joint posterior of alpha and beta", columns=len(features))
    for axes, (draws, k, name) in zip(every, features, strict=True):
        some = evenly_spaced(len(draws.alpha), _POINTS)
        axes.plot(
            draws.beta[some, k],
            draws.alpha[some],
            ".",
            ms=3,
            alpha=0.4,
            color=BLUE,
            rasterized=True,
        )
        axes.set(xlabel=f"beta of {name}", yscale="log")
    every[0].set_ylabel("alpha (larger: groups more alike)")
    for axes in every[1:]:
        axes.sharey(every[0])
        axes.autoscale(axis="y")
    return figure
