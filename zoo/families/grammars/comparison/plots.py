"""Pictures of the candidates' posteriors, and of parse trees."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from zoo.drawing import BLUE, GREY, ORANGE, label, labels, panels
from zoo.families.grammars.grammar import Grammar
from zoo.families.grammars.substrings import Substrings
from zoo.families.grammars.trees import Tree, best_parses
from zoo.readers.sentences.reader import Sentence

_COLOURS = {"flat": GREY, "one-state": "#3a9a5b", "regular": ORANGE, "context-free": BLUE}
_WORDS_IN_AN_EXAMPLE = 6


def posteriors(frame: pd.DataFrame) -> Figure:
    """Draw how far behind the best the others are: each type by level, or each candidate at one.

    The frame is what `scores.as_frame` returns.
    """
    frame = frame[np.isfinite(frame["posterior"])]
    best = frame.groupby("types")["posterior"].transform("max")
    frame = frame.assign(behind=best - frame["posterior"])
    figure, [axes] = panels("Log posterior behind the best grammar")
    if frame["types"].nunique() == 1:
        _bars_of_candidates(axes, frame)
    else:
        _lines_of_types(axes, frame)
    axes.invert_yaxis()
    return figure


def winners(frame: pd.DataFrame) -> Figure:
    """Draw a grid of candidates by level, in which each level's best stands out."""
    logs = frame.pivot(index="name", columns="types", values="posterior")
    logs = logs.reindex(frame["name"].unique()).replace(-np.inf, np.nan)
    behind = (logs.max() - logs).to_numpy()
    title = "The best grammar at each level, and how many nats the others are behind"
    figure, [axes] = panels(title, size=(7, 1.1 + 0.3 * len(logs)))
    axes.imshow(np.log1p(behind), cmap="Blues_r", vmin=-2, aspect="auto")
    for (row, column), nats in np.ndenumerate(behind):
        if nats == 0:
            axes.text(column, row, "best", ha="center", va="center", color="white", weight="bold")
        elif np.isfinite(nats):
            text = f"{nats:,.0f}" if nats >= 10 else f"{nats:.1f}"
            axes.text(column, row, text, ha="center", va="center")
    axes.set_xticks(range(logs.shape[1]), labels(logs.columns))
    axes.set_yticks(range(len(logs)), labels(logs.index))
    axes.set_xlabel("sentence types")
    return figure


def _bars_of_candidates(axes: Axes, frame: pd.DataFrame) -> None:
    bars = axes.barh(labels(frame["name"]), frame["behind"], color=frame["type"].map(_COLOURS))
    texts = [f" {row.behind:,.1f} ({row.type})" for row in frame.itertuples()]
    axes.bar_label(bars, texts, fontsize=8)
    axes.set_xscale("symlog")
    axes.set(xlabel="nats", xlim=(0, 30 * (1 + frame["behind"].max())))


def _lines_of_types(axes: Axes, frame: pd.DataFrame) -> None:
    for kind, rows in frame.groupby("type"):
        best = rows.groupby("types")["behind"].min()
        axes.plot(best.index, best, "o-", color=_COLOURS[str(kind)], label=kind)
    axes.set(xscale="log", xlabel="sentence types")
    axes.set(yscale="symlog", ylabel="nats, for the best of each type")
    levels = frame["types"].unique()
    axes.set_xticks(levels, labels(levels))
    axes.set_ylim(-0.3, 2 * (1 + frame["behind"].max()))
    axes.minorticks_off()
    axes.legend()


def trees(grammar: Grammar, name: str, sentences: tuple[Sentence, ...]) -> Figure:
    """Draw a weighted grammar's best trees of two sentences, chosen to be of a legible size."""
    examples = sorted(sentences, key=lambda sentence: abs(len(sentence) - _WORDS_IN_AN_EXAMPLE))
    log_weights = np.log(np.array(grammar.weights))
    parsed = list(filter(None, best_parses(grammar, log_weights, Substrings(examples[:2]))))
    figure, row = panels(f"Best trees under {label(name)}", columns=len(parsed), size=(8, 3.4))
    for axes, tree in zip(row, parsed, strict=True):
        _draw(axes, grammar, tree, depth=0, words_drawn=[])
        axes.margins(0.08)
        axes.set_axis_off()
    return figure


def _draw(
    axes: Axes, grammar: Grammar, node: Tree | str, depth: int, words_drawn: list[str]
) -> float:
    """Draw a node and all below it, and return its position along the sentence."""
    if isinstance(node, str):
        words_drawn.append(node)
        position = float(len(words_drawn))
        text = node
        colour = BLUE
    else:
        children = node.children or ["ε"]
        below = [_draw(axes, grammar, child, depth + 1, words_drawn) for child in children]
        position = float(np.mean(below))
        text = grammar.names[node.symbol]
        colour = "black"
        for child_position in below:
            heights = [-depth - 0.22, -depth - 0.78]
            axes.plot([position, child_position], heights, color=GREY, lw=0.8)
    axes.update_datalim([(position - 0.3, -depth), (position + 0.3, -depth)])
    axes.text(
        position,
        -depth,
        label(text, 12),
        color=colour,
        ha="center",
        va="center",
        fontsize=8,
        in_layout=False,
    )
    return position
