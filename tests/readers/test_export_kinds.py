"""Other files of the kinds in `test_exports.py`, and ordinary ones that resemble them."""

import gzip

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import zoo
from tests.readers.test_exports import DAYS, EXPORTS, design
from zoo.data.columns import Columns
from zoo.readers.covariates.design import Design
from zoo.readers.documents.languages import stop_words_of
from zoo.readers.tables.missing_codes import likely_codes

COUNTS = {"sedge": [9, 17, 29, 14, 2, 39, 18, 7], "moss": [5, 32, 25, 32, 28, 29, 38, 2]}
ARMS = list("aaaabbbb")
SHUFFLED = [3, 8, 1, 6, 2, 7, 5, 4]
NAMES = [f"Plot{letter}x".capitalize() for letter in "abcdefgh"]


def plots(**columns):
    return pd.DataFrame({**columns, **COUNTS})


def prepare(source, model="overhypotheses", **options):
    return zoo.get(model, **options).prepare(source)


@pytest.fixture
def arms(write):
    def joined(data, columns, **options):
        metadata = write(pd.DataFrame({**columns, "arm": ARMS}).to_csv(index=False), "meta.csv")
        counts = prepare(data, metadata=metadata, covariates="arm", **options)
        return "".join(counts.others.cells["arm"])

    return joined


def test_a_rank_is_no_key_unless_it_is_named(arms):
    data = plots(sample=range(1, 9))
    with pytest.raises(zoo.InputError, match="--metadata-key rank"):
        arms(data, {"rank": SHUFFLED})
    assert arms(data, {"rank": SHUFFLED}, metadata_key="rank") == "ababbaba"
    assert arms(plots(site=range(1, 9)), {"id": range(1, 9), "site": SHUFFLED}) == "ababbaba"


def test_unlabelled_rows_join_in_order(arms):
    assert arms(plots(), {"rank": SHUFFLED}) == "aaaabbbb"
    with pytest.raises(zoo.InputError, match="names every row"):
        arms(plots(), {"sample": NAMES})
    with pytest.raises(zoo.InputError, match="--metadata-key row"):
        arms(plots(), {"row": SHUFFLED})


def test_keys_match_as_labels_do(arms):
    backwards = {"where": [name.lower() for name in NAMES[::-1]]}
    assert arms(plots(sample=NAMES), backwards) == "bbbbaaaa"
    with pytest.raises(zoo.InputError, match="names every row"):
        arms(plots(sample=NAMES), backwards, exact_labels=True)


def test_qiime_comments_may_be_anywhere(write):
    rows = [f"{name}\t{place % 2 * 8 + 2}" for place, name in enumerate(NAMES)]
    lines = ["# a study", "id\tlane", "#q2:types\tCategorical", *rows[:3], "# rerun", *rows[3:]]
    metadata = write("\n".join(lines), "meta.tsv")
    assert design(plots(sample=NAMES), "lane", metadata=metadata).variables[0].levels == ("2", "10")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("x + x^2", "spline"),
        ("x + (x)**2", "spline"),
        ("x * x", "spline"),
        ("x - y", "subtracts 'y'"),
        ("x/y", "`x/y`"),
        ("C(arm, ref='c')", "level of 'arm'"),
        ("log(x, ref='a')", "only C"),
    ],
)
def test_a_formula_drops_nothing(formula, message):
    table = plots(x=SHUFFLED, arm=ARMS, **{"x/y": ARMS})
    with pytest.raises(zoo.InputError, match=message):
        design(table, formula)


def test_saved_columns_without_types_keep_their_meaning():
    cells = {"x": np.array([day.replace("-", "") for day in DAYS], object)}
    saved = Design("x + x^2", Columns(cells), NAMES)
    assert saved.terms == ["x"]
    assert saved.distinct[0, 0] == 20201103


