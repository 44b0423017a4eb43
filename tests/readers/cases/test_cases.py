import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import zoo


def read(source, **options):
    return zoo.get("dp-mixture", **options).prepare(source)


@pytest.mark.parametrize(
    "text",
    [
        "mass,kind\n1234.5,red\n,blue\n-2,\n7,red\n",
        "mass,kind\n1234.5,red\nNA,blue\n-2,?\n7,Red \n",
        "Weights\n\nmass;kind\n1.234,5;red\n?;blue\n-2;NA\n7;red\n",
        'id,mass,kind\n1,"1,234.5",red\n2,NaN,blue\n3,\u22122,\n4,7e0,red\n',
        "id,mass,kind\na,1234.5,red\nb,,blue\nc,-2,\nd,7,red\nTotal,1239.5,\n",
        "\tmass\tkind\n1\t1 234,5\tred\n2\t\tblue\n3\t-2,0\t\n4\t7\tred\n",
    ],
)
def test_one_table_however_it_is_saved(write, text):
    data = read(write(text))
    np.testing.assert_equal(data.values, [[1234.5], [np.nan], [-2], [7]])
    assert (data.levels, data.codes.ravel().tolist()) == ({"kind": ("blue", "red")}, [1, 0, -1, 1])


def test_kinds_of_column():
    frame = pd.DataFrame(
        {
            "who": list("abcde"),
            "x": [1.5, 2, 4, 3, 9],
            "flag": [0, 1, 1, 0, 1],
            "code": [3, 4, 5, 3, 4],
        }
    )
    data = read(frame, categorical="Code")
    assert (data.rows, data.numeric, list(data.levels)) == (
        tuple("abcde"),
        ("x",),
        ["flag", "code"],
    )
    assert read(frame, ignore="flag,code").levels == {}
    assert read(frame, columns="code").numeric == ("code",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1.5,2\n2.5,abc\n4,3\n", "Row 3, column 'y': 'abc'"),
        ("x,y\n1.5,2\n2.5,inf\n4,3\n", "Row 3, column 'y': 'inf'"),
        ("x;y\n1,234;2\n2,500;3\n", "thousands or a decimal"),
        ("x;c\n1.500;a\n950;b\n", "thousands or a decimal"),
        ("5.1,3.5,setosa\n4.9,3.0,virginica\n", "could be data or a header"),
        ("x,y\nNA,NA\n", "no column to use"),
    ],
)
def test_refusals_name_the_cause(write, text, message):
    with pytest.raises(zoo.InputError, match=message):
        read(write(text))


@given(
    st.lists(st.floats(-1e9, 1e9), min_size=3, unique=True), st.sampled_from([",.", ";,", "\t."])
)
def test_any_numbers_survive_being_written(write, numbers, marks):
    frame = pd.DataFrame({"x": [0.25, *numbers], "kind": "a"})
    data = read(write(frame.to_csv(index=False, sep=marks[0], decimal=marks[1])))
    assert data.values.ravel().tolist() == [0.25, *numbers]


def test_small_counts_that_round_to_their_means_are_no_summary_row():
    counts = np.random.default_rng(1).poisson(1, (60, 3))
    frame = pd.DataFrame([*counts, *(2 - counts.clip(max=2)), [1, 1, 1]], columns=[*"abc"])
    assert len(read(frame).rows) == 121
