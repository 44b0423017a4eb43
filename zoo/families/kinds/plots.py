"""Pictures of kinds: the table sorted into them, and what each is like."""

import numpy as np
import xarray as xr
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from zoo.data.counts import Counts
from zoo.drawing import ORANGE, label, labels, panels
from zoo.families.kinds.parameters import by_category
from zoo.families.kinds.profiles import Profiles
from zoo.numerics.draws import evenly_spaced

# The most of each that a picture shows.
_GROUPS = 600
_GROUPS_NAMED = 40
_KINDS = 8
_FEATURES = 12
_CATEGORIES_MAPPED = 40
_CATEGORIES_PLOTTED = 14


def _most_telling(kinds: Profiles, count: int) -> np.ndarray:
    """Return the categories whose root share varies most between kinds, or else the commonest."""
    roots = np.sqrt(kinds.beta.mean(axis=0))
    weights = kinds.sizes / kinds.sizes.sum()
    spread = weights @ (roots - weights @ roots) ** 2 if len(roots) > 1 else roots[0]
    return np.argsort(-spread, kind="stable")[:count]


def _mapped_categories(data: Counts, kinds: Profiles) -> np.ndarray:
    """Return the heat map's categories, in the data's order or by the kind richest in each."""
    columns = _most_telling(kinds, _CATEGORIES_MAPPED)
    if data.features or len(columns) == len(data.categories):
        return np.sort(columns)
    richest_kind = kinds.beta.mean(axis=0).argmax(axis=0)
    return columns[np.argsort(richest_kind[columns], kind="stable")]


def heat_map(data: Counts, kinds: Profiles, whole: xr.Dataset) -> Figure:
    """Draw the groups' observed shares, sorted by their kinds in the best partition."""
    rows = np.lexsort((-whole["certainty"].values.round(1), whole["kind"].values))
    rows = rows[evenly_spaced(len(rows), _GROUPS)]
    row_kinds = whole["kind"].values[rows]
    columns = _mapped_categories(data, kinds)
    counts = data.matrix[rows].toarray()
    totals = by_category(np.add.reduceat(counts, data.starts[:-1], axis=1), data.starts)
    shares = (counts / np.maximum(totals, 1))[:, columns]

    figure, [axes] = panels("The groups, sorted into kinds", size=(7.5, 2.4 + 0.12 * len(columns)))
    image = axes.imshow(
        shares.T, norm=PowerNorm(0.5, 0), cmap="Blues", aspect="auto", interpolation="nearest"
    )
    figure.colorbar(image, label="share of the group's observations")
    for edge in np.flatnonzero(np.diff(row_kinds)):
        axes.axvline(edge + 0.5, color=ORANGE)
    axes.set_yticks(range(len(columns)), labels(data.categories[k] for k in columns), size=7)
    names = [label(data.groups[row], 14) for row in rows] if len(rows) <= _GROUPS_NAMED else []
    axes.set_xticks(range(len(names)), names, rotation=90, size=7)
    shown = np.unique(row_kinds)[:_KINDS]
    top = axes.secondary_xaxis("top", xlabel="kind")
    top.set_xticks([np.flatnonzero(row_kinds == kind).mean() for kind in shown], labels(shown + 1))
    axes.set_xlabel(
        f"{len(rows):,} of {len(data.groups):,} groups, and {len(columns)} of "
        f"{len(data.categories):,} categories"
    )
    return figure


def _intervals(title: str, draws: np.ndarray, names: list[str], axis: str, scale: str) -> Figure:
    """Draw the medians and intervals of `draws`, (draws, kinds, names)."""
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
    """Draw each kind's alpha in each feature."""
    title = "How alike a kind's groups are"
    names = list(data.blocks)[:_FEATURES]
    return _intervals(title, kinds.alpha[..., :_FEATURES], names, "alpha", _scale(kinds.alpha))


def profiles(data: Counts, kinds: Profiles) -> Figure:
    """Draw each kind's beta in the most telling categories."""
    columns = _most_telling(kinds, _CATEGORIES_PLOTTED)
    names = [data.categories[k] for k in columns]
    several = len(kinds.sizes) > 1
    title = "Where the kinds' profiles differ most" if several else "The commonest categories"
    return _intervals(title, kinds.beta[..., columns], names, "beta", "linear")


def joint(data: Counts, kinds: Profiles, column: int | None) -> Figure:
    """Draw alpha against beta for one category, which is the most telling if `column` is None."""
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
