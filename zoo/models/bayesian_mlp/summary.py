"""What a fit reports: the evidence of each architecture, and the classes that they predict."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from zoo import datasets
from zoo.contract import Plots, State, Summary
from zoo.data.cases import Cases
from zoo.errors import InputError
from zoo.families.networks import averaging, checks
from zoo.families.networks.evidence import annealed
from zoo.families.networks.examples import Examples, Target, has_inputs, is_complete
from zoo.findings import Concern, Departure, Evidence, Table

_NEGLIGIBLE_WEIGHT = 0.01
_HARMLESS_DISAGREEMENT = 0.02  # as a share of the rows
_MAX_EVIDENCE_ERROR = 1.0
_DECISIVE_LEAD = 3.0
"""The best architecture is settled if it leads by this many nats, plus as many standard errors."""


class NetworkSummary(Summary[Any, Cases]):
    """Averages over weights by their draws, and over architectures by their evidence."""

    def data_groups(self, rng: np.random.Generator) -> dict[str, xr.Dataset]:
        evidences = self.model.estimate_evidences(self.data, rng)
        estimates = {
            "value": ("hidden", [evidence.value for evidence in evidences.values()]),
            "se": ("hidden", [evidence.se for evidence in evidences.values()]),
        }
        return {"evidence": xr.Dataset(estimates, {"hidden": list(evidences)})}

    def groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        """The checks come early, so that a network which is too small is not run for long."""
        examples = Examples.of(self.data)
        made = checks.of_classes(examples, self._posterior, self._evidences, rng)
        return {"predictive_checks": made}

    def last_groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        """Keep the best architecture's copy of the data alone, since `az.loo` must see only one."""
        best = max(self._evidences, key=lambda hidden: self._evidences[hidden].value)
        names = "log_likelihood", "observed_data"
        return {name: self.idata[name].dataset[[f"class_{best}"]] for name in names}

    def refit(self) -> Any:
        is_underfitted = checks.is_underfitted(self.idata["predictive_checks"].to_dataset())
        return self.model.grown(self.data) if is_underfitted else None

    def reported(self, quantities: xr.Dataset) -> xr.Dataset:
        """Return the predictions of the architectures that have any weight in the average."""
        has_weight = averaging.architecture_probabilities(self._evidences) > _NEGLIGIBLE_WEIGHT
        return quantities[["log_likelihood", "own_class"]].isel(hidden=has_weight)

    def misfit(self, departure: Departure) -> str:
        if departure.excess < _HARMLESS_DISAGREEMENT:
            return ""
        larger = min(4 * max(*self.model.architectures, 2), 64)
        advice = f"Give --hidden 0,{larger}, or --ignore columns that tell nothing."
        if self.model.prior_scale:
            advice = "Leave --prior-scale out, so that it is learned."
        return f"The network misses a pattern, so it predicts worse than it could. {advice}"

    def concerns(self) -> list[Concern]:
        """Return the evidence's error if large: a failure if it could change the architecture."""
        error = self.evidence().se
        if error <= _MAX_EVIDENCE_ERROR:
            return []
        best, *others = sorted(self._evidences.values(), key=lambda evidence: -evidence.value)
        is_settled = all(
            best.value - other.value > _DECISIVE_LEAD * (1 + np.hypot(best.se, other.se))
            for other in others
        )
        message = f"The evidence has an error of {error:.1f} nats"
        if is_settled:
            message += ", which changes no prediction; --effort lowers it."
            return [Concern(message, fails=False)]
        message += ", so another architecture may be the likeliest."
        return [Concern(f"{message} Give --effort {4 * self.model.effort:g}.", fails=True)]

    def evidence(self) -> Evidence:
        return averaging.overall_evidence(self._evidences)

    def answer(self) -> str:
        target = Target.of(self.data)
        accuracy = np.mean(self._fitted["predicted"] == target.labels)
        commonest = np.bincount(target.codes).max() / len(target.codes)
        of_accuracy = (
            f"The fit gives {accuracy:.0%} of its own rows the right {target.name}, and the "
            f"commonest class holds {commonest:.0%}; expect less of new rows."
        )
        if len(self._evidences) == 1:
            return of_accuracy
        frame = averaging.architecture_table(self._evidences).frame
        hidden = int(frame["probability"].idxmax())
        probability, error = frame.loc[hidden, ["probability", "se"]]
        units = "unit" if hidden == 1 else "units"
        return (
            f"The likeliest network has {hidden or 'no'} hidden {units} "
            f"(probability {probability:.2f} ± {error:.2f}). {of_accuracy}"
        )

    def tables(self) -> list[Table]:
        target = Target.of(self.data)
        actual = pd.Series(target.labels, name=target.name)
        confusion = pd.crosstab(actual, self._fitted["predicted"].to_numpy())
        confusion = confusion.rename_axis(columns=None).add_prefix("as ")
        note = "Columns are predictions for the fitted rows, so they flatter the model."
        return [
            averaging.architecture_table(self._evidences),
            Table("confusion", "Actual against predicted", confusion, note),
        ]

    def plots(self) -> Plots:
        from zoo.families.networks import plots

        target = Target.of(self.data)
        columns = _probability_columns(target)
        return {
            "architectures": lambda: plots.architectures(self._evidences),
            "predictions": lambda: plots.predictions(target, self._fitted[columns].to_numpy(float)),
        }

    def predict(self, new: Any, rng: np.random.Generator) -> pd.DataFrame:
        """Return class probabilities of new rows; with none, of the fitted rows."""
        rows = self.data
        if new is not None:
            rows = self.model.reader.read_new(datasets.resolve(new), self.data)
        if not has_inputs(rows).any():
            raise InputError("Every new row lacks an input.")
        table = self._predictions(rows)
        table.attrs["note"] = (
            "Estimated probabilities, averaged over weights and architectures, with their largest "
            "Monte Carlo error. A row that lacks an input gets none."
        )
        complete = is_complete(rows)
        if complete.any():
            is_right = table["predicted"] == Target.of(rows).labels
            table.attrs["accuracy"] = is_right[complete].mean()
        return table

    @property
    def _posterior(self) -> xr.Dataset:
        return self.idata["posterior"].to_dataset()

    @cached_property
    def _evidences(self) -> averaging.Evidences:
        rows = self.idata["evidence"].to_dataset().to_dataframe().itertuples()
        return {hidden: annealed(value, se) for hidden, value, se in rows}

    @cached_property
    def _fitted(self) -> pd.DataFrame:
        return self._predictions(self.data)

    def _predictions(self, rows: Cases) -> pd.DataFrame:
        target = Target.of(rows)
        probabilities, errors = averaging.class_probabilities(
            Examples.of(rows), self._posterior, self._evidences
        )
        columns = {
            "predicted": np.array(target.classes)[probabilities.argmax(axis=1)],
            **dict(zip(_probability_columns(target), probabilities.T, strict=True)),
            "mcse": errors.max(axis=1),
        }
        table = pd.DataFrame(columns, pd.Index(rows.rows, name="row"))
        return table.where(np.tile(has_inputs(rows)[:, None], table.shape[1]))


def _probability_columns(target: Target) -> list[str]:
    return [f"P({name})" for name in target.classes]