def test_levels_and_dates_are_saved_and_apply_to_new_rows():
    days = pd.to_datetime(DAYS).strftime("%d/%m/%Y")
    table = plots(day=days, arm=pd.Categorical(list("abababab"), ["b", "unused", "a"]))
    others = prepare(table, covariates="day + arm").others
    loaded = Design(
        "day + arm", Columns.from_dataset(xr.Dataset(others.to_variables("row"))), NAMES
    )
    assert loaded.variables[1].levels == ("b", "a")
    new = Columns({"day": np.array(["01/02/2021", "2021-02-01"], object)})
    assert np.ptp(loaded.variables[0].values(new, "ab")) == 0


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([21, 34, 58, 80, 998, 999], ["998", "999"]),
        ([-99, 1, 2, 3, 99], ["-99", "99"]),
        ([0, 1, 1, -99], ["-99"]),
        ([-999, 0, 800, 4000], ["-999"]),
        ([71, 85, 98, 99], []),
        ([-99, -80, -20, 5], []),
        ([1, 2, 3, 7, 8, 9], []),
    ],
)
def test_codes_for_missing(values, codes):
    assert likely_codes(np.array(values, float)) == codes


@given(st.integers(-1100, 1100), st.integers(0, 30))
def test_a_run_of_numbers_has_no_code(start, size):
    assert not likely_codes(np.arange(start, start + size, dtype=float))


def test_a_code_may_have_an_exponent(write):
    path = write("x\n1.5\n2.5\n9.9E+01\n3.1\n0.2\n", "a.csv")
    assert np.isnan(prepare(path, "dp-mixture", missing=99).values).sum() == 1


def test_a_code_can_be_kept_in_metadata(write):
    depths = pd.DataFrame({"sample": NAMES, "depth": [*SHUFFLED[:7], 999]})
    options = {"metadata": write(depths.to_csv(index=False), "meta.csv")}
    with pytest.raises(zoo.InputError, match="--keep depth"):
        design(plots(sample=NAMES), "depth", **options)
    assert design(plots(sample=NAMES), "depth", keep="depth", **options).distinct.max() == 999


@pytest.mark.parametrize(
    "format", ["%m/%d/%Y", "%d.%m.%y", "%b %d, %Y", "%d-%b-%y", "%Y/%m/%d", "%m/%d/%Y %H:%M", None]
)
def test_dates(format):
    days = pd.to_datetime(DAYS)
    cells = days.strftime(format) if format else (days - pd.Timestamp("1899-12-30")).days
    expected = design(plots(date=DAYS), "date").distinct
    np.testing.assert_allclose(design(plots(date=cells), "date").distinct, expected, rtol=1e-12)


def test_an_open_order_of_day_and_month_is_asked_about():
    table = plots(date=[f"0{day}/01/2021" for day in SHUFFLED])
    with pytest.raises(zoo.InputError, match="--day-first"):
        design(table, "date")
    assert np.ptp(design(table, "date", day_first=True).distinct) == pytest.approx(7 / 365.2425)
    assert np.ptp(design(table, "date", day_first=False).distinct) == pytest.approx(212 / 365.2425)
    with pytest.raises(zoo.InputError, match="not a date"):
        design("date-slashes.csv", "date", day_first=False)


def test_amounts_and_months_are_not_alphabetical():
    table = plots(dose=["5 mg", "10 mg"] * 4, month=["April"] * 4 + ["March"] * 4)
    with pytest.raises(zoo.InputError, match=r"C\(dose\)"):
        design(table, "dose")
    assert list(design(table, "C(dose) + month").linear_contrasts) == [
        "dose[10 mg]",
        "month[April]",
    ]


@pytest.mark.parametrize("name", ["body_weight", "pH", "cover"])
def test_a_covariate_that_the_formula_lacks_is_asked_about(name):
    table = plots(sample=NAMES, **{name: [4, 7, 5, 6, 8, 4, 5, 7]}, arm=ARMS)
    with pytest.raises(zoo.InputError, match=f"--ignore {name}"):
        prepare(table, covariates="arm")


def test_categories_may_all_be_named_like_facts():
    table = plots(sample=NAMES).set_axis(["sample", "low_income", "high_income"], axis=1)
    assert prepare(table).categories == ("low_income", "high_income")


def test_ranks_that_may_be_nested_are_asked_about():
    table = pd.DataFrame({"A": [9, 8], "A;x": [4, 5], "A;y": [3, 3], "B": [1, 7]}, ["s1", "s2"])
    with pytest.raises(zoo.InputError, match=r"nested.*--ignore A"):
        prepare(table)
    assert len(prepare(table.assign(A=[1, 2])).categories) == 4


