"""Files rebuilt from public bug reports, each of which other readers get wrong in silence."""

import numpy as np
import pytest

import zoo
from tests.helpers import CASES

FILES = CASES / "files"


def read(model, name, **options):
    return zoo.get(model, **options).prepare(FILES / name)


@pytest.mark.parametrize(
    ("name", "question", "answer", "categories", "counts"),
    [
        (
            "successes-n.csv",
            "--trials n",
            {"trials": "n"},
            "successes,not successes",
            [[2, 18], [5, 15], [1, 18], [4, 14]],
        ),
        ("summe-row.csv", None, {}, "rot,blau", [[3, 4], [5, 2], [4, 6]]),
        ("total-mean-row.csv", None, {}, "red,blue", [[3, 4], [5, 2], [4, 6]]),
        (
            "wide-year.csv",
            "--ignore year",
            {"ignore": "year"},
            "red,blue",
            [[3, 4], [5, 1], [2, 2]],
        ),
        ("religiosity.csv", None, {}, "1,2,3", [[3, 4, 9], [5, 1, 0]]),
        ("long-de.csv", None, {}, "rot,blau", [[3, 4], [5, 1]]),
        ("ages-head.csv", "--header", {"header": True}, "18,24,30", [[1, 2, 3], [5, 4, 3]]),
        (
            "otu-tax.tsv",
            "--transpose",
            {"transpose": True},
            "OTU_1,OTU_2,OTU_3",
            [[10, 1, 4], [0, 7, 2], [3, 0, 9]],
        ),
        (
            "otu-tax.tsv",
            "--no-transpose",
            {"transpose": False},
            "S1,S2,S3",
            [[10, 0, 3], [1, 7, 0], [4, 2, 9]],
        ),
        ("case-wide.csv", None, {}, "Red,blue", [[3, 3], [9, 6]]),
        ("second-sheet.xlsx", "--sheet", {"sheet": "Data"}, "red,blue", [[3, 4], [5, 1]]),
        ("unicode-text.txt", None, {}, "rot,grün", [[3, 4], [5, 1]]),
        ("cp1252.csv", None, {}, "rot,grün", [[3, 4], [5, 1]]),
    ],
)
def test_counts(name, question, answer, categories, counts):
    if question:
        with pytest.raises(zoo.InputError, match=question):
            read("overhypotheses", name)
    data = read("overhypotheses", name, **answer)
    assert (",".join(data.categories), data.dense().tolist()) == (categories, counts)


def test_an_error_cell_is_refused():
    with pytest.raises(zoo.InputError, match="Row 3, column 'red': '#N/A'"):
        read("overhypotheses", "error-cells.xlsx")


@pytest.mark.parametrize(
    ("name", "rows", "first"),
    [
        ("m-mean-sd.csv", 8, {"len": 1.87, "mass": 1431}),
        ("m-space.txt", 5, {"x": 1.5, "y": 2.5}),
        ("m-deccomma-1col2.csv", 6, {"Länge in cm": 1.5}),
        ("m-deccomma-q.csv", 5, {"len": 1.234, "w": 2.5}),
        ("m-subject-rep.csv", 8, {"rt": 1431, "acc": 1.87}),
        ("../shares.csv", 60, {"a": 22.8, "b": 43.5}),
    ],
)
def test_cases(name, rows, first):
    data = read("dp-mixture", name)
    assert (len(data.rows), dict(zip(data.numeric, data.values[0], strict=True))) == (rows, first)


def test_a_sentinel_is_asked_about_and_can_be_made_missing():
    with pytest.raises(zoo.InputError, match="--missing -999"):
        read("dp-mixture", "sentinel.csv")
    plain = read("dp-mixture", "sentinel.csv", keep="a,b")
    for code in (-999, "-999", "-999.0"):
        data = read("dp-mixture", "sentinel.csv", missing=code)
        np.testing.assert_equal(data.values, np.where(plain.values == -999, np.nan, plain.values))


@pytest.mark.parametrize(
    ("name", "question", "answer", "lengths", "word"),
    [
        ("meta-question.csv", None, {}, [13, 16], "lectures"),
        ("array.json", None, {}, [3, 3], "rail"),
        ("stm1.csv", None, {}, [20, 0, 5, 20, 20, 20], "rail"),
        ("tidy.csv", None, {}, [5, 5, 3], "rail"),
        ("dtm-titles.csv", "--id-column title", {"id_column": "title"}, [5, 5, 3], "rail"),
        ("dtm-noid.csv", "--keep year", {"keep": "year"}, [6, 5, 4], "year"),
        ("meta-wide-num.csv", None, {}, [5, 5, 3], "slides"),
        ("meta-url.csv", None, {}, [3, 3], "rail"),
        ("meta-tab.txt", None, {}, [4, 4], "rail"),
        ("meta-tab.txt", None, {"text_column": "author"}, [1, 1], "smith"),
        ("mallet.txt", None, {}, [8, 10], "match"),
        ("qualtrics.csv", None, {}, [10, 10, 0, 9, 8, 0], "labs"),
        ("folder-dat", None, {}, [2, 2], "rail"),
    ],
)
def test_documents(name, question, answer, lengths, word):
    if question:
        with pytest.raises(zoo.InputError, match=question):
            read("lda", name)
    corpus = read("lda", name, stop_words="none", **answer)
    assert corpus.lengths.tolist() == lengths
    assert word in corpus.words


def test_a_gensim_dictionary_names_words_by_id():
    corpus = read("lda", "gensim.ldac", vocabulary=FILES / "gensim-dict.txt")
    assert corpus.words == ("rail", "strike", "bank", "rate", "zone")


def test_comments_in_a_stop_list_are_not_stop_words():
    model = zoo.get("lda", stop_words=FILES / "snowball.lst")
    corpus = model.prepare(["und die war market people"])
    assert (corpus.stop_words, corpus.words) == (("die", "und", "war"), ("market", "people"))


def test_counted_sentences():
    found = zoo.get("grammar-selection").reader.read_sentences(FILES / "s-uniq.txt").counts
    assert found == {("det", "n", "v"): 12, ("pro", "v"): 3, ("n",): 1}


@pytest.mark.parametrize(
    ("model", "name", "size"),
    [
        ("overhypotheses", "counts/dative-verbs.csv", "3,263 observations in 75 groups and 2 "),
        ("overhypotheses", "counts/rat-tumours.csv", "1,739 observations in 71 groups and 2 "),
        ("overhypotheses", "counts/verb-frames.csv", "16,010 observations in 589 groups and 19 "),
        ("overhypotheses", "counts/dune.csv", "685 observations in 20 groups and 30 "),
        ("overhypotheses", "counts/twins.csv", "570,851 observations in 130 groups and 278 "),
        ("dp-mixture", "mixture/house-votes.csv", "435 rows of 17 categorical"),
    ],
)
def test_real_tables_need_no_flag(real_data, model, name, size):
    assert zoo.get(model).prepare(real_data / name).describe().startswith(size)
