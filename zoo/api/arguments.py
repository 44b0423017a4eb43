"""What the functions' arguments may be."""

import dataclasses
from typing import Any

from zoo import registry
from zoo.contract import Model
from zoo.errors import unknown
from zoo.inference.settings import Settings

type ModelOrName = Model[Any] | str


def as_model(model: ModelOrName) -> Model[Any]:
    return registry.get(model) if isinstance(model, str) else model


def as_settings(given: dict[str, Any]) -> Settings:
    known = [field.name for field in dataclasses.fields(Settings) if field.metadata]
    for name in given.keys() - known:
        raise unknown("sampling option", name, known)
    return Settings(**given).seeded()
