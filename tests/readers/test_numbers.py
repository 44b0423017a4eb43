from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from zoo import InputError
from zoo.data.numbers import Numbers
from zoo.readers.numbers import NumberReader, WholeNumberReader


@pytest.fixture
def read(write):
    def read(source, reader=NumberReader, **options):
        source = write(source.replace("/", "\n")) if isinstance(source, str) else source
        return reader(**options).read(source)

    return read


@pytest.mark.parametrize("values", [[0, 1, 0, 0, 1, 0], [1, 2, 3, 4, 5], [10, 20, 30, 60], [7]])
@pytest.mark.parametrize(
    "dress",
    [
        list,
        np.array,
        pd.Series,
        lambda values: "/".join(map(str, values)),
        lambda values: {"id": values},
    ],
)
def test_one_column_is_never_taken_for_categories_ids_or_a_total(read, values, dress):
    data = read(dress(values), WholeNumberReader)
    assert (data.values.tolist(), data.values.dtype) == (values, np.int64)


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("site,x/a,1.5/b,4", {}),
        ("x,name,y/1.5,a,0/4,b,1", {"column": "X"}),
        ("site,x/a,1.5/b,4/Total,5.5", {}),
        ({"a": 1.5, "b": 4}, {}),
    ],
)
def test_labels_are_kept(read, source, options):
    data = read(source, **options)
    assert (data.values.tolist(), data.coords) == ([1.5, 4], {"row": ("a", "b")})


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([1, None, 2], "Row 2, column 'x': the empty cell"),
        ("x/1/NA/2", "Row 3, column 'x': 'NA'"),
        ([1, "many", 2], "'many' is not a"),
        ([1, np.inf], "'inf' is not a"),
        ("x,y/1,7/5,2", "Which of 'x', 'y'.*--column"),
        ("id,colour/1,red/2,blue", "--column"),
        ([], "no rows"),
    ],
)
@pytest.mark.parametrize("reader", [NumberReader, WholeNumberReader])
def test_refusals_name_the_cause(read, reader, source, message):
    with pytest.raises(InputError, match=message):
        read(source, reader)


@pytest.mark.parametrize("value", [-1, 0.5])
def test_a_model_can_demand_counts(read, value):
    assert read([2, value]).values.tolist() == [2, value]
    with pytest.raises(InputError, match="is not a count"):
        read([2, value], WholeNumberReader)


def test_an_empty_row_is_pointed_out(read):
    assert "empty row" in read("x/1//2").notes[0]


@pytest.mark.parametrize("column", ["x", "row", "=cmd()"])
def test_data_are_read_back_as_they_were_written_or_saved(write, column):
    data = Numbers(values=np.array([1.234, -2e-9, 7]), rows=("a", "@b", "c"), column=column)
    for written in (data, replace(data, values=np.arange(3)), data.resized(50).reduced()):
        text = NumberReader().read(write(written.to_text()))
        for again in (text, Numbers.from_dataset(written.to_dataset())):
            assert again.same_data(written) and again.column == column
