"""HTML: the self-contained report, and what a notebook shows."""

from __future__ import annotations

import dataclasses
import json
import shlex
from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2
from markupsafe import Markup

from zoo.options import Options, flag
from zoo.results.files import with_index_shown
from zoo.results.formatting import cell, evidence_lines, holds_figures

if TYPE_CHECKING:
    from zoo.results.fit import Fit

_MOST_ROWS = 500
_AFFECTING_THE_DRAWS = ("sampler", "chains", "tune", "draws", "thin", "seed")


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(loader=jinja2.PackageLoader("zoo.results"), autoescape=True)
    templates.globals |= {
        "cell": cell,
        "evidence_lines": evidence_lines,
        "with_index_shown": with_index_shown,
        "alignments": lambda frame: ["figure" * holds_figures(each) for _, each in frame.items()],
    }
    return templates


def for_notebook(**parts: Any) -> str:
    return _templates().get_template("notebook.html").render(**parts)


def _flags(options: Options) -> list[str]:
    """Those that differ from the defaults."""

    def text(value: Any) -> str:
        return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)

    words = []
    for field in dataclasses.fields(options):
        if (value := getattr(options, field.name)) is True:
            words.append(flag(field.name))
        elif value != field.default:
            values = value if field.metadata["repeatable"] else [value]
            words += [f"{flag(field.name)}={text(each)}" for each in values]
    return words


def command(fit: Fit) -> str:
    """A shell command that repeats the fit; DATA stands for data that came from memory."""
    sampling = [f"{flag(name)}={getattr(fit.settings, name)}" for name in _AFFECTING_THE_DRAWS]
    source = "./" * fit.data.source.startswith("-") + (fit.data.source or "DATA")
    return shlex.join(["zoo", "fit", fit.model.info.name, source, *_flags(fit.model), *sampling])


def report(fit: Fit) -> str:
    from zoo.support.drawing import rendered

    # Matplotlib escapes the text that it writes into an SVG.
    images = {name: rendered(figure, "svg").decode() for name, figure in fit.plot().items()}
    return (
        _templates()
        .get_template("report.html")
        .render(
            fit=fit,
            tables=[*fit.tables, fit.summary_table()],
            pictures={name: Markup(_bare(image)) for name, image in images.items()},
            command=command(fit),
            versions=json.loads(fit.idata.attrs["zoo_versions"]),
            most_rows=_MOST_ROWS,
        )
    )


def _bare(svg: str) -> str:
    """Without the XML prologue and the metadata, which holds the date and addresses."""
    head, _, rest = svg[svg.index("<svg") :].partition("<metadata>")
    return head + rest.partition("</metadata>")[2]
