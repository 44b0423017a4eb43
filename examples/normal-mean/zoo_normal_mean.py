"""A model from outside the zoo: the mean of a column whose sd is known.

`info`, `read`, `declare` and `quantities` are all that it needs. The rest shows how to add a
hyperparameter, a Gibbs kernel and an oracle.
"""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from scipy import stats

from zoo import InputError
from zoo.contract import Case, Info, Kernel, Model
from zoo.data.cases import Cases
from zoo.families.oracles import over_hyperparameter
from zoo.findings import Evidence, Exact
from zoo.options import Positive, option
from zoo.priors import Prior
from zoo.readers.cases.reader import CaseReader


@dataclass(frozen=True)
class MeanKernel(Kernel):
    total: float
    count: int
    prior_sd: np.ndarray

    def start(self, rng, chain):
        return {"mu": np.array(rng.normal()), "prior_sd": self.prior_sd}

    def condition(self, state, variables, rng):
        state["mu"] = np.array(variables["mu"])

    def sweep(self, state, rng, sweeps):
        # The state's prior_sd, since NUTS may move it between sweeps.
        variance = 1 / (self.count + state["prior_sd"] ** -2)
        for _ in range(sweeps):
            state["mu"] = np.array(rng.normal(variance * self.total, variance**0.5))

    def draw(self, state, rng, names):
        return {"mu": state["mu"]}


@dataclass(frozen=True, kw_only=True)
class NormalMean(CaseReader, Model[Cases]):
    info = Info(
        name="normal-mean",
        summary="The mean of a column.",
        story="    mu        ~ Normal(0, prior_sd)\n    values[i] ~ Normal(mu, 1)",
        oracle="Closed form.",
        default_data="old-faithful",
    )

    prior_sd: Positive = option(10.0, "The prior sd of the mean.")

    def read(self, source):
        data = super().read(source)
        if not data.numeric or np.isnan(data.values[:, 0]).any():
            raise InputError("The first numeric column must be there, and complete.")
        first = {key: getattr(data, key)[..., :1] for key in ("values", "centres", "spreads")}
        return replace(data, numeric=data.numeric[:1], **first)

    def hyperparameters(self, data):
        return {"prior_sd": self.prior_sd}

    def declare(self, data, hyper):
        import pymc as pm

        pm.modelcontext(None).add_coords({"row": data.rows, "column": data.numeric})
        mu = pm.Normal("mu", 0, hyper("prior_sd"))
        # Named after the field that it holds, so that simulated values can take its place.
        pm.Normal("values", mu, 1, observed=data.values, dims=("row", "column"))

    def quantities(self, data, idata):
        posterior = idata["posterior"].to_dataset()
        return posterior[["mu"]].merge(self.learned(data, posterior, "prior_sd"))

    def learns(self):
        return ()

    def kernel(self, data, priors):
        return MeanKernel(data.values.sum(), data.values.size, priors["prior_sd"])

    def exact(self, data):
        def exact_at(prior_sd):
            x, variance = data.values[:, 0], 1 / (data.values.size + prior_sd**-2)
            mean, sd = variance * x.sum(), variance**0.5
            # Prior times likelihood over posterior, at any one mu.
            joint = stats.norm.logpdf(mean, 0, prior_sd) + stats.norm.logpdf(x, mean).sum()
            evidence = Evidence(joint - stats.norm.logpdf(mean, mean, sd), 0.0, "closed form")
            mean, sd = xr.Dataset({"mu": mean}), xr.Dataset({"mu": sd})
            return Exact(mean=mean, sd=sd, evidence=evidence, method="closed form")

        if isinstance(prior := self.priors(data)["prior_sd"], Prior):
            return over_hyperparameter(exact_at, "prior_sd", prior)
        return exact_at(prior)

    def exact_is_quick(self, data):
        return not self.hyperprior

    @classmethod
    def cases(cls):
        return [Case("three numbers", cls(), [1.5, 2.5, 0.2])]