def test_a_shared_file_with_two_cutoffs(write):
    rows = [
        "unique\ta\t3\t4\t9\t1",
        "unique\tb\t3\t7\t1\t2",
        "0.03\ta\t2\t5\t9",
        "0.03\tb\t2\t9\t1",
    ]
    path = write("\n".join(["label\tGroup\tnumOtus\tOtu1\tOtu2\tOtu3", *rows]), "a.shared")
    with pytest.raises(zoo.InputError, match=r"--ignore 0\.03"):
        prepare(path)
    assert prepare(path, ignore="0.03").matrix.toarray().tolist() == [[4, 9, 1], [7, 1, 2]]


@pytest.mark.parametrize("labels", [range(1, 9), [f"Site {name}" for name in NAMES]])
def test_a_total_with_no_label(labels, write):
    text = plots(id=labels).to_csv(index=False) + ",135,191\n"
    assert len(prepare(write(text, "a.csv"), "dp-mixture").rows) == 8


@pytest.mark.parametrize(
    ("source", "name"),
    [("ris.ris", "RIS"), ("biom-json.biom", "BIOM"), ("metadata-spss-stata-meta.sav", "SPSS")],
)
def test_a_format_is_known_by_its_start(source, name, tmp_path):
    path = tmp_path / "export.txt.gz"
    path.write_bytes(gzip.compress((EXPORTS / source).read_bytes()))
    with pytest.raises(zoo.InputError, match=name):
        prepare(path, "lda")


def test_stata_labels_are_in_the_order_of_their_codes(tmp_path):
    path = tmp_path / "plots.dta"
    labels = {"arm": {1: "untreated", 2: "lime"}}
    plots(arm=[1, 2] * 4).to_stata(path, write_index=False, value_labels=labels, version=118)
    assert list(design(path, "arm").linear_contrasts) == ["arm[lime]"]
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(zoo.InputError, match="Stata"):
        prepare(path)


def test_mallet_names_may_be_numbers(write):
    path = write("1 en ponds and reeds\n2 en trams\n3 en otters swim\n4 en buses\n", "a.mallet")
    with pytest.raises(zoo.InputError, match="--text-column 3"):
        prepare(path, "lda")


def test_web_text():
    texts = ["caf&eacute;<br />R&D &amp;amp; www.a.org/b", "me@a.org deleted \ud83d", " [Removed]"]
    with pytest.raises(zoo.InputError, match="half an emoji"):
        prepare([{"text": text} for text in texts], "lda")
    for source in (texts, pd.DataFrame({"text": texts}, dtype=object)):
        assert set(prepare(source, "lda", stop_words="none").words) == {"café", "r", "d", "deleted"}


@pytest.mark.parametrize(
    ("language", "topical", "stop"),
    [
        ("french", "état", "les"),
        ("italian", "lavoro", "della"),
        ("portuguese", "trabalho", "uma"),
        ("russian", "жизнь", "или"),
        ("hebrew", "נגר", "של"),
    ],
)
def test_stop_words_are_not_topical(language, topical, stop):
    assert stop_words_of(language) & {topical, stop} == {stop}


def test_unspaced_utterances_are_split():
    table = pd.DataFrame({"utterance": ["我们喜欢苹果。", "苹果"], "objects": ["APPLE"] * 2})
    assert set(prepare(table, "word-learning").words) == {"我们", "喜欢", "苹果"}


def test_a_full_stop_makes_no_new_object():
    table = pd.DataFrame({"utterance": ["a ball", "the ball"], "objects": ["BALL", "ball."]})
    assert prepare(table, "word-learning").objects == ("BALL",)


def test_a_sparse_matrix_is_not_sentences():
    with pytest.raises(zoo.InputError, match="Give sentences"):
        prepare(sparse.dia_array(np.eye(3)), "grammar-selection")


def test_an_empty_text_column_is_not_replaced_by_the_ids(write):
    with pytest.raises(zoo.InputError, match="'text' is empty"):
        prepare(write("id,text\nt1,\nt2,\nt3,\n", "a.csv"), "lda")
