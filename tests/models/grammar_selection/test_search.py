"""Fits whose candidates come from the search."""

import numpy as np
import pytest

import zoo
from tests.families.grammars.examples import NAME, PALINDROMES, PLANTED, sampled
from tests.helpers import QUICK
from zoo.families.grammars.reader import read_grammars


@pytest.mark.parametrize("name", PLANTED)
def test_the_search_finds_the_type_and_the_grammar(name, tmp_path):
    kind, text = PLANTED[name]
    corpus = dict(sampled(text, 60))
    fit = zoo.fit(zoo.get(NAME, restarts=2, effort=0.5), corpus, **QUICK)
    best = fit.findings()["candidates"].iloc[0]
    true = zoo.exact(zoo.get(NAME, grammar=text), corpus).findings()["candidates"].iloc[0]
    assert best["type"] == kind
    assert best["log_prior"] + best["log_evidence"] > true["log_prior"] + true["log_evidence"] - 2
    assert "context-free" in fit.data.candidates
    assert np.isfinite(fit.findings()["candidates"]["log_evidence"]).all()
    fit.export(tmp_path)
    assert (
        read_grammars([tmp_path / f"{best.name}.cfg"], [])[best.name].rules
        == fit.data.candidates[best.name].rules
    )


def test_the_verdict_is_in_the_json_and_survives_saving(cli, write, tmp_path):
    corpus = write("\n".join(map(" ".join, sampled(PALINDROMES, 60))), "corpus.txt")
    flags = "--seed=1", "--cores=1", "--draws=200", "--effort=0.3", "--json"
    found = cli("fit", NAME, corpus, *flags, "--restarts=2", "--out", tmp_path / "fit.nc").json
    assert found["decided"] is True and "The best grammar is context-free" in found["answer"]
    assert [row["pays"] for row in found["questions"]] == ["yes", "yes"]
    assert cli("diagnose", tmp_path / "fit.nc", "--json").json["answer"] == found["answer"]
    once = cli("fit", NAME, corpus, *flags, "--restarts=1").json
    assert once["decided"] is False and "one restart" in once["answer"]


def test_levels_and_the_flat_grammars_fitted_likelihood():
    fit = zoo.fit(zoo.get(NAME, levels="8,37", effort=0.05, restarts=2), **QUICK)
    flat = fit.findings()["levels"].query("name == 'flat'")
    assert list(flat["fitted"].round()) == [-17, -134]
    assert "synthetic" in fit.data.describe()
    assert fit.predict().attrs["coverage"]["flat"]["types"] == 0
