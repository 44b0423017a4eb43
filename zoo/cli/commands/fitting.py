"""Commands that apply a model to data, or draw data from it."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

import zoo as api
from zoo.api.lengthening import NotSaved
from zoo.checks import labels
from zoo.cli.flags import given, sampling_flags
from zoo.cli.group import (
    OPTIONS_OF_ONE_RUN,
    OUTPUT_FILE,
    all_flag,
    chosen_model,
    json_flag,
    model_command,
    overwrite_flag,
    sampling_keywords,
    saved_fit,
    scheduler_flag,
    zoo,
)
from zoo.cli.printing import as_json, notice
from zoo.cli.views import View
from zoo.errors import InputError
from zoo.inference.settings import Settings
from zoo.storage.files import Output

_PICTURE_SUFFIXES = (".png", ".svg", ".pdf")


def _show_fit(run: Callable[[], api.Fit], view: View) -> None:
    try:
        view.fit(run())
    except NotSaved as error:
        view.fit(error.fit)
        raise


@sampling_flags()
@model_command
@click.option(
    "--out",
    type=OUTPUT_FILE,
    metavar="FIT.nc",
    help="Save the fit to this file, with checkpoints as it goes.",
)
@overwrite_flag
@scheduler_flag
@all_flag
def fit(
    *,
    model: str,
    data: str | None,
    out: Path | None,
    overwrite: bool,
    json: bool,
    all_rows: bool,
    **flags: Any,
) -> None:
    """Sample the posterior, and say whether the answer can be reported."""
    run = partial(
        api.fit,
        chosen_model(model, flags),
        data,
        out=out,
        overwrite=overwrite,
        **sampling_keywords(flags),
    )
    _show_fit(run, View(json=json, all_rows=all_rows))


@sampling_flags(*Settings.RESUMABLE)
@zoo.command()
@saved_fit
@scheduler_flag
@json_flag
@all_flag
@overwrite_flag
def resume(*, path: str, overwrite: bool, json: bool, all_rows: bool, **flags: Any) -> None:
    """Finish an interrupted Gibbs fit, or extend one to --draws in all."""
    _show_fit(
        partial(api.resume, path, overwrite=overwrite, **sampling_keywords(flags)),
        View(json=json, all_rows=all_rows),
    )


@model_command
@all_flag
def exact(*, model: str, data: str | None, json: bool, all_rows: bool, **flags: Any) -> None:
    """Compute the exact posterior, without sampling."""
    View(json=json, all_rows=all_rows).exact(api.exact(chosen_model(model, flags), data))


@sampling_flags(*OPTIONS_OF_ONE_RUN)
@model_command
@scheduler_flag
@click.option(
    "--over",
    required=True,
    metavar="OPTION=A,B,C",
    help="The option to vary and the values to try, such as topics=5,10,20. Bracket a value "
    "that is a list of numbers: theta=(0.5,0.5),(0.2,0.8).",
)
@click.option(
    "--plot",
    type=OUTPUT_FILE,
    metavar="FILE",
    help="Draw the table in this .png, .svg or .pdf file.",
)
@overwrite_flag
def compare(
    *,
    model: str,
    data: str | None,
    over: str,
    plot: Path | None,
    overwrite: bool,
    json: bool,
    **flags: Any,
) -> None:
    """Score the values of an option, by evidence or on held-out data."""
    option, _, text = over.partition("=")
    # A comma within brackets, as in gamma(2, 1), is part of a value.
    values = [value.strip() for value in re.split(r",(?![^(]*\))", text) if value.strip()]
    values = [re.sub(r"^\(([-+\d\s.,/eE]+)\)$", r"\1", value) for value in values]
    chosen = chosen_model(model, flags)
    if plot:
        if plot.suffix.lower() not in _PICTURE_SUFFIXES:
            raise InputError(f"--plot must end in one of {', '.join(_PICTURE_SUFFIXES)}.")
        Output(plot, overwrite=overwrite).checked()
    scores = api.compare(
        chosen, data, over={option.strip(" -"): values}, **sampling_keywords(flags)
    )
    View(json=json).comparison(chosen, scores)
    if plot:
        from zoo.drawing import rendered

        picture = rendered(api.plot_comparison(scores)["comparison"], plot.suffix[1:].lower(), 200)
        Output(plot, overwrite=overwrite).write(picture)
        notice(f"Wrote {plot}.")


@sampling_flags("seed")
@model_command
@click.option(
    "--size",
    type=int,
    metavar="N",
    help="How many rows, documents or sentences to draw. The default is as many as DATA has.",
)
@click.option(
    "--out", type=OUTPUT_FILE, help="Write the data to this file, and not to standard output."
)
@overwrite_flag
def simulate(
    *,
    model: str,
    data: str | None,
    size: int | None,
    out: Path | None,
    overwrite: bool,
    json: bool,
    **flags: Any,
) -> None:
    """Draw data from the prior, shaped like DATA."""
    seed = Settings(**given(Settings, flags)).seeded().seed
    simulation = api.simulate(chosen_model(model, flags), data, size=size, seed=seed)
    text = simulation.data.to_text()
    if out:
        Output(out, overwrite=overwrite, inputs=simulation.data.inputs).write(text.encode())
    if json:
        truth = labels.flat_table(value=simulation.truth)["value"].to_dict()
        as_json({"model": model, "seed": seed, "truth": truth, "data": text})
        return
    notice(f"Synthetic data from the prior, seed {seed}; --json adds the true values.")
    if not out:
        click.echo(text.encode(), nl=False)  # data are UTF-8, whatever the console's encoding
