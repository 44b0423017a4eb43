"""Gathers a fit's verdict from the model's own concerns and from each check."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd
import xarray as xr

from zoo.checks import convergence, labels, predictive, sensitivity
from zoo.checks.diagnostics import Diagnosis
from zoo.contract import Schedule, Summary
from zoo.findings import Concern

CUT_SHORT = "zoo_cut_short"
"""The attribute of a fit that its time limit ended: "warm-up" or "draws", where it was."""


@dataclass(frozen=True, eq=False)
class Judge:
    """Judges one fit, in two steps, so that a run can ask of its draws before it has the rest.

    Attributes
    ----------
    summary, quantities
        What the model makes of the fit, and the draws that are diagnosed.
    planned
        The length that the run was to have.
    can_resume
        Whether its sampler can carry on from a saved fit.
    """

    summary: Summary[Any, Any]
    quantities: xr.Dataset
    planned: Schedule
    can_resume: bool

    @cached_property
    def reported(self) -> xr.Dataset:
        """Draws of what the answer rests on."""
        return self.summary.reported(self.quantities)

    @cached_property
    def of_draws(self) -> Diagnosis:
        """The verdict as far as it goes without the groups that are added when a run has ended."""
        table = self._table()
        stats = self._group("sample_stats")
        divergences = int(stats["diverging"].sum()) if stats and "diverging" in stats else 0
        of_the_model = self.summary.concerns()
        is_futile = any(concern.fails and concern.longer_helps is False for concern in of_the_model)
        on_chains = convergence.concerns(
            table,
            self._reached,
            advise_longer=not is_futile,
            independent=self.summary.has_independent_draws(),
        )
        concerns = [
            *self._on_ending_early(),
            *on_chains,
            *self._on_divergences(divergences),
            *of_the_model,
        ]
        return Diagnosis(table, divergences, concerns)

    @cached_property
    def whole(self) -> Diagnosis:
        """The verdict on a finished fit."""
        summary = self.summary
        concerns = [*self.of_draws.concerns, *summary.last_concerns()]
        answers = self.reported.drop_vars(summary.model.monitors, errors="ignore")
        if answers and (log_priors := self._group("scaled_priors")):
            concerns += sensitivity.concerns(answers, log_priors, summary)
        if checks := self._group("predictive_checks"):
            concerns += predictive.concerns(checks, summary.misfit)
        return replace(self.of_draws, concerns=concerns, answer=summary.answer())

    def _group(self, name: str) -> xr.Dataset | None:
        idata = self.summary.idata
        return idata[name].to_dataset() if name in idata.children else None

    def _table(self) -> pd.DataFrame:
        independent = self.summary.has_independent_draws()
        table = convergence.table(self.quantities, independent=independent)
        if others := self.reported.drop_vars(list(self.quantities), errors="ignore"):
            counts = (of.sizes["chain"] * of.sizes["draw"] for of in (others, self.quantities))
            needed = convergence.ess_needed(*counts)
            table = pd.concat([convergence.table(others, needed=needed), table])
        return table.assign(reported=table.index.isin(labels.names(self.reported)))

    @property
    def _reached(self) -> Schedule:
        sizes = self.summary.idata["posterior"].sizes
        return self.planned._replace(chains=sizes["chain"], draws=sizes["draw"])

    def _on_ending_early(self) -> list[Concern]:
        """Draws from after the warm-up are judged as any others are, however few."""
        drawn, asked = (f"{of.chains} x {of.draws:,} draws" for of in (self._reached, self.planned))
        stage = self.summary.idata.attrs.get(CUT_SHORT)
        remedy = "Fit again with a larger --max-minutes, or with none."
        if self.can_resume:
            remedy = "If it was saved, `zoo resume` finishes it."
        if stage == "warm-up":
            message = (
                f"The run was cut short by --max-minutes before its warm-up ended, so its {drawn} "
                f"may be far from the posterior. {remedy}"
            )
        elif stage:
            message = f"The run was cut short by --max-minutes, at {drawn} of {asked}. {remedy}"
        elif drawn != asked:
            message = f"The run was interrupted: it has {drawn}."
        else:
            return []
        return [Concern(message, fails=True, bears_on_answer=stage == "warm-up")]

    def _on_divergences(self, count: int) -> list[Concern]:
        if not count:
            return []
        remedy = f"--tune {4 * max(self.planned.tune, 250)}"
        if self.summary.model.kernel and not self.can_resume:
            remedy = "--sampler gibbs"
        message = (
            f"NUTS diverged in {count:,} draws, so it may have missed part of the posterior, and "
            f"the intervals may be too narrow. Try {remedy}."
        )
        return [Concern(message, fails=True)]
