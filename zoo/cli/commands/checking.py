"""Commands that test a sampler."""

import sys
from typing import Any

import click

import zoo as api
from zoo.cli.flags import ModelCommand, sampling_flags
from zoo.cli.group import (
    OPTIONS_OF_ONE_RUN,
    all_flag,
    chosen_model,
    json_flag,
    model_command,
    sampling_keywords,
    scheduler_flag,
    zoo,
)
from zoo.cli.views import View
from zoo.errors import InputError
from zoo.inference.settings import Settings


@sampling_flags(*OPTIONS_OF_ONE_RUN)
@zoo.command(cls=ModelCommand)
@click.argument("model", required=False)
@click.argument("data", required=False)
@click.option(
    "--posterior",
    metavar="FILE",
    help="Test these draws, in place of the model's samplers: a netCDF file or a Zarr folder.",
)
@click.option("--log-evidence", type=float, metavar="X", help="Test this claimed log evidence.")
@click.option(
    "--log-evidence-se",
    type=float,
    default=0.0,
    metavar="SE",
    help="The standard error of --log-evidence. Without it, the claim is taken to be exact.",
)
@click.option(
    "--problem", metavar="NAME", help="Take MODEL, its options and DATA from `zoo problems`."
)
@scheduler_flag
@json_flag
@all_flag
def check(
    *,
    model: str | None,
    data: str | None,
    problem: str | None,
    json: bool,
    all_rows: bool,
    **flags: Any,
) -> None:
    """Test every sampler, or your own draws, against the exact answer."""
    keywords = {name: flags[name] for name in ("posterior", "log_evidence", "log_evidence_se")}
    keywords |= sampling_keywords(flags)
    if problem and model:
        raise InputError("--problem names the model and the data, so give neither.")
    if problem:
        result = api.problem(problem).check(**keywords)
    else:
        result = api.check(chosen_model(model, flags) if model else None, data, **keywords)
    View(json=json, all_rows=all_rows).check(result)
    sys.exit(0 if result.agrees else 1)


@sampling_flags(*Settings.CALIBRATING)
@model_command
@click.option(
    "--replicates",
    type=int,
    metavar="N",
    help="How many data sets to simulate and fit: by default 200, or 100 where NUTS runs.",
)
@click.option(
    "--full-size",
    is_flag=True,
    help="Simulate data sets as large as DATA. By default large data are cut down, for speed.",
)
@scheduler_flag
def calibrate(
    *,
    model: str,
    data: str | None,
    replicates: int | None,
    full_size: bool,
    json: bool,
    **flags: Any,
) -> None:
    """Test a sampler on data simulated from the prior, shaped like DATA."""
    chosen = chosen_model(model, flags)
    sampling = sampling_keywords(flags)
    result = api.calibrate(chosen, data, replicates=replicates, full_size=full_size, **sampling)
    View(json=json).calibration(result)
    sys.exit(0 if result.calibrated else 1)
