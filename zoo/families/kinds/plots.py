"""Pictures of kinds: the table sorted into them, their number, and what each is like."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from zoo.data.counts import Counts
from zoo.drawing import BLUE, ORANGE, label, labels, panels
from zoo.models.kinds.profiles import Profiles
from zoo.numerics.draws import evenly_spaced

_GROUPS, _GROUPS_NAMED, _KINDS, _FEATURES = 600, 40, 8, 12
_CATEGORIES_MAPPED, _CATEGORIES_PLOTTED = 40, 14


def _most_telling(kinds: Profiles, count: int) -> np.ndarray:
    """Return the categories whose root share varies most between kinds, or else the commonest."""
    roots, weights = np.sqrt(kinds.beta.mean(axis=0)), kinds.sizes / kinds.sizes.sum()
    spread = weights @ (roots - weights @ roots) ** 2 if len(roots) > 1 else roots[0]
    return np.argsort(-spread, kind="stable")[:count]


def heat_map(data: Counts, kinds: Profiles, kept: xr.Dataset) -> Figure:
    rows = np.lexsort((-kept["certainty"].values.round(1), kept["kind"].values))
    rows, columns = (
        rows[evenly_spaced(len(rows), _GROUPS)],
        _most_telling(kinds, _CATEGORIES_MAPPED),
    )
    if data.features or len(columns) == len(data.categories):
        columns = np.sort(columns)
    else:
        columns = columns[
            np.argsort(kinds.beta.mean(axis=0).argmax(axis=0)[columns], kind="stable")
        ]
    counts, own = data.matrix[rows].toarray(), kept["kind"].values[rows]
    totals = np.repeat(np.add.reduceat(counts, data.starts[:-1], 1), np.diff(data.starts), 1)
    shares = (counts / np.maximum(totals, 1))[:, columns]

    figure, [axes] = panels("The groups, sorted into kinds", size=(7.5, 2.4 + 0.12 * len(columns)))
    image = axes.imshow(
        shares.T, norm=PowerNorm(0.5, 0), cmap="Blues", aspect="auto", interpolation="nearest"
    )
    figure.colorbar(image, label="share of the group's observations")
    for edge in np.flatnonzero(np.diff(own)):
        axes.axvline(edge + 0.5, color=ORANGE)
    axes.set_yticks(range(len(columns)), labels(data.categories[k] for k in columns), size=7)
    names = [label(data.groups[row], 14) for row in rows] if len(rows) <= _GROUPS_NAMED else []
    axes.set_xticks(range(len(names)), names, rotation=90, size=7)
    shown = np.unique(own)[:_KINDS]
    top = axes.secondary_xaxis("top", xlabel="kind")
    top.set_xticks([np.flatnonzero(own == kind).mean() for kind in shown], labels(shown + 1))
    axes.set_xlabel(
        f"{len(rows):,} of {len(data.groups):,} groups, and {len(columns)} of "
        f"{len(data.categories):,} categories"
    )
    return figure


def number_of_kinds(table: pd.DataFrame) -> Figure:
    figure, [axes] = panels("The number of kinds, ± 2 mcse", size=(5, 2.6))
    axes.bar(table.index, table["probability"], 0.6, yerr=2 * table["mcse"], color=BLUE)
    axes.set(xlabel="kinds", ylabel="probability", xlim=(0.4, table.index.max() + 1.4))
    axes.locator_params(axis="x", integer=True)
    return figure


def _intervals(title: str, draws: np.ndarray, names: list[str], axis: str, scale: str) -> Figure:
    """Return the picture of draws by kind and name."""
    kinds = min(draws.shape[1], _KINDS)
    figure, [axes] = panels(title, size=(6.5, 1.6 + len(names) * (0.14 + 0.07 * kinds)))
    for kind in range(kinds):
        low, middle, high = np.quantile(draws[:, kind], [0.025, 0.5, 0.975], axis=0)
        places = np.arange(len(names)) + 0.7 * ((kind + 0.5) / kinds - 0.5)
        errors = middle - low, high - middle
        axes.errorbar(middle, places, xerr=errors, fmt="o", ms=3.5, label=f"kind {kind + 1}")
    axes.set_yticks(range(len(names)), labels(names))
    axes.set(xlabel=f"{axis}: median and 95% interval", xscale=scale, ylim=(len(names) - 0.5, -0.5))
    figure.legend(loc="outside right center")
    return figure


def _scale(alpha: np.ndarray) -> str:
    return "log" if alpha.max() > 20 * alpha.min() else "linear"


def concentrations(data: Counts, kinds: Profiles) -> Figure:
    title, names = "How alike a kind's groups are", list(data.blocks)[:_FEATURES]
    return _intervals(title, kinds.alpha[..., :_FEATURES], names, "alpha", _scale(kinds.alpha))


def profiles(data: Counts, kinds: Profiles) -> Figure:
    columns = _most_telling(kinds, _CATEGORIES_PLOTTED)
    title, names = "Where the kinds' profiles differ most", [data.categories[k] for k in columns]
    title = title if len(kinds.sizes) > 1 else "The commonest categories"
    return _intervals(title, kinds.beta[..., columns], names, "beta", "linear")


def joint(data: Counts, kinds: Profiles, column: int | None) -> Figure:
    column = int(_most_telling(kinds, 1)[0]) if column is None else column
    feature = np.searchsorted(data.starts, column, side="right") - 1
    figure, [axes] = panels("Each kind's joint posterior of alpha and beta", size=(6, 3.6))
    for kind in kinds.numbers[:_KINDS]:
        points = kinds.beta[:, kind - 1, column], kinds.alpha[:, kind - 1, feature]
        axes.scatter(*points, s=5, alpha=0.5, lw=0, label=f"kind {kind}", rasterized=True)
    axes.set(xlabel=f"beta of {label(data.categories[column])}", ylabel="alpha")
    axes.set_yscale(_scale(kinds.alpha[..., feature]))
    figure.legend(loc="outside right center", markerscale=3)
    return figure
