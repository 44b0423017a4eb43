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

_TRACED, _COMPARED = 4, 16


def chain_plots(quantities: xr.Dataset, diagnosis: Diagnosis) -> dict[str, Callable[[], Figure]]:
    """ArviZ's traces and ranks, of the quantities with the fewest effective draws."""
    ess = diagnosis.table["ess"].to_numpy()
    worst = np.sort(np.argsort(ess)[: min(_TRACED, np.isfinite(ess).sum())])
    draws = quantity_labels.flat_draws(quantities)[worst]

    def drawn(kind: str, values: np.ndarray, title: str) -> Figure:
        import arviz as az
        import matplotlib.pyplot as plt

        chosen = az.from_dict({"posterior": {f"q{at}": each for at, each in enumerate(values)}})
        sizes = {"figsize": (7, 2 * ((len(values) + 1) // 2) + 0.4), "layout": "constrained"}
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # ArviZ's own
            made = getattr(az, kind)(chosen, backend="matplotlib", col_wrap=2, figure_kwargs=sizes)
        figure: Figure = made.viz["figure"].item()
        plt.close(figure)
        for axes, name in zip(figure.axes, diagnosis.table.index[worst], strict=False):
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
    found = {"traces": lambda: drawn("plot_trace", draws, "Traces: the chains should overlap")}
    return found | ({"ranks": ranks} if quantities.sizes["chain"] > 1 else {})


def against_exact(summary: pd.DataFrame) -> Figure:
    rows = summary.dropna(subset=["exact_mean", "ess"])
    figure, (left, right) = panels("Sampled against exact", columns=2, size=(7.5, 3.8))
    some = rows.iloc[evenly_spaced(len(rows), _COMPARED)][::-1]
    places, unit = np.arange(len(some)), some["exact_sd"]
    left.axvline(0, color=GREY, lw=0.8)
    left.errorbar(
        (some["mean"] - some["exact_mean"]) / unit,
        places,
        xerr=2 * some["mcse"] / unit,
        fmt="o",
        ms=3,
        color=BLUE,
    )
    left.set_yticks(places, labels(some.index))
    left.set_xlabel("error of the mean in exact sds, ± 2 mcse")
    right.axline((1, 1), (2, 2), color=GREY, lw=0.8)
    right.plot(rows["exact_sd"], rows["sd"], "o", ms=3, color=BLUE)
    limits = rows["exact_sd"].min() / 2, rows["exact_sd"].max() * 2
    right.set(
        xscale="log", yscale="log", xlim=limits, ylim=limits, xlabel="exact sd", ylabel="sampled sd"
    )
    return figure


def graph(built: Any) -> Figure:
    """The declaration's variables, each under those it depends on; data are shaded."""
    from pymc.model_graph import ModelGraph

    parents, depths = ModelGraph(built).make_compute_graph(), dict[str, int]()
    order = list(TopologicalSorter(parents).static_order())
    for name in reversed(order):  # each as low as its children allow
        below = [depths[child] for child in order if name in parents.get(child, ())]
        depths[name] = min(below, default=1) - 1
    layers = [sorted(n for n in depths if depths[n] == 0)]
    for depth in range(-1, min(depths.values()) - 1, -1):
        above = [parent for name in layers[0] for parent in sorted(parents.get(name, ()))]
        layers.insert(0, [name for name in dict.fromkeys(above) if depths[name] == depth])
    width = max(map(len, layers))
    figure, [axes] = panels("Model graph", size=(max(4, 1.9 * width), 0.4 + len(layers)))
    axes.set(xlim=(-width / 2, width / 2), ylim=(len(layers) - 0.5, -0.5))
    axes.set_axis_off()
    boxes = {}
    for depth, names in enumerate(layers):
        for at, name in enumerate(names):
            dims = built.named_vars_to_dims.get(name, ())
            shape = " x ".join(f"{built.dim_lengths[dim].get_value():,}" for dim in dims)
            fill = "#d9d9d9" if built[name] in built.observed_RVs else "white"
            style = {"boxstyle": "round,pad=0.5" if built[name] in built.basic_RVs else "square"}
            boxes[name] = axes.text(
                at - (len(names) - 1) / 2,
                depth,
                f"{name}\n{shape}".strip(),
                ha="center",
                va="center",
                bbox=style | {"fc": fill},
            )
    for name, own in parents.items():
        for parent in sorted(own):
            bend = 0.3 * (depths[name] > depths[parent] + 1)
            arrow = {"arrowstyle": "->", "color": GREY, "connectionstyle": f"arc3,rad={bend}"}
            arrow |= {
                "patchA": boxes[parent].get_bbox_patch(),
                "patchB": boxes[name].get_bbox_patch(),
            }
            axes.annotate(
                "",
                boxes[name].get_position(),
                boxes[parent].get_position(),
                arrowprops=arrow,
                zorder=4,
            )
    return figure
