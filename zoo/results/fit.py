"""A fitted model: its options, data and draws, and what can be asked of them."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from zoo import datasets
from zoo.checks import labels, predictive
from zoo.checks.agreement import FALSE_ALARM_RATE, Agreement, agreement
from zoo.checks.diagnostics import Diagnosis
from zoo.checks.judge import Judge
from zoo.contract import Model, Summary
from zoo.errors import InputError, NoExactAnswer
from zoo.findings import Evidence, Exact, Table
from zoo.inference.settings import Settings
from zoo.numerics.draws import pooled
from zoo.results.formatting import HEADINGS, spreadsheet_csv
from zoo.storage import locks, replacing, saved_fit
from zoo.storage.files import UNMARKED, Kind, Output

if TYPE_CHECKING:
    from zoo.drawing import Pictures

_MAX_GIGABYTES_DRAWN = 8


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted model. `zoo.fit`, `zoo.resume` and `zoo.load` return one.

    Attributes
    ----------
    model
        The model, with its options.
    data
        The data, as they were read.
    settings
        The sampler, the run's length and its seed.
    idata
        The draws and all that is saved with them, as an xarray DataTree that ArviZ takes.
    path
        The file that it was loaded from, if it was.
    """

    model: Model[Any]
    data: Any
    settings: Settings
    idata: xr.DataTree
    path: Path | None = None

    @cached_property
    def quantities(self) -> xr.Dataset:
        """Draws of the quantities that are diagnosed and checked."""
        return self.model.quantities(self.data, self.idata)

    @cached_property
    def summarised(self) -> Summary[Any, Any]:
        """What the model makes of the draws."""
        return self.model.summary(self.model, self.data, self.idata)

    @cached_property
    def quick_exact(self) -> Exact | None:
        """The oracle's answer, where it costs next to nothing."""
        with suppress(NoExactAnswer):
            if (oracle := self.model.oracle_for(self.data)).is_quick():
                return oracle.exact()
        return None

    @cached_property
    def log_evidence(self) -> Evidence | None:
        """The log marginal likelihood with its error: exact if that is quick, or an estimate."""
        return self.quick_exact.evidence if self.quick_exact else self.summarised.evidence()

    def _group(self, name: str) -> xr.Dataset | None:
        return self.idata[name].to_dataset() if name in self.idata.children else None

    @cached_property
    def tables(self) -> list[Table]:
        """The model's own tables, and then any predictive checks."""
        checks = self._group("predictive_checks")
        return self.summarised.tables() + ([predictive.table(checks)] if checks else [])

    def all_tables(self) -> list[Table]:
        """Return the model's own tables, then the quantities, then the predictive checks."""
        tables = [*self.tables, self.summary_table()]
        return sorted(tables, key=lambda table: table.key == "predictive_checks")

    @property
    def _drawn(self) -> str:
        sizes = self.idata["posterior"].sizes
        return f"{sizes['chain']} x {sizes['draw']:,} draws"

    @cached_property
    def judge(self) -> Judge:
        """What makes the verdict."""
        can_resume = self.settings.sampler == "gibbs"
        return Judge(self.summarised, self.quantities, self.settings.schedule, can_resume)

    def diagnose(self) -> Diagnosis:
        """Return the verdict: whether the answer is `reportable` and, if not, what would help."""
        return self.judge.whole

    @property
    def reportable(self) -> bool | None:
        """Whether the answer can be reported as it stands; None if that cannot be told."""
        return self.diagnose().reportable

    def draws(self, count: int = 100) -> xr.DataTree:
        """Return that many joint draws of every free variable, from all the chains, as one chain.

        PyMC redraws from the prior whatever a trace lacks, so this is what to hand it.
        """
        from zoo.inference.assembly import as_posterior
        from zoo.inference.graph import Graph

        graph = Graph(self.model, self.data)
        posterior = self.idata["posterior"].dataset
        gigabytes = 8e-9 * count * sum(map(graph.size, graph.free))
        if not (count >= 1 and gigabytes <= _MAX_GIGABYTES_DRAWN):
            raise InputError(
                f"Ask for at least one draw, and at most {_MAX_GIGABYTES_DRAWN} GB of them."
            )
        if all(name in posterior for name in graph.free):
            picks = np.linspace(0, posterior.sizes["chain"] * posterior.sizes["draw"] - 1, count)
            drawn = {name: pooled(posterior[name])[picks.astype(int)] for name in graph.free}
        else:
            drawn = self.summarised.draws(count, np.random.default_rng(self.settings.seed))
        variables = graph.inside({name: drawn[name] for name in graph.free})
        observed = graph.labelled(graph.observed)
        return xr.DataTree.from_dict(
            {"posterior": as_posterior(graph, [variables]), "observed_data": observed}
        )

    def summary(self) -> pd.DataFrame:
        """Return a row for each quantity, such as `beta[black]`.

        Returns
        -------
        DataFrame
            `mean`, `sd`, and the central 95% interval from `lower` to `upper`; the diagnostics
            `mcse`, `ess`, `ess_tail`, `r_hat` and `status`; whether it is `reported`, so that the
            answer rests on it; and `exact_mean` and `exact_sd` where the oracle is quick.
        """
        table = self.diagnose().table.copy()
        if averages := self.summarised.averages():
            averaged = labels.flat_table(**averages._asdict())
            table = pd.concat([table, averaged.assign(status="averaged", reported=False)])
        if exact := self.quick_exact:
            truth = labels.flat_table(exact_mean=exact.mean, exact_sd=exact.sd)
            table = table.assign(**truth[~truth.index.duplicated(keep=False)].reindex(table.index))
        return table

    def summary_table(self) -> Table:
        """Return the main columns of `summary`, as they are printed."""
        note = "Estimates from the draws; mcse is the Monte Carlo error of the mean."
        if self.quick_exact:
            note += f" The exact mean is by {self.quick_exact.method}."
        columns = ["mean", "exact_mean", "sd", "lower", "upper", "mcse", "ess", "r_hat"]
        shown = self.summary().filter(columns).rename(columns=HEADINGS)
        return Table("summary", "Posterior", shown, note, rows_shown=16)

    def findings(self) -> dict[str, pd.DataFrame]:
        """Return the model's own tables, by name."""
        return {table.key: table.plain() for table in self.tables}

    def with_topic_names(self, names: Any) -> "Fit":
        """Return this fit with your names for its topics, in its tables, pictures and files.

        Parameters
        ----------
        names
            A dict by topic number, a list, a table with the columns `topic` and `name`, or a text
            file with a line for each topic. A topic with no name keeps its FREX words.
        """
        idata = self.idata.copy()
        with datasets.watching() as inputs:
            for name, group in self.summarised.with_topic_names(names).items():
                idata[name] = group
        data = replace(self.data, inputs=(*self.data.inputs, *inputs))
        return replace(self, data=data, idata=idata)

    def check(self, false_alarm_rate: float = FALSE_ALARM_RATE) -> Agreement:
        """Compare the draws with the oracle; raises `NoExactAnswer` if the data are beyond it."""
        exact = self.quick_exact or self.model.oracle_for(self.data).exact()
        return agreement(self.quantities, exact, false_alarm_rate)

    def predict(self, new: Any = None, *, forced_choice: bool = False) -> pd.DataFrame:
        """Return the posterior predictive.

        Parameters
        ----------
        new
            New data, in any form that the model reads. Each model's page says what None gives.
        forced_choice
            For `word-learning`: take each row as a test trial, scored from the training alone.

        Returns
        -------
        DataFrame
            `attrs["note"]` explains the columns.
        """
        if forced_choice:
            return self.summarised.forced_choice(datasets.locate(new))
        rng = np.random.default_rng(self.settings.seed)
        return self.summarised.predict(datasets.locate(new), rng)

    def _output(self, path: str | os.PathLike[str], kind: Kind, *, overwrite: bool) -> Output:
        return Output(Path(path), kind, overwrite, (*self.data.inputs, *filter(None, [self.path])))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write one netCDF file, which `zoo.load` and plain ArviZ both open.

        Without `overwrite`, it replaces only a finished fit of the same model and data.
        """
        run = replacing.unfinished_run(self.idata, self.settings) or self.settings
        kind = replacing.fit_of(self.model, self.data, run)
        with locks.claimed(Path(path)), saved_fit.encoded(self.idata) as content:
            Output(Path(path), kind, overwrite, self.data.inputs).write(content)

    def export(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> list[Path]:
        """Write the summary and the findings as CSV, with any other files that the model offers.

        Parameters
        ----------
        folder
            It is made if it is missing.
        overwrite
            Replace files of the same names. Without it, nothing is written if one would change.

        Returns
        -------
        list of Path
            The files that were written.
        """
        folder = Path(folder).expanduser()
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None
        tables = {"summary": self.summary(), **self.findings()}
        files: dict[str, pd.DataFrame | str] = {f"{key}.csv": tables[key] for key in tables}
        files |= {"verdict.txt": f"{self.diagnose()}\n"} | self.summarised.exports()
        outputs = {}
        for name, content in files.items():
            text = content if isinstance(content, str) else spreadsheet_csv(content)
            outputs[self._output(folder / name, UNMARKED, overwrite=overwrite)] = text.encode()
        for output, encoded in outputs.items():  # nothing is written unless all can be
            output.checked(encoded)
        return [output.write(encoded) for output, encoded in outputs.items()]

    def plot(self, *names: str) -> "Pictures":
        """Return Matplotlib figures by name: the named ones, or all that this fit has."""
        from zoo.drawing import Pictures
        from zoo.inference.graph import Graph
        from zoo.results import plates, plots

        makers = self.summarised.plots()
        summary = self.summary()
        if "exact_mean" in summary and summary["ess"].notna().any():
            makers["exact"] = lambda: plots.against_exact(summary)
        makers |= plots.chain_plots(self.quantities, self.judge.reported, self.diagnose())
        if (info := self.model.info).plates:
            makers["plates"] = lambda: plates.diagram(info.name, info.plates)
        makers["graph"] = lambda: plots.graph(Graph(self.model, self.data).built)
        return Pictures.drawn(makers, names)

    def report(
        self, path: str | os.PathLike[str], *, overwrite: bool = False, excerpts: bool = False
    ) -> None:
        """Write the verdict, findings and pictures as one HTML page that needs nothing else.

        Parameters
        ----------
        path
            The file to write.
        overwrite
            Replace any file but an input. Without it, only an earlier report is replaced.
        excerpts
            Quote the beginnings of documents, which a report otherwise keeps private.
        """
        from zoo.results import pages

        output = self._output(path, pages.REPORT, overwrite=overwrite)
        output.checked()
        page = pages.report(
            model=self.model,
            data=self.data,
            settings=self.settings,
            diagnosis=self.diagnose(),
            evidence=self.log_evidence,
            tables=self.all_tables() if excerpts else pages.without_excerpts(self.all_tables()),
            pictures=self.plot(),
            versions=saved_fit.versions_of(self.idata),
        )
        output.write(page.encode())

    @property
    def title(self) -> str:
        """The model, the sampler, the number of draws and the seed, in a line."""
        settings = self.settings
        return f"{self.model.info.name} by {settings.sampler}: {self._drawn}, seed {settings.seed}"

    def __repr__(self) -> str:
        return f"{self.diagnose()}\n\n{self.title}"

    def _repr_html_(self) -> str:
        from zoo.results.pages import for_notebook

        return for_notebook(
            title=self.title,
            description=self.data.describe(),
            diagnosis=self.diagnose(),
            tables=self.all_tables(),
            evidence=self.log_evidence,
        )
