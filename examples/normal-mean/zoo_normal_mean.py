"""The smallest model that meets the contract: the mean of a column whose sd is known."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from zoo import InputError
from zoo.contract import Case, Evidence, Exact, Info, Model, Simulation
from zoo.data import datasets
from zoo.data.records.columns import RecordOptions
from zoo.data.records.records import Records
from zoo.options import Positive, option


@dataclass(frozen=True, kw_only=True)
class NormalMean(RecordOptions, Model[Records]):
    info = Info(
        name="normal-mean",
        summary="The mean of a column.",
        story="    mu   ~ Normal(0, prior_sd)\n    x[i] ~ Normal(mu, 1)",
        oracle="Closed form.",
        tags=("toy",),
        references=(),
        default_data="old-faithful",
        samplers=("nuts",),
    )
    data_type = Records

    prior_sd: Positive = option(10.0, "The prior sd of the mean.")

    def read(self, source):
        data = super().read(source)
        if not data.numeric or np.isnan(data.values[:, 0]).any():
            raise InputError("The first numeric column must be there, and complete.")
        return data

    def declare(self, data):
        import pymc as pm

        with pm.Model(coords={"row": data.rows}) as model:
            mu = pm.Normal("mu", 0, self.prior_sd)
            pm.Normal("x", mu, 1, observed=data.values[:, 0], dims="row")
        return model

    def chain_bytes(self, data, sampler, draws):
        return 8 * draws * (1 + len(data.rows))

    def complete(self, data, draws, rng):
        gaps = draws.posterior["mu"] - xr.DataArray(data.values[:, 0], dims="row")
        return {"log_likelihood": xr.Dataset({"x": gaps.copy(data=stats.norm.logpdf(gaps))})}

    def quantities(self, data, idata):
        return idata["posterior"].to_dataset()[["mu"]]

    def exact(self, data):
        x = data.values[:, 0]
        variance = 1 / (len(x) + self.prior_sd**-2)
        mean, sd = variance * x.sum(), variance**0.5
        # Prior times likelihood over posterior, at any one mu.
        joint = stats.norm(0, self.prior_sd).logpdf(mean) + stats.norm.logpdf(x, mean).sum()
        evidence = Evidence(joint - stats.norm(mean, sd).logpdf(mean), 0.0, "closed form")
        mean, sd = xr.Dataset({"mu": mean}), xr.Dataset({"mu": sd})
        return Exact(mean=mean, sd=sd, evidence=evidence, method="closed form")

    def exact_is_quick(self, data):
        return True

    def simulate(self, like, rng, size):
        like = like.select(np.arange(size or len(like.rows)) % len(like.rows))
        mu = rng.normal(0, self.prior_sd)
        data = replace(like, values=rng.normal(mu, 1, like.values.shape))
        return Simulation(data, xr.Dataset({"mu": mu}), {"mu": np.array(mu)})

    def probes(self, data, variables, rng):
        mu = variables["mu"]
        return {"mu": mu, "log_likelihood": stats.norm.logpdf(data.values[:, 0], mu).sum()}

    def predict(self, data, idata, new, rng):
        rows = data if new is None else self.read_new(datasets.resolve(new), data)
        densities = stats.norm.pdf(rows.values[:, :1], idata["posterior"]["mu"].values.ravel())
        table = pd.DataFrame({"density": densities.mean(axis=1)}, pd.Index(rows.rows, name="row"))
        table.attrs["note"] = "The estimated predictive density of each row."
        return table

    @classmethod
    def cases(cls):
        return [Case("three numbers", cls(), [1.5, 2.5, 0.2])]
