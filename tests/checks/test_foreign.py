"""Anyone's draws and samplers, against the exact posterior."""

import json

import numpy as np
import pymc as pm
import pytest
import xarray as xr

import zoo
from tests.checks import samplers
from tests.checks.samplers import as_draws, as_quantities
from zoo.checks.agreement import agreement

MARBLES = zoo.problem("marbles")
NAME = "dirichlet-multinomial"


def judged(draws, problem=MARBLES, **keywords):
    [run] = problem.check(posterior=draws, seed=1, **keywords).runs
    return run.agreement


def outcomes(sampler, repeats, false_alarm_rate=0.001):
    """These skip the test of the support, so that the other tests must do the work."""
    rng = np.random.default_rng(1)
    exact = MARBLES.exact.exact
    return [agreement(as_quantities(sampler(rng)), exact, false_alarm_rate) for _ in range(repeats)]


def drawn(sampler=samplers.right, *size):
    return sampler(np.random.default_rng(1), *size)


def conjugate(prior=1.0, thin=1):
    def sampler(model, seed):
        counts = model.rvs_to_values[model["counts"]].eval().sum(axis=0)
        theta = np.random.default_rng(seed).dirichlet(counts + prior, 400 // thin)
        return xr.DataTree.from_dict({"posterior": as_draws(theta.repeat(thin, axis=0), 1)})

    return sampler


@pytest.mark.parametrize(
    ("sampler", "statistic"),
    [
        (samplers.normal, "distribution"),
        (samplers.independent_betas, "covariance"),
        (samplers.mirrored, "distribution"),
    ],
)
def test_the_right_moments_are_not_enough(sampler, statistic):
    caught = [f"The {statistic} is off" in repr(each) for each in outcomes(sampler, 20)]
    assert sum(caught) >= 18
    assert "The support is off for theta" in judged(as_draws(drawn(sampler))).problems[0]


def test_a_prior_20_percent_off_is_caught_unless_the_stated_power_says_not():
    shift = (samplers.COUNTS + 1.2) / 13.6 - samplers.POSTERIOR.mean()
    in_sds = max(abs(shift) / samplers.POSTERIOR.var() ** 0.5)
    caught = np.mean([each.agrees is False for each in outcomes(samplers.stronger_prior, 20)])
    [right] = outcomes(samplers.right, 1)
    assert caught >= 0.9 or in_sds < right.detectable["mean"]
    assert caught >= 0.5


def test_an_error_of_the_stated_size_is_seen():
    [right] = outcomes(samplers.right, 1)
    shift = right.detectable["mean"] * samplers.POSTERIOR.var()[0] ** 0.5 * np.array([1, 0, 0])
    results = outcomes(lambda rng: samplers.right(rng) + shift, 40)
    seen = [
        each for each in results if "The mean is off for theta[red]: it is too high" in repr(each)
    ]
    assert len(seen) >= 29  # the 0.1% point of Binomial(40, 0.9)


@pytest.mark.parametrize("sampler", [samplers.right, samplers.sticky])
@pytest.mark.parametrize(
    ("repeats", "rate", "most"),  # the 99.9% points of the binomials
    [(20, 0.1, 7), pytest.param(1000, 0.01, 21, marks=pytest.mark.slow)],
)
def test_false_alarms_are_no_commoner_than_stated(sampler, repeats, rate, most):
    assert sum(not each.agrees for each in outcomes(sampler, repeats, rate)) <= most


def test_too_few_draws_are_no_disagreement_and_the_advice_suffices():
    few = judged(as_draws(drawn(samplers.sticky, 600)))
    assert few.agrees is None and few.headline.startswith("Too few")
    assert judged(as_draws(drawn(samplers.sticky, 600 + few.more_draws))).agrees
    assert judged(as_draws(drawn(samplers.right, 4))).agrees is None
    assert judged(as_draws(drawn(samplers.right, 200)[:, ::-1])).agrees is False


def test_a_point_estimate_does_not_pass_where_only_moments_are_known():
    problem = zoo.problem("one-topic")
    mean = problem.exact.exact.mean["next_word"].values[:1]
    draws = xr.Dataset({"phi": (("draw", "a", "b"), np.tile(mean, (500, 1, 1)))})
    assert "every draw is the same" in judged(draws, problem).problems[0]


def test_labels_are_matched_by_name_and_else_by_position():
    theta = drawn()
    shuffled = as_quantities(theta).isel(category=[2, 0, 1]).transpose("category", ...)
    assert judged(shuffled).table.equals(judged(as_draws(theta)).table)
    assert judged(shuffled).agrees and judged(as_draws(theta.astype("float32"))).agrees


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda draws: draws.rename(theta="p"), "lack theta"),
        (lambda draws: draws.isel(category=[0, 1]), r"shape \(2,\)"),
        (lambda draws: draws.assign_coords(category=list("abc")), "labelled a, b, c"),
        (lambda draws: draws.rename(draw="step"), "chain and draw"),
        (lambda draws: draws.isel(draw=[]), "chain and draw"),
        (lambda draws: draws["theta"].values, "must be a DataTree"),
        (lambda draws: "missing.nc", "no file"),
        (lambda draws: __file__, "Cannot read"),
    ],
)
def test_unusable_draws_are_explained(spoil, message):
    with pytest.raises(zoo.InputError, match=message):
        judged(spoil(as_quantities(drawn())))


