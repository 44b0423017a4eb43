"""The oracle's answer, as users receive it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from zoo.checks import labels
from zoo.contract import Model
from zoo.errors import InputError, NoExactAnswer
from zoo.findings import Evidence, Exact, Table


@dataclass(frozen=True, eq=False, repr=False)
class ExactAnswer:
    """The exact posterior of a model on some data. `zoo.exact` returns one."""

    model: Model[Any]
    data: Any
    exact: Exact

    @property
    def log_evidence(self) -> Evidence | None:
        """The log marginal likelihood with its error, if the oracle gives it."""
        return self.exact.evidence

    def summary(self) -> pd.DataFrame:
        """Return each quantity's exact posterior mean and sd."""
        return labels.flat_table(mean=self.exact.mean, sd=self.exact.sd)

    def draws(self, count: int = 4000, seed: int | None = None) -> xr.DataTree:
        """Return independent draws from the exact posterior, as one chain.

        Raises
        ------
        NoExactAnswer
            Unless the graph has one free variable, whose posterior has a closed form.
        """
        from zoo.inference.graph import Graph

        if count < 1:
            raise InputError("The number of draws must be 1 or more.")
        graph = Graph(self.model, self.data)
        name, *others = graph.free
        distribution = None if others else self.exact.distributions.get(name)
        values = distribution.draws(count, np.random.default_rng(seed)) if distribution else None
        if values is None:
            raise NoExactAnswer(
                f"The posterior of {', '.join(graph.free)} has no closed form to draw from. Sample "
                "it with `zoo fit`."
            )
        values = values.reshape(1, count, *graph.shape(name)).astype(graph.built[name].dtype)
        posterior = graph.labelled(graph.inside({name: values}), ("chain", "draw"))
        return xr.DataTree.from_dict({"posterior": posterior})

    def summary_table(self) -> Table:
        """Return `summary` as it is printed, with no more digits than are right."""
        error = self.exact.error
        note = f"By {self.exact.method}"
        note += f"; numerical error about {error:.0e} of each sd." if error else "."
        digits = 7 if error < 1e-4 else 3
        shown = self.summary().map(lambda value: f"{value:.{digits}g}")
        return Table("summary", "Exact posterior", shown, note, rows_shown=24)

    def _repr_html_(self) -> str:
        from zoo.results.pages import for_notebook

        tables = [self.summary_table(), *self.exact.tables]
        about = {"title": self.model.info.name, "description": self.data.describe()}
        return for_notebook(tables=tables, evidence=self.log_evidence, **about)

    def findings(self) -> dict[str, pd.DataFrame]:
        """Return the oracle's own tables, by name."""
        return {table.key: table.plain() for table in self.exact.tables}

    def __repr__(self) -> str:
        return f"Exact posterior of {self.model.info.name} ({self.exact.method})\n{self.summary()}"
