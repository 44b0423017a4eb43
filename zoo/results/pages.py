"""HTML: the self-contained report, and what a notebook shows."""

from __future__ import annotations

import dataclasses
import json
import re
import shlex
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
from markupsafe import Markup

from zoo.options import Options, flag
from zoo.results.formatting import cell, evidence_lines, holds_figures
from zoo.storage.files import Kind, with_index_shown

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
    """Return the flags that differ from the defaults."""

    def text(value: Any) -> str:
        return ",".join(map(str, value)) if isinstance(value, list) else str(value)

    words, shared = [], options.options_to_share()
    for field in options.option_fields().values():
        if field.name not in options.changed_options() or not field.metadata:
            continue
        if isinstance(value := shared[field.name], bool):
            words.append(flag(field.name if value else f"no_{field.name}"))
        else:
            values = value if field.metadata["repeatable"] else [value]
            words += [f"{flag(field.name)}={text(each)}" for each in values]
    return words


def command(fit: Fit) -> str:
    """A shell command that repeats the fit; DATA stands for data that came from memory."""
    sampling = [f"{flag(name)}={getattr(fit.settings, name)}" for name in _AFFECTING_THE_DRAWS]
    source = "./" * fit.data.source.startswith("-") + (fit.data.source or "DATA")
    return shlex.join(["zoo", "fit", fit.model.info.name, source, *_flags(fit.model), *sampling])


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return (
            re.search(rb"img-src data:\">\s<title>[\w-]+: report</title>", file.read(600))
            is not None
        )


REPORT = Kind("a report of ours", _is_report)


def report(fit: Fit, excerpts: bool) -> str:
    """Return the page. A column named `excerpt` quotes the data, and is shown only if asked for."""
    from zoo.drawing import rendered

    hidden = [] if excerpts else ["excerpt"]
    tables = [
        dataclasses.replace(table, frame=table.frame.drop(columns=hidden, errors="ignore"))
        for table in fit.all_tables()
    ]
    # Matplotlib escapes the text that it writes into an SVG.
    images = {name: rendered(figure, "svg").decode() for name, figure in fit.plot().items()}
    return (
        _templates()
        .get_template("report.html")
        .render(
            fit=fit,
            tables=tables,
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