@pytest.mark.parametrize(
    ("name", "value", "fault"),
    [
        ("marbles", np.nan, "not finite"),
        ("six-scenes", 2, "above 1"),
        ("attachment", 0, "sum to 1"),
    ],
)
def test_one_impossible_draw_is_a_disagreement(name, value, fault):
    problem = zoo.problem(name)
    draws = problem.exact.draws(500, seed=1)["posterior"].to_dataset().astype(float)
    next(iter(draws.values()))[0, 7] = value
    result = judged(draws, problem)
    assert result.agrees is False and "1 of 500" in result.problems[0]
    assert fault in result.problems[0]


@pytest.mark.parametrize(
    "name",
    [
        "pure-bags",
        *(
            pytest.param(name, marks=[pytest.mark.slow, pytest.mark.oracle])
            for name in ["two-kinds", "two-topics", "six-items", "crowded-scenes", "logistic"]
        ),
    ],
)
def test_every_quantity_follows_from_the_free_variables(name):
    problem = zoo.problem(name)
    fit = zoo.fit(problem.model, problem.data, seed=1, cores=1, draws=1000)
    free = [variable.name for variable in problem.build().free_RVs]
    bare = fit.idata["posterior"].to_dataset()[free]
    result = judged(bare.drop_vars(list(bare.coords)), problem)
    assert result.agrees, result
    assert set(result.table.index) == set(problem.exact.summary().index)
    for quantity in set(fit.quantities) - set(problem.exact.exact.mean):
        assert quantity in result.not_compared[0]


def test_a_log_evidence_is_checked_with_or_without_draws():
    right = np.log(1 / 66)  # under a flat prior, all 66 ways to divide ten marbles are alike
    assert MARBLES.check(log_evidence=right).agrees
    assert MARBLES.check(log_evidence=right + 0.1, log_evidence_se=0.05).agrees
    wrong = judged(as_draws(drawn()), log_evidence=right - 0.1, log_evidence_se=0.01)
    assert wrong.agrees is False and "too low by 0.1," in wrong.problems[0]


def test_a_file_on_the_command_line(cli, tmp_path):
    def check(theta, *more):
        xr.DataTree.from_dict({"posterior": as_draws(theta)}).to_netcdf(tmp_path / "draws.nc")
        return cli("check", *more, "--posterior", tmp_path / "draws.nc")

    right = check(drawn(), NAME, "marbles")
    assert right.status == 0 and "9 times in 10" in right.out
    few = check(drawn(samplers.right, 100), "--problem", "marbles", "--json")
    assert few.status == 1 and few.json["agrees"] is None
    assert few.json["runs"][0]["more_draws"] >= 300
    assert check(drawn(samplers.mirrored), NAME, "--json").json["agrees"] is False
    assert check(drawn(), NAME, "--draws", 10).status == check(drawn()).status == 2


def test_a_zarr_folder_is_read_unless_it_holds_pickles(tmp_path):
    pytest.importorskip("zarr")
    folder = tmp_path / "draws.zarr"
    tree = xr.DataTree.from_dict({"posterior": as_draws(drawn())})
    tree.to_zarr(folder, zarr_format=2, consolidated=False)
    assert judged(folder).agrees
    metadata = folder / "posterior" / "theta" / ".zarray"
    pickled = json.loads(metadata.read_text()) | {"filters": [{"id": "pickle"}]}
    metadata.write_text(json.dumps(pickled))
    with pytest.raises(zoo.InputError, match="pickled"):
        judged(folder)


def test_a_sampler_is_one_line_of_pytest():
    def exact(model, seed):
        assert isinstance(model, pm.Model)
        return MARBLES.exact.draws(seed=seed)

    assert zoo.testing.assert_agrees(exact, "marbles").compared["covariance"] == 3
    with pytest.raises(AssertionError, match="DOES NOT AGREE"):
        zoo.testing.assert_agrees(conjugate(prior=3), MARBLES)
    with pytest.raises(AssertionError, match="Too few"):
        zoo.testing.assert_agrees(conjugate(thin=4), MARBLES)


def test_the_picture_has_a_column_for_each_statistic():
    [figure] = MARBLES.check(posterior=as_draws(drawn(samplers.mirrored))).plot().values()
    titles = [axes.get_title() for axes in figure.axes]
    assert titles[:4] == ["mean", "sd", "distribution function", "covariance"]
    assert "worst: theta[red]" in titles


@pytest.mark.slow
@pytest.mark.oracle
@pytest.mark.parametrize(
    ("sampler", "agrees"), [(conjugate(), True), (conjugate(6), False), (conjugate(thin=200), None)]
)
def test_a_sampler_is_calibrated(sampler, agrees):
    result = zoo.calibrate(NAME, "marbles", sampler=sampler, replicates=60, seed=1)
    assert result.agrees is agrees and result.sampler == "sampler"


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["marbles", "pure-bags", "two-kinds", "two-topics", "two-normals", "attachment", "logistic"],
)
def test_nutpie_can_be_judged_on_every_model_without_discrete_variables(name):
    pytest.importorskip("nutpie")

    def nutpie(model, seed):
        return pm.sample(nuts_sampler="nutpie", chains=4, cores=1, random_seed=seed, quiet=True)

    problem = zoo.problem(name)
    [run] = problem.check(sampler=nutpie, seed=1).runs
    assert set(run.agreement.table.index) == set(problem.exact.summary().index)
