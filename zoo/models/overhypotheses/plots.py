"""Pictures of what groups share, and of how far each is drawn towards it."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from zoo.blocks.draws import evenly_spaced
from zoo.data.counts.counts import Counts
from zoo.models.overhypotheses.posterior import FeatureDraws, by_feature
from zoo.models.overhypotheses.shrinkage import theta_mean
from zoo.support.drawing import BLUE, GREY, ORANGE, label, panels

_FEATURES, _GROUPS, _POINTS = 3, 300, 1000


def _commonest(data: Counts, posterior: xr.Dataset) -> Iterator[tuple[FeatureDraws, int, str]]:
    """For each feature shown: its draws, and its commonest category with that one's label."""
    for draws in list(by_feature(data, posterior))[:_FEATURES]:
        k = int(draws.beta.mean(axis=0).argmax())
        yield draws, k, label(data.categories[draws.columns][k])


def shrinkage(data: Counts, posterior: xr.Dataset) -> Figure:
    features = list(_commonest(data, posterior))
    figure, every = panels("Small groups are drawn towards the population", columns=len(features))
    rows = data.observed_groups()[1]
    for axes, (draws, k, name) in zip(every, features, strict=True):
        counts = rows[evenly_spaced(rows.shape[0], _GROUPS)][:, draws.columns].toarray()
        counts = counts[counts.any(axis=1)]
        sizes, even = counts.sum(axis=1), np.full(len(draws.alpha), 1 / len(draws.alpha))
        own, pulled = counts[:, k] / sizes, theta_mean(counts, draws.alpha, even, draws.beta)[:, k]
        axes.axhline(draws.beta[:, k].mean(), color=GREY, ls="--", label="population (beta)")
        axes.vlines(sizes, own, pulled, color=GREY, lw=0.6)
        axes.plot(sizes, own, "x", ms=4, color=ORANGE, label="observed share")
        axes.plot(sizes, pulled, "o", ms=3.5, color=BLUE, label="posterior mean (theta)")
        axes.set(xlabel="observations in the group", ylabel=f"share of {name}", ylim=(-0.04, 1.04))
        axes.set_xscale("log" if sizes.max(initial=1) > 30 else "linear")
    figure.legend(*every[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def joint(data: Counts, posterior: xr.Dataset) -> Figure:
    features = list(_commonest(data, posterior))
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
        axes.set(xlabel=f"beta of {name}", xlim=(0, 1), yscale="log")
    every[0].set_ylabel("alpha (larger: groups more alike)")
    for axes in every[1:]:
        axes.sharey(every[0])
        axes.autoscale(axis="y")
    return figure
