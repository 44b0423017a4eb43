"""Options: dataclass fields whose type and help serve Python, the command line and `zoo show`."""

import dataclasses
import os
import re
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self, get_type_hints

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from zoo.errors import InputError, legible


def option(default: Any, help: str, *, metavar: str = "VALUE", repeatable: bool = False) -> Any:
    """Declare an option: a field of an `Options` that is both a keyword and a flag.

    Parameters
    ----------
    default
        Its value if it is not given.
    help
        Whole sentences that a user can follow without reading any other option's.
    metavar
        What stands for the value in the help. With FILE or DATA in it, a saved fit keeps the file's
        name without its folders.
    repeatable
        The option is a tuple, and its flag is given once for each item.
    """
    metadata = {"help": help, "metavar": metavar, "repeatable": repeatable}
    return dataclasses.field(default=default, metadata=metadata)


def _as_items(value: Any) -> Any:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",")]
    return [value] if isinstance(value, int | float) else value


def _as_several(value: Any) -> Any:
    return [] if value is None else [value] if isinstance(value, str | os.PathLike) else value


Finite = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Concentration = Annotated[float, Field(ge=1e-12, le=1e20, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1)]
Natural = Annotated[int, Field(ge=0)]
type Items[T] = Annotated[tuple[T, ...], BeforeValidator(_as_items), Field(min_length=1)]
"""A tuple, given as a sequence, as one value, or as text with commas."""
type Repeated[T] = Annotated[tuple[T, ...], BeforeValidator(_as_several)]
"""A tuple, given as a sequence or as one value."""


def as_typed(value: Any) -> str:
    """Return an option's value as it is written after its flag."""
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)


def flag(name: str) -> str:
    """Return the command-line flag for an option's name."""
    return "--" + name.replace("_", "-")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """A frozen dataclass whose fields are options, made with `option`.

    Each is converted to its declared type, so flags can be passed on as they were typed. A field
    whose default is itself an `Options`, such as a model's reader, is a part: its options are
    given and listed beside the others.
    """

    @classmethod
    @cache
    def _parts(cls) -> dict[str, "Options"]:
        fields = dataclasses.fields(cls)
        return {field.name: field.default for field in fields if isinstance(field.default, Options)}

    @classmethod
    def option_fields(cls) -> dict[str, dataclasses.Field[Any]]:
        """Return the field of every option by name: its own, and then those of its parts."""
        fields = {f.name: f for f in dataclasses.fields(cls) if f.name not in cls._parts()}
        for part in cls._parts().values():
            fields |= part.option_fields()
        return fields

    def with_options(self, **options: Any) -> Self:
        """Return a copy with these options changed, be they its own or a part's."""
        for name in self._parts():
            part = getattr(self, name)
            changes = {key: options.pop(key) for key in part.option_fields() if key in options}
            options[name] = part.with_options(**changes) if changes else part
        return dataclasses.replace(self, **options)

    def option_values(self) -> dict[str, Any]:
        """Return the value of every option by name."""
        values = {name: getattr(self, name) for name in self._adapters()}
        for name in self._parts():
            values |= getattr(self, name).option_values()
        return values

    def changed_options(self) -> dict[str, Any]:
        """Return the options that differ from their defaults."""
        fields = self.option_fields()
        values = self.option_values()
        return {name: value for name, value in values.items() if value != fields[name].default}

    @classmethod
    @cache
    def _adapters(cls) -> dict[str, TypeAdapter[Any]]:
        hints = get_type_hints(cls, include_extras=True)
        names = [field.name for field in dataclasses.fields(cls) if field.name not in cls._parts()]
        return {name: TypeAdapter(hints[name]) for name in names}

    def __post_init__(self) -> None:
        for name, adapter in self._adapters().items():
            given = getattr(self, name)
            try:
                object.__setattr__(self, name, adapter.validate_python(given))
            except ValidationError as error:
                reason = error.errors()[0]["msg"].removeprefix("Value error, ")
                raise InputError(f"{flag(name)} cannot be {given!r}. {reason}.") from None

    def options(self) -> dict[str, Any]:
        """Return the options as JSON values, from which `with_options` makes an equal object."""
        values = {
            name: adapter.dump_python(getattr(self, name), mode="json")
            for name, adapter in self._adapters().items()
        }
        for name in self._parts():
            values |= getattr(self, name).options()
        return values

    def is_inline(self, text: str) -> bool:
        """Say whether text that was given in place of a file is the content itself."""
        return any(getattr(self, name).is_inline(text) for name in self._parts())

    def options_to_share(self) -> dict[str, Any]:
        """Return `options`, with each file known by its name alone."""
        shared = self.options()
        values = self.option_values()
        for field in self.option_fields().values():
            metavar = field.metadata.get("metavar", "")
            value = values[field.name]
            if not re.search("FILE|DATA", metavar):
                continue
            if isinstance(value, str | Path):
                shared[field.name] = self._without_folders(value, metavar)
            elif value and field.metadata["repeatable"]:
                shared[field.name] = [self._without_folders(file, metavar) for file in value]
        return shared

    def _without_folders(self, file: str | Path, metavar: str) -> str:
        keywords = [word for word in metavar.split("|") if word.islower()]
        if isinstance(file, str) and (file in keywords or self.is_inline(file)):
            return file
        name = legible(Path(file).name)
        return f"./{name}" if name in keywords else name  # a file called none is still a file
