from dataclasses import dataclass

from zoo.contract import Info, Model, Oracle
from zoo.data.numbers import Numbers
from zoo.findings import Exact
from zoo.readers.numbers import WholeNumberReader

PRIOR = {"alpha": 2.0, "beta": 1.0}


class ConjugateOracle(Oracle):
    def exact(self):
        alpha = PRIOR["alpha"] + self.data.values.sum()
        beta = PRIOR["beta"] + len(self.data.values)
        return Exact(mean={"rate": alpha / beta}, sd={"rate": alpha**0.5 / beta})


@dataclass(frozen=True, kw_only=True)
class GammaPoisson(Model[Numbers]):
    info = Info(name="gamma-poisson", summary="The rate behind a column of counts.")
    reader: WholeNumberReader = WholeNumberReader()
    oracle = ConjugateOracle

    def declare(self, data, hyper):
        import pymc as pm

        rate = pm.Gamma("rate", **PRIOR)
        pm.Poisson("values", rate, observed=data.values, dims="row")
