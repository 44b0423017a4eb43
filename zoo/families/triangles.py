"""The Dirichlet's density, drawn on the triangle of three shares or on the line of two."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from zoo.drawing import BLUE, ORANGE, label, panels

_CORNERS = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
_STEPS = 80
_MOST_COLUMNS = 5
_SHADES = 10


def densities(title: str, parameters: Mapping[str, np.ndarray], names: Sequence[str]) -> Figure:
    """Draw some Dirichlets side by side.

    Parameters
    ----------
    title
        Shown above them all.
    parameters
        Each Dirichlet's, of the shape (categories,), under the heading of its panel.
    names
        Those of the two or three categories.
    """
    columns = min(len(parameters), _MOST_COLUMNS)
    rows = -(-len(parameters) // columns)
    figure, all_axes = panels(title, rows, columns, (max(6, 2.1 * columns), 0.9 + 2.2 * rows))
    draw = _on_the_line if len(names) == 2 else _on_the_triangle
    for axes, (heading, alpha) in zip(all_axes, parameters.items(), strict=False):
        axes.set_title(heading, pad=16, fontsize=9)
        draw(axes, alpha, names)
    for axes in all_axes[len(parameters) :]:
        axes.set_axis_off()
    if len(names) == 3:
        caption = "Darker is denser, on each triangle's own scale. The dot is the mean."
        figure.supxlabel(caption, fontsize=8)
    return figure


def _on_the_line(axes: Axes, alpha: np.ndarray, names: Sequence[str]) -> None:
    beta = stats.beta(*alpha)
    evenly = np.linspace(0.002, 0.998, 250)
    shares = evenly if alpha.min() < 1 else np.union1d(evenly, beta.ppf(evenly))  # a narrow peak
    axes.fill_between(shares, beta.pdf(shares), color=BLUE, alpha=0.6, lw=0.8)
    axes.set(xlabel=f"share of {label(names[0], 16)}", xlim=(0, 1), ylim=(0, None))


def _on_the_triangle(axes: Axes, alpha: np.ndarray, names: Sequence[str]) -> None:
    # The grid stops just short of the edges, where the density may be infinite.
    steps = [(i, j, _STEPS - i - j) for i, j in product(range(_STEPS + 1), repeat=2)]
    grid = np.array([point for point in steps if point[2] >= 0])
    logs = np.log((grid + 0.5) / (_STEPS + 1.5)) @ (alpha - 1)
    # Without a cap, an infinite density would take all the shades and leave the rest blank.
    darkest = np.quantile(logs, 0.9) if alpha.min() < 1 else logs.max()
    heights = np.exp(np.minimum(logs - darkest, 0))
    if (alpha == 1).all():
        heights *= 0.45
    levels = np.linspace(-1e-9, 1 + 1e-9, _SHADES + 1)
    x, y = (grid / _STEPS @ _CORNERS).T
    axes.tricontourf(x, y, heights, levels, cmap="Blues")
    axes.fill(*_CORNERS.T, fc="none", ec="black", lw=0.8)
    axes.plot(*(alpha / alpha.sum() @ _CORNERS), "o", ms=3.5, color=ORANGE)
    for name, (x, y), side in zip(names, _CORNERS, ("left", "right", "center"), strict=True):
        axes.text(x, y + (0.04 if y else -0.1), label(name, 12), ha=side, fontsize=8)
    axes.set(aspect="equal", xlim=(-0.04, 1.04), ylim=(-0.12, 0.9))
    axes.set_axis_off()
