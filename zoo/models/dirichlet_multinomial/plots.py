"""Pictures of a posterior over proportions."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from zoo.drawing import BLUE, ORANGE, label, labels, panels
from zoo.families.triangles import densities

_MAX_CATEGORIES = 25
_STAGES = 5
_MOST_SHUFFLED = 10**9 - 1


def simplex(estimates: pd.DataFrame) -> Figure:
    """Draw the prior's density beside the posterior's, from the finding `estimates`."""
    corners = _corners(estimates)
    prior, counts = corners.to_numpy().T
    parameters = {"prior": prior, "posterior": prior + counts}
    return densities("The density of the proportions", parameters, list(corners.index))


def updating(estimates: pd.DataFrame) -> Figure:
    """Draw the posterior as the observations arrive. Counts have no order, so one is drawn."""
    corners = _corners(estimates)
    prior = corners["prior"].to_numpy()
    counts = corners["count"].to_numpy()
    rng = np.random.default_rng(0)
    parameters = {"prior": prior}
    seen = np.zeros_like(counts)
    for size in np.geomspace(1, max(counts.sum(), 1), _STAGES - 1).round().astype(int):
        if not seen.sum() < size <= counts.sum():
            continue
        if counts.sum() <= _MOST_SHUFFLED:
            seen += rng.multivariate_hypergeometric(counts - seen, size - seen.sum())
        else:
            seen = (counts * (size / counts.sum())).round().astype(int)
        parameters[f"after ({', '.join(map(str, seen))})"] = prior + seen
    title = (
        f"The posterior as draws of ({', '.join(labels(corners.index))}) arrive in a random order"
    )
    return densities(title, parameters, list(corners.index))


def _corners(estimates: pd.DataFrame) -> pd.DataFrame:
    """Return the prior and the counts of up to three categories, or of two and all the rest."""
    corners = estimates[["prior", "count"]]
    if len(corners) <= 3:
        return corners
    corners = corners.iloc[np.argsort(-estimates["mean"].to_numpy(), kind="stable")]
    names = [*corners.index[:2], "the rest"]
    return corners.groupby(np.arange(len(corners)).clip(max=2)).sum().set_axis(names)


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
