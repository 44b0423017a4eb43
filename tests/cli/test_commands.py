import pytest

import zoo
from tests.helpers import CASES, python

FIT = ["--seed", 1, "--cores", 1]


def test_fit_shows_the_verdict_the_posterior_and_the_exact_answer(cli):
    status, out, _ = cli("fit", "overhypotheses", "--alpha-rate", 1, *FIT)
    assert status == 0
    assert all(text in out for text in ["Converged", "wide table", "0.0284", "-19.443513"])
    assert max(map(len, out.splitlines())) <= 80


def test_json_has_the_promised_keys(cli):
    fit = cli("fit", "--json", "dirichlet-multinomial", *FIT).json
    assert (fit["sampler"], fit["seed"], fit["converged"]) == ("gibbs", 1, True)
    assert {"mean", "sd", "mcse", "ess", "r_hat"} <= fit["quantities"]["theta[red]"].keys()
    assert {"value", "se", "method"} <= fit["log_evidence"].keys()
    exact = cli("exact", "dirichlet-multinomial", "--alpha", "1,2,3", "--json").json
    assert exact["quantities"]["theta[blue]"]["mean"] == pytest.approx(8 / 16)
    assert cli("check", "dirichlet-multinomial", "--sampler", "gibbs", "--json", *FIT).json[
        "agrees"
    ]
    assert [row["name"] for row in cli("list", "--json").json] == zoo.names()
    assert [row["name"] for row in cli("list", "--tag", "conjugate", "--json").json] == [
        "dirichlet-multinomial"
    ]
    assert all(row["origin"] and row["licence"] for row in cli("data", "list", "--json").json)
    assert cli("show", "overhypotheses", "--json").json["samplers"] == ["gibbs", "nuts"]
    assert "alpha" in cli("simulate", "overhypotheses", "--json").json["truth"]


def test_a_bad_verdict_is_exit_status_1_except_from_fit(cli, tmp_path):
    saved = tmp_path / "fit.nc"
    fit = cli("fit", "overhypotheses", "--draws", 20, "--out", saved, *FIT)
    assert fit.status == 0 and "not reportable" in fit.out
    assert cli("diagnose", saved).status == 1
    assert "not reportable" in cli("predict", saved).out
    check = cli("check", "overhypotheses", "bags", "--sampler", "gibbs", "--draws", 20, *FIT)
    assert check.status == 1 and "too few to tell" in " ".join(check.out.split())


def test_compare_ranks_by_evidence(cli):
    found = cli("compare", "overhypotheses", "--over", "alpha-rate=0.1,1,10", "--json").json
    assert [row["best"] for row in found["scores"]] == [False, False, True]
    assert found["scores"][1]["value"] == pytest.approx(-19.443513, abs=1e-6)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["fit", "overhypothesis", "--alpha-rate", 2], "Did you mean 'overhypotheses'"),
        (["fit", "overhypotheses", "bag"], "Did you mean 'bags'"),
        (["fit", "overhypotheses", "missing.csv"], "no file 'missing.csv'"),
        (["fit", "overhypotheses", "--alpha-rate", "nan"], "--alpha-rate"),
        (["fit", "overhypotheses", "--draws", 0], "--draws"),
        (["fit", "overhypotheses", "--draws", 10**8], "GB"),
        (["fit", "overhypotheses", "--out", "no/such/fit.nc"], "folder"),
        (["fit", "overhypotheses", "--hyperprior", "gamma(2)"], "gamma(SHAPE, RATE)"),
        (["fit", "overhypotheses", CASES / "marbles.csv", "--out", CASES / "marbles.csv"], "overw"),
        (["exact", "dirichlet-multinomial", "--alpha", "1,2"], "2 values, for 3 categories"),
        (["exact", "overhypotheses", CASES], "directory"),
        (["compare", "overhypotheses", "--over", "alpha"], "one option and its values"),
        (
            ["compare", "overhypotheses", "shape-bias", "--over", "rate=1,2"],
            "no overhypotheses opt",
        ),
        (["diagnose", CASES / "marbles.csv"], "not a fit"),
    ],
)
def test_bad_input_is_a_message_and_exit_status_2(cli, args, message):
    status, out, err = cli(*args)
    assert (status, out) == (2, "")
    assert message in err


def test_labels_are_not_markup_or_escape_sequences(cli, write):
    out = cli("exact", "dirichlet-multinomial", write("[/bold],\x1b[2Jx\n1,2\n")).out
    assert "[/bold]" in out and "\x1b" not in out


def test_looking_things_up_does_not_import_pymc():
    code = """
import sys, zoo
from zoo.cli.commands import zoo as command
for args in (["--help"], ["list"], ["exact", "overhypotheses"]):
    command.main(args, standalone_mode=False)
for name in zoo.names():
    case = zoo.get(name).cases()[0]
    zoo.exact(case.model, case.source)
print("pymc" in sys.modules or "pytensor" in sys.modules)
"""
    assert python(code).endswith("False\n")
