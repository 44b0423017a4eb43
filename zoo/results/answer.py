"""The oracle's answer, as users receive it."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from zoo.checks import labels
from zoo.contract import Evidence, Exact, Model


@dataclass(frozen=True, eq=False, repr=False)
class ExactAnswer:
    model: Model[Any]
    data: Any
    exact: Exact

    @property
    def log_evidence(self) -> Evidence | None:
        return self.exact.evidence

    def summary(self) -> pd.DataFrame:
        """Each quantity's exact posterior mean and sd."""
        return labels.flat_table(mean=self.exact.mean, sd=self.exact.sd)

    def findings(self) -> dict[str, pd.DataFrame]:
        return {table.key: table.frame for table in self.exact.tables}

    def __repr__(self) -> str:
        return f"Exact posterior of {self.model.info.name} ({self.exact.method})\n{self.summary()}"
