"""A model from outside the zoo: the mean of a column whose sd is known.

It shows a hyperparameter, a Gibbs kernel and an oracle. For the least that a model needs, see
../gamma-poisson.
"""

from dataclasses import dataclass, replace
from types import MappingProxyType

import numpy as np
from scipy import stats

from zoo import InputError
from zoo.contract import Case, Hyperparameter, Info, Kernel, Model, Oracle
from zoo.data.cases import Cases
from zoo.families.oracles import over_hyperparameter
from zoo.findings import Evidence, Exact
from zoo.options import Positive, option
from zoo.readers.cases.reader import CaseReader


class MeanKernel(Kernel):
    """Draws mu given prior_sd. If prior_sd is learned, NUTS moves it between sweeps."""

    state_arrays = MappingProxyType({"mu": "(): the mean"})

    def start(self, rng, chain):
        return {"mu": np.array(rng.normal()), **self.priors.fixed}

    def condition(self, state, variables, rng):
        state["mu"] = np.array(variables["mu"])

    def sweep(self, state, rng, sweeps):
        values = self.data.values
        variance = 1 / (values.size + state["prior_sd"] ** -2)
        mean = variance * values.sum()
        for _ in range(sweeps):
            state["mu"] = np.array(rng.normal(mean, variance**0.5))

    def draw(self, state, rng, names):
        return {"mu": state["mu"]}


class MeanOracle(Oracle):
    description = "Closed form, with quadrature over prior_sd if that is learned."

    def exact(self):
        prior = self.model.priors(self.data)["prior_sd"]
        return over_hyperparameter(self.exact_given, "prior_sd", prior)

    def exact_given(self, prior_sd):
        values = self.data.values[:, 0]
        sd = (values.size + prior_sd**-2) ** -0.5
        mean = sd**2 * values.sum()
        # The evidence is prior times likelihood over posterior, at any one mu.
        log_joint = stats.norm.logpdf(mean, 0, prior_sd) + stats.norm.logpdf(values, mean).sum()
        evidence = Evidence(log_joint - stats.norm.logpdf(mean, mean, sd), 0.0, "closed form")
        return Exact(mean={"mu": mean}, sd={"mu": sd}, evidence=evidence)

    def is_quick(self):
        return not self.model.hyperprior


@dataclass(frozen=True, kw_only=True)
class NormalMean(Model[Cases]):
    info = Info(
        name="normal-mean",
        summary="The mean of a column.",
        story="    mu        ~ Normal(0, prior_sd)\n    values[i] ~ Normal(mu, 1)",
        default_data="old-faithful",
    )
    reader: CaseReader = CaseReader()
    kernel = MeanKernel
    oracle = MeanOracle

    prior_sd: Positive = option(10.0, "The prior sd of the mean.")

    def read(self, source):
        """Keep only the first numeric column."""
        data = self.reader.read(source)
        if not data.numeric or np.isnan(data.values[:, 0]).any():
            raise InputError("The first numeric column must be there, and complete.")
        return replace(
            data,
            numeric=data.numeric[:1],
            values=data.values[:, :1],
            centres=data.centres[:1],
            spreads=data.spreads[:1],
        )

    def coords(self, data):
        return {"row": data.rows, "column": data.numeric}

    def hyperparameters(self, data):
        return {"prior_sd": Hyperparameter(self.prior_sd)}

    def declare(self, data, hyper):
        import pymc as pm

        mu = pm.Normal("mu", 0, hyper("prior_sd"))
        # Named after the field that it holds, so that simulated values can take its place.
        pm.Normal("values", mu, 1, observed=data.values, dims=("row", "column"))

    @classmethod
    def cases(cls):
        return [Case("three numbers", cls(), [1.5, 2.5, 0.2])]
