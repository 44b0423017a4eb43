"""Pictures of a regression: a forest plot of its effects, and its expected shares."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Protocol

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from zoo.contract import Plots
from zoo.drawing import BLUE, GREY, ORANGE, label, panels
from zoo.readers.covariates.design import Design

_MAX_TERMS = 6
_MAX_ROWS = 30
_MAX_PANELS = 20
_MAX_LEVELS = 12
_PANELS_ACROSS = 4
_COLOURS = BLUE, ORANGE, "#2a9d6f", "#b0499a", "#6b5bd2", "#444444"
_OBSERVED = {"s": 10, "facecolors": "none", "linewidths": 0.7}

type Names = Mapping[Any, str]
"""What a picture calls each category or topic, by its label in the tables."""


class Regression(Protocol):
    """What the pictures need of a fitted regression, such as an `Effects`."""

    @property
    def design(self) -> Design:
        """Its covariates."""

    @property
    def expected_shares(self) -> pd.DataFrame:
        """As `Effects.expected_shares`."""


def pictures(
    table: Callable[[], pd.DataFrame],
    effects: Regression,
    names: Names,
    unit: str,
    observed: Callable[[], pd.DataFrame] | None = None,
) -> Plots:
    """Return the pictures `effects`, `trends` and `levels`; a second covariate's is `trends-2`.

    Parameters
    ----------
    table
        Returns the table of effects, the clearest first. It is called only to draw it.
    effects
        Gives the expected shares.
    names, unit
        What to call each category or topic, and what an effect measures.
    observed
        Returns the `observed_means` to draw beside them.
    """

    def draw(picture: Callable[..., Figure], column: str) -> Figure:
        def rows_of(shares: pd.DataFrame) -> pd.DataFrame:
            shares = shares.loc[[column]]
            return shares[shares["value"].isna() == (picture is levels)]

        means = rows_of(observed()) if observed else None
        return picture(rows_of(effects.expected_shares), names, means)

    variables = effects.design.variables
    numeric = [variable.factor.column for variable in variables if not variable.levels]
    categorical = [variable.factor.column for variable in variables if variable.levels]
    return {
        "effects": lambda: forest(table(), names, unit),
        **_numbered("trends", partial(draw, trends), numeric),
        **_numbered("levels", partial(draw, levels), categorical),
    }


def _numbered(name: str, draw: Callable[[str], Figure], columns: list[str]) -> Plots:
    return {
        name if number == 1 else f"{name}-{number}": partial(draw, column)
        for number, column in enumerate(dict.fromkeys(columns), start=1)
    }


def forest(effects: pd.DataFrame, names: Names, unit: str) -> Figure:
    """Draw the first of a table of effects, whose first column holds the keys of `names`."""
    key_column = effects.columns[0]
    terms = effects.index.unique()[:_MAX_TERMS]
    clearest = effects[key_column].unique()[:_MAX_ROWS]
    first_term = effects.loc[[terms[0]]].set_index(key_column)
    keys = first_term["mean"][clearest].sort_values().index
    rows = np.arange(len(keys))
    is_cut = len(keys) < len(names) or len(terms) < effects.index.nunique()
    title = f"{'The clearest effects' if is_cut else 'Effects'}, with 95% intervals"
    size = max(7, 2.4 + 1.7 * len(terms)), 1.6 + 0.2 * len(keys)
    figure, all_axes = panels(title, columns=len(terms), size=size)
    for axes, term in zip(all_axes, terms, strict=True):
        shown = effects.loc[[term]].set_index(key_column).loc[keys]
        colours = np.where(shown["lower"] * shown["upper"] > 0, BLUE, GREY)
        axes.axvline(0, color="black", lw=0.6)
        axes.hlines(rows, shown["lower"], shown["upper"], colors=colours, lw=1.3)
        axes.scatter(shown["mean"], rows, 14, colours, zorder=3)
        axes.set_title(":\n".join(map(label, term.split(":", 2))), fontsize=9)
        is_first = axes is all_axes[0]
        axes.set_yticks(rows, [label(names[key], 44) if is_first else "" for key in keys])
        axes.set_ylim(-0.7, len(keys) - 0.3)
        axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.grid(axis="y", color="#eeeeee")
    figure.supxlabel(unit, fontsize=9)
    return figure


def trends(shares: pd.DataFrame, names: Names, observed: pd.DataFrame | None) -> Figure:
    """Draw the expected shares along one numeric covariate, and any observed means."""
    covariate = label(shares.index[0])
    figure, parts = _grid(f"Expected shares by {covariate}, with 95% bands", shares, names)
    for axes, of_category in parts:
        lines = of_category.groupby("level", sort=False)
        for (level, line), colour in zip(lines, _COLOURS, strict=False):
            axes.fill_between(
                line["value"], line["lower"], line["upper"], color=colour, alpha=0.2, lw=0
            )
            marker = "o" if len(line) <= 2 else ""
            axes.plot(line["value"], line["mean"], marker=marker, color=colour, label=label(level))
            if observed is not None:
                means = _beside(line, observed)
                axes.scatter(means["value"], means["mean"], color=colour, **_OBSERVED)
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.yaxis.set_major_formatter(_percent)
        axes.tick_params(labelsize=8)
    if observed is not None:
        figure.supxlabel(f"{covariate} (rings: the plain means of bins)", fontsize=9)
    if shares["level"].iloc[0]:
        first_axes, _ = parts[0]
        figure.legend(*first_axes.get_legend_handles_labels(), loc="outside right upper")
    return figure


def levels(shares: pd.DataFrame, names: Names, observed: pd.DataFrame | None) -> Figure:
    """Draw the expected shares at each level of one covariate, and any observed means."""
    title = f"Expected shares by {label(shares.index[0])}, with 95% intervals"
    count = shares["level"].nunique()
    if count > _MAX_LEVELS:
        title += f" (the first {_MAX_LEVELS} of {count} levels)"
    rows = np.arange(min(count, _MAX_LEVELS))
    figure, parts = _grid(title, shares, names)
    for axes, of_category in parts:
        shown = of_category[:_MAX_LEVELS]
        axes.hlines(rows, shown["lower"], shown["upper"], color=BLUE)
        axes.plot(shown["mean"], rows, "o", ms=4, color=BLUE)
        if observed is not None:
            means = _beside(shown, observed).set_index("level")["mean"][shown["level"]]
            axes.scatter(means, rows + 0.2, color=BLUE, **_OBSERVED)
        is_first = axes.get_subplotspec().is_first_col()
        axes.set_yticks(rows, [label(level, 16) if is_first else "" for level in shown["level"]])
        axes.set(xlim=(0, None), ylim=(len(rows) - 0.5, -0.5))
        axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.xaxis.set_major_formatter(_percent)
        axes.tick_params(labelsize=8)
    if observed is not None:
        figure.supxlabel("rings: the plain means, with no allowance for other terms", fontsize=9)
    return figure


def _beside(shares: pd.DataFrame, observed: pd.DataFrame) -> pd.DataFrame:
    """Return the observed means of the same category and levels as these expected shares."""
    key_column = shares.columns[2]
    is_same = observed[key_column] == shares[key_column].iloc[0]
    return observed[is_same & observed["level"].isin(shares["level"])]


def _percent(share: float, _: int) -> str:
    return f"{100 * share:g}%"


def _grid(title: str, shares: pd.DataFrame, names: Names) -> tuple[Figure, list[Any]]:
    """Return a figure, and for each share that changes most, its axes and its rows of `shares`."""
    by_key = shares.groupby(shares.columns[2], sort=False)  # the column after level and value
    ranges = by_key["mean"].max() - by_key["mean"].min()
    changing_most = ranges.nlargest(_MAX_PANELS).index
    keys = [key for key in names if key in changing_most]
    across = min(_PANELS_ACROSS, len(keys))
    down = math.ceil(len(keys) / across)
    if len(keys) < len(names):
        title += ", where they change most"
    figure, all_axes = panels(title, down, across, (max(7, 2.5 * across), 1.3 + 1.7 * down))
    for axes in all_axes[len(keys) :]:
        axes.remove()
    parts = []
    for axes, key in zip(all_axes, keys, strict=False):
        axes.set_title(label(names[key]), fontsize=8.5)
        parts.append((axes, by_key.get_group(key)))
    return figure, parts
