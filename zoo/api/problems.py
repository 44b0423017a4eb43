"""Named problems with exact answers, on which to test any sampler."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from zoo import registry
from zoo.api import basics, checking
from zoo.api.catalogue import CATALOGUE, TAGS
from zoo.contract import Model
from zoo.errors import unknown
from zoo.results.answer import ExactAnswer

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """A model with its options, and data that its oracle can reach.

    Attributes
    ----------
    name, summary
        What users type, and one line on what it is.
    tags
        What makes it hard.
    model, source
        The model, and what its data are read from.
    """

    name: str
    summary: str
    tags: tuple[str, ...]
    model: Model[Any]
    source: Any

    @cached_property
    def data(self) -> Any:
        """The data, as the model has read them."""
        return self.model.search(self.model.prepare(self.source))

    @cached_property
    def exact(self) -> ExactAnswer:
        """The exact posterior, as `zoo.exact` gives it."""
        return basics.exact(self.model, self.data)

    def build(self) -> "pm.Model":
        """Return the PyMC model."""
        return self.model.build(self.data)

    def check(self, **keywords: Any) -> checking.Check:
        """Run `zoo.check` on this problem, with keywords such as `sampler` or `posterior`."""
        result = checking.check(self.model, self.data, **keywords)
        return result._replace(runs=[run._replace(case=self.name) for run in result.runs])

    def __repr__(self) -> str:
        return self.name


def problems(tag: str | None = None) -> list[Problem]:
    """Return the catalogue of problems, or those that have a tag, such as "funnel"."""
    if tag is not None and tag not in TAGS:
        raise unknown("tag", tag, TAGS)
    return [problem(name) for name, entry in CATALOGUE.items() if tag in (None, *entry.tags)]


@cache
def problem(name: str) -> Problem:
    """Return the problem of that name."""
    if name not in CATALOGUE:
        raise unknown("problem", name, CATALOGUE)
    entry = CATALOGUE[name]
    model = registry.get(entry.model, **entry.options)
    return Problem(name, entry.summary, entry.tags, model, entry.source)
