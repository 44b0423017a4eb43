"""What every picture shares. Importing this imports Matplotlib."""

import io
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.figure import Figure

from zoo.errors import unknown

BLUE = "#1f6fb2"
ORANGE = "#d9721a"
GREY = "#8a8a8a"

_EAST_ASIAN_FONTS = ["Noto Sans CJK JP", "Hiragino Sans", "Microsoft YaHei", "Droid Sans Fallback"]
_LONGEST_LABEL = 34
_STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.usetex": False,
}


def label(text: object, longest: int = _LONGEST_LABEL) -> str:
    """Return a user's text, cut to `longest` characters, in a form that Matplotlib shows as it is.

    Matplotlib would take dollar signs for mathematics, and hide a legend entry that starts with _.
    """
    plain = re.sub(r"[\x00-\x1f\x7f]", " ", str(text))
    if len(plain) > longest:
        plain = plain[: longest - 1] + "…"
    return re.sub("^_", " _", plain.replace("$", r"\$"))


def labels(texts: Iterable[object]) -> list[str]:
    """Return the `label` of each text."""
    return [label(text) for text in texts]


def panels(
    title: str, rows: int = 1, columns: int = 1, size: tuple[float, float] = (7, 3.6)
) -> tuple[Figure, Any]:
    """Return a new figure, which pyplot does not know of, and its axes.

    Parameters
    ----------
    title
        Shown above all the axes.
    rows, columns
        The shape of the grid of axes.
    size
        The width and height of the whole, in inches.

    Returns
    -------
    figure : Figure
    axes : (rows * columns,)
        Row by row.
    """
    figure = Figure(size, layout="constrained")
    figure.suptitle(title)
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()


def rendered(figure: Figure, format: str, dpi: int = 100) -> bytes:
    """Return a figure as the content of a file in that format, such as "png" or "svg".

    In SVG, text stays text, so the reader's fonts supply any character that ours lack.
    """
    buffer = io.BytesIO()
    with mpl.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        if format == "svg":
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(buffer, format=format, dpi=dpi)
    return buffer.getvalue()


class Pictures(dict[str, Figure]):
    """Matplotlib figures by name. A notebook shows them all."""

    @classmethod
    def drawn(
        cls, makers: Mapping[str, Callable[[], Figure]], names: Iterable[str] = ()
    ) -> "Pictures":
        """Draw pictures in the project's style.

        Parameters
        ----------
        makers
            The function that draws each picture, by name.
        names
            Those that are wanted; by default, all.
        """
        for name in set(names) - makers.keys():
            raise unknown("picture", name, makers)
        installed = [font for font in _EAST_ASIAN_FONTS if font in font_manager.get_font_names()]
        style: Any = {"font.family": ["DejaVu Sans", *installed, "sans-serif"], **_STYLE}
        with mpl.rc_context(style):
            return cls({name: makers[name]() for name in names or makers})

    def _ipython_display_(self) -> None:
        from IPython.display import Image, display

        for figure in self.values():
            display(Image(rendered(figure, "png", dpi=80)))
