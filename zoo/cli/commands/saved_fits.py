"""Commands that read a saved fit."""

import sys
from pathlib import Path

import click

import zoo as api
from zoo.cli.group import OUTPUT_FILE, all_flag, json_flag, overwrite_flag, saved_fit, zoo
from zoo.cli.printing import as_json, notice
from zoo.cli.views import View

topic_names_flag = click.option(
    "--topic-names",
    metavar="FILE",
    help="Call the topics by your own names: a table with the columns topic and name, or a text "
    "file with a line for each topic.",
)


def _loaded(path: str, topic_names: str | None) -> api.Fit:
    result = api.load(path)
    return result if topic_names is None else result.with_topic_names(topic_names)


@zoo.command()
@saved_fit
@json_flag
@all_flag
def diagnose(*, path: str, json: bool, all_rows: bool) -> None:
    """Give the verdict on a saved fit. The exit status is 1 unless its answer is reportable."""
    result = api.load(path)
    View(json=json, all_rows=all_rows).diagnosis(result)
    sys.exit(0 if result.reportable else 1)


@zoo.command()
@saved_fit
@click.argument("new", required=False)
@click.option(
    "--forced-choice",
    is_flag=True,
    help="For word-learning: take each row as a test trial, in which a word must be matched to one "
    "of any number of objects, and score it from the training alone.",
)
@json_flag
@all_flag
def predict(*, path: str, new: str | None, forced_choice: bool, json: bool, all_rows: bool) -> None:
    """Predict from a saved fit, for new data or the next observation."""
    result = api.load(path)
    predicted = result.predict(new, forced_choice=forced_choice)
    View(json=json, all_rows=all_rows).prediction(result, predicted)


@zoo.command()
@saved_fit
@click.argument("folder")
@click.option(
    "--overwrite",
    is_flag=True,
    help="Replace files in FOLDER that have the same names as the tables.",
)
@topic_names_flag
@json_flag
def export(*, path: str, folder: str, overwrite: bool, topic_names: str | None, json: bool) -> None:
    """Write a saved fit's tables to a folder, as CSV."""
    files = _loaded(path, topic_names).export(folder, overwrite=overwrite)
    View(json=json).listing([{"file": str(file)} for file in files], ["file"])


@zoo.command()
@saved_fit
@click.option(
    "--out",
    type=OUTPUT_FILE,
    metavar="REPORT.html",
    help="The page to write. By default it is beside the fit, and ends in .html.",
)
@json_flag
@overwrite_flag
@click.option(
    "--excerpts",
    is_flag=True,
    help="Quote the beginnings of documents in the report. By default it quotes none.",
)
@topic_names_flag
def report(
    *,
    path: str,
    out: Path | None,
    overwrite: bool,
    excerpts: bool,
    topic_names: str | None,
    json: bool,
) -> None:
    """Write a saved fit's verdict, findings and pictures as one HTML page."""
    result = _loaded(path, topic_names)
    out = out or Path(path).with_suffix(".html")
    result.report(out, overwrite=overwrite, excerpts=excerpts)
    if json:
        as_json({"report": str(out)})
    else:
        notice(f"Wrote {out}.")
