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

BLUE, ORANGE, GREY = "#1f6fb2", "#d9721a", "#8a8a8a"
_WIDE_FONTS = ["Noto Sans CJK JP", "Hiragino Sans", "Microsoft YaHei", "Droid Sans Fallback"]
_LONGEST_LABEL = 34


def label(text: object, longest: int = _LONGEST_LABEL) -> str:
    """Users' text as Matplotlib will show it, not as mathematics or a hidden legend entry."""
    plain = re.sub(r"[\x00-\x1f\x7f]", " ", str(text))
    plain = plain if len(plain) <= longest else plain[: longest - 1] + "…"
    return re.sub("^_", " _", plain.replace("$", r"\$"))


def labels(texts: Iterable[object]) -> list[str]:
    return [label(text) for text in texts]


def panels(
    title: str, rows: int = 1, columns: int = 1, size: tuple[float, float] = (7, 3.6)
) -> tuple[Figure, Any]:
    """A figure that pyplot does not know of, and its axes in a flat array."""
    figure = Figure(size, layout="constrained")
    figure.suptitle(title)
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()


def rendered(figure: Figure, format: str, dpi: int = 100) -> bytes:
    """In SVG, text stays text, so the reader's fonts supply any character that ours lack."""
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
        for name in set(names) - makers.keys():
            raise unknown("picture", name, makers)
        installed = [font for font in _WIDE_FONTS if font in font_manager.get_font_names()]
        style: Any = {"font.family": ["DejaVu Sans", *installed, "sans-serif"], "font.size": 9}
        style |= {"axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False}
        with mpl.rc_context(style | {"text.usetex": False}):
            return cls({name: makers[name]() for name in names or makers})

    def _ipython_display_(self) -> None:
        from IPython.display import Image, display

        for figure in self.values():
            display(Image(rendered(figure, "png", dpi=80)))
