import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

import zoo
from zoo.data.labels import clean

CLEAN = {"a": {"red": 2, "blue": 0}, "b": {"red": 1, "blue": 3}}


def read(source, **options):
    return zoo.get("overhypotheses", **options).prepare(source)


def cells(data):
    return pd.DataFrame(data.dense(), data.groups, data.categories).to_dict("index")


@pytest.mark.parametrize(
    ("text", "reading"),
    [
        ("bag,red,blue\na,2,0\nb,1,3\n", "wide"),
        ("bag,colour,count\na,red,2\nb,red,1\nb,blue,3\n", "long"),
        ("bag,colour,marbles\na,red,2\nb,red,1\nb,blue,3\n", "long"),
        ("bag,colour,n,percent\na,red,2,33\nb,red,1,17\nb,blue,1,17\nb,blue,2,33\n", "long"),
        ("bag  red blue\na 2 0 \nb 1 3\n", "wide"),
        ("bag,red,blue,N\na,2,0,2\nb,1,3,4\n", "wide"),
        (",bag,colour,N\n0,a,red,2\n1,b,red,1\n2,b,blue,3\n", "long"),
        ("bag,colour,n\na,red,2\nb,red,1\nb,blue,3\nTotal,,6\n", "long"),
        ("bag,colour\na,red\na,red\nb,red\nb,blue\nb,blue\nb,blue\n", "one observation a row"),
        ("colour,bag,count\nred,a,2\nRed,b,1\nblue,b,3\nSource: my notes\n", "long"),
        ("bag;red;blue\na;2,0;0,0\nb;1,0;3,0\n", "wide"),
        ("bag\tred\tblue\na\t2.0\t\nb\t1\t3\n", "wide"),
        ("\ufeffbag,red,blue\r\na,2,0\r\n\r\n,,\r\nb,1,3\r\n", "wide"),
        ("Marbles, by bag;;\n\nbag;red;blue\na;2;0\nb;1;3\n", "wide"),
        ("My marbles\n,red,blue\na,2,0\nb,1,3", "wide"),
        (' bag , "red" , blue ,\n a , 2 , 0 ,\n b , 1 , 3 ,\n', "wide"),
        ("sep=;\nbag;red;blue\na;2;0\nb;1;3\n", "wide"),
        ('"red"\t"blue"\n"a"\t2\t0\n"b"\t1\t3\n', "wide"),
        (",bag,red,blue\n0,a,2,0\n1,b,1,3\n", "wide"),
        ("red,blue,bag\n2,0,a\n1,3,b\n", "wide"),
        ("bag,red,blue,Total\na,2,0,2\nb,1,3,4\nTOTAL,3,3,6\n", "wide"),
    ],
)
def test_one_table_however_it_is_saved(write, text, reading):
    data = read(write(text))
    assert cells(data) == CLEAN
    assert reading in data.describe()


def test_spreadsheets_frames_and_arrays(tmp_path):
    frame = pd.DataFrame(CLEAN).T
    frame.to_excel(tmp_path / "bags.xlsx", startrow=2, startcol=1)
    for source in (tmp_path / "bags.xlsx", frame, frame.astype(float).reset_index(names="bag")):
        assert cells(read(source)) == CLEAN
    for source in ([[1, 5, 5], [2, 7, 7]], sparse.coo_array([[1, 5, 5], [2, 7, 7]])):
        assert read(source).dense().tolist() == [[1, 5, 5], [2, 7, 7]]
    for source in ({"red": 2, "blue": 1}, pd.Series(["red", "blue", "red"]).value_counts()):
        assert cells(read(source)) == {"1": {"red": 2, "blue": 1}}
    assert cells(read(["red", "blue", "red"])) == {"1": {"red": 2, "blue": 1}}


@pytest.mark.parametrize("name", ["bag", "", "Unnamed: 0", "subject_id"])
def test_ids_are_labels(write, name):
    data = read(write(f"{name},red,blue\n1,2,0\n2,1,3\n3,4,4\n"))
    assert (data.groups, data.categories) == (("1", "2", "3"), ("red", "blue"))


@pytest.mark.parametrize(
    "text",
    [
        "face,count\n1,5\n2,7\n3,9\n4,0\n5,1\n",
        "1,2,3,4,5\n5,7,9,0,1\n",
        "id,1,2,3,4,5\n1,5,7,9,0,1\n",
    ],
)
def test_numbers_as_categories(write, text):
    data = read(write(text))
    assert cells(data) == {"1": {"1": 5, "2": 7, "3": 9, "4": 0, "5": 1}}


def test_row_ids_are_not_a_feature(write):
    data = read(write("id,bag,colour\n1,a,red\n2,a,red\n3,b,blue\n"))
    assert cells(data) == {"a": {"red": 2, "blue": 0}, "b": {"red": 0, "blue": 1}}


def test_a_column_that_could_be_ids_or_counts_is_asked_about(write):
    path = write("green,red,blue\n1,2,0\n2,1,3\n3,4,4\n")
    with pytest.raises(zoo.InputError, match=r"--group 'green'.*--no-group"):
        read(path)
    assert read(path, group="GREEN").categories == ("red", "blue")
    assert read(path, no_group=True).categories == ("green", "red", "blue")


