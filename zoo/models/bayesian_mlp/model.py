"""A small neural network for classifying rows, averaged over its weights and its size."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field

from zoo.blocks.draws import evenly_spaced, thinned_for_pointwise
from zoo.contract import (
    Case,
    Concern,
    Draws,
    Evidence,
    Exact,
    Fitter,
    Info,
    Model,
    Plots,
    Probes,
    Sampler,
    Schedule,
    Score,
    Simulation,
    State,
    Table,
)
from zoo.data import datasets
from zoo.data.counts.counts import numbered
from zoo.data.records.columns import RecordOptions, grid_of
from zoo.data.records.records import Records
from zoo.data.tables.numbers import holds_numbers
from zoo.errors import InputError, listed
from zoo.models.bayesian_mlp import averaging, evidence, exact, network
from zoo.models.bayesian_mlp.network import Examples, log_probabilities, of_own_class
from zoo.options import Items, option
from zoo.support import tasks

if TYPE_CHECKING:
    import pymc as pm

_TARGET_NAMES = {"class", "label", "target"}
_MAX_WORK = 2_000_000
_MAX_ERROR = 1.0
_ROWS_CALIBRATED = 20


@dataclass(frozen=True, kw_only=True)
class BayesianMLP(RecordOptions, Model[Records]):
    info = Info(
        name="bayesian-mlp",
        summary="Classify rows with a small network, averaged over its weights and its size.",
        story=(
            "Inputs x are standardised. With H hidden units, or none, each row's class\n"
            "is drawn as below. The graph holds one such network for each H, each with\n"
            "its own copy of the data; they are then weighed by their evidence.\n\n"
            "    W, b, w, c ~ Normal(0, prior_scale)\n"
            "    class      ~ Categorical(softmax(w tanh(W x + b) + c))"
        ),
        oracle=f"Importance sampling from the prior, for up to {exact.MAX_ROWS} rows.",
        tags=("tables", "classification", "model-selection"),
        references=("Neal (1996), Bayesian Learning for Neural Networks.",),
        default_data="penguin-species",
        samplers=("nuts",),
    )
    data_type = Records

    target: str | None = option(
        None, "The column to predict; by default the only one of words.", metavar="COLUMN"
    )
    hidden: Items[Annotated[int, Field(ge=0, le=64)]] = option(
        (0, 2, 4), "The numbers of hidden units to average over.", metavar="H,H"
    )
    prior_scale: Annotated[float, Field(ge=0.01, le=100)] = option(
        1.0, "The prior sd of every weight.", metavar="SD"
    )
    effort: Annotated[float, Field(ge=0.01, le=1000)] = option(
        1.0, "Scales the work spent on estimating each evidence.", metavar="TIMES"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "hidden", tuple(sorted(set(self.hidden))))

    def read(self, source: Any) -> Records:
        grid = grid_of(source)
        guesses = [column for column in grid.columns if column.name.casefold() in _TARGET_NAMES]
        guesses = guesses or [column for column in grid.columns if not holds_numbers(column)]
        if self.target is None and len(guesses) != 1:
            raise InputError("Which column is to be predicted? Give --target.")
        data = self.read_columns(grid, last=grid.column(self.target or guesses[0].name))
        name, classes = averaging.target(data)
        if len(classes) < 2 or not Examples.of(data).inputs.size:
            raise InputError(f"{name!r} needs at least two classes, and another column as input.")
        if not (whole := _has_inputs(data) & (data.codes[:, -1] >= 0)).any():
            raise InputError("Every row has a missing cell; leave columns out with --ignore.")
        gaps = [data.rows[row] for row in np.flatnonzero(~whole).tolist()]
        notes = [f"Left out rows with missing cells: {listed(gaps)}."] * bool(gaps)
        notes.append(f"Predicting {name!r}.")
        return replace(data.select(np.flatnonzero(whole)), notes=(*data.notes, *notes))

    def declare(self, data: Records) -> pm.Model:
        import pymc as pm

        examples = Examples.of(data)
        with pm.Model(coords={"row": data.rows}) as model:
            for hidden in self.hidden:
                model.add_coord(f"weight_{hidden}", range(network.size(examples, hidden)))
                weights = pm.Normal(
                    f"weights_{hidden}", 0, self.prior_scale, dims=f"weight_{hidden}"
                )
                scores = network.scores(examples, hidden, weights, pm.math.tanh)
                pm.Categorical(
                    f"class_{hidden}", logit_p=scores, observed=examples.classes, dims="row"
                )
        return model

    def _weights(self, data: Records) -> int:
        return sum(network.size(Examples.of(data), hidden) for hidden in self.hidden)

    def schedule(self, data: Records, sampler: Sampler) -> Schedule:
        if (work := len(data.rows) * self._weights(data)) > _MAX_WORK:
            raise InputError(
                f"Rows times weights make {work:,}, and the limit is {_MAX_WORK:,}. Use fewer "
                "rows, --columns or --hidden units."
            )
        return Schedule() if len(data.rows) <= exact.MAX_ROWS else Schedule(500, 500)

    def chain_bytes(self, data: Records, sampler: Sampler, draws: int) -> int:
        return 8 * draws * self._weights(data)

    def _estimates(self, data: Records, rng: np.random.Generator) -> dict[int, Evidence]:
        seed, estimate = int(rng.integers(2**63)), partial(evidence.estimate, Examples.of(data))
        calls = [
            partial(estimate, h, self.prior_scale, self.effort, [seed, h]) for h in self.hidden
        ]
        return dict(zip(self.hidden, tasks.run(calls, "Weighing"), strict=True))

    def _by_draw(
        self, data: Records, posterior: xr.Dataset, hidden: int, reduce: Callable[..., np.ndarray]
    ) -> np.ndarray:
        examples, weights = Examples.of(data), posterior[f"weights_{hidden}"].values
        return np.array(
            [
                [reduce(examples, log_probabilities(examples, hidden, w)) for w in chain]
                for chain in weights
            ]
        )

    def complete(
        self, data: Records, draws: Draws, rng: np.random.Generator
    ) -> dict[str, xr.Dataset]:
        found, posterior = self._estimates(data, rng), draws.posterior
        figures = {h: self._by_draw(data, posterior, h, averaging.summarise) for h in self.hidden}
        some, best = (
            thinned_for_pointwise(posterior, len(data.rows)),
            max(found, key=lambda h: found[h].value),
        )
        pointwise = ("chain", "draw", "row"), self._by_draw(data, some, best, of_own_class)
        estimates = {
            "value": [e.value for e in found.values()],
            "se": [e.se for e in found.values()],
        }
        return {
            "posterior": posterior.merge(averaging.labelled(data, figures, ("chain", "draw"))),
            "log_likelihood": xr.Dataset(
                {f"class_{best}": pointwise},
                coords={"chain": some["chain"], "draw": some["draw"], "row": list(data.rows)},
            ),
            "evidence": xr.Dataset(
                {k: ("hidden", v) for k, v in estimates.items()}, {"hidden": list(found)}
            ),
        }

    def evidences(self, idata: xr.DataTree) -> dict[int, Evidence]:
        rows = idata["evidence"].to_dataset().to_dataframe().itertuples()
        return {hidden: Evidence(value, se, *evidence.DESCRIPTION) for hidden, value, se in rows}

    def quantities(self, data: Records, idata: xr.DataTree) -> xr.Dataset:
        return idata["posterior"].to_dataset()[["log_likelihood", "own_class"]]

    def concerns(self, data: Records, idata: xr.DataTree) -> list[Concern]:
        if (error := self.evidence(data, idata).se) <= _MAX_ERROR:
            return []
        return [
            Concern(f"The evidence has an error of {error:.1f} nats. Raise --effort.", fails=True)
        ]

    def findings(self, data: Records, idata: xr.DataTree) -> list[Table]:
        name, classes = averaging.target(data)
        actual = pd.Series(np.array(classes)[data.codes[:, -1]], name=name)
        confusion = pd.crosstab(actual, self._predictions(data, idata)["predicted"].to_numpy())
        note = "Columns are predictions for the fitted rows, so they flatter the model."
        return [
            averaging.architectures(self.evidences(idata)),
            Table(
                "confusion",
                "Actual against predicted",
                confusion.rename_axis(columns=None).add_prefix("as "),
                note,
            ),
        ]

    def plots(self, data: Records, idata: xr.DataTree) -> Plots:
        from zoo.models.bayesian_mlp import plots

        return {
            "architectures": lambda: plots.architectures(self.evidences(idata)),
            "predictions": lambda: plots.predictions(data, self._predictions(data, idata)),
        }

    def evidence(self, data: Records, idata: xr.DataTree) -> Evidence:
        return averaging.overall(self.evidences(idata))

    def exact(self, data: Records) -> Exact:
        examples = Examples.of(data)
        summarise = partial(averaging.summarise, examples)
        answers = {
            h: exact.posterior(examples, h, self.prior_scale, summarise) for h in self.hidden
        }
        evidences = {hidden: answer.evidence for hidden, answer in answers.items()}
        return Exact(
            mean=averaging.labelled(
                data, {hidden: answer.mean for hidden, answer in answers.items()}
            ),
            sd=averaging.labelled(data, {hidden: answer.sd for hidden, answer in answers.items()}),
            evidence=averaging.overall(evidences),
            method=evidences[self.hidden[0]].method,
            error=max(answer.error for answer in answers.values()),
            tables=(averaging.architectures(evidences),),
        )

    def exact_is_quick(self, data: Records) -> bool:
        return len(data.rows) <= exact.MAX_ROWS // 2

    def score(self, data: Records, rng: np.random.Generator, fit: Fitter) -> Score:
        self.schedule(data, "nuts")
        found = averaging.overall(self._estimates(data, rng))
        return Score(found.value, found.se, found.method)

    def simulate(
        self, like: Records, rng: np.random.Generator, size: int | None
    ) -> Simulation[Records]:
        """New classes for the same inputs, from one of the architectures."""
        if size:
            like = replace(like.select(np.arange(size) % len(like.rows)), rows=numbered(size))
        examples, hidden = Examples.of(like), int(rng.choice(self.hidden))
        weights = rng.normal(0, self.prior_scale, network.size(examples, hidden))
        logs = log_probabilities(examples, hidden, weights)
        classes = (logs + rng.gumbel(size=logs.shape)).argmax(axis=1)
        data = replace(like, codes=np.column_stack([like.codes[:, :-1], classes]), notes=())
        truth = averaging.labelled(data, {hidden: averaging.summarise(Examples.of(data), logs)})
        return Simulation(data, truth, {f"weights_{hidden}": weights})

    def design(self, data: Records, full_size: bool) -> tuple[Model[Records], Records]:
        """The largest architecture alone, since data come from only one."""
        few = data if full_size else data.select(evenly_spaced(len(data.rows), _ROWS_CALIBRATED))
        return replace(self, hidden=self.hidden[-1:]), few

    def probes(self, data: Records, variables: State, rng: np.random.Generator) -> Probes:
        examples, weights = Examples.of(data), variables[f"weights_{self.hidden[-1]}"]
        logs = log_probabilities(examples, self.hidden[-1], weights)
        first = f"P({averaging.target(data)[1][0]})[{data.rows[0]}]"
        total = of_own_class(examples, logs).sum()
        return {first: logs[0, 0], "weight_norm": weights @ weights, "log_likelihood": total}

    def _predictions(self, rows: Records, idata: xr.DataTree) -> pd.DataFrame:
        classes, posterior = averaging.target(rows)[1], idata["posterior"].to_dataset()
        chances, errors = averaging.class_probabilities(
            Examples.of(rows), posterior, self.evidences(idata)
        )
        columns = {f"P({label})": column for label, column in zip(classes, chances.T, strict=True)}
        columns = {"predicted": np.array(classes)[chances.argmax(axis=1)], **columns}
        table = pd.DataFrame(
            columns | {"mcse": errors.max(axis=1)}, pd.Index(rows.rows, name="row")
        )
        return table.where(np.tile(_has_inputs(rows)[:, None], table.shape[1]))

    def predict(
        self, data: Records, idata: xr.DataTree, new: Any, rng: np.random.Generator
    ) -> pd.DataFrame:
        """Class probabilities of new rows; with none, of the fitted rows."""
        rows = data if new is None else self.read_new(datasets.resolve(new), data)
        table, known = self._predictions(rows, idata), _has_inputs(rows) & (rows.codes[:, -1] >= 0)
        if not _has_inputs(rows).any():
            raise InputError("Every new row lacks an input.")
        table.attrs["note"] = (
            "Estimated chances, averaged over weights and architectures, with their largest Monte "
            "Carlo error. A row that lacks an input gets none."
        )
        if known.any():
            actual = np.array(averaging.target(data)[1])[rows.codes[:, -1]]
            table.attrs["accuracy"] = (table["predicted"] == actual)[known].mean()
        return table

    @classmethod
    def cases(cls) -> list[Case]:
        tiny = pd.DataFrame({"x": [-1.5, -0.4, 0.1, 0.6, 1.8], "label": list("abbba")})
        return [Case("five points", cls(hidden=(0, 2)), tiny)]


def _has_inputs(data: Records) -> np.ndarray:
    return ~np.isnan(data.values).any(axis=1) & (data.codes[:, :-1] >= 0).all(axis=1)


MODEL = BayesianMLP
