"""Files as other programs export them. Each is read rightly, or refused with the way out."""

import numpy as np
import pandas as pd
import pytest

import zoo
from tests.helpers import CASES

EXPORTS = CASES / "exports"
DAYS = [
    *("2020-11-03", "2020-12-28", "2021-01-05", "2021-03-04"),
    *("2021-06-19", "2021-10-25", "2021-12-30", "2022-01-14"),
]


def read(model, name, **options):
    return zoo.get(model, **options).prepare(EXPORTS / name)


def design(source, formula, **options):
    model = zoo.get("overhypotheses", covariates=formula, **options)
    return model.reader.design(
        model.prepare(EXPORTS / source if isinstance(source, str) else source)
    )


@pytest.mark.parametrize(
    ("model", "name", "options", "message"),
    [
        ("overhypotheses", "formula-hyphen.csv", {"covariates": "site-status"}, "`site-status`"),
        ("overhypotheses", "covariate-missing-code.csv", {"covariates": "depth"}, "--missing -99"),
        (
            "overhypotheses",
            "metadata-spss-stata.csv",
            {"covariates": "treatment", "metadata": EXPORTS / "metadata-spss-stata-meta.sav"},
            "SPSS.*CSV",
        ),
        ("overhypotheses", "age-column.csv", {}, "--ignore age_months"),
        ("overhypotheses", "weight-column.csv", {}, "--ignore freq"),
        ("dirichlet-multinomial", "biom-json.biom", {}, "BIOM.*biom convert"),
        ("overhypotheses", "biom-hdf5.biom", {}, "BIOM.*biom convert"),
        ("dirichlet-multinomial", "xlsx-uncomputed.xlsx", {}, "never computed.*recalculate"),
        ("dp-mixture", "likert-codes.csv", {}, "--missing 9[89]"),
        ("lda", "lda-taxa-rows.tsv", {}, "--transpose"),
        ("lda", "lda-taxonomy-column.tsv", {}, "--transpose"),
        ("lda", "lda-biom.biom", {}, "BIOM.*biom convert"),
        ("lda", "ris.ris", {}, "RIS.*CSV"),
        ("lda", "mallet-url-names.txt", {}, "--text-column 3"),
        ("lda", "mallet-empty-document.txt", {}, "--text-column 3"),
    ],
)
def test_a_refusal_names_the_cause_and_the_way_out(model, name, options, message):
    with pytest.raises(zoo.InputError, match=message):
        read(model, name, **options)


def test_row_numbers_are_not_the_key():
    metadata = EXPORTS / "join-row-numbers-meta.csv"
    data = read("overhypotheses", "join-row-numbers.csv", metadata=metadata, covariates="treatment")
    assert list(data.others.cells["treatment"]) == ["grazed"] * 4 + ["mown"] * 4


@pytest.mark.parametrize(
    ("name", "metadata", "formula", "effects"),
    [
        ("formula-hyphen.csv", None, "`site-status`", ["site-status[intact]"]),
        ("qiime-types.csv", "qiime-types-meta.tsv", "run", ["run[2]", "run[3]"]),
        ("sampleid-header.csv", "sampleid-header-meta.txt", "treatment", ["treatment[mown]"]),
        ("reference-level.csv", None, "C(arm, ref='untreated')", ["arm[ash]", "arm[lime]"]),
        ("reference-level.csv", None, 'relevel(arm, ref="untreated")', ["arm[ash]", "arm[lime]"]),
        ("reference-level.csv", None, "C(arm, Treatment('untreated'))", ["arm[ash]", "arm[lime]"]),
        ("categorical-order.parquet", None, "dose", ["dose[medium]", "dose[high]"]),
    ],
)
def test_effects(name, metadata, formula, effects):
    metadata = metadata and EXPORTS / metadata
    assert list(design(name, formula, metadata=metadata).linear_contrasts) == effects


def test_a_categorical_keeps_its_order():
    table = pd.read_parquet(EXPORTS / "categorical-order.parquet")
    assert design(table, "dose").variables[0].levels == ("low", "medium", "high")


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("date-compact.csv", "date"),
        ("date-slashes.csv", "date"),
        ("date-month-names.csv", "collected"),
        ("date-twitter.csv", "created_at"),
    ],
)
def test_dates_are_years_however_they_are_written(name, column):
    plain = pd.read_csv(EXPORTS / name).assign(**{column: DAYS})
    np.testing.assert_array_equal(design(name, column).distinct, design(plain, column).distinct)


@pytest.mark.parametrize(
    ("name", "options", "shape", "total"),
    [
        ("taxonomy-id.tsv", {"transpose": True}, (4, 6), 7418),
        ("all-ranks.tsv", {"transpose": True}, (4, 5), 5186),
        ("mothur-shared.shared", {}, (5, 6), None),
        ("mothur-shared.shared", {"ignore": "label"}, (5, 6), None),
        ("age-column.csv", {"ignore": "age_months"}, (8, 4), None),
        ("weight-column.csv", {"ignore": "freq"}, (6, 2), 48),
    ],
)
def test_only_counts_are_counted(name, options, shape, total):
    matrix = read("overhypotheses", name, **options).matrix
    assert matrix.shape == shape
    assert total in (None, matrix.sum())


@pytest.mark.parametrize("name", ["lda-taxa-rows.tsv", "lda-taxonomy-column.tsv"])
def test_samples_are_documents(name):
    counts = read("lda", name, transpose=True).counts
    assert (counts.shape, counts.sum()) == ((4, 6), 7418)


@pytest.mark.parametrize(
    ("name", "options"),
    [("likert-codes.csv", {"missing": [98, 99]}), ("features-spss-stata.dta", {})],
)
def test_missing_answers(name, options):
    cases = read("dp-mixture", name, **options)
    assert (len(cases.rows), len(cases.numeric) + len(cases.levels)) == (30, 4)
    assert np.isnan(cases.values).sum() + (cases.codes < 0).sum() == 4


@pytest.mark.parametrize(
    ("name", "options", "documents", "words", "not_words"),
    [
        ("references-column.csv", {}, 6, "beavers", "journal"),
        ("html-entities.csv", {}, 6, "beavers", "amp gt lt"),
        ("urls.csv", {}, 6, "beavers", "https example qx0zr"),
        ("urls.csv", {"phrases": True}, 6, "beavers", "https example qx0zr"),
        ("deleted-posts.csv", {}, None, "beavers", "deleted removed"),
        ("mallet-url-names.txt", {"text_column": "3"}, 6, "beavers", "http nature transit"),
        ("mallet-empty-document.txt", {"text_column": "3"}, 7, "beavers", "doc1 nature transit"),
        ("stop-list-nouns.txt", {}, 5, "empleo trabajo poder", "el de que"),
        ("lone-surrogate.jsonl", {}, 6, "cheap", "ud83d"),
    ],
)
def test_words(name, options, documents, words, not_words):
    corpus = read("lda", name, **options)
    assert documents in (None, len(corpus.documents))
    assert set(words.split()) <= set(corpus.words)
    assert not set(not_words.split()) & set(corpus.words)


@pytest.mark.parametrize("name", ["conllu-gz.conllu.gz", "cha-gz.cha.gz", "chat-adults.cha"])
def test_transcripts(name):
    corpus = read("grammar-selection", name)
    assert corpus.tokens.sum() == 3
    assert corpus.tokens @ list(map(len, corpus.sentences)) == 10
