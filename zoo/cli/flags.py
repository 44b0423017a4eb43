"""Turns the fields of an options dataclass into flags, including those of the chosen model."""

import dataclasses
from collections.abc import Callable, Collection
from typing import Any

import click

from zoo import registry
from zoo.inference.settings import Settings
from zoo.options import Options, flag


def flags_of(cls: type[Options], only: Collection[str] | None = None) -> list[click.Option]:
    """Return flags that pass their text on unparsed, and None when they are not given."""
    fields = cls.option_fields().values()
    wanted = [field for field in fields if field.metadata and (only is None or field.name in only)]
    return [made for field in wanted for made in _flags(field)]


def _flags(field: dataclasses.Field[Any]) -> list[click.Option]:
    """A metavar in brackets is of a value that may be left out, and its flag may be negated."""
    metavar = field.metadata["metavar"]
    if not metavar.startswith("["):
        return [_flag(field)]
    name = flag(field.name)
    with_value = {"is_flag": False, "flag_value": "true", "metavar": metavar}
    return [
        click.Option([name, field.name], help=field.metadata["help"], default=None, **with_value),
        click.Option([flag(f"no_{field.name}")], is_flag=True, help=f"Turn {name} off."),
    ]


def _flag(field: dataclasses.Field[Any]) -> click.Option:
    name = flag(field.name)
    help = field.metadata["help"]
    kind = {"metavar": field.metadata["metavar"]}
    if field.type == bool | None:
        name = f"{name}/{flag(f'no_{field.name}')}"
        kind = {}
    elif isinstance(field.default, bool):
        kind = {"is_flag": True}
    elif field.metadata["repeatable"]:
        kind["multiple"] = True
    elif field.default is not None:
        default = field.default if isinstance(field.default, tuple) else [field.default]
        help += f" [default: {','.join(map(str, default))}]"
    return click.Option([name, field.name], help=help, default=None, **kind)


def given(cls: type[Options], values: dict[str, Any]) -> dict[str, Any]:
    """Return the options of `cls` that were set on the command line."""
    names = cls.option_fields()
    chosen = {name: values[name] for name in names if values.get(name) not in (None, ())}
    negated = [name for name in names if f"no_{name}" not in names and values.get(f"no_{name}")]
    return chosen | dict.fromkeys(negated, False)


def sampling_flags(*only: str) -> Callable[[click.Command], click.Command]:
    """Return a decorator that gives a command these sampling flags, or all of them."""

    def add(command: click.Command) -> click.Command:
        command.params += flags_of(Settings, only or None)
        return command

    return add


class ModelCommand(click.Command):
    """A command that also takes the options of the model named among its arguments."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        name = next((arg for arg in args if arg in registry.names()), None)
        if name is None and args and not args[0].startswith("-"):
            name = args[0]  # misspelt: say so before its flags are called unknown
        ctx.meta["model_flags"] = flags_of(registry.model_class(name)) if name else []
        return super().parse_args(ctx, args)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*ctx.meta.get("model_flags", []), *super().get_params(ctx)]
