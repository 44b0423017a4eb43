"""A small neural network for classifying rows, averaged over its weights and its size."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Self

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
from zoo.data.cases import Cases
from zoo.errors import InputError
from zoo.families.networks import averaging, evidence, network, quantities
from zoo.families.networks.examples import Examples
from zoo.families.networks.oracle import MAX_ROWS
from zoo.findings import Score
from zoo.models.bayesian_mlp.kernel import NetworkKernel
from zoo.models.bayesian_mlp.oracle import NetworkOracle
from zoo.models.bayesian_mlp.plates import PLATES
from zoo.models.bayesian_mlp.reader import ClassifiedCaseReader
from zoo.models.bayesian_mlp.summary import NetworkSummary
from zoo.options import Items, option
from zoo.priors import Prior
from zoo.runtime import tasks

SCALE_PRIOR = Prior("exponential", (0.25,))
_FIRST_HIDDEN = (0, 8)
_GROWN_HIDDEN = (0, 32)
# Work is counted in rows times weights.
_MAX_WORK = 3_000_000
_WORK_PER_DRAW = 50_000


@dataclass(frozen=True, kw_only=True)
class BayesianMLP(Model[Cases]):
    """A multilayer perceptron for each number of hidden units, weighted by their evidence."""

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
        plates=PLATES,
        default_data="penguin-species",
    )
    kernel = NetworkKernel
    oracle = NetworkOracle
    summary = NetworkSummary
    # Labels without noise pull against any prior of the scales; what matters is the predictions.
    monitors = ("log_likelihood", "prior_scale", "log_prior_scale")

    reader: ClassifiedCaseReader = ClassifiedCaseReader()
    hidden: Items[Annotated[int, Field(ge=0, le=64)]] | None = option(
        None,
        "The numbers of hidden units in the networks to average over; 0 is multinomial "
        "regression. By default 0,8, and then 0,32 if that fit misses a pattern.",
        metavar="H,H",
    )
    prior_scale: Annotated[float, Field(ge=0.01, le=100)] | None = option(
        None,
        "Fix the prior standard deviation of every weight. By default each layer's is learned.",
        metavar="SD",
    )
    effort: Annotated[float, Field(ge=0.01, le=1000)] = option(
        1.0,
        "Multiply the work spent on estimating each network's evidence. More lowers its error.",
        metavar="TIMES",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hidden is not None:
            object.__setattr__(self, "hidden", tuple(sorted(set(self.hidden))))

    @property
    def architectures(self) -> tuple[int, ...]:
        """The number of hidden units in each network, in increasing order."""
        return self.hidden or _FIRST_HIDDEN

    @property
    def layers(self) -> list[str]:
        """The names of the layers of each network in turn."""
        return [name for hidden in self.architectures for name in network.layer_names(hidden)]

    def coords(self, data: Cases) -> dict[str, Any]:
        examples = Examples.of(data)
        return {"row": data.rows, "layer": self.layers} | {
            f"weight_{hidden}": range(network.weight_count(examples, hidden))
            for hidden in self.architectures
        }

    def hyperparameters(self, data: Cases) -> dict[str, Hyperparameter]:
        return {
            "prior_scale": Hyperparameter(
                self.prior_scale or SCALE_PRIOR, dims=("layer",), in_kernel=True
            )
        }

    def declare(self, data: Cases, hyper: Hyperparameters) -> None:
        import pymc as pm

        from zoo.distributions.weights import normal_weights, refuse_shared_scales

        examples = Examples.of(data)
        prior_scale = hyper("prior_scale")
        if len(self.architectures) > 1:
            refuse_shared_scales(prior_scale, self.layers)
        for hidden, sd in network.weight_sds(examples, self.architectures, prior_scale).items():
            weights = normal_weights(f"weights_{hidden}", sd, dims=f"weight_{hidden}")
            scores = network.scores(examples, hidden, weights, pm.math.tanh)
            pm.Categorical(f"class_{hidden}", logit_p=scores, observed=examples.classes, dims="row")

    def quantities(self, data: Cases, idata: xr.DataTree) -> xr.Dataset:
        examples = Examples.of(data)
        posterior = idata["posterior"].to_dataset()
        figures = {}
        for hidden in self.architectures:
            weights = posterior[f"weights_{hidden}"].values
            figures[hidden] = quantities.figures_of_draws(examples, hidden, weights)
        draws = quantities.labelled(data, figures, leading=("chain", "draw"))
        return draws.assign(self.learned_draws(data, posterior, "prior_scale"))

    def schedule(self, data: Cases, sampler: Sampler) -> Schedule:
        self._refuse_what_cannot_finish(data)
        if sampler == "gibbs":
            return Schedule(tune=150, thin=int(np.clip(_WORK_PER_DRAW // self._work(data), 2, 3)))
        return Schedule() if len(data.rows) <= MAX_ROWS else Schedule(tune=500, draws=500)

    def grown(self, data: Cases) -> Self | None:
        """Return the model with more hidden units, unless the user chose them or it is too big."""
        larger = replace(self, hidden=_GROWN_HIDDEN)
        return larger if self.hidden is None and larger._work(data) <= _MAX_WORK else None

    def estimate_evidences(self, data: Cases, rng: np.random.Generator) -> averaging.Evidences:
        """Return each architecture's log evidence. It needs no fit."""
        seed = int(rng.integers(2**63))
        examples = Examples.of(data)
        prior = self.priors(data)["prior_scale"]
        calls = [
            partial(evidence.estimate, examples, hidden, prior, self.effort, [seed, hidden])
            for hidden in self.architectures
        ]
        return dict(zip(self.architectures, tasks.run(calls, "Weighing"), strict=True))

    def score(self, data: Cases, rng: np.random.Generator, fit: Fitter) -> Score:
        self._refuse_what_cannot_finish(data)
        overall = averaging.overall_evidence(self.estimate_evidences(data, rng))
        return Score(overall.value, overall.se, overall.method)

    def with_observations(self, like: Cases, drawn: State) -> Cases | None:
        classes = drawn[f"class_{self.architectures[-1]}"]
        if np.ptp(classes) == 0:
            return None  # one class alone could not be read back
        return replace(like, codes=np.column_stack([like.codes[:, :-1], classes]))

    def calibration_design(self, data: Cases, *, full_size: bool) -> tuple[Self, Cases]:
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

    def _work(self, data: Cases) -> int:
        examples = Examples.of(data)
        weights = sum(network.weight_count(examples, hidden) for hidden in self.architectures)
        return len(data.rows) * weights

    def _refuse_what_cannot_finish(self, data: Cases) -> None:
        work = self._work(data)
        if work > _MAX_WORK:
            raise InputError(
                f"Rows times weights make {work:,}, and the limit is {_MAX_WORK:,}. Use fewer "
                "rows, --columns or --hidden units."
            )
        # Every fit ends by estimating the evidence, so a prior that this refuses is refused now.
        evidence.compiled_prior(self.priors(data)["prior_scale"])


MODEL = BayesianMLP
