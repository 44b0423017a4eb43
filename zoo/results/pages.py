"""HTML: the self-contained report, and what a notebook shows."""

import dataclasses
import re
import shlex
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup

from zoo.checks.diagnostics import Diagnosis
from zoo.contract import Data, Model
from zoo.findings import Evidence, Table
from zoo.inference.settings import Settings
from zoo.options import Options, as_typed, flag
from zoo.results.formatting import cell, evidence_lines, holds_figures, with_index_shown
from zoo.storage.files import Kind

_MOST_ROWS = 500
_AFFECTING_THE_DRAWS = ("sampler", "chains", "tune", "draws", "thin", "seed")


def _alignments(frame: pd.DataFrame) -> list[str]:
    """Return each column's CSS class."""
    return ["figure" if holds_figures(column) else "" for _, column in frame.items()]


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(loader=jinja2.PackageLoader("zoo.results"), autoescape=True)
    templates.globals |= {
        "cell": cell,
        "evidence_lines": evidence_lines,
        "with_index_shown": with_index_shown,
        "alignments": _alignments,
    }
    return templates


def for_notebook(**parts: Any) -> str:
    """Return a result as HTML, from the parts that templates/notebook.html names."""
    return _templates().get_template("notebook.html").render(**parts)


def _flags(options: Options) -> list[str]:
    """Return the flags that differ from the defaults."""
    shared = options.options_to_share()
    fields = options.option_fields()
    words = []
    for name in options.changed_options():
        if not fields[name].metadata:
            continue
        if isinstance(shared[name], bool):
            words.append(flag(name if shared[name] else f"no_{name}"))
        else:
            values = shared[name] if fields[name].metadata["repeatable"] else [shared[name]]
            words += [f"{flag(name)}={as_typed(value)}" for value in values]
    return words


def command(model: Model[Any], data: Data, settings: Settings) -> str:
    """Return a shell command that repeats a fit; DATA stands for data that came from memory."""
    source = f"./{data.source}" if data.source.startswith("-") else data.source or "DATA"
    sampling = [f"{flag(name)}={getattr(settings, name)}" for name in _AFFECTING_THE_DRAWS]
    line = shlex.join(["zoo", "fit", model.info.name, source, *_flags(model), *sampling])
    fields = model.option_fields()
    changed = model.changed_options()
    if flagless := [f"{name}={changed[name]}" for name in changed if not fields[name].metadata]:
        return f"{line}\n# This fit also has {', '.join(flagless)}, which only zoo.get can set."
    return line


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return (
            re.search(rb"img-src data:\">\s<title>[\w-]+: report</title>", file.read(600))
            is not None
        )


REPORT = Kind("a report of ours", _is_report)


def without_excerpts(tables: list[Table]) -> list[Table]:
    """Return the tables without any column named `excerpt`, which quotes the data."""
    return [
        dataclasses.replace(table, frame=table.frame.drop(columns="excerpt", errors="ignore"))
        for table in tables
    ]


def report(
    *,
    model: Model[Any],
    data: Data,
    settings: Settings,
    diagnosis: Diagnosis,
    evidence: Evidence | None,
    tables: list[Table],
    pictures: Mapping[str, Any],
    versions: Mapping[str, str],
) -> str:
    """Return the page that reports a fit. `pictures` are Matplotlib figures, by name."""
    from zoo.drawing import rendered

    # Matplotlib escapes the text that it writes into an SVG.
    images = {name: rendered(figure, "svg").decode() for name, figure in pictures.items()}
    template = _templates().get_template("report.html")
    return template.render(
        model=model,
        data=data,
        diagnosis=diagnosis,
        evidence=evidence,
        tables=tables,
        pictures={name: Markup(_bare(image)) for name, image in images.items()},
        command=command(model, data, settings),
        versions=versions,
        most_rows=_MOST_ROWS,
    )


def _bare(svg: str) -> str:
    """Return the image without its XML prologue and its metadata, which has a date and links."""
    head, _, rest = svg[svg.index("<svg") :].partition("<metadata>")
    return head + rest.partition("</metadata>")[2]
