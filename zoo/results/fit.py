"""A fitted model: its options, data and draws, and what can be asked of them."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from zoo.checks import labels
from zoo.checks.agreement import FALSE_ALARM_RATE, Agreement, agreement
from zoo.checks.diagnostics import Diagnosis, diagnose
from zoo.contract import Concern, Evidence, Exact, Model, Table
from zoo.data import datasets
from zoo.errors import InputError, NoExactAnswer, listed
from zoo.inference.settings import Settings
from zoo.results import storage
from zoo.results.files import check_writable, spreadsheet_csv, write_atomically
from zoo.results.formatting import HEADINGS

if TYPE_CHECKING:
    from zoo.support.drawing import Pictures


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    model: Model[Any]
    data: Any
    settings: Settings
    idata: xr.DataTree

    @cached_property
    def quantities(self) -> xr.Dataset:
        """Draws of the quantities that are diagnosed and checked."""
        return self.model.quantities(self.data, self.idata)

    @cached_property
    def quick_exact(self) -> Exact | None:
        """The oracle's answer, where it costs next to nothing."""
        with suppress(NoExactAnswer):
            if self.model.exact_is_quick(self.data):
                return self.model.exact(self.data)
        return None

    @cached_property
    def log_evidence(self) -> Evidence | None:
        exact = self.quick_exact
        return exact.evidence if exact else self.model.evidence(self.data, self.idata)

    @cached_property
    def tables(self) -> list[Table]:
        return self.model.findings(self.data, self.idata)

    @cached_property
    def _diagnosis(self) -> Diagnosis:
        stats = self.idata.children.get("sample_stats")
        divergences = int(stats["diverging"].sum()) if stats and "diverging" in stats else 0
        concerns, drawn = self.model.concerns(self.data, self.idata), self.quantities.sizes
        if (drawn["chain"], drawn["draw"]) != (self.settings.chains, self.settings.draws):
            message = f"The run was interrupted: it has {drawn['chain']} x {drawn['draw']:,} draws."
            concerns = [Concern(message, fails=True), *concerns]
        return diagnose(self.quantities, divergences, concerns)

    def diagnose(self) -> Diagnosis:
        """The verdict on convergence, and what to do if it is bad."""
        return self._diagnosis

    def summary(self) -> pd.DataFrame:
        """Each quantity's estimates and diagnostics, with its exact values where they are quick."""
        table = self.diagnose().table.copy()
        if averages := self.model.averages(self.data, self.idata):
            averaged = labels.flat_table(**averages._asdict()).assign(status="averaged")
            table = pd.concat([table, averaged])
        if exact := self.quick_exact:
            truth = labels.flat_table(exact_mean=exact.mean, exact_sd=exact.sd)
            table = table.assign(**truth[~truth.index.duplicated(keep=False)].reindex(table.index))
        return table

    def summary_table(self) -> Table:
        note = "Estimates from the draws; mcse is the Monte Carlo error of the mean."
        if self.quick_exact:
            note += f" The exact mean is by {self.quick_exact.method}."
        columns = ["mean", "exact_mean", "sd", "lower", "upper", "mcse", "ess", "r_hat"]
        shown = self.summary().filter(columns).rename(columns=HEADINGS)
        return Table("summary", "Posterior", shown, note, rows_shown=16)

    def findings(self) -> dict[str, pd.DataFrame]:
        """The model's own tables, by name."""
        return {table.key: table.frame for table in self.tables}

    def check(self, false_alarm_rate: float = FALSE_ALARM_RATE) -> Agreement:
        """Compare the draws with the oracle; raises `NoExactAnswer` if the data are beyond it."""
        exact = self.quick_exact or self.model.exact(self.data)
        return agreement(self.quantities, exact, false_alarm_rate)

    def predict(self, new: Any = None) -> pd.DataFrame:
        """The posterior predictive for new data; `attrs["note"]` explains the columns."""
        rng = np.random.default_rng(self.settings.seed)
        return self.model.predict(self.data, self.idata, datasets.locate(new), rng)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file, which `zoo.load` and plain ArviZ both open."""
        storage.write(self.idata, Path(path))

    def export(self, folder: str | os.PathLike[str], overwrite: bool = False) -> list[Path]:
        """Write the summary and the findings as CSV, with any other files the model offers."""
        folder = Path(folder).expanduser()
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None
        tables = {"summary": self.summary(), **self.findings()}
        files: dict[str, pd.DataFrame | str] = {f"{key}.csv": t for key, t in tables.items()}
        files |= {"verdict.txt": f"{self.diagnose()}\n"} | self.model.exports(self.data, self.idata)
        contents = {
            folder / name: (each if isinstance(each, str) else spreadsheet_csv(each)).encode()
            for name, each in files.items()
        }
        clashes = [p.name for p, new in contents.items() if p.is_file() and p.read_bytes() != new]
        if clashes and not overwrite:
            raise InputError(
                f"{folder} already has {listed(clashes)}; use another, or --overwrite."
            )
        for path, content in contents.items():
            write_atomically(path, content)
        return list(contents)

    def plot(self, *names: str) -> "Pictures":
        """Matplotlib figures by name: the named ones, or all that this fit has."""
        from zoo.results import plots
        from zoo.support.drawing import Pictures

        makers = self.model.plots(self.data, self.idata)
        if "exact_mean" in (summary := self.summary()) and summary["ess"].notna().any():
            makers["exact"] = lambda: plots.against_exact(summary)
        makers |= plots.chain_plots(self.quantities, self.diagnose())
        makers["graph"] = lambda: plots.graph(self.model.declare(self.data))
        return Pictures.drawn(makers, names)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML page that needs nothing else."""
        from zoo.results.pages import report

        write_atomically(check_writable(path), report(self).encode())

    @property
    def title(self) -> str:
        settings = self.settings
        drawn = f"{settings.chains} x {settings.draws:,} draws"
        return f"{self.model.info.name} by {settings.sampler}: {drawn}, seed {settings.seed}"

    def __repr__(self) -> str:
        return f"{self.title}\n{self.diagnose()}"

    def _repr_html_(self) -> str:
        from zoo.results.pages import for_notebook

        return for_notebook(
            title=self.title,
            description=self.data.describe(),
            diagnosis=self.diagnose(),
            tables=[self.summary_table(), *self.tables],
            evidence=self.log_evidence,
        )
