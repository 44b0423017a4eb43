"""Pictures of a regression: a forest plot of its effects, and its expected shares."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from zoo.contract import Plots
from zoo.drawing import BLUE, GREY, ORANGE, label, panels
from zoo.families.regression.effects import Effects

_TERMS, _ROWS, _PANELS, _LEVELS, _ACROSS = 6, 30, 20, 12, 4
_COLOURS = BLUE, ORANGE, "#2a9d6f", "#b0499a", "#6b5bd2", "#444444"


def forest(effects: pd.DataFrame, names: Mapping[Any, str], unit: str) -> Figure:
    """`effects` has the clearest first, and its first column holds the keys of `names`."""
    key = effects.columns[0]
    terms, shown = effects.index.unique()[:_TERMS], effects[key].unique()[:_ROWS]
    means = effects.loc[[terms[0]]].set_index(key)["mean"]
    shown, rows = means[shown].sort_values().index, np.arange(len(shown))
    is_cut = len(shown) < len(names) or len(terms) < effects.index.nunique()
    title = f"{'The clearest effects' if is_cut else 'Effects'}, with 95% intervals"
    size = max(7, 2.4 + 1.7 * len(terms)), 1.6 + 0.2 * len(shown)
    figure, every = panels(title, columns=len(terms), size=size)
    for axes, term in zip(every, terms, strict=True):
        own = effects.loc[[term]].set_index(key).loc[shown]
        colours = np.where(own["lower"] * own["upper"] > 0, BLUE, GREY)
        axes.axvline(0, color="black", lw=0.6)
        axes.hlines(rows, own["lower"], own["upper"], colors=colours, lw=1.3)
        axes.scatter(own["mean"], rows, 14, colours, zorder=3)
        axes.set_title(":\n".join(map(label, term.split(":", 2))), fontsize=9)
        axes.set_yticks(rows, [label(names[k], 44) if axes is every[0] else "" for k in shown])
        axes.set_ylim(-0.7, len(shown) - 0.3)
        axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.grid(axis="y", color="#eeeeee")
    figure.supxlabel(unit, fontsize=9)
    return figure


def _percent(share: float, _: int) -> str:
    return f"{100 * share:g}%"


def _grid(title: str, shares: pd.DataFrame, names: Mapping[Any, str]) -> tuple[Figure, list[Any]]:
    """Return a panel, with its rows, for each of the shares that change most."""
    by_key = shares.groupby(shares.columns[2], sort=False)
    change = (by_key["mean"].max() - by_key["mean"].min()).nlargest(_PANELS).index
    keys = [key for key in names if key in change]
    across = min(_ACROSS, len(keys))
    down = -(-len(keys) // across)
    title += ", where they change most" * (len(keys) < len(names))
    figure, every = panels(title, down, across, (max(7, 2.5 * across), 1.3 + 1.7 * down))
    for axes in every[len(keys) :]:
        axes.remove()
    for axes, key in zip(every, keys, strict=False):
        axes.set_title(label(names[key]), fontsize=8.5)
    return figure, [(axes, by_key.get_group(key)) for axes, key in zip(every, keys, strict=False)]


def trends(shares: pd.DataFrame, names: Mapping[Any, str]) -> Figure:
    """`shares` are the expected ones along one numeric covariate."""
    covariate = label(shares.index[0])
    figure, parts = _grid(f"Expected shares by {covariate}, with 95% bands", shares, names)
    for axes, own in parts:
        for (level, line), colour in zip(own.groupby("level", sort=False), _COLOURS, strict=False):
            axes.fill_between(
                line["value"], line["lower"], line["upper"], color=colour, alpha=0.2, lw=0
            )
            marker = "o" if len(line) <= 2 else ""
            axes.plot(line["value"], line["mean"], marker=marker, color=colour, label=label(level))
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.yaxis.set_major_formatter(_percent)
        axes.tick_params(labelsize=8)
    if shares["level"].iloc[0]:
        figure.legend(*parts[0][0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    return figure


def levels(shares: pd.DataFrame, names: Mapping[Any, str]) -> Figure:
    """`shares` are the expected ones at the levels of one categorical covariate."""
    title = f"Expected shares by {label(shares.index[0])}, with 95% intervals"
    if (count := shares["level"].nunique()) > _LEVELS:
        title += f" (the first {_LEVELS} of {count} levels)"
    figure, parts = _grid(title, shares, names)
    for axes, own in parts:
        own, rows = own[:_LEVELS], np.arange(min(count, _LEVELS))
        axes.hlines(rows, own["lower"], own["upper"], color=BLUE)
        axes.plot(own["mean"], rows, "o", ms=4, color=BLUE)
        is_first = axes.get_subplotspec().is_first_col()
        axes.set_yticks(rows, [label(level, 16) * is_first for level in own["level"]])
        axes.set(xlim=(0, None), ylim=(len(rows) - 0.5, -0.5))
        axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.xaxis.set_major_formatter(_percent)
        axes.tick_params(labelsize=8)
    return figure


def pictures(
    table: Callable[[], pd.DataFrame], effects: Effects, names: Mapping[Any, str], unit: str
) -> Plots:
    """Return the makers of `effects`, `trends` and `levels`; a second covariate's is `trends-2`."""

    def shares(draw: Callable[..., Figure], column: str) -> Figure:
        own = effects.expected_shares.loc[[column]]
        return draw(own[own["value"].isna() == (draw is levels)], names)

    found: Plots = {"effects": lambda: forest(table(), names, unit)}
    for draw in (trends, levels):
        own = [v for v in effects.design.variables if bool(v.levels) == (draw is levels)]
        for number, column in enumerate(dict.fromkeys(v.factor.column for v in own), start=1):
            found[draw.__name__ + f"-{number}" * (number > 1)] = partial(shares, draw, column)
    return found
