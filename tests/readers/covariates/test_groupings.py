"""Group-level terms in a formula, and those that the reader adds."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import zoo
from tests.helpers import CASES
from zoo.readers.covariates.formula import groupings_of, terms_of

REPEATED = pd.read_csv(CASES / "repeated.csv")


def read(source, formula="treatment", name="overhypotheses", **options):
    model = zoo.get(name, covariates=formula, **options)
    data = model.prepare(source)
    return data, [str(grouping) for grouping in model.reader.design(data).groupings]


@pytest.mark.parametrize(
    ("formula", "groupings"),
    [
        ("x + (1 | a)", ["a"]),
        ("(1|a) + x + ( 1 | b )", ["a", "b"]),
        ("x + (1 | a/b/c)", ["a", "a:b", "a:b:c"]),
        ("x + (1 | a:b) + (1 | a:b)", ["a:b"]),
        ("x + (1 | `my / id`)", ["my / id"]),
    ],
)
def test_formulas(formula, groupings):
    assert [":".join(columns) for columns in groupings_of(formula)] == groupings
    assert [str(factor) for [factor] in terms_of(formula)] == ["x"]


@given(st.lists(st.sampled_from([*"ab1|()+*:/-` ", "(1 | a)"]), max_size=12).map("".join))
def test_any_formula_is_read_or_refused(formula):
    try:
        assert terms_of(formula)
    except zoo.InputError as error:
        assert "--covariates" in str(error)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("(1 | subject)", "needs a covariate too"),
        ("treatment + (treatment | subject)", "Slopes cannot vary"),
        ("treatment * (1 | subject)", "added to the others"),
        ("treatment + (1 | treatment)", "explain the same"),
        ("treatment + (1 | subject) + (1 | subject:treatment)", "the same rows together"),
        ("treatment + (1 | study)", "every row in one group"),
        ("treatment + (1 | subjct)", "subject"),
    ],
)
def test_refusals(formula, message):
    with pytest.raises(zoo.InputError, match=message):
        read(REPEATED.assign(study="one"), formula)


@pytest.mark.parametrize("labels", [REPEATED["subject"], np.arange(120) // 10 + 1])
@pytest.mark.parametrize("dropped", [[], ["row"]])
def test_subjects_are_noticed_whether_named_or_numbered_first_or_not(labels, dropped):
    table = REPEATED.assign(subject=labels).drop(columns=dropped)
    data, groupings = read(table)
    assert groupings == ["(1 | subject)"] and len(data.categories) == 5
    assert any(note.startswith("Added (1 | subject)") for note in data.notes)
    assert read(table, ignore="subject")[1] == []


def test_subjects_are_noticed_in_a_second_table(write):
    facts = write(REPEATED[["row", "subject", "treatment"]].to_csv(index=False))
    counts = REPEATED.drop(columns=["subject", "treatment"])
    assert read(counts, metadata=facts)[1] == ["(1 | subject)"]


def test_a_column_that_cuts_across_the_treatment_is_neither_added_nor_kept():
    data, groupings = read(REPEATED.assign(visit=np.resize(list("abcdefghij"), 120)))
    assert groupings == ["(1 | subject)"] and set(data.others.cells) == {"treatment", "subject"}


def test_nested_labels_may_repeat_and_a_missing_one_is_a_group_by_itself():
    table = REPEATED.assign(half=np.resize(["am", "pm"], 120))
    table.loc[:1, "half"] = None
    model = zoo.get("overhypotheses", covariates="treatment + (1 | subject/half)")
    data = model.prepare(table)
    assert [len(term.levels) for term in model.reader.design(data).groupings] == [12, 26]
    assert any("missing in 2 row(s)" in note for note in data.notes)


def test_pieces_share_their_documents_term():
    texts = ["cat dog " * 20, "tax vote " * 20, "cat tax " * 20, "dog vote " * 20]
    table = pd.DataFrame({"party": list("aabb"), "text": texts})
    assert read(table, "party", "lda", split=10)[1] == ["(1 | document)"]
    assert read(table, "party", "lda")[1] == []


def test_new_documents_keep_the_column_of_an_added_term():
    texts = ["cat cat dog", "cat dog dog", "tax tax vote", "tax vote vote", "cat tax", "dog vote"]
    table = pd.DataFrame({"party": list("ababab"), "author": list("uvwxyz"), "text": texts})
    table = table.loc[table.index.repeat(3)].reset_index(drop=True)
    data, groupings = read(table, "party", "lda")
    assert groupings == ["(1 | author)"]
    reader = zoo.get("lda", covariates="party").reader
    assert list(reader.read_new(table.tail(2), data)[0].others.cells["author"]) == ["z", "z"]


@pytest.mark.slow
def test_six_blogs_stand_behind_the_rating(real_data):
    folder = real_data / "topics/poliblog"
    files = {"metadata": folder / "documents.csv", "vocabulary": folder / "vocab.txt"}
    assert read(folder / "poliblog.mtx.gz", "rating", "lda", **files)[1] == ["(1 | blog)"]
