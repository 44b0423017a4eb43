"""The paper's design: fixed candidates, level by level, and five test sentences."""

import numpy as np
import pytest

import zoo
from tests.helpers import QUICK
from zoo.families.grammars import paper
from zoo.families.grammars.coverage import missed
from zoo.families.grammars.substrings import Substrings

HEARD = ["n aux vi", "aux n vi", "n comp aux adj aux vi"]


def test_the_automata_cover_the_corpus_and_go_from_narrow_to_broad():
    heard = [tuple(text.split()) for text in ("det n v det n", "pro v pro", "n aux vi")]
    new = Substrings([*heard, ("det", "n"), ("pro", "aux", "vi")])
    grammars = paper.without_phrases(heard)
    assert {name: len(missed(grammar, new)) for name, grammar in grammars.items()} == {
        "flat": 2,
        "regular-narrow": 2,
        "regular-middle": 1,
        "regular-broad": 0,
        "one-state": 0,
    }


def test_one_fit_gives_both_tables(tmp_path):
    model = zoo.get("grammar-selection", paper=True, levels=[2, 3])
    zoo.fit(model, HEARD, **QUICK).save(tmp_path / "fit.nc")
    fit = zoo.load(tmp_path / "fit.nc")
    by_level = fit.findings()["by_level"]
    assert by_level.shape == (7, 2) and np.isfinite(by_level).all(axis=None)
    # Two rules of three words out of three terminals, each used once under a flat Dirichlet.
    assert by_level.loc["flat", "2"] == pytest.approx(np.log(2.0**-2 * 6.0**-6 / 6))
    accepts = fit.findings()["acceptance"].drop(columns="odds")
    assert list(accepts.loc["(in the corpus)"]) == [True, True, True, False, False]
    assert list(accepts.loc["flat"]) == [True, True, True, False, False]
    assert accepts.loc["one-state"].all()
    assert list(fit.findings()["questions"].index) == ["phrases"]
    [axes] = fit.plot("winners")["winners"].axes
    assert [text.get_text() for text in axes.texts].count("best") == 2


def test_sentences_in_other_categories_are_refused():
    with pytest.raises(zoo.InputError, match="for English"):
        zoo.fit(zoo.get("grammar-selection", paper=True), ["a b", "a a b b"])
