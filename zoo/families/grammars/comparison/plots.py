"""Pictures of the candidates' posteriors, and of parse trees."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from zoo.drawing import BLUE, GREY, ORANGE, label, labels, panels
from zoo.families.grammars.grammar import Grammar
from zoo.families.grammars.trees import Tree

_COLOURS = {"flat": GREY, "one-state": "#3a9a5b", "regular": ORANGE, "context-free": BLUE}


def posteriors(frame: pd.DataFrame) -> Figure:
    """How far behind the best the others are: each type by level, or each candidate at one."""
    frame = frame[np.isfinite(frame["posterior"])]
    frame = frame.assign(
        behind=frame.groupby("types")["posterior"].transform("max") - frame["posterior"]
    )
    figure, [axes] = panels("Log posterior behind the best grammar")
    if frame["types"].nunique() == 1:
        bars = axes.barh(labels(frame["name"]), frame["behind"], color=frame["type"].map(_COLOURS))
        axes.bar_label(
            bars, [f" {r.behind:,.1f} ({r.type})" for r in frame.itertuples()], fontsize=8
        )
        axes.set_xscale("symlog")
        axes.set(xlabel="nats", xlim=(0, 30 * (1 + frame["behind"].max())))
    else:
        for kind, rows in frame.groupby("type"):
            best = rows.groupby("types")["behind"].min()
            axes.plot(best.index, best, "o-", color=_COLOURS[str(kind)], label=kind)
        axes.set(
            xscale="log",
            yscale="symlog",
            xlabel="sentence types",
            ylabel="nats, for the best of each type",
        )
        axes.set_xticks(levels := frame["types"].unique(), labels(levels))
        axes.set_ylim(-0.3, 2 * (1 + frame["behind"].max()))
        axes.minorticks_off()
        axes.legend()
    axes.invert_yaxis()
    return figure


def trees(grammar: Grammar, name: str, parsed: list[Tree]) -> Figure:
    figure, every = panels(f"Best trees under {label(name)}", columns=len(parsed), size=(8, 3.4))
    for axes, tree in zip(every, parsed, strict=True):
        _draw(axes, grammar, tree, 0, [])
        axes.margins(0.08)
        axes.set_axis_off()
    return figure


def _draw(axes: Any, grammar: Grammar, node: Tree | str, depth: int, words: list[str]) -> float:
    """Returns the node's place along the sentence."""
    if isinstance(node, str):
        words.append(node)
        place, text, colour = float(len(words)), node, BLUE
    else:
        children = node.children or ["ε"]
        below = [_draw(axes, grammar, child, depth + 1, words) for child in children]
        place, text, colour = float(np.mean(below)), grammar.names[node.symbol], "black"
        for x in below:
            axes.plot([place, x], [-depth - 0.22, -depth - 0.78], color=GREY, lw=0.8)
    axes.update_datalim([(place - 0.3, -depth), (place + 0.3, -depth)])
    axes.text(
        place,
        -depth,
        label(text, 12),
        color=colour,
        ha="center",
        va="center",
        fontsize=8,
        in_layout=False,
    )
    return place
