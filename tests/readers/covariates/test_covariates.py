"""Formulas, design matrices, and the columns that stay with the data."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import zoo
from zoo.readers.covariates.formula import terms_of

TABLE = pd.DataFrame(
    {
        "plot": [f"p{n}" for n in range(1, 9)],
        "site": list("aaabbbcc"),
        "year": [1990, 1995, 2003, 1991, 1999, 2010, 1993, 2020],
        "moss": [4, 2, 0, 1, 2, 0, 7, 3],
        "fern": [0, 1, 3, 2, 1, 5, 2, 2],
    }
)


def read(formula, source=TABLE, **options):
    model = zoo.get("overhypotheses", covariates=formula, **options)
    return (data := model.prepare(source)), model.reader.design(data)


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("a", "a"),
        ("~ 1 + a * b", "a, b, a:b"),
        ("a:b", "a, b, a:b"),
        ("(a + b + c)^2 - b:c", "a, b, c, a:b, a:c"),
        ("log(dose) + C(`x + y`) + bs(année, df=4)", "log(dose), x + y, année"),
        ("class + soil.depth", "class, soil.depth"),
    ],
)
def test_formulas(formula, terms):
    assert ", ".join(":".join(map(str, term)) for term in terms_of(formula)) == terms


@pytest.mark.parametrize(
    "formula",
    [
        *[
            "",
            "1",
            "a +",
            "a b",
            "(a",
            "y ~ a",
            "a | b",
            "I(a + 1)",
            "{a}",
            "exp(a)",
            "log(log(a))",
        ],
        *[
            "spline(a, 99)",
            "log(a, 2)",
            "a*b*c*d",
            "(a + b)(c)",
            "*".join("abcdefghijklmnopqrstuv"),
        ],
    ],
)
def test_what_is_not_a_formula_is_refused(formula):
    with pytest.raises(zoo.InputError):
        zoo.get("overhypotheses", covariates=formula)


def test_a_formula_is_never_run(tmp_path):
    code = f"open({str(tmp_path / 'made')!r}, 'w')"
    for formula in (code, f"C({code})", f"site + {{{code}}}", f"spline(year, {code})"):
        with pytest.raises(zoo.InputError):
            read(formula)
    _, design = read(f"`{code}`", TABLE.rename(columns={"year": code}))
    assert design.terms == [code] and not list(tmp_path.iterdir())


@given(st.lists(st.sampled_from([*"ab+-*:/()1`., ", "**2", "^3", "log(", "s(a)", "٣"]), max_size=9))
def test_any_text_gives_terms_or_a_plain_error(pieces):
    try:
        terms = terms_of("".join(pieces))
    except zoo.InputError as error:
        assert "--covariates" in str(error) or "spline" in str(error)
    else:
        assert terms and all(1 <= len(term) <= 3 for term in terms)


def test_the_prior_does_not_depend_on_units_or_on_the_order_of_levels():
    def covariance(table):
        design = read("site * year", table)[1]
        return (matrix := design.matrix[design.row_of]) @ matrix.T

    other = TABLE.assign(year=7e8 - 1e4 * TABLE["year"], site=list("zzzaaamm"))
    np.testing.assert_allclose(covariance(TABLE), covariance(other), atol=1e-9)
    assert np.trace(covariance(TABLE)) == pytest.approx(3 * len(TABLE))


@pytest.mark.parametrize("formula", ["site * year", "site + spline(year, 3)"])
def test_effects_are_in_the_columns_own_units(formula):
    design, is_b, year = read(formula)[1], TABLE["site"] == "b", TABLE["year"]
    crossed = 0.1 * ("*" in formula)
    truth = 2 * is_b + 0.3 * year + crossed * is_b * year
    fitted = np.linalg.lstsq(design.matrix[design.row_of], truth - truth.mean())[0]
    found = {name: row @ fitted for name, row in design.linear_contrasts.items()}
    expected = {"site[b]": 2 + crossed * year.mean(), "site[c]": 0, "year": 0.3 + crossed * 3 / 8}
    expected |= {"site[b]:year": 0.1, "site[c]:year": 0} if crossed else {}
    assert found == pytest.approx(expected, abs=1e-6)


def test_dates_are_in_years():
    dates = TABLE.assign(year=[f"{year}-07-02" for year in TABLE["year"]])
    for table in (dates, dates.assign(year=pd.to_datetime(dates["year"]))):
        design = read("year", table)[1]
        np.testing.assert_allclose(
            design.distinct[design.row_of, 0], TABLE["year"] + 0.5, atol=0.01
        )


@pytest.mark.parametrize(
    ("formula", "changes", "message"),
    [
        ("site + year", {"site": [*"aaabbbc", "NA"]}, r"'site' is missing.*\(p8\)"),
        ("year", {"year": [None, *range(7)]}, r"'year' is missing.*\(p1\)"),
        ("year", {"year": ["12 m", *range(7)]}, "'year' holds '12 m', which is not a number"),
        ("log(year)", {"year": range(8)}, "'year' holds '0', which has no log"),
        ("year", {"year": [f"0{n}/02/2020" for n in range(1, 9)]}, "'year' holds dates"),
        ("site + year", {"site": "a"}, "'site' is the same in every row"),
        ("C(year)", {}, "'year' differs in every row"),
        ("year + age", {"age": 2024 - TABLE["year"]}, "age is collinear with year"),
        ("site + year + soil", {"soil": list("xxxyyyyy")}, "soil is collinear with site"),
        ("year + sight", {}, "no column 'sight'"),
    ],
)
def test_a_covariate_that_will_not_do_is_named(formula, changes, message):
    with pytest.raises(zoo.InputError, match=message):
        read(formula, TABLE.assign(**changes))


def test_a_level_seen_once_is_noted():
    data, _ = read("site + year", TABLE.assign(site=list("aaabbbbc")))
    assert "'site' has one row each of c" in data.notes[-1]


def test_every_layout_gives_the_same_design(write):
    long = TABLE.melt(["plot", "site", "year"], var_name="species", value_name="count")
    single = long.loc[long.index.repeat(long["count"])].drop(columns="count").sort_values("plot")
    facts = write(TABLE[["year", "plot", "site"]][::-1].to_csv(index=False), "facts.csv")
    counts = TABLE[["plot", "moss", "fern"]]
    european = write(TABLE.assign(year=TABLE["year"] / 8).to_csv(sep=";", decimal=",", index=False))
    sideways = counts.set_index("plot").T
    wide = read("site + year")[1]
    for source, options in [
        (long, {}),
        (single, {}),
        (european, {}),
        (counts, {"metadata": facts}),
        (sideways, {"metadata": facts, "transpose": True}),
    ]:
        data, design = read("site + year", source, **options)
        assert data.groups == tuple(TABLE["plot"]) and set(data.categories) == {"moss", "fern"}
        np.testing.assert_allclose(design.matrix[design.row_of], wide.matrix[wide.row_of])
    with pytest.raises(zoo.InputError, match=r"column 'year'.*differs from the rest of its group"):
        read("site + year", long.assign(year=range(16)))


def test_the_groups_own_labels_can_be_a_covariate():
    data, design = read("year", TABLE[["year", "moss", "fern"]], group="year")
    assert data.groups[0] == "1990" and design.terms == ["year"]


def test_a_second_table_must_name_each_row_once(write):
    for facts, message in [
        (TABLE[1:], "'plot', lacks p1"),
        (TABLE.loc[[*range(8), 2]], "'p3' twice"),
    ]:
        path = write(facts[["plot", "site"]].to_csv(index=False))
        with pytest.raises(zoo.InputError, match=message):
            read("site", TABLE[["plot", "moss", "fern"]], metadata=path)


def test_a_second_table_with_two_possible_keys_is_refused(write):
    facts = TABLE[["site"]].assign(first=range(8, 0, -1), second=range(1, 9))
    counts = TABLE[["moss", "fern"]].assign(id=range(1, 9))
    with pytest.raises(zoo.InputError, match="both 'first' and 'second'"):
        read("site", counts, metadata=write(facts.to_csv(index=False)))
    path = write(facts.rename(columns={"second": "id"}).to_csv(index=False))
    assert list(read("site", counts, metadata=path)[0].others.cells["site"]) == list(TABLE["site"])
    path = write(facts.to_csv(index=False))
    data = read("site", counts, metadata=path, metadata_key="second")[0]
    assert list(data.others.cells["site"]) == list(TABLE["site"])


def test_a_carried_column_is_saved_and_exported(tmp_path):
    table = TABLE.assign(site=["=1+1", *"aabbbcc"])
    model = zoo.get("dirichlet-multinomial", ignore="year", carry="site")
    zoo.fit(model, table, draws=20, cores=1, out=tmp_path / "fit.nc")
    zoo.load(tmp_path / "fit.nc").export(tmp_path)
    lines = (tmp_path / "group_columns.csv").read_text().splitlines()
    assert lines[:3] == ["group,site", "p1,'=1+1", "p2,a"]


def test_simulated_data_are_read_back_with_their_covariates(write):
    model = zoo.get("overhypotheses", covariates="site + year")
    simulated = zoo.simulate(model, TABLE, size=20, seed=1).data
    again = model.prepare(write(simulated.to_text()))
    assert again.same_observations(simulated)
    np.testing.assert_array_equal(
        model.reader.design(again).matrix, model.reader.design(simulated).matrix
    )
