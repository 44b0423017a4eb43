"""The `zoo` group, and the flags and arguments that its commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from zoo import registry
from zoo.cli.flags import ModelCommand, given
from zoo.cli.printing import notice
from zoo.contract import Model
from zoo.errors import InputError
from zoo.inference.settings import Settings
from zoo.runtime import threads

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
saved_fit = click.argument("path", metavar="FIT")
OPTIONS_OF_ONE_RUN = ("sampler", "chains", "cores", "tune", "draws", "thin", "seed", "max_size")
OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)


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


def chosen_model(name: str, flags: dict[str, Any]) -> Model[Any]:
    """Return the named model, with those of its options that were given."""
    return registry.get(name, **given(registry.model_class(name), flags))


def sampling_keywords(flags: dict[str, Any]) -> dict[str, Any]:
    """Return the sampling flags that were given, as the Python functions take them."""
    if cores := Settings(cores=flags.get("cores")).cores:  # for what is printed afterwards too
        click.get_current_context().with_resource(threads.limited(cores))
    return given(Settings, flags) | {"scheduler": flags["scheduler"]}
