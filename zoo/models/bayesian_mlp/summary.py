"""Averaging over weights and architectures, and the tables that report it."""

import logging
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp, softmax

from zoo import datasets
from zoo.contract import Plots, State, Summary
from zoo.data.cases import Cases
from zoo.errors import InputError
from zoo.findings import Concern, Evidence, Table
from zoo.models.bayesian_mlp import checks
from zoo.models.bayesian_mlp.evidence import DESCRIPTION
from zoo.models.bayesian_mlp.network import Examples, log_probabilities, of_own_class
from zoo.numerics.draws import batch_error, batches, evenly_spaced, pooled

_ROWS_WATCHED = 6
_DRAWS_AVERAGED = 1000
_MAX_ERROR, _DECISIVE = 1.0, 3.0


class NetworkSummary(Summary[Any, Cases]):
    @cached_property
    def evidences(self) -> dict[int, Evidence]:
        rows = self.idata["evidence"].to_dataset().to_dataframe().itertuples()
        return {hidden: Evidence(value, se, *DESCRIPTION) for hidden, value, se in rows}

    def groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        """Return the evidences, the checks, and the observations of the best architecture alone."""
        found = self.model.estimates(self.data, rng)
        best = [f"class_{max(found, key=lambda hidden: found[hidden].value)}"]
        columns = {k: ("hidden", [getattr(e, k) for e in found.values()]) for k in ("value", "se")}
        groups = {
            name: self.idata[name].dataset[best] for name in ("log_likelihood", "observed_data")
        }
        by_share = dict(zip(found, shares(found), strict=True))
        groups["predictive_checks"] = checks.of_classes(
            Examples.of(self.data), self.idata["posterior"].to_dataset(), by_share, rng
        )
        return groups | {"evidence": xr.Dataset(columns, {"hidden": list(found)})}

    def evidence(self) -> Evidence:
        return overall(self.evidences)

    def answer(self) -> str:
        (name, classes), actual = target(self.data), self.data.codes[:, -1]
        right = np.mean(self._fitted["predicted"] == np.array(classes)[actual])
        text = (
            f"The fit gives {right:.0%} of its own rows the right {name}, and the commonest class "
            f"holds {np.bincount(actual).max() / len(actual):.0%}; expect less of new rows."
        )
        if len(self.evidences) == 1:
            return text
        frame = architectures(self.evidences).frame
        hidden = int(frame["probability"].idxmax())
        chance, error = frame.loc[hidden, ["probability", "se"]]
        return (
            f"The likeliest network has {hidden or 'no'} hidden unit{'s' * (hidden != 1)} "
            f"(probability {chance:.2f} ± {error:.2f}). {text}"
        )

    def refit(self) -> Any:
        if not checks.is_underfitted(self.idata["predictive_checks"].to_dataset()):
            return None
        if larger := self.model.grown(self.data):
            message = f"The network underfits: starting again, with {larger.hidden[-1]} units."
            logging.getLogger("zoo").warning(message)
        return larger

    def concerns(self) -> list[Concern]:
        """Return the evidence's error if large: a failure if it could change the architecture."""
        if (error := self.evidence().se) <= _MAX_ERROR:
            return []
        best, *others = sorted(self.evidences.values(), key=lambda each: -each.value)
        is_settled = all(
            best.value - each.value > _DECISIVE * (1 + np.hypot(best.se, each.se))
            for each in others
        )
        message = f"The evidence has an error of {error:.1f} nats"
        if is_settled:
            return [Concern(f"{message}, which changes no prediction; --effort lowers it.", False)]
        return [Concern(f"{message}. Raise --effort.", True)]

    def tables(self) -> list[Table]:
        name, classes = target(self.data)
        actual = pd.Series(np.array(classes)[self.data.codes[:, -1]], name=name)
        confusion = pd.crosstab(actual, self._fitted["predicted"].to_numpy())
        note = "Columns are predictions for the fitted rows, so they flatter the model."
        frame = confusion.rename_axis(columns=None).add_prefix("as ")
        return [
            architectures(self.evidences),
            Table("confusion", "Actual against predicted", frame, note),
        ]

    def plots(self) -> Plots:
        from zoo.models.bayesian_mlp import plots

        return {
            "architectures": lambda: plots.architectures(self.evidences),
            "predictions": lambda: plots.predictions(self.data, self._fitted),
        }

    @cached_property
    def _fitted(self) -> pd.DataFrame:
        return self._predictions(self.data)

    def _predictions(self, rows: Cases) -> pd.DataFrame:
        classes, posterior = target(rows)[1], self.idata["posterior"].to_dataset()
        chances, errors = class_probabilities(Examples.of(rows), posterior, self.evidences)
        columns = {f"P({label})": column for label, column in zip(classes, chances.T, strict=True)}
        columns = {"predicted": np.array(classes)[chances.argmax(axis=1)], **columns}
        table = pd.DataFrame(
            columns | {"mcse": errors.max(axis=1)}, pd.Index(rows.rows, name="row")
        )
        return table.where(np.tile(has_inputs(rows)[:, None], table.shape[1]))

    def predict(self, new: Any, rng: np.random.Generator) -> pd.DataFrame:
        """Return class probabilities of new rows; with none, of the fitted rows."""
        rows = (
            self.data
            if new is None
            else self.model.reader.read_new(datasets.resolve(new), self.data)
        )
        table, known = self._predictions(rows), has_inputs(rows) & (rows.codes[:, -1] >= 0)
        if not has_inputs(rows).any():
            raise InputError("Every new row lacks an input.")
        table.attrs["note"] = (
            "Estimated chances, averaged over weights and architectures, with their largest Monte "
            "Carlo error. A row that lacks an input gets none."
        )
        if known.any():
            actual = np.array(target(self.data)[1])[rows.codes[:, -1]]
            table.attrs["accuracy"] = (table["predicted"] == actual)[known].mean()
        return table