def test_a_total_is_dropped_only_if_it_is_one(write):
    assert "Total" in read(write("bag,red,blue,Total\na,2,0,2\nb,1,3,4\n")).notes[0]
    assert "total" in read(write("word,red,total\na,2,5\nb,4,3\n")).categories


def test_awkward_labels_are_kept_through_save_and_load(write, tmp_path):
    labels = ("null", "NA", "None", "猫", "a/b", "=1+1")
    text = "group," + ",".join(labels) + "\n" + "".join(f"{x},1,2,3,0,1,1\n" for x in labels)
    zoo.fit("overhypotheses", write(text), draws=5, cores=1).save(tmp_path / "fit.nc")
    loaded = zoo.load(tmp_path / "fit.nc")
    assert loaded.data.groups == loaded.data.categories == labels
    assert "theta[NA, a/b]" in loaded.summary().index
    loaded.export(tmp_path)
    exported = (tmp_path / "theta_mean.csv").read_text(encoding="utf-8")
    assert exported.count("'=1+1") == exported.count("=1+1") == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("bag,red,blue\na,2,0\nb,1.9,3\n", "Row 3, column 'red': '1.9'"),
        ("bag,red,blue\na,2,0\n\nb,1,-1\n", "Row 4, column 'blue': '-1'"),
        ("bag,red,blue\na,2,0\nb,many,3\n", "Row 3, column 'red': 'many'"),
        ("red,green,blue\n1,four,5\n", "Row 2, column 'green': 'four'"),
        ("bag,colour,count\na,red,x\n", "Row 2, column 'count': 'x'"),
        ("bag,red,blue\na,2,NA\nb,1,NA\nc,1,3\n", "Row 2, column 'blue': 'NA'"),
        ("bag,red,red\na,2,0\n", "'red' twice, in columns 2 and 3"),
        ("bag;red;blue\na;1.234;0\n", "thousands or a decimal"),
        ("bag,red,blue\na,1e400,0\n", "over the limit"),
        ("bag,red,blue\na,2,0\na,1,3\n", "Row 3, column 'bag'"),
        ("bag,colour\n1,1\n1,2\n2,2\n", "--layout observations"),
        ("bag,red,blue\na,2,0\nb,1,3\nc,1,3,4\n", "Row 4 has 4 cells"),
        ('bag,red,blue\n"a,2,0\nb,1,3\n', "Row 2: a quotation mark"),
        ("subject,trial,response\n1,1,yes\n1,2,no\n", "Does 'trial' hold counts"),
        ("zone,colour\n101,red\n101,blue\n", "Does 'zone' hold counts"),
        ("clinic,successes,trials\na,3,9\nb,1,4\n", "--trials trials"),
        ("age,yes,no\n20,3,4\n30,4,5\n40,5,6\n", "'age' .* could be labels or counts"),
        ("face,rolls\n1,5\n2,7\n3,9\n", "--layout long"),
        ("a,3,4\nb,5,6\n", "could be data or a header"),
        ("bag,red,blue,,\na,1,2,,\nb,3,4,mean,2\nc,5,6,,\n", "Row 3.*column with no name"),
        ("bag,red,blue\n", "no rows"),
        ("\n\n", "empty"),
        ("bag,red\na,2\n".encode("utf-16-le"), "--encoding"),
    ],
)
def test_refusals_name_the_cause(write, text, message):
    with pytest.raises(zoo.InputError, match=message):
        read(write(text))


def test_several_features_in_either_layout(write):
    rows = read(write("kind,shape,hue\nx,1,r\nx,1,g\ny,2,r\n"), layout="observations")
    assert rows.categories == ("shape, 1", "shape, 2", "hue, r", "hue, g")
    assert cells(read(write(rows.to_text()))) == cells(rows)


labels = st.text(st.characters(categories=["L", "P", "S"]), max_size=5).map(lambda s: f"g{s}g")


@given(st.data(), st.sampled_from(",;\t"), st.booleans())
def test_any_table_survives_being_written(write, draw, separator, long):
    distinct = st.lists(labels.map(clean), min_size=2, max_size=5, unique=True)
    groups, categories = draw.draw(distinct), draw.draw(distinct)
    counts = arrays(np.int64, (len(groups), len(categories)), elements=st.integers(0, 10**12))
    frame = pd.DataFrame(draw.draw(counts), pd.Index(groups, name="group"), categories)
    table = frame.rename_axis(columns="category").stack().rename("count") if long else frame
    assert cells(read(write(table.to_csv(sep=separator)))) == frame.to_dict("index")


@given(st.text(',;\t\n"01.-aN ', max_size=40))
def test_any_text_is_read_or_refused(write, text):
    try:
        data = read(write(text))
    except zoo.InputError as error:
        assert str(error)
    else:
        assert data.matrix.shape == (len(set(data.groups)), len(set(data.categories)))
