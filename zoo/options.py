"""Options: dataclass fields whose type and help serve Python, the command line and `zoo show`."""

import dataclasses
import os
import re
from functools import cache
from pathlib import Path
from typing import Annotated, Any, get_type_hints

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from zoo.errors import InputError, legible


def option(default: Any, help: str, *, metavar: str = "VALUE", repeatable: bool = False) -> Any:
    """Declare an option. A repeatable one is a tuple whose flag is given once for each item."""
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


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Converts every field to its declared type, so flags can be passed on as they were typed."""

    @classmethod
    @cache
    def _adapters(cls) -> dict[str, TypeAdapter[Any]]:
        hints = get_type_hints(cls, include_extras=True)
        return {field.name: TypeAdapter(hints[field.name]) for field in dataclasses.fields(cls)}

    def __post_init__(self) -> None:
        for name, adapter in self._adapters().items():
            given = getattr(self, name)
            try:
                object.__setattr__(self, name, adapter.validate_python(given))
            except ValidationError as error:
                reason = error.errors()[0]["msg"].removeprefix("Value error, ")
                raise InputError(f"{flag(name)} cannot be {given!r}. {reason}.") from None

    def options(self) -> dict[str, Any]:
        """The options as JSON values, from which the constructor makes an equal object."""
        return {
            name: adapter.dump_python(getattr(self, name), mode="json")
            for name, adapter in self._adapters().items()
        }

    def is_inline(self, text: str) -> bool:
        """Say whether text that was given in place of a file is the content itself."""
        return False

    def options_to_share(self) -> dict[str, Any]:
        """Return `options`, with each file known by its name alone."""
        shared = self.options()
        for field in dataclasses.fields(self):
            metavar, value = field.metadata.get("metavar", ""), getattr(self, field.name)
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
