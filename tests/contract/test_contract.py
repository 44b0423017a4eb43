"""What every registered model must do."""

import dataclasses
import json
import pickle
from functools import cache

import arviz as az
import numpy as np
import pymc as pm
import pytest
import xarray as xr

import zoo
from tests.helpers import QUICK, first_case
from zoo import datasets, registry
from zoo.checks import labels
from zoo.contract import Summary
from zoo.inference.settings import Settings

NAMES = [name for name in zoo.names() if zoo.get(name).cases()]
GIBBS = [name for name in NAMES if "gibbs" in zoo.get(name).samplers()]


def is_slow(name, number, case, sampler):
    if sampler == "nuts":
        return bool(number) or name != "dirichlet-multinomial"
    return "|" in (case.model.options().get("covariates") or "")


RUNS = [
    # NUTS spends most of its time compiling, so the quick tests run it on one model alone.
    pytest.param(
        case,
        sampler,
        id=f"{name}-{case.name}-{sampler}",
        marks=[pytest.mark.slow, pytest.mark.oracle]
        if is_slow(name, number, case, sampler)
        else [],
    )
    for name in NAMES
    for number, case in enumerate(registry.model_class(name).cases())
    for sampler in case.model.samplers()
]


@cache
def short_fit(name):
    return zoo.fit(*first_case(name), **QUICK)


@pytest.mark.parametrize(("case", "sampler"), RUNS)
def test_every_sampler_agrees_with_the_oracle(case, sampler):
    data = case.model.prepare(case.source)
    [run] = zoo.check(case.model, data, sampler=sampler, seed=1, cores=1).runs
    assert run.agreement.agrees, run.agreement


@pytest.mark.slow
@pytest.mark.oracle
def test_the_topic_kernel_agrees_with_group_level_terms_under_the_default_priors():
    [case] = [case for case in registry.model_class("lda").cases() if case.name == "speakers"]
    model = zoo.get("lda", topics=2, covariates="year + (1 | by)")
    [run] = zoo.check(model, case.source, sampler="gibbs", seed=1, cores=1).runs
    assert run.agreement.agrees, run.agreement


@pytest.mark.parametrize("name", NAMES)
def test_a_model_is_its_options(name):
    model = zoo.get(name)
    assert model.info.name == name
    assert datasets.resolve(model.info.default_data).exists()
    assert zoo.get(name, **json.loads(json.dumps(model.options()))) == model
    fields = model.option_fields()
    assert all(field.metadata["help"].endswith(".") for field in fields.values() if field.metadata)
    assert not fields.keys() & Settings().options().keys()
    with pytest.raises(dataclasses.FrozenInstanceError):
        setattr(model, next(iter(fields)), None)


@pytest.mark.parametrize("name", NAMES)
def test_the_declaration_has_named_dimensions(name):
    model, data = first_case(name)
    built = model.build(data)
    assert isinstance(built, pm.Model)
    for variable in built.free_RVs:
        assert len(built.named_vars_to_dims.get(variable.name, ())) == variable.ndim


@pytest.mark.parametrize("name", GIBBS)
def test_a_kernel_keeps_all_that_changes_in_its_state(name):
    model, data = first_case(name)
    kernel = model.kernel_for(data)

    def run(kernel, splits):
        rng = np.random.default_rng(1)
        state = kernel.start(rng, 1)
        for sweeps in splits:
            kernel.sweep(state, rng, sweeps)
            state = {key: value.copy() for key, value in kernel.snapshot(state).items()}
        return kernel.draw(state, rng, [v.name for v in model.build(data).free_RVs])

    np.testing.assert_equal(run(kernel, [6]), run(pickle.loads(pickle.dumps(kernel)), [1, 2, 3]))


@pytest.mark.parametrize("name", GIBBS)
def test_gibbs_draws_depend_on_the_seed_alone(name):
    one = short_fit(name).quantities
    xr.testing.assert_equal(one, zoo.fit(*first_case(name), **QUICK | {"cores": 2}).quantities)
    assert not one.isel(chain=0, drop=True).equals(one.isel(chain=1, drop=True))


@pytest.mark.parametrize("name", NAMES)
def test_a_fit_survives_saving_and_opens_in_arviz(name, tmp_path):
    fit = short_fit(name)
    fit.save(tmp_path / "fit.nc")
    loaded = zoo.load(tmp_path / "fit.nc")
    assert (loaded.model, loaded.settings) == (fit.model, fit.settings)
    assert loaded.data.describe() == fit.data.describe()
    assert loaded.summary().equals(fit.summary())
    assert all(frame.equals(fit.findings()[key]) for key, frame in loaded.findings().items())
    assert all(figure.axes for figure in loaded.plot().values())
    assert all(file.stat().st_size for file in loaded.export(tmp_path / "tables"))
    plain = az.from_netcdf(tmp_path / "fit.nc")
    xr.testing.assert_equal(plain["posterior"].to_dataset(), fit.idata["posterior"].to_dataset())
    assert np.isfinite(plain["log_likelihood"].to_dataset().to_dataarray()).all()


@pytest.mark.parametrize("name", NAMES)
def test_simulated_data_can_be_read_and_predicted(name, tmp_path):
    model, data = first_case(name)
    simulated, truth, _ = zoo.simulate(model, data, seed=1)
    assert set(labels.names(truth)) & set(labels.names(short_fit(name).quantities))
    (path := tmp_path / "simulated").write_text(simulated.to_text(), encoding="utf-8")
    assert isinstance(model.prepare(path), model.data_type())
    if model.summary is Summary:  # a plug-in need not predict
        with pytest.raises(zoo.InputError, match="sample_posterior_predictive"):
            short_fit(name).predict(path)
    else:
        predicted = short_fit(name).predict(path)
        assert len(predicted) and predicted.attrs["note"]


@pytest.mark.parametrize("name", NAMES)
def test_show_fits_the_terminal(name, cli):
    # The graph needs a grammar, and the shortest search finds one.
    shown = cli("show", name, *(["--effort", 0.01] if name == "grammar-selection" else []))
    assert shown.status == 0 and "~" in shown.out
    assert max(map(len, shown.out.splitlines())) <= 80
