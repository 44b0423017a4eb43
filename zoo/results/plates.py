"""Draws a plate diagram. Importing this imports Matplotlib."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch, Rectangle

from zoo.contract import Node
from zoo.drawing import GREY, panels

_SPACING = np.array([1.3, 1.55])  # inches, as are the other lengths
_RADIUS = 0.23
_MARGIN = np.array([0.13, 0.09])
_LABEL_HEIGHT = 0.15
_KEY_WIDTH = 3.0


def diagram(name: str, nodes: Sequence[Node]) -> Figure:
    """Draw the variables as circles and the plates as boxes, with a key beside them."""
    centres = {node.symbol: np.array(node.at) * _SPACING for node in nodes}
    right, bottom = np.max(list(centres.values()), axis=0) + 0.85
    left = top = -0.6
    size = (right - left + _KEY_WIDTH, bottom - top + 0.4)
    figure, [axes] = panels(f"The story of {name}", size=size)
    axes.set(xlim=(left, right + _KEY_WIDTH), ylim=(bottom, top), aspect="equal")
    axes.set_axis_off()

    for node in nodes:
        centre = centres[node.symbol]
        shade = "#d0d0d0" if node.is_observed else "white"
        axes.add_patch(Circle(tuple(centre), _RADIUS, fc=shade, ec="black"))
        axes.text(*centre, node.symbol, ha="center", va="center", fontsize=13)
        for parent in node.parents:
            step = centre - centres[parent]
            inset = _RADIUS * step / np.linalg.norm(step)
            ends = tuple(centres[parent] + inset), tuple(centre - inset)
            axes.add_patch(FancyArrowPatch(*ends, arrowstyle="-|>", mutation_scale=11, fc="black"))

    members = {
        plate: {node.symbol for node in nodes if plate in node.plates}
        for node in nodes
        for plate in node.plates
    }
    for plate, symbols in members.items():
        depth = 1 + any(others < symbols for others in members.values())
        inside = np.array([centres[symbol] for symbol in symbols])
        padding = _RADIUS + depth * _MARGIN + (0.08, 0)
        corner = inside.min(axis=0) - padding
        far_corner = inside.max(axis=0) + padding + (0, depth * _LABEL_HEIGHT)
        width, height = far_corner - corner
        axes.add_patch(Rectangle(tuple(corner), width, height, fc="none", ec=GREY))
        axes.text(*far_corner - (0.04, 0.02), plate, ha="right", va="bottom", fontsize=8)

    key = "\n".join(f"{node.symbol}: {node.meaning}" for node in nodes)
    axes.text(right, (top + bottom) / 2, key, va="center", linespacing=1.6)
    return figure
