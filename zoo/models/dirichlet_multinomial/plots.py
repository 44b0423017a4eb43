"""Pictures of a posterior over proportions."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from zoo.drawing import BLUE, ORANGE, label, labels, panels
from zoo.numerics.draws import evenly_spaced
from zoo.numerics.variates import dirichlet_draws

_POINTS = 800
_MAX_CATEGORIES = 25
_CORNERS = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])


def simplex(estimates: pd.DataFrame, theta: np.ndarray) -> Figure:
    """Draw the prior beside the posterior, in a triangle, or as histograms for two categories.

    Beyond three categories, the third corner is all but the two commonest.

    Parameters
    ----------
    estimates
        The finding of that name.
    theta : (draws, categories) array
    """
    order = np.argsort(-estimates["mean"].to_numpy(), kind="stable")
    names = list(estimates.index[order[:3]])
    if len(order) > 3:
        names[2] = "the rest"
    corners = range(len(names))
    prior_counts = np.add.reduceat(estimates["prior"].to_numpy()[order], corners)
    prior = dirichlet_draws(np.random.default_rng(0), np.tile(prior_counts, (_POINTS, 1)))
    thinned = theta[evenly_spaced(len(theta), _POINTS)]
    posterior = np.add.reduceat(thinned[:, order], corners, axis=1)

    figure, all_axes = panels("Draws of the proportions", columns=2, size=(7, 3.4))
    sides = [("prior", prior, ORANGE), ("posterior", posterior, BLUE)]
    for axes, (title, draws, colour) in zip(all_axes, sides, strict=True):
        axes.set_title(title, pad=16)
        if len(names) == 2:
            axes.hist(draws[:, 0], bins=40, range=(0, 1), density=True, color=colour)
            axes.set_xlabel(f"share of {label(names[0])}")
            continue
        axes.fill(*_CORNERS.T, fc="none", ec="black", lw=0.8)
        axes.plot(*(draws @ _CORNERS).T, ".", ms=3, alpha=0.4, color=colour, rasterized=True)
        for name, (x, y) in zip(names, _CORNERS, strict=True):
            axes.text(x, y + (0.03 if y else -0.07), label(name, 16), ha="center")
        axes.set_aspect("equal")
        axes.set_axis_off()
    return figure


def differences(pairs: pd.DataFrame) -> Figure:
    """Draw the first lines of the finding `pairs`."""
    shown = pairs[:_MAX_CATEGORIES][::-1]
    title = "Differences in share, with 95% intervals"
    figure, [axes] = panels(title, size=(7, 1.4 + 0.22 * len(shown)))
    rows = np.arange(len(shown))
    axes.axvline(0, color="black", lw=0.8)
    axes.hlines(rows, shown["lower"], shown["upper"], color=BLUE)
    axes.plot(shown["difference"], rows, "o", color=BLUE)
    names = [
        f"{label(category, 16)}: {label(second, 16)} less {label(first, 16)}"
        for category, first, second in shown.index
    ]
    axes.set_yticks(rows, names)
    axes.set(xlabel="difference", ylim=(-0.5, len(shown) - 0.5))
    return figure


def intervals(estimates: pd.DataFrame) -> Figure:
    """Draw the commonest categories' rows of the finding `estimates`."""
    shown = estimates.nlargest(_MAX_CATEGORIES, "mean")[::-1]
    figure, [axes] = panels("Means and 95% intervals", size=(6, 1.4 + 0.22 * len(shown)))
    rows = np.arange(len(shown))
    axes.hlines(rows, shown["lower"], shown["upper"], color=BLUE)
    axes.plot(shown["mean"], rows, "o", color=BLUE, label="posterior")
    axes.plot(shown["max_likelihood"], rows, "x", color=ORANGE, label="maximum likelihood")
    axes.set_yticks(rows, labels(shown.index))
    axes.set(xlabel="proportion", ylim=(-0.5, len(shown) - 0.5))
    figure.legend(loc="outside lower center", ncols=2)
    return figure
