"""The pictures that every model has. Importing this imports Matplotlib."""

import warnings
from collections.abc import Callable
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from zoo.checks import labels as quantity_labels
from zoo.checks.diagnostics import Diagnosis
from zoo.drawing import BLUE, GREY, label, labels, panels
from zoo.numerics.draws import evenly_spaced

_MOST_TRACED = 4
_MOST_COMPARED = 16


def chain_plots(
    quantities: xr.Dataset, reported: xr.Dataset, diagnosis: Diagnosis
) -> dict[str, Callable[[], Figure]]:
    """Return ArviZ's traces and ranks of what has the fewest effective draws.

    They are of what is reported, unless nothing is or it is all constant.
    """
    table = diagnosis.table
    if table.loc[table["reported"], "ess"].notna().any():
        quantities = reported
    names = quantity_labels.names(quantities)
    ess = table["ess"].groupby(level=0).min().reindex(names).to_numpy()
    worst = np.sort(np.argsort(ess)[: min(_MOST_TRACED, np.isfinite(ess).sum())])
    draws = quantity_labels.flat_draws(quantities)[worst]

    def drawn(kind: str, values: np.ndarray, title: str) -> Figure:
        import arviz as az
        import matplotlib.pyplot as plt

        by_name = {f"q{index}": chains for index, chains in enumerate(values)}
        chosen = az.from_dict({"posterior": by_name})
        sizes = {"figsize": (7, 2 * ((len(values) + 1) // 2) + 0.4), "layout": "constrained"}
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # ArviZ's own
            made = getattr(az, kind)(chosen, backend="matplotlib", col_wrap=2, figure_kwargs=sizes)
        figure: Figure = made.viz["figure"].item()
        plt.close(figure)
        for axes, name in zip(figure.axes, names[worst], strict=False):
            axes.set_title(label(name))
            for text in list(axes.texts):  # ArviZ prints its p-values over the lines
                text.remove()
            for line in axes.lines:
                line.set(linewidth=0.7, alpha=0.75, rasterized=True)
        figure.suptitle(title)
        return figure

    def ranks() -> Figure:
        # Ties are broken at random, or a count would look as if its chains disagreed.
        flat = draws.reshape(len(draws), -1)
        order = np.lexsort((np.random.default_rng(0).random(flat.shape), flat))
        places = order.argsort(axis=1).reshape(draws.shape).astype(float)
        return drawn("plot_rank", places, "Ranks: each chain's line should stay nearly flat")

    if not len(draws):
        return {}
    plots = {"traces": lambda: drawn("plot_trace", draws, "Traces: the chains should overlap")}
    return plots | ({"ranks": ranks} if quantities.sizes["chain"] > 1 else {})


def against_exact(summary: pd.DataFrame) -> Figure:
    """Draw the errors of some sampled means, and every sampled sd against the exact one."""
    rows = summary.dropna(subset=["exact_mean", "ess"])
    figure, (left, right) = panels("Sampled against exact", columns=2, size=(7.5, 3.8))
    shown = rows.iloc[evenly_spaced(len(rows), _MOST_COMPARED)][::-1]
    places = np.arange(len(shown))
    unit = shown["exact_sd"]
    left.axvline(0, color=GREY, lw=0.8)
    left.errorbar(
        (shown["mean"] - shown["exact_mean"]) / unit,
        places,
        xerr=2 * shown["mcse"] / unit,
        fmt="o",
        ms=3,
        color=BLUE,
    )
    left.set_yticks(places, labels(shown.index))
    left.set_xlabel("error of the mean in exact sds, ± 2 mcse")
    right.axline((1, 1), (2, 2), color=GREY, lw=0.8)
    right.plot(rows["exact_sd"], rows["sd"], "o", ms=3, color=BLUE)
    limits = rows["exact_sd"].min() / 2, rows["exact_sd"].max() * 2
    right.set(
        xscale="log", yscale="log", xlim=limits, ylim=limits, xlabel="exact sd", ylabel="sampled sd"
    )
    return figure


def graph(built: Any) -> Figure:
    """Draw a `pm.Model`'s variables, each under those that it depends on; data are shaded."""
    from pymc.model_graph import ModelGraph

    parents = ModelGraph(built).make_compute_graph()
    layers = _layers(parents)
    depths = {name: depth for depth, names in enumerate(layers) for name in names}
    width = max(map(len, layers))
    figure, [axes] = panels("Model graph", size=(max(4, 1.9 * width), 0.4 + len(layers)))
    axes.set(xlim=(-width / 2, width / 2), ylim=(len(layers) - 0.5, -0.5))
    axes.set_axis_off()
    boxes = {}
    for depth, names in enumerate(layers):
        for column, name in enumerate(names):
            dims = built.named_vars_to_dims.get(name, ())
            shape = " x ".join(f"{built.dim_lengths[dim].get_value():,}" for dim in dims)
            box = {
                "boxstyle": "round,pad=0.5" if built[name] in built.basic_RVs else "square",
                "fc": "#d9d9d9" if built[name] in built.observed_RVs else "white",
            }
            across = column - (len(names) - 1) / 2
            text = f"{name}\n{shape}".strip()
            boxes[name] = axes.text(across, depth, text, ha="center", va="center", bbox=box)
    for name in parents:
        for parent in sorted(parents[name]):
            bend = 0.3 if depths[name] > depths[parent] + 1 else 0  # around the layers between
            arrow = {
                "arrowstyle": "->",
                "color": GREY,
                "connectionstyle": f"arc3,rad={bend}",
                "patchA": boxes[parent].get_bbox_patch(),
                "patchB": boxes[name].get_bbox_patch(),
            }
            ends = boxes[name].get_position(), boxes[parent].get_position()
            axes.annotate("", *ends, arrowprops=arrow, zorder=4)
    return figure


def _layers(parents: dict[str, set[str]]) -> list[list[str]]:
    """Return the variables in rows from the top, each as low as its children allow."""
    order = list(TopologicalSorter(parents).static_order())
    heights: dict[str, int] = {}
    for name in reversed(order):
        children = [heights[child] for child in order if name in parents.get(child, ())]
        heights[name] = max(children, default=-1) + 1
    layers = [sorted(name for name in heights if heights[name] == 0)]
    for height in range(1, max(heights.values()) + 1):
        above = [parent for name in layers[0] for parent in sorted(parents.get(name, ()))]
        layers.insert(0, [name for name in dict.fromkeys(above) if heights[name] == height])
    return layers


def comparison(scores: pd.DataFrame) -> Figure:
    """Draw what `zoo.compare` returned: a panel for the score, and one for each further figure."""
    general = ["value", "se", "difference", "difference_se", "probability"]
    figures = scores.select_dtypes("number").drop(columns=general, errors="ignore")
    count = 1 + figures.shape[1]
    columns = min(count, 4)
    rows = -(-count // columns)
    kind = "recommended" if "recommended" in scores else "best"
    title = f"Settings of {scores.index.name}; the line is at the {kind} one"
    figure, all_axes = panels(title, rows, columns, (max(5, 2.2 * columns), 0.6 + 2.1 * rows))
    places = np.arange(len(scores))
    all_axes[0].errorbar(places, scores["value"], 2 * scores["difference_se"], fmt="o-", color=BLUE)
    all_axes[0].set_title(f"{scores.attrs['measure']}, ± 2 se of the\ngap to the best", fontsize=9)
    for axes, (name, values) in zip(all_axes[1:], figures.items(), strict=False):
        axes.plot(places, values, "o-", color=BLUE, clip_on=False)
        axes.set_title(str(name).replace("_", " "), fontsize=9)
        if values.dtype.kind == "i":
            axes.set_ylim(0, max(figures.select_dtypes("integer").max(axis=None), 1) * 1.05)
            axes.locator_params(axis="y", integer=True)
    for axes in all_axes[:count]:
        axes.axvline(scores[kind].argmax(), color=GREY, ls="--", zorder=0)
        axes.set_xticks(places, [label(value, 14) for value in scores.index])
    for axes in all_axes[count:]:
        axes.remove()
    return figure
