"""A small neural network for classifying rows, averaged over its weights and its size."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field

from zoo.contract import Case, Fitter, Hyperparameters, Info, Model, Sampler, Schedule, State
from zoo.data.records.columns import RecordOptions
from zoo.data.records.records import Records
from zoo.errors import InputError, listed
from zoo.findings import Evidence, Exact, Score
from zoo.models.bayesian_mlp import evidence, exact, network, summary
from zoo.models.bayesian_mlp.network import Examples, log_probabilities
from zoo.models.bayesian_mlp.summary import NetworkSummary, has_inputs, labelled, summarise, target
from zoo.options import Items, option
from zoo.support import tasks

_TARGET_NAMES = {"class", "label", "target"}
_MAX_WORK = 2_000_000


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
    )
    summary = NetworkSummary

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
        grid = self.read_grid(source)
        guesses = [column for column in grid.columns if column.name.casefold() in _TARGET_NAMES]
        words = [column for column in grid.columns if not column.holds_numbers]
        guesses = guesses or [c for c in words if c.repeats and not c.is_remarks] or words
        if self.target is None and len(guesses) != 1:
            raise InputError("Which column is to be predicted? Give --target.")
        data = self.read_columns(grid, last=grid.column(self.target or guesses[0].name))
        name, classes = target(data)
        if len(classes) < 2 or not Examples.of(data).inputs.size:
            raise InputError(f"{name!r} needs at least two classes, and another column as input.")
        if not (whole := has_inputs(data) & (data.codes[:, -1] >= 0)).any():
            raise InputError("Every row has a missing cell; leave columns out with --ignore.")
        gaps = [data.rows[row] for row in np.flatnonzero(~whole).tolist()]
        notes = [f"Left out rows with missing cells: {listed(gaps)}."] * bool(gaps)
        notes.append(f"Predicting {name!r}.")
        return replace(data.select(np.flatnonzero(whole)), notes=(*data.notes, *notes))

    def hyperparameters(self, data: Records) -> dict[str, float]:
        return {"prior_scale": self.prior_scale}

    def declare(self, data: Records, hyper: Hyperparameters) -> None:
        import pymc as pm

        model, examples, scale = pm.modelcontext(None), Examples.of(data), hyper("prior_scale")
        model.add_coord("row", data.rows)
        for hidden in self.hidden:
            model.add_coord(f"weight_{hidden}", range(network.size(examples, hidden)))
            weights = pm.Normal(f"weights_{hidden}", 0, scale, dims=f"weight_{hidden}")
            scores = network.scores(examples, hidden, weights, pm.math.tanh)
            pm.Categorical(f"class_{hidden}", logit_p=scores, observed=examples.classes, dims="row")

    def quantities(self, data: Records, idata: xr.DataTree) -> xr.Dataset:
        examples, figures = Examples.of(data), {}
        for hidden in self.hidden:
            weights = idata["posterior"].dataset[f"weights_{hidden}"].values
            runs = np.array_split(weights, 1 + weights.shape[1] // 20, axis=1)
            parts = [summarise(examples, log_probabilities(examples, hidden, run)) for run in runs]
            figures[hidden] = np.concatenate(parts, axis=1)
        return labelled(data, figures, ("chain", "draw"))

    def with_observations(self, like: Records, drawn: State) -> Records | None:
        if np.ptp(classes := drawn[f"class_{self.hidden[-1]}"]) == 0:
            return None  # one class alone could not be read back
        return replace(like, codes=np.column_stack([like.codes[:, :-1], classes]))

    def _weights(self, data: Records) -> int:
        return sum(network.size(Examples.of(data), hidden) for hidden in self.hidden)

    def schedule(self, data: Records, sampler: Sampler) -> Schedule:
        if (work := len(data.rows) * self._weights(data)) > _MAX_WORK:
            raise InputError(
                f"Rows times weights make {work:,}, and the limit is {_MAX_WORK:,}. Use fewer "
                "rows, --columns or --hidden units."
            )
        return Schedule() if len(data.rows) <= exact.MAX_ROWS else Schedule(500, 500)

    def estimates(self, data: Records, rng: np.random.Generator) -> dict[int, Evidence]:
        seed, estimate = int(rng.integers(2**63)), partial(evidence.estimate, Examples.of(data))
        calls = [
            partial(estimate, h, self.prior_scale, self.effort, [seed, h]) for h in self.hidden
        ]
        return dict(zip(self.hidden, tasks.run(calls, "Weighing"), strict=True))

    def exact(self, data: Records) -> Exact:
        examples = Examples.of(data)
        answers = {
            h: exact.posterior(examples, h, self.prior_scale, partial(summarise, examples))
            for h in self.hidden
        }
        evidences = {hidden: answer.evidence for hidden, answer in answers.items()}
        return Exact(
            mean=labelled(data, {hidden: answer.mean for hidden, answer in answers.items()}),
            sd=labelled(data, {hidden: answer.sd for hidden, answer in answers.items()}),
            evidence=summary.overall(evidences),
            method=evidences[self.hidden[0]].method,
            error=max(answer.error for answer in answers.values()),
            tables=(summary.architectures(evidences),),
        )

    def exact_is_quick(self, data: Records) -> bool:
        return len(data.rows) <= exact.MAX_ROWS // 2

    def score(self, data: Records, rng: np.random.Generator, fit: Fitter) -> Score:
        self.schedule(data, "nuts")
        found = summary.overall(self.estimates(data, rng))
        return Score(found.value, found.se, found.method)

    def calibration_design(self, data: Records, full_size: bool) -> tuple["BayesianMLP", Records]:
        """Return the largest architecture alone, since data come from only one."""
        return replace(self, hidden=self.hidden[-1:]), data if full_size else data.reduced()

    @classmethod
    def cases(cls) -> list[Case]:
        tiny = pd.DataFrame({"x": [-1.5, -0.4, 0.1, 0.6, 1.8], "label": list("abbba")})
        return [Case("five points", cls(hidden=(0, 2)), tiny)]


MODEL = BayesianMLP
