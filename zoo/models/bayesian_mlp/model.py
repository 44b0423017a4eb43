"""A small neural network for classifying rows, averaged over its weights and its size."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field

from zoo.contract import (
    Case,
    Fitter,
    Hyperparameter,
    Hyperparameters,
    Info,
    Model,
    Sampler,
    Schedule,
    State,
)
from zoo.contract.unconverted import Unconverted
from zoo.data.cases import Cases
from zoo.errors import InputError, listed
from zoo.findings import Evidence, Exact, Score
from zoo.models.bayesian_mlp import evidence, network, oracle, summary
from zoo.models.bayesian_mlp.kernel import NetworkKernel
from zoo.models.bayesian_mlp.network import Examples, log_probabilities
from zoo.models.bayesian_mlp.summary import NetworkSummary, has_inputs, labelled, summarise, target
from zoo.options import Items, option
from zoo.priors import Prior, Priors
from zoo.readers.cases.reader import CaseReader
from zoo.runtime import tasks

SCALE_PRIOR = Prior("exponential", (0.25,))
_FIRST_HIDDEN, _GROWN_HIDDEN = (0, 8), (0, 32)
_TARGET_NAMES = {"class", "label", "target"}
_MAX_WORK = 3_000_000
_WORK_A_DRAW = 50_000


@dataclass(frozen=True, kw_only=True)
class BayesianMLP(Unconverted, Model[Cases]):
    info = Info(
        name="bayesian-mlp",
        summary="Classify rows with a small network, averaged over its weights and its size.",
        story=(
            "Inputs x are standardised. With H hidden units, or none, each row's class\n"
            "is drawn as below. The graph holds one such network for each H, each with\n"
            "its own scales and copy of the data; they are weighed by their evidence.\n\n"
            f"    prior_scale[layer] ~ {SCALE_PRIOR}\n"
            "    W, b               ~ Normal(0, prior_scale[hidden])\n"
            "    w, c               ~ Normal(0, prior_scale[output])\n"
            "    class              ~ Categorical(softmax(w tanh(W x + b) + c))"
        ),
        tags=("tables", "classification", "model-selection"),
        references=("Neal (1996), Bayesian Learning for Neural Networks.",),
        default_data="penguin-species",
    )
    oracle_description = f"Importance sampling from the prior, for up to {oracle.MAX_ROWS} rows."
    summary = NetworkSummary
    # Labels without noise pull against any prior of the scales; what matters is the predictions.
    monitors = ("log_likelihood", "prior_scale", "log_prior_scale")

    reader: CaseReader = CaseReader()
    target: str | None = option(
        None, "The column to predict; by default the only one of words.", metavar="COLUMN"
    )
    hidden: Items[Annotated[int, Field(ge=0, le=64)]] | None = option(
        None,
        "The numbers of hidden units to average over; by default 0,8, or 0,32 if those underfit.",
        metavar="H,H",
    )
    prior_scale: Annotated[float, Field(ge=0.01, le=100)] | None = option(
        None, "Fix the prior sd of every weight; by default each layer's is learned.", metavar="SD"
    )
    effort: Annotated[float, Field(ge=0.01, le=1000)] = option(
        1.0, "Scales the work spent on estimating each evidence.", metavar="TIMES"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hidden is not None:
            object.__setattr__(self, "hidden", tuple(sorted(set(self.hidden))))

    @property
    def architectures(self) -> tuple[int, ...]:
        return self.hidden or _FIRST_HIDDEN

    @property
    def layers(self) -> list[str]:
        return [layer for hidden in self.architectures for layer in network.layers(hidden)]

    def read(self, source: Any) -> Cases:
        grid = self.reader.read_grid(source)
        guesses = [column for column in grid.columns if column.name.casefold() in _TARGET_NAMES]
        words = [column for column in grid.columns if not column.holds_numbers]
        guesses = guesses or [c for c in words if c.repeats and not c.is_remarks] or words
        if self.target is None and len(guesses) != 1:
            raise InputError("Which column is to be predicted? Give --target.")
        data = self.reader.read_columns(grid, last=grid.column(self.target or guesses[0].name))
        name, classes = target(data)
        if len(classes) < 2 or not Examples.of(data).inputs.size:
            raise InputError(f"{name!r} needs at least two classes, and another column as input.")
        if not (whole := has_inputs(data) & (data.codes[:, -1] >= 0)).any():
            raise InputError("Every row has a missing cell; leave columns out with --ignore.")
        gaps = [data.rows[row] for row in np.flatnonzero(~whole).tolist()]
        notes = [f"Left out rows with missing cells: {listed(gaps)}."] * bool(gaps)
        notes.append(f"Predicting {name!r}.")
        return replace(data.select(np.flatnonzero(whole)), notes=(*data.notes, *notes))

    def coords(self, data: Cases) -> dict[str, Any]:
        return {"row": data.rows, "layer": self.layers}

    def hyperparameters(self, data: Cases) -> dict[str, Hyperparameter]:
        return {
            "prior_scale": Hyperparameter(
                self.prior_scale or SCALE_PRIOR, dims=("layer",), in_kernel=True
            )
        }

    def declare(self, data: Cases, hyper: Hyperparameters) -> None:
        import pymc as pm
        import pytensor.tensor as pt

        from zoo.models.bayesian_mlp.transform import Standardised

        model, examples = pm.modelcontext(None), Examples.of(data)
        scales = hyper("prior_scale")
        transform = Standardised() if self._variables_behind(scales, model) else None
        scales = scales * pt.ones(len(self.layers))
        for hidden, places in network.by_architecture(
            range(len(self.layers)), self.architectures
        ).items():
            model.add_coord(f"weight_{hidden}", range(network.size(examples, hidden)))
            sd = scales[places[network.layer_of_weights(examples, hidden)]]
            weights = pm.Normal(
                f"weights_{hidden}", 0, sd, dims=f"weight_{hidden}", default_transform=transform
            )
            scores = network.scores(examples, hidden, weights, pm.math.tanh)
            pm.Categorical(f"class_{hidden}", logit_p=scores, observed=examples.classes, dims="row")

    def _variables_behind(self, scales: Any, model: Any) -> set[Any]:
        """Return them, refusing any that architectures share: it would see the data many times."""
        from pytensor.graph.traversal import ancestors

        from zoo.runtime.interpreting import shape_of

        variables = set(ancestors([scales])) & set(model.root.free_RVs)
        for variable in variables:
            if len(self.architectures) > 1 and shape_of(variable) != (len(self.layers),):
                raise InputError(
                    f"{variable.name!r} would count the data once for each architecture. Give one "
                    f"number as `hidden`, or a variable for each layer: {', '.join(self.layers)}."
                )
        return variables

    def quantities(self, data: Cases, idata: xr.DataTree) -> xr.Dataset:
        examples, posterior, figures = Examples.of(data), idata["posterior"].to_dataset(), {}
        for hidden in self.architectures:
            weights = posterior[f"weights_{hidden}"].values
            runs = np.array_split(weights, 1 + weights.shape[1] // 20, axis=1)
            parts = [summarise(examples, log_probabilities(examples, hidden, run)) for run in runs]
            figures[hidden] = np.concatenate(parts, axis=1)
        found = labelled(data, figures, ("chain", "draw"))
        return found.assign(self.learned_draws(data, posterior, "prior_scale"))

    def with_observations(self, like: Cases, drawn: State) -> Cases | None:
        if np.ptp(classes := drawn[f"class_{self.architectures[-1]}"]) == 0:
            return None  # one class alone could not be read back
        return replace(like, codes=np.column_stack([like.codes[:, :-1], classes]))

    def make_kernel(self, data: Cases, priors: Priors) -> NetworkKernel:
        return NetworkKernel(Examples.of(data), self.architectures, priors["prior_scale"])

    def _work(self, data: Cases) -> int:
        examples = Examples.of(data)
        return len(data.rows) * sum(network.size(examples, h) for h in self.architectures)

    def grown(self, data: Cases) -> "BayesianMLP | None":
        """Return the model with more hidden units, unless the user chose them or they won't fit."""
        larger = replace(self, hidden=_GROWN_HIDDEN)
        return larger if self.hidden is None and larger._work(data) <= _MAX_WORK else None

    def schedule(self, data: Cases, sampler: Sampler) -> Schedule:
        if (work := self._work(data)) > _MAX_WORK:
            raise InputError(
                f"Rows times weights make {work:,}, and the limit is {_MAX_WORK:,}. Use fewer "
                "rows, --columns or --hidden units."
            )
        if sampler == "gibbs":
            return Schedule(tune=300, thin=int(np.clip(_WORK_A_DRAW // work, 2, 3)))
        return Schedule() if len(data.rows) <= oracle.MAX_ROWS else Schedule(500, 500)

    def estimates(self, data: Cases, rng: np.random.Generator) -> dict[int, Evidence]:
        seed, estimate = int(rng.integers(2**63)), partial(evidence.estimate, Examples.of(data))
        scale = self.bare_priors(data)["prior_scale"]
        calls = [partial(estimate, h, scale, self.effort, [seed, h]) for h in self.architectures]
        return dict(zip(self.architectures, tasks.run(calls, "Weighing"), strict=True))

    def exact(self, data: Cases) -> Exact:
        examples, scale = Examples.of(data), self.bare_priors(data)["prior_scale"]
        answers = {
            hidden: oracle.posterior(examples, hidden, scale, partial(summarise, examples))
            for hidden in self.architectures
        }

        def named(moments: dict[int, np.ndarray]) -> xr.Dataset:
            parts = {h: np.split(each, [-len(network.layers(h))]) for h, each in moments.items()}
            found = labelled(data, {hidden: figures for hidden, (figures, _) in parts.items()})
            if isinstance(scale, Prior):
                name = "prior_scale" if scale.has_moments else "log_prior_scale"
                scales = np.concatenate([scales for _, scales in parts.values()])
                found[name] = xr.DataArray(scales, {"layer": self.layers})
            return found

        evidences = {hidden: answer.evidence for hidden, answer in answers.items()}
        return Exact(
            mean=named({hidden: answer.mean for hidden, answer in answers.items()}),
            sd=named({hidden: answer.sd for hidden, answer in answers.items()}),
            evidence=summary.overall(evidences),
            method=evidences[self.architectures[0]].method,
            error=max(answer.error for answer in answers.values()),
            tables=(summary.architectures(evidences),),
        )

    def exact_is_quick(self, data: Cases) -> bool:
        return len(data.rows) <= oracle.MAX_ROWS // 2

    def score(self, data: Cases, rng: np.random.Generator, fit: Fitter) -> Score:
        self.schedule(data, "nuts")
        found = summary.overall(self.estimates(data, rng))
        return Score(found.value, found.se, found.method)

    def calibration_design(self, data: Cases, *, full_size: bool) -> tuple["BayesianMLP", Cases]:
        """Return the largest architecture alone, since data come from only one."""
        return replace(self, hidden=self.architectures[-1:]), data if full_size else data.reduced()

    @classmethod
    def cases(cls) -> list[Case]:
        tiny = pd.DataFrame({"x": [-1.5, -0.4, 0.1, 0.6, 1.8], "label": list("abbba")})
        return [
            Case("five points", cls(hidden=(0, 2), hyperprior=("scale=gamma(8, 8)",)), tiny),
            Case("the default prior", cls(hidden=(0, 2)), tiny),
            Case("a fixed scale", cls(hidden=(0, 2), prior_scale=1), tiny),
        ]


MODEL = BayesianMLP