def has_inputs(data: Cases) -> np.ndarray:
    return ~np.isnan(data.values).any(axis=1) & (data.codes[:, :-1] >= 0).all(axis=1)


def target(data: Cases) -> tuple[str, tuple[str, ...]]:
    """Its name and its classes."""
    return list(data.levels.items())[-1]


def summarise(examples: Examples, logs: np.ndarray) -> np.ndarray:
    """The log likelihood, then the chance that a few rows get their own class."""
    own = of_own_class(examples, logs)
    watched = np.exp(own[..., evenly_spaced(own.shape[-1], _ROWS_WATCHED)])
    return np.concatenate([own.sum(axis=-1, keepdims=True), watched], axis=-1)


def labelled(
    data: Cases, figures: dict[int, np.ndarray], first: tuple[str, ...] = ()
) -> xr.Dataset:
    """Each architecture's summary as named quantities."""
    stacked = np.stack(list(figures.values()), axis=-2)
    rows = [data.rows[row] for row in evenly_spaced(len(data.rows), _ROWS_WATCHED)]
    return xr.Dataset(
        {
            "log_likelihood": ((*first, "hidden"), stacked[..., 0]),
            "own_class": ((*first, "hidden", "row"), stacked[..., 1:]),
        },
        coords={"hidden": list(figures), "row": rows},
    )


def shares(evidences: dict[int, Evidence]) -> np.ndarray:
    return softmax([each.value for each in evidences.values()])


def overall(evidences: dict[int, Evidence]) -> Evidence:
    """With every architecture equally likely beforehand."""
    each = list(evidences.values())
    value = logsumexp([one.value for one in each]) - np.log(len(each))
    se = np.linalg.norm(shares(evidences) * [one.se for one in each])
    return Evidence(float(value), float(se), each[0].method, each[0].of)


def architectures(evidences: dict[int, Evidence]) -> Table:
    weights, errors = shares(evidences), np.array([each.se for each in evidences.values()])
    slopes = np.diag(weights) - np.outer(weights, weights)
    columns = {"log_evidence": list(evidences.values()), "probability": weights}
    frame = pd.DataFrame(columns, pd.Index(evidences, name="hidden"))
    frame["se"] = np.linalg.norm(slopes * errors, axis=1)
    note = "Estimates with standard errors; the architectures are equally likely beforehand."
    return Table("architectures", "Architectures, by hidden units", frame, note)


def class_probabilities(
    examples: Examples, posterior: xr.Dataset, evidences: dict[int, Evidence]
) -> tuple[np.ndarray, np.ndarray]:
    """By row and class, with the Monte Carlo error of the weights and of the evidences together."""
    means, errors = [], []
    for hidden in evidences:
        weights = pooled(posterior[f"weights_{hidden}"])
        weights = weights[evenly_spaced(len(weights), _DRAWS_AVERAGED)]
        runs = [
            np.mean([np.exp(log_probabilities(examples, hidden, w)) for w in weights[run]], axis=0)
            for run in batches(len(weights))
        ]
        means.append(np.mean(runs, axis=0))
        errors.append(batch_error(run - means[-1] for run in runs))
    weights = shares(evidences)[:, None, None]
    mean = (weights * means).sum(axis=0)
    from_evidence = (means - mean) * np.array([e.se for e in evidences.values()])[:, None, None]
    return mean, np.sqrt((weights**2 * (np.square(errors) + from_evidence**2)).sum(axis=0))
