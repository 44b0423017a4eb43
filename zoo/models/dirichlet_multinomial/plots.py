"""Pictures of a posterior over proportions."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from zoo.drawing import BLUE, ORANGE, label, labels, panels
from zoo.numerics.draws import evenly_spaced
from zoo.numerics.variates import dirichlet_draws

_POINTS, _CATEGORIES = 800, 25
_CORNERS = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])


def simplex(estimates: pd.DataFrame, theta: np.ndarray) -> Figure:
    """Beyond three categories, the third corner is all but the two commonest."""
    order = np.argsort(-estimates["mean"].to_numpy(), kind="stable")
    names = (
        [*estimates.index[order[:3]]]
        if len(order) <= 3
        else [*estimates.index[order[:2]], "the rest"]
    )
    prior = np.add.reduceat(estimates["prior"].to_numpy()[order], range(len(names)))
    before = dirichlet_draws(np.random.default_rng(0), np.tile(prior, (_POINTS, 1)))
    after = np.add.reduceat(
        theta[evenly_spaced(len(theta), _POINTS)][:, order], range(len(names)), 1
    )
    figure, both = panels("Draws of the proportions", columns=2, size=(7, 3.4))
    for axes, title, draws, colour in zip(
        both, ("prior", "posterior"), (before, after), (ORANGE, BLUE), strict=True
    ):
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


def intervals(estimates: pd.DataFrame) -> Figure:
    shown = estimates.nlargest(_CATEGORIES, "mean")[::-1]
    figure, [axes] = panels("Means and 95% intervals", size=(6, 1.4 + 0.22 * len(shown)))
    places = np.arange(len(shown))
    axes.hlines(places, shown["lower"], shown["upper"], color=BLUE)
    axes.plot(shown["mean"], places, "o", color=BLUE, label="posterior")
    axes.plot(shown["max_likelihood"], places, "x", color=ORANGE, label="maximum likelihood")
    axes.set_yticks(places, labels(shown.index))
    axes.set(xlabel="proportion", ylim=(-0.5, len(shown) - 0.5))
    figure.legend(loc="outside lower center", ncols=2)
    return figure
