"""A model that is written wrongly is told so by name, and one that is minimal works."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import zoo
from tests.helpers import QUICK, assert_estimates
from zoo.contract import Hyperparameter, Info, Kernel, Model, Oracle
from zoo.data.cases import Cases
from zoo.findings import Exact
from zoo.readers.cases.reader import CaseReader

ROWS = pd.DataFrame({"x": [0.9, 0.2, 1.4]})


@dataclass(frozen=True, kw_only=True)
class Switch(Model[Cases]):
    """The least that a model needs, with a discrete latent variable."""

    info = Info(name="switch", summary="")
    reader: CaseReader = CaseReader()

    def coords(self, data):
        return {"row": data.rows, "column": data.numeric}

    def declare(self, data, hyper):
        on = pm.Bernoulli("on", 0.3)
        pm.Normal("values", on, 1, observed=data.values, dims=("row", "column"))


class SwitchOracle(Oracle):
    def exact(self):
        odds = 0.3 / 0.7 * np.exp(self.data.values.sum() - self.data.values.size / 2)
        return Exact(mean={"on": odds / (1 + odds)}, sd={"on": odds**0.5 / (1 + odds)})


class Still(Kernel):
    def start(self, rng, chain):
        return {"scratch": np.zeros(1)}

    def condition(self, state, variables, rng): ...

    def sweep(self, state, rng, sweeps): ...

    def draw(self, state, rng, names):
        return {"on": np.array(1)}


def switch_with(**parts):
    return type("Variant", (Switch,), parts)()


def test_a_reader_and_a_declaration_are_enough_and_latents_may_be_discrete(tmp_path):
    fit = zoo.fit(Switch(), ROWS, seed=1, cores=1, chains=2, tune=10, draws=2000)
    exact = zoo.exact(switch_with(oracle=SwitchOracle), ROWS)  # which needs only `exact`
    assert_estimates(fit, exact.summary()["mean"].to_dict())
    assert fit.diagnose().fit_ok and fit.idata["log_likelihood"]["values"].shape == (2, 2000, 3, 1)
    assert zoo.simulate(Switch(), ROWS, size=5, seed=1).data.values.shape == (5, 1)
    fit.report(tmp_path / "report.html")
    with pytest.raises(zoo.NoExactAnswer, match="no oracle"):
        fit.check()
    with pytest.raises(zoo.InputError, match="give it data"):
        zoo.fit(Switch())


@pytest.mark.parametrize(
    ("part", "base", "missing"),
    [("kernel", Kernel, "condition, draw, start, sweep"), ("oracle", Oracle, "exact")],
)
def test_a_part_that_lacks_a_method_is_an_error_that_names_it(part, base, missing):
    with pytest.raises(TypeError, match=f"Unfinished must define: {missing}"):
        switch_with(**{part: type("Unfinished", (base,), {})})


def test_a_kernel_cannot_save_an_array_that_it_does_not_document():
    with pytest.raises(TypeError, match=r"Still\.state_arrays .* scratch"):
        zoo.fit(switch_with(kernel=Still), ROWS, **QUICK)


def test_a_readers_options_are_given_as_the_models():
    model = Switch().with_options(ignore="x", hyperprior=())
    assert model.reader.ignore == ("x",) and model.changed_options() == {"ignore": ("x",)}
    assert Switch().with_options(**model.options()) == model


@pytest.mark.parametrize(
    ("record", "given", "message"),
    [
        (Hyperparameter(1.0), [1, 2], "does not fit one number"),
        (Hyperparameter(1.0, may_vary_by=("row",)), [1, 2], r"does not fit row, \(3,\)"),
        (Hyperparameter(1.0), -1, "positive"),
        (Hyperparameter(0.5, support="probability"), 1, "below 1"),
    ],
)
def test_a_hyperparameters_record_checks_what_it_is_given(record, given, message):
    model = switch_with(
        hyperparameters=lambda *_: {"scale": record}, declare=lambda _, __, hyper: hyper("scale")
    )
    with pytest.raises(zoo.InputError, match=message):
        model.build(ROWS, scale=given)
