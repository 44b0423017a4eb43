"""The commands. Exit status: 0 done, 1 a bad verdict, 2 bad input, 130 interrupted."""

import dataclasses
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

import zoo as api
from zoo import datasets, registry
from zoo.api.lengthening import NotSaved
from zoo.checks import labels
from zoo.cli.flags import ModelCommand, given, sampling_flags
from zoo.cli.printing import as_json, notice
from zoo.cli.views import View
from zoo.contract import Model
from zoo.errors import InputError, unknown
from zoo.inference.settings import Settings
from zoo.runtime import progress, threads
from zoo.storage.files import Output

json_flag = click.option(
    "--json", is_flag=True, help="Print the result as one JSON value, in place of text."
)
all_flag = click.option("--all", "all_rows", is_flag=True, help="Print every row of long tables.")
scheduler_flag = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run on the Dask cluster whose scheduler has this address, such as tcp://HOST:8786.",
)
overwrite_flag = click.option(
    "--overwrite",
    is_flag=True,
    help="Replace the output file whatever it holds, unless it is an input.",
)
topic_names_flag = click.option(
    "--topic-names",
    metavar="FILE",
    help="Call the topics by your own names: a table with the columns topic and name, or a text "
    "file with a line for each topic.",
)
saved_fit = click.argument("path", metavar="FIT")


class _Zoo(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            notice(f"Error: {error}", "red")
            ctx.exit(2)
        except KeyboardInterrupt:
            notice("Interrupted.")
            ctx.exit(130)


@click.group(cls=_Zoo, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="dirichlet-zoo")
def zoo() -> None:
    """Dirichlet-family Bayesian models: fast, diagnosed, and checked against exact answers.

    Start with `zoo list`. DATA is a file or a name from `zoo data list`; without it, a model
    uses its own example. `zoo fit MODEL --help` shows a model's options.
    """


def model_command(function: Callable[..., None]) -> click.Command:
    """Make a command that takes MODEL, DATA, --json and that model's own flags."""
    function = click.argument("data", required=False)(json_flag(function))
    return zoo.command(cls=ModelCommand)(click.argument("model")(function))


def _chosen(name: str, flags: dict[str, Any]) -> Model[Any]:
    if progress.console.is_terminal:
        from zoo.cli.compiling import explain_compiling

        explain_compiling()
    return registry.get(name, **given(registry.model_class(name), flags))


def _sampling(flags: dict[str, Any]) -> dict[str, Any]:
    if cores := Settings(cores=flags.get("cores")).cores:  # for what is printed afterwards too
        click.get_current_context().with_resource(threads.limited(cores))
    return given(Settings, flags) | {"scheduler": flags["scheduler"]}


def _loaded(path: str, topic_names: str | None) -> api.Fit:
    result = api.load(path)
    return result if topic_names is None else result.with_topic_names(topic_names)


_PICTURE_SUFFIXES = (".png", ".svg", ".pdf")
_ONE_RUN = ("sampler", "chains", "cores", "tune", "draws", "thin", "seed", "max_size")
_OUT = click.Path(dir_okay=False, path_type=Path)


@zoo.command("list")
@click.option("--tag", help="List only the models that have this tag, such as text.")
@json_flag
def list_models(*, tag: str | None, json: bool) -> None:
    """List the models."""
    infos = [registry.model_class(name).info for name in registry.names()]
    tags = sorted({name for info in infos for name in info.tags})
    if tag and tag.lower() not in tags:
        raise unknown("tag", tag, tags)
    rows = [
        {"name": info.name, "summary": info.summary, "tags": info.tags}
        for info in infos
        if not tag or tag.lower() in info.tags
    ]
    View(json=json).listing(rows, ["name", "summary", "tags"])


@zoo.command(cls=ModelCommand)
@click.argument("model")
@json_flag
def show(*, model: str, json: bool, **flags: Any) -> None:
    """Describe a model: its story, options, samplers, oracle and graph."""
    chosen = _chosen(model, flags)
    graph = chosen.build().str_repr() if chosen.info.default_data else ""
    View(json=json).model(chosen, graph)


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
    type=_OUT,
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
        api.fit, _chosen(model, flags), data, out=out, overwrite=overwrite, **_sampling(flags)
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
        partial(api.resume, path, overwrite=overwrite, **_sampling(flags)),
        View(json=json, all_rows=all_rows),
    )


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
    chosen = _chosen(model, flags)
    sampling = _sampling(flags)
    result = api.calibrate(chosen, data, replicates=replicates, full_size=full_size, **sampling)
    View(json=json).calibration(result)
    sys.exit(0 if result.calibrated else 1)


@model_command
@all_flag
def exact(*, model: str, data: str | None, json: bool, all_rows: bool, **flags: Any) -> None:
    """Compute the exact posterior, without sampling."""
    View(json=json, all_rows=all_rows).exact(api.exact(_chosen(model, flags), data))


@sampling_flags(*_ONE_RUN)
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
    keywords |= _sampling(flags)
    if problem and model:
        raise InputError("--problem names the model and the data, so give neither.")
    if problem:
        result = api.problem(problem).check(**keywords)
    else:
        result = api.check(_chosen(model, flags) if model else None, data, **keywords)
    View(json=json, all_rows=all_rows).check(result)
    sys.exit(0 if result.agrees else 1)


@zoo.command()
@click.option("--tag", help="List only the problems that have this tag, such as funnel.")
@json_flag
def problems(*, tag: str | None, json: bool) -> None:
    """List problems with exact answers, on which to test a sampler."""
    rows = [
        {"name": each.name, "model": each.model.info.name, "summary": each.summary}
        | {"tags": each.tags, "options": each.model.changed_options()}
        for each in api.problems(tag)
    ]
    View(json=json).listing(rows, ["name", "summary", "tags"])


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
    type=_OUT,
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


@sampling_flags(*_ONE_RUN)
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
    "--plot", type=_OUT, metavar="FILE", help="Draw the table in this .png, .svg or .pdf file."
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
    chosen = _chosen(model, flags)
    if plot:
        if plot.suffix.lower() not in _PICTURE_SUFFIXES:
            raise InputError(f"--plot must end in one of {', '.join(_PICTURE_SUFFIXES)}.")
        Output(plot, overwrite=overwrite).checked()
    scores = api.compare(chosen, data, over={option.strip(" -"): values}, **_sampling(flags))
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
@click.option("--out", type=_OUT, help="Write the data to this file, and not to standard output.")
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
    simulation = api.simulate(_chosen(model, flags), data, size=size, seed=seed)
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


@zoo.group("data")
def data_sets() -> None:
    """List or download data sets."""


@data_sets.command("list")
@json_flag
def list_data(*, json: bool) -> None:
    """List the data sets."""
    rows = [_described(dataset) for dataset in datasets.catalogue().values()]
    View(json=json).listing(rows, ["name", "summary", "licence", "present"])


@data_sets.command("get")
@click.argument("name")
@json_flag
def get_data(*, name: str, json: bool) -> None:
    """Print where a data set is, downloading it if need be."""
    dataset = datasets.get(name)
    location = dataset.fetch()
    if json:
        as_json(_described(dataset))
    else:
        notice(f"{dataset.origin} Licence: {dataset.licence}.")
        print(location)


def _described(dataset: datasets.DataSet) -> dict[str, Any]:
    where = {"path": str(dataset.location), "present": dataset.is_present()}
    return dataclasses.asdict(dataset) | where
