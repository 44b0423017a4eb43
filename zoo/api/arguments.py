"""What the functions' arguments may be."""

from typing import Any

from zoo import registry
from zoo.contract import Model
from zoo.errors import unknown
from zoo.inference.settings import Settings

type ModelOrName = Model[Any] | str


def as_model(model: ModelOrName) -> Model[Any]:
    """Return the model, or the one of that name with its default options."""
    return registry.get(model) if isinstance(model, str) else model


def as_settings(given: dict[str, Any]) -> Settings:
    """Return the settings for these keywords, with a seed, or refuse one that is misspelt."""
    known = [name for name, field in Settings.option_fields().items() if field.metadata]
    for name in given.keys() - known:
        raise unknown("sampling option", name, known)
    return Settings(**given).seeded()
