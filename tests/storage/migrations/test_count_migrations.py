"""What the migrations of `overhypotheses`, and of covariates, must keep of a saved fit."""

import json
import shutil

import h5netcdf
import numpy as np
import pytest
import xarray as xr

import zoo
from tests.helpers import CASES, QUICK, ROOT
from zoo.contract import Hyperparameter
from zoo.inference.graph import Graph
from zoo.numerics.draws import pooled
from zoo.storage import saved_fit
from zoo.storage.migrations import regression

FIXTURES = ROOT / "tests/fixtures"


@pytest.mark.parametrize(
    "name",
    [
        "format-2-overhypotheses-covariates",
        "format-2-lda-covariates",
        "format-3-overhypotheses-normal-effects",
    ],
)
def test_normal_effects_keep_their_prior_when_opened_and_resumed(name, tmp_path):
    path = shutil.copy(FIXTURES / f"{name}.nc", tmp_path)
    fit = zoo.load(path)
    assert not fit.model.local_variances
    assert str(fit.model.priors(fit.data)["effect_scale"]) == "exponential(1)"
    graph = Graph(fit.model, fit.data)
    log_prior = graph.log_prior({name: pooled(fit.idata["posterior"][name]) for name in graph.free})
    assert {"effect_scale", "coefficient"} <= fit.idata["log_prior"].data_vars.keys()
    for variable, saved in fit.idata["log_prior"].data_vars.items():
        np.testing.assert_allclose(log_prior[variable], pooled(saved), atol=1e-8)

    zoo.resume(path, draws=9, cores=1)
    resumed = zoo.load(path)
    assert resumed.model == fit.model and "local_variance" not in resumed.idata["posterior"]


def saved_as_format_3(fit, path):
    """Format 3 saved a `beta_prior` of 1 wherever it was not given."""
    options = json.loads(fit.idata.attrs["zoo_options"]) | {"beta_prior": 1.0}
    fit.idata.attrs |= {"zoo_format": 3, "zoo_options": json.dumps(options)}
    with saved_fit.encoded(fit.idata) as content:
        path.write_bytes(content)
    return path


def test_a_flat_prior_on_many_categories_stays_flat(tmp_path):
    fit = zoo.fit(zoo.get("overhypotheses", beta_prior=1), CASES / "long-tail.csv", **QUICK)
    resumed = zoo.resume(saved_as_format_3(fit, tmp_path / "fit.nc"), draws=50, cores=1)
    assert resumed.model == fit.model and "beta_prior" not in resumed.idata["posterior"]


@pytest.mark.slow
@pytest.mark.oracle
@pytest.mark.parametrize("alpha", ["exponential(0.1)", "half-normal(9)"])
def test_a_beta_prior_that_nuts_moved_passes_to_the_kernel(alpha, tmp_path, monkeypatch):
    model = zoo.get("overhypotheses", hyperprior=[alpha, "beta_prior=gamma(2, 2)"])
    with monkeypatch.context() as patch:
        right = Hyperparameter.is_updated_by_kernel
        patch.setattr(
            Hyperparameter,
            "is_updated_by_kernel",
            lambda record, prior: prior.family != "gamma" and right(record, prior),
        )
        fit = zoo.fit(model, CASES / "long-tail.csv", **QUICK | {"tune": 150})
    resumed = zoo.resume(saved_as_format_3(fit, tmp_path / "fit.nc"), draws=2000, cores=1)
    assert resumed.model == model
    assert resumed.check().agrees, resumed.check()


def test_the_one_hyperprior_of_format_1_stays_alphas(tmp_path):
    path = shutil.copy(FIXTURES / "format-1-overhypotheses.nc", tmp_path)
    with h5netcdf.File(path, "a") as file:
        options = json.loads(file.attrs["zoo_options"]) | {"hyperprior": "gamma(2, 0.5)"}
        file.attrs["zoo_options"] = json.dumps(options)
    fit = zoo.load(path)
    assert str(fit.model.priors(fit.data)["alpha"]) == "gamma(2, 0.5)"


def test_student_t_effects_stay_so():
    fit = zoo.load(FIXTURES / "format-3-overhypotheses-covariates.nc")
    assert fit.model.local_variances and not fit.model.hyperprior


@pytest.mark.parametrize(
    ("given", "added"),
    [("effect-scale ~ gamma(2, 2)", []), ("gamma(2, 2)", ["effect_scale=exponential(1)"])],
)
def test_normal_effects_keep_the_users_hyperpriors(given, added):
    options = {"covariates": "site", "effect_prior": "normal", "hyperprior": [given]}
    regression.from_format_3(xr.DataTree(), options)
    assert options == {
        "covariates": "site",
        "local_variances": False,
        "hyperprior": [given, *added],
    }


@pytest.mark.parametrize("data", ["mixed-bags", "shape-bias"])
def test_a_checkpoint_of_format_1_resumes_with_a_theta_for_every_draw(data, tmp_path):
    """In these files one chain has finished, one has 5 draws of its 12, and one has none."""
    path = shutil.copy(FIXTURES / f"checkpoints/format-1-overhypotheses-{data}.nc", tmp_path)
    with xr.open_datatree(path) as file:
        saved = [file[f"zoo_chains/{chain}"].to_dataset().load() for chain in (0, 1)]
    fit = zoo.resume(path, cores=1)
    posterior = fit.idata["posterior"]
    assert fit.model.alpha_rate == 1
    assert posterior["theta"].shape == (3, 12, *fit.data.matrix.shape)

    counts = fit.data.dense()
    widths = np.diff(fit.data.starts)
    errors = []
    variances = []
    for chain, before in enumerate(saved):
        draws = len(before["draws_alpha"])
        alpha, beta, theta = (
            posterior[v].values[chain, :draws] for v in ("alpha", "beta", "theta")
        )
        np.testing.assert_array_equal(alpha, before["draws_alpha"])
        np.testing.assert_array_equal(beta, before["draws_beta"])
        np.testing.assert_allclose(np.add.reduceat(theta, fit.data.starts[:-1], axis=-1), 1)
        shapes = (np.repeat(alpha.reshape(draws, -1), widths, axis=1) * beta)[:, None] + counts
        totals = np.repeat(np.add.reduceat(shapes, fit.data.starts[:-1], axis=-1), widths, axis=-1)
        mean = shapes / totals
        errors.append(theta - mean)
        variances.append(mean * (1 - mean) / (totals + 1))

    # The Dirichlets of each draw, group and feature are independent, which gives a standard error.
    by_cell = np.concatenate(errors) ** 2 - np.concatenate(variances)
    excess = np.add.reduceat(by_cell, fit.data.starts[:-1], axis=-1).ravel()
    assert len(excess) > 100
    assert abs(excess.mean()) < 4 * excess.std() / len(excess) ** 0.5
