"""Each kind of misreading, in other languages and orders, and ordinary tables that resemble it."""

import gzip
import json
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import sparse

import zoo
from tests.helpers import QUICK
from zoo import datasets

BAGS = "bag,red,blue/A,13,4/B,5,12/C,9,16"
COUNTS = [[13, 4], [5, 12], [9, 16]]
ANIMALS = "ant,1.2,30/bee,2.9,41/cow,8.4,17/dog,4.4,95/eel,6.1,62/fox,3.7,58"
MEASURES = [[1.2, 30], [2.9, 41], [8.4, 17], [4.4, 95], [6.1, 62], [3.7, 58]]
TEXTS = ["rail strike ends today", "bank cuts rate again", "storm floods coast road"]


@pytest.fixture
def read(write):
    """Read lines that are joined by slashes."""

    def read(model, source, name="data.csv", **options):
        if isinstance(source, str):
            source = write(re.sub(r"(?<!#N)/", "\n", source) + "\n", name)
        model = zoo.get(model, **options)
        return (
            model.reader.read_sentences(source)
            if hasattr(model.reader, "read_sentences")
            else model.prepare(source)
        )

    return read


@pytest.mark.parametrize(
    "text",
    [
        f"{BAGS}/Yhteensä,27,32",
        f"{BAGS}/,27,32",
        f"{BAGS}/Keskiarvo,9,10.67/Hajonta,4,6.11",
        f"{BAGS}/Min,5,4/Max,13,16/Σ,27,32",
        f"{BAGS}/Total,27,32//Source: my notes,,",
        "bag,red,blue/Świat,27,32/A,13,4/B,5,12/C,9,16",
        "bag,Toplam,red,blue/A,17,13,4/B,17,5,12/C,25,9,16",
        "bag,red,blue,합계/A,13,4,17/B,5,12,17/C,9,16,25/합계,27,32,",
        "bag,red,blue,anteil/A,13,4,0.76/B,5,12,0.29/C,9,16,0.36",
        "bag,red,blue,p/A,13,4,76%/B,5,12,29%/C,9,16,36%",
        "huomautus,bag,red,blue/,A,13,4/torn at the top,B,5,12/,C,9,16",
        "red,blue,notes,bag/13,4,ok,A/5,12,2019,B/9,16,ok,C",
        "red,id,blue/13,101,4/5,102,12/9,107,16",
        "bag,site,red,blue/A,north,13,4/B,north,5,12/C,south,9,16",
        "bag,red,blue/,(n),(n)/A,13,4/B,5,12/C,9,16",
        "bag,red,blue/name,Stück,Stück/A,13,4/B,5,12/C,9,16",
        ",Colour,/bag,red,blue/A,13,4/B,5,12/C,9,16",
        f"Exported,2024/By,me/{BAGS}",
        f"# exported today, by me/# version 2/{BAGS}",
        "bag,red,blue/A,13,4/bag,red,blue/B,5,12/C,9,16",
        "A,13,4/B,5,12/C,9,16".replace("A", "b1").replace("B", "b2").replace("C", "b3"),
        "| bag | red | blue |/|---|---|---|/| A | 13 | 4 |/| B | 5 | 12 |/| C | 9 | 16 |",
        "sac;couleur;billes/1;r;13/1;b;4/2;r;5/2;b;12/3;r;9/3;b;16",
        "sac;couleur;billes/1;r;13/1;b;4/2;r;5/2;b;12/3;r;9/3;b;16/Somme;;59",
        "sac;note;billes/A;1;13/A;2;4/B;1;5/B;2;12/C;1;9/C;2;16",
        "billes;sac;note/13;A;1/4;A;2/5;B;1/12;B;2/9;C;1/16;C;2",
        "count,colour,bag/13,r,1/4,b,1/5,r,2/12,b,2/9,r,3/16,b,3",
        "sac,c,k,part/A,r,13,76/A,b,4,24/B,r,5,29/B,b,12,71/C,r,9,36/C,b,16,64",
        "bag,c,n,lab/A,r,13,x/A,b,4,x/B,r,5,y/B,b,12,y/C,r,9,x/C,b,16,x",
        "bag,c,n,id/A,r,13,1/A,b,4,2/B,r,5,3/B,b,12,4/C,r,9,5/C,b,16,6",
        "bag,c,n/A,r,13/A,b,4/A,kaikki,17/B,r,5/B,b,12/B,kaikki,17/C,r,9/C,b,16/C,kaikki,25",
        "bag,c,n/A,r,13/A,b,4/B,r,5/B,b,12/C,r,9/C,b,16/Kaikki,r,27/Kaikki,b,32",
    ],
)
def test_what_surrounds_the_counts_changes_nothing(read, text):
    assert read("overhypotheses", text).dense().tolist() == COUNTS


def test_subtotals_are_left_out(read):
    text = "bag,r,b/A,13,4/B,5,12/Välisumma 1,18,16/C,9,16/D,1,2/Välisumma 2,10,18/Kaikki,28,34"
    assert read("overhypotheses", text).groups == tuple("ABCD")


@pytest.mark.parametrize(
    "text",
    [
        "bag,red,blue/A,1,2/B,2,1/C,3,3",
        "bag,red,blue/1,10,10/2,10,10/3,20,20",
        "verb,a,b/give,2,30/take,5,11/send,1,19/mean,4,26",
        "site,sick,well/x,2,18/y,5,15/z,1,19/w,4,16",
        "kid,school,home,day/ann,3,1,4/bob,5,9,2/cy,6,5,3",
        "gene,A,C,G,T/x,1,2,3,6/y,2,2,4,8",
        "bag,r,g,b/1,5,5,10/2,5,5,10/3,5,5,10",
        "red,green,blue/50,30,20",
        "red,green,blue/20,30,50",
        "doc,all,total,sum/a,3,0,1/b,2,5,0/c,1,1,7",
        "year,2019,2020,2021/a,3,9,4/b,5,1,8",
    ],
)
def test_ordinary_counts_are_read_whole_with_no_flag(read, text):
    header, *rows = (line.split(",") for line in text.split("/"))
    data = read("overhypotheses", text)
    start = header[0] != "red"
    assert data.dense().tolist() == [[*map(int, row[start:])] for row in rows]


@pytest.mark.parametrize(
    ("text", "answer", "total"),
    [
        ("Studie;Erfolge;Versuche/A;2;20/B;5;31", {"trials": "Versuche"}, 51),
        ("study,N,events/A,20,2/B,31,5", {"trials": "N"}, 51),
        ("y,n/0,20/4,19", {"trials": "n"}, 39),
        ("y,n/0,20/4,19", {"keep": "n"}, 43),
        ("koe,osumat,heitot/A,2,20/B,9,20/C,14,20", {"trials": "heitot"}, 60),
        ("koe,osumat,heitot/A,2,20/B,5,20/C,1,19/D,4,18", {"trials": "heitot"}, 77),
        ("site,yes,no,asked_total/A,2,3,9/B,4,4,8", {"trials": "asked_total"}, 17),
        ("bag,red,blue,both/a,2,0,2/b,1,3,4", {"ignore": "both"}, 6),
        ("bag,red,blue,both/a,2,0,2/b,1,3,4", {"keep": "both"}, 12),
        (f"{BAGS}/Total,30,32", {"ignore": "Total"}, 59),
        ("red,blue/13,4/5,12/9,16/27,32", {"ignore": "row 5"}, 59),
        ("red,blue/13,4/5,12/9,16/27,32", {"keep": "row 5"}, 118),
        ("Ort;rot;Jahr;blau/N;3;1999;4/S;5;2003;1", {"ignore": "Jahr"}, 13),
        ("kid,age,red,blue/ann,7,3,4/bob,9,5,1", {"ignore": "age"}, 13),
        ("x,rot,Vp,blau/a,3,101,4/b,5,102,1/c,0,103,2", {"ignore": "Vp"}, 15),
        ("bag,red,blue,pros/A,13,4,76/B,5,12,29/C,9,16,36", {"ignore": "pros"}, 59),
        ("a,b,c/1,1,3/1,2,4/2,1,5/2,2,1", {"layout": "long"}, 13),
        ("bag;red;blue/a;1.234;0", {"decimal": ","}, 1234),
        ("bag,red,blue/a,2,NA/b,1,3", {"missing": "NA"}, 6),
        ("site,pvm,red,blue/N,20200103,3,4/S,20210207,5,1", {"ignore": "pvm"}, 13),
        ("bag,red,blue/north,3,4/south,5,2/east,4,6/Promedio,4,4", {"ignore": "Promedio"}, 24),
        (",S1,S2/ASV1,1,2/ASV2,3,1", {"transpose": True}, 7),
        ("a,3,4/b,5,6", {"header": False}, 18),
        ("# from biom/#OTU ID\tS1\tS2/7\t1\t2/9\t3\t4", {"transpose": True}, 10),
    ],
)
def test_a_doubtful_table_is_asked_about_and_the_flag_settles_it(read, text, answer, total):
    (name,) = answer
    with pytest.raises(zoo.InputError, match=f"--{name}"):
        read("overhypotheses", text)
    assert read("overhypotheses", text, **answer).matrix.sum() == total


@pytest.mark.parametrize(
    "text",
    [
        f"animal,x,y/{ANIMALS}",
        f"animal,x,y/{ANIMALS}/Keskiarvo,4.45,50.5/Hajonta,2.52,27.6",
        f"animal,x,y/{ANIMALS}/Moyenne,4.5,50/Total,26.7,303",
        f"animal,x,y/Mean,4.45,50.5/{ANIMALS}",
        f"animal,x,y/,cm,g/{ANIMALS}",
        f"animal,x,y/-,[cm],[g]/{ANIMALS}",
        "x,animal,y/" + re.sub(r"(\w+),([\d.]+)", r"\2,\1", ANIMALS),
        ",x,y,animal/"
        + "/".join(f"{n},{row[4:]},{row[:3]}" for n, row in enumerate(ANIMALS.split("/"))),
        "Bemerkung,animal,x,y/"
        + "/".join(
            f"{n},{row}"
            for n, row in zip(
                ["seen twice", "", "", "a bit wet", "", ""], ANIMALS.split("/"), strict=True
            )
        ),
        "animal,x,y,status/" + ANIMALS.replace("/", ",checked/") + ",",
        "animal x y/" + ANIMALS.replace(",", "   ").replace(".", ","),
    ],
)
def test_cases_keep_their_names_and_nothing_else_counts(read, text):
    data = read("dp-mixture", text)
    assert (data.rows, data.levels) == (("ant", "bee", "cow", "dog", "eel", "fox"), {})
    assert data.values.tolist() == MEASURES
    assert "rows named by 'animal'" in data.describe()


def test_a_name_that_comes_twice_gains_its_row_number(read):
    rows = read("dp-mixture", f"animal,x,y/{ANIMALS}/ant,5.5,71").rows
    assert (rows[0], rows[1], rows[-1]) == ("ant (1)", "bee", "ant (7)")


def test_rows_keep_their_numbers_past_a_blank_row(read):
    text = "Title//x,y/1.5,7//,/2.5,3/9.5,4"
    assert read("dp-mixture", text).rows == read("overhypotheses", text.replace(".5", "7")).groups
    assert read("dp-mixture", text).rows == ("1", "4", "5")


@pytest.mark.parametrize(
    ("text", "answer", "shape"),
    [
        (
            "Vp,x/" + "/".join(f"{101 + n // 2},{n * 7 % 5}.5" for n in range(8)),
            {"ignore": "Vp"},
            (8, 1),
        ),
        ("Vp,x/7,1.5/7,2/12,9/12,3/31,4/31,1/44,6/44,2", {"ignore": "Vp"}, (8, 1)),
        ("nro,x,y/p1,1,30/p2,9,10/p3,4,80/p4,6,41/Ka,5.5,45", {"ignore": "Ka"}, (4, 2)),
        ('x,y/"1,234",1/"2,500",7/"3,750",2', {"decimal": ","}, (3, 2)),
    ],
)
def test_doubtful_cases_are_asked_about(read, text, answer, shape):
    with pytest.raises(zoo.InputError, match=f"--{next(iter(answer))}"):
        read("dp-mixture", text)
    assert read("dp-mixture", text, **answer).values.shape == shape


@pytest.mark.parametrize("seed", range(5))
def test_a_column_that_follows_from_others_is_named_and_left_out(read, seed):
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(50, 10, (3, 40))
    shares = 100 * rng.dirichlet([9, 6, 4, 3], 40)
    for columns, dependent in [
        (dict(zip("abcd", shares.round(1).T, strict=True)), "d"),
        (dict(zip("abcd", shares.round().T, strict=True)), "d"),
        ({"total": (a + b).round(2), "a": a.round(2), "b": b.round(2), "c": c}, "total"),
        ({"C": a.round(1), "b": b, "F": (1.8 * a + 32).round()}, "F"),
        ({"a": np.where(c > 60, np.nan, a), "b": b, "mean": (a + b) / 2}, "mean"),
    ]:
        data = read("dp-mixture", pd.DataFrame(columns))
        assert set(columns) - set(data.numeric) == {dependent}
        assert f"Left out '{dependent}'" in " ".join(data.notes)
        assert dependent in read("dp-mixture", pd.DataFrame(columns), keep=dependent).numeric
        assert dependent in read("dp-mixture", pd.DataFrame(columns), normal=dependent).numeric
    far = np.repeat([0, 10, 300, 301], 10)
    for columns in [
        {"a": (far + rng.normal(size=40)).round(), "b": (far + rng.normal(size=40)).round()},
        {"a": (a / 10).round(), "b": (a / 10 + rng.normal(0, 0.3, 40)).round()},
        {"a": a.round(1), "b": (a + rng.normal(0, 0.2, 40)).round(1)},
    ]:
        assert read("dp-mixture", pd.DataFrame(columns)).numeric == ("a", "b")


def test_random_measurements_are_neither_dropped_nor_asked_about(read):
    rng = np.random.default_rng(1)
    names = np.array([a + b for a in "bcdfg" for b in ("at", "og", "ee", "ix")])
    for size in rng.integers(6, 20, 100):
        frame = pd.DataFrame(rng.normal(20, 5, (size, 3)).round(), columns=list("xyz"))
        data = read("dp-mixture", frame.assign(who=names[:size]))
        assert data.values.tolist() == frame.to_numpy().tolist()


@pytest.mark.parametrize(
    ("text", "name", "options"),
    [
        ("Nr;Antwort;Note/1;{};3/2;{};4/3;{};1", "a.csv", {}),
        ("a,b,c,d,answer/0,1,0,0,{}/2,0,0,1,{}/0,0,0,3,{}", "a.csv", {"text_column": "answer"}),
        ("link,kop/http:a.example,{}/http:b.example,{}/http:c.example,{}", "a.csv", {}),
        ("notes,answer/checked by me,{}/checked by me,{}/,{}", "a.csv", {}),
        ("1\tx\t{}/2\ty\t{}/3\tx\t{}", "a.txt", {}),
        ("a.html\t{}/b.html\t{}/c.html\t{}", "a.txt", {"header": False}),
        ("d1 x {}/d2 y {}/d3 x {}", "a.txt", {"text_column": "3"}),
        ("d1 {}/d2 {}/d3 {}", "a.txt", {"text_column": "2"}),
        ("{}/{}/{}", "a.csv", {"header": False}),
        ('["{}", "{}", "{}"]', "a.json", {}),
        ('{{"a": "{}", "b": "{}", "c": "{}"}}', "a.json", {}),
    ],
)
def test_only_the_text_is_modelled(read, text, name, options):
    if options:
        with pytest.raises(zoo.InputError, match=f"--{next(iter(options)).replace('_', '-')}"):
            read("lda", text.format(*TEXTS), name)
    corpus = read("lda", text.format(*TEXTS), name, stop_words="none", **options)
    assert (corpus.lengths.tolist(), len(corpus.words)) == ([4, 4, 4], 12)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Dok;Wort;Anzahl/a;rail;3/a;bank;2/b;bank;4/b;year;1", {}),
        ("teksti;sana;kpl/a;rail;3/a;bank;2/b;bank;4/b;year;1", {}),
        ("n,word,book/3,rail,Big Book/2,bank,Big Book/4,bank,Emma/1,year,Emma", {}),
        (",doc,term,n,tf/0,1,rail,3,0.6/1,1,bank,2,0.4/2,2,bank,4,0.8/3,2,year,1,0.2", {}),
        ("doc,word/" + "a,rail/" * 3 + "a,bank/" * 2 + "b,bank/" * 4 + "b,year", {}),
        ("rail,bank,year/3,2,0/0,4,1", {}),
        ("rail,bank,year,file/3,2,0,a.txt/0,4,1,b.txt", {}),
        ("doc,rail,bank,year,Total/a,3,2,0,5/b,0,4,1,5", {}),
        ("doc,word,count/a,rail,3/a,bank,2/b,bank,4/b,year,1", {}),
        ("term,a,b/rail,3,0/bank,2,4/year,0,1", {"transpose": True}),
    ],
)
def test_counts_of_words_in_any_table(read, text, options):
    if options:
        with pytest.raises(zoo.InputError, match="--transpose"):
            read("lda", text)
    corpus = read("lda", text, **options)
    assert corpus.words == ("rail", "bank", "year")
    assert corpus.counts.toarray().tolist() == [[3, 2, 0], [0, 4, 1]]


def test_rising_numbers_could_be_ids_or_a_word(read):
    text = "Dok,rail,bank/4,3,0/7,0,2/19,1,1"
    with pytest.raises(zoo.InputError, match="--id-column Dok, or --keep Dok"):
        read("lda", text)
    assert read("lda", text, id_column="Dok").documents == ("4", "7", "19")
    assert read("lda", text, keep="Dok").size == 37


def test_weights_are_not_counts_of_words(read):
    with pytest.raises(zoo.InputError, match=r"'0\.3' is not a count"):
        read("lda", "doc,term,tfidf/a,rail,0.3/a,bank,0.2/b,bank,0.1")


def test_a_column_of_token_lists(read, write, tmp_path):
    frame = pd.DataFrame({"id": ["a", "b", "c"], "words": [["New York", "the"], [], ["the"]]})
    frame.to_parquet(tmp_path / "a.parquet")
    for source in (frame, tmp_path / "a.parquet", write(frame.to_json(orient="records"), "a.json")):
        corpus = read("lda", source)
        assert (corpus.documents, corpus.words) == (("a", "b", "c"), ("New York", "the"))
        assert corpus.lengths.tolist() == [2, 0, 1]


@pytest.mark.parametrize(
    ("text", "name", "options"),
    [
        ("n v 2/det n v 1", "a.txt", {}),
        ("2\tn v/1\tdet n v", "a.txt", {}),
        ("Satz;Anzahl/n v;2/det n v;1/Summe;3", "a.csv", {}),
        ("lause,kpl/n v,2/det n v,1", "a.csv", {"count_column": "kpl"}),
        ("tags,notes,id/n v,ok,1/n v,,2/det n v,odd one,3", "a.csv", {}),
    ],
)
def test_sentences_with_counts(read, text, name, options):
    if options:
        with pytest.raises(zoo.InputError, match="--count-column kpl"):
            read("grammar-selection", text, name)
    found = read("grammar-selection", text, name, **options).counts
    assert found == {("n", "v"): 2, ("det", "n", "v"): 1}


def test_parquet_json_gzip_and_other_encodings(read, write, tmp_path):
    frame = pd.DataFrame(COUNTS, pd.Index(list("ABC"), name="bag"), ["ёж", "уж"])
    frame.to_parquet(tmp_path / "a.parquet")
    records = frame.reset_index().to_dict("records")
    for source, options in [
        (tmp_path / "a.parquet", {}),
        (write(json.dumps(records), "a.json"), {}),
        (write("\n".join(map(json.dumps, records)), "a.jsonl"), {}),
        (write(gzip.compress(frame.to_csv().encode()), "a.csv.gz"), {}),
        (write(frame.to_csv().encode("cp1251")), {"encoding": "cp1251"}),
        (frame.T, {"transpose": True}),
    ]:
        data = read("overhypotheses", source, **options)
        assert (data.groups, data.categories) == (tuple("ABC"), ("ёж", "уж"))
        assert data.dense().tolist() == COUNTS
    for name in ("bad.parquet", "bad.csv.gz", "bad.json", "bad.xlsx"):
        with pytest.raises(zoo.InputError):
            read("overhypotheses", "not/this", name)


def test_hidden_sheets_and_formulas_with_no_value(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.sheet_state = "hidden"
    for row in (["x", "old", "older"], ["A", 7, 7], ["B", 8, 9]):
        book.active.append(row)
    sheet = book.create_sheet("Now")
    for row in (["bag", "red", "blue"], ["A", 3, 4], ["B", 5, None]):
        sheet.append(row)
    book.active = 1
    book.save(path := tmp_path / "a.xlsx")
    assert read("overhypotheses", path).dense().tolist() == [[3, 4], [5, 0]]
    assert read("overhypotheses", path, sheet="Sheet").categories == ("old", "older")
    sheet["C3"] = "=B3+1"
    book.save(path)
    for model in ("overhypotheses", "dp-mixture"):
        with pytest.raises(zoo.InputError, match=r"Row 3, column 'blue': '=B3\+1 \(no stored"):
            read(model, path)


@pytest.mark.parametrize(
    ("model", "source", "options"),
    [
        ("overhypotheses", BAGS, {"sheet": "Data"}),
        ("overhypotheses", BAGS, {"ignore": "green"}),
        ("overhypotheses", BAGS, {"keep": "green"}),
        ("overhypotheses", BAGS, {"encoding": "klingon"}),
        ("overhypotheses", BAGS, {"trials": "blue"}),
        ("overhypotheses", BAGS, {"trials": "blue", "layout": "long"}),
        ("overhypotheses", BAGS, {"group": "bag", "ignore": "bag"}),
        ("overhypotheses", "bag,r,b,Total/a,2,1,3/b,3,4,7", {"columns": "r,b,Total"}),
        ("overhypotheses", "bag,c,n/a,r,2/a,b,3", {"columns": "c"}),
        ("overhypotheses", sparse.eye_array(2), {"group": "bag"}),
        ("overhypotheses", np.eye(2), {"header": True}),
        ("overhypotheses", np.eye(2), {"encoding": "utf-8"}),
        ("dp-mixture", BAGS, {"columns": "red,blue", "ignore": "red"}),
        ("lda", TEXTS, {"text_column": "text"}),
        ("lda", TEXTS, {"transpose": True}),
        ("lda", np.eye(2), {"ignore": "1"}),
        ("grammar-selection", ["n v"], {"count_column": "n"}),
        ("grammar-selection", ["n v"], {"speakers": "Mother"}),
    ],
)
def test_a_flag_that_cannot_be_obeyed_is_refused(read, model, source, options):
    with pytest.raises(zoo.InputError):
        read(model, source, **options)


def test_columns_reads_no_other_counts(read):
    data = read("overhypotheses", "green,red,blue/7,2,0/1,1,3/4,4,4", columns="red,blue")
    assert (data.groups, data.categories) == (("1", "2", "3"), ("red", "blue"))


def test_the_flags_on_the_command_line(cli, write):
    path = write("word,18,24,x,y\ndog,1,-9,0,0\ncat,5,-8,0,0\n")
    flags = ["--missing", "-9", "--missing", "-8", "--ignore", "x", "--ignore", "y", "--json"]
    assert "2 groups and 2 cat" in cli("exact", "overhypotheses", path, "--header", *flags).out
    flags = ["--no-header", "--transpose", "--json"]
    path = write("red,1,2,4\nblue,4,5,9\n")
    assert "3 groups and 2 cat" in cli("exact", "overhypotheses", path, *flags).out


@pytest.mark.parametrize(
    ("fitted", "options", "new", "counts"),
    [
        ("s,k,n/A,2,20/B,5,21", {"trials": "n"}, "s,n,k/C,9,3", [[3, 6]]),
        ("s,k,n/A,2,20/B,5,21", {"keep": "n"}, "s,k,n/C,3,9", [[3, 9]]),
        ("s,year,r,b/A,2020,1,2/B,2021,3,1", {"ignore": "year"}, "year,b,r/2022,1,2", [[2, 1]]),
        ("s,year,r,b/A,2020,1,2/B,2021,3,1", {"ignore": "year"}, "b/1/4", [[0, 1], [0, 4]]),
        ("t,S1,S2/x,1,2/y,3,1", {"transpose": True}, "t,S3/y,5/x,6", [[6, 5]]),
        ("t,S1,S2/x,1,2/y,3,1", {"transpose": True}, "s,x,y/S3,6,5", [[6, 5]]),
        ("w,18,24/dog,1,2/cat,5,4", {"header": True}, "w,24,18/cow,7,8", [[8, 7]]),
        (BAGS, {}, "colour,sack,k/Blue,D,2/red,D,7", [[7, 2]]),
        (BAGS, {}, "sack,RED,notes/D,2,torn", [[2, 0]]),
        (BAGS, {"group": "bag"}, "7,2/1,1", [[7, 2], [1, 1]]),
        ("bag,c,n/A,1,2/A,2,3/B,1,4", {}, "bag,c,n/C,2,5/C,1,6", [[6, 5]]),
        ("kind,shape,hue/x,a,r/x,a,g/y,b,r", {}, "hue,kind/g,z", [[0, 0, 0, 1]]),
    ],
)
def test_new_counts_are_read_as_the_fitted_ones_were(read, write, fitted, options, new, counts):
    model, data = zoo.get("overhypotheses", **options), read("overhypotheses", fitted, **options)
    assert (
        model.reader.read_new(write(new.replace("/", "\n"), "new.csv"), data).dense().tolist()
        == counts
    )


def test_new_cases_documents_and_sentences_need_not_suit_every_flag(write):
    model = zoo.get("dp-mixture", missing=-9, ignore="z", encoding="cp1251", id_column="кто")
    data = model.prepare(write("кто,x,z\nа1,1.5,1\nа2,-9,2\nа3,4,3\n".encode("cp1251")))  # noqa: RUF001
    new = model.reader.read_new(write("x,кто\n-9,я\n2,мы\n"), data)
    assert new.rows == ("я", "мы")
    np.testing.assert_equal(new.values, [[np.nan], [2]])
    model = zoo.get("lda", text_column="a", ignore="b")
    corpus = model.prepare(pd.DataFrame({"a": TEXTS, "b": TEXTS}))
    for source in (
        ["rail strike"],
        write("rail strike\n", "a.txt"),
        write("c,a\nx y,rail strike\n"),
    ):
        assert model.reader.read_new(source, corpus)[0].size == 2
    model = zoo.get("grammar-selection", speakers="Mother", count_column="k")
    assert model.reader.read_sentences(["n v"], {}).counts == {("n", "v"): 1}


def test_written_data_hold_no_formula_and_read_back_the_same(read, write):
    labels = ["=cmd()", "+x", "@y", "-z", "'=q"]
    square = pd.DataFrame(np.arange(25).reshape(5, 5) ** 2 % 7 + 1, labels, labels)
    features = pd.DataFrame({"kind": labels * 2, "=a": labels * 2, "@b": ["=1", "+b"] * 5})
    for model, source, fields in [
        ("overhypotheses", square, ["groups", "categories"]),
        ("overhypotheses", features, ["groups", "categories"]),
        (
            "dp-mixture",
            square[labels[:2]].assign(c=["=a", "=b"] * 2 + ["=a"]),
            ["rows", "numeric", "levels"],
        ),
        ("lda", [labels, [], labels[:2]], ["documents", "words", "size"]),
    ]:
        data = read(model, source)
        text = data.to_text()
        assert not re.search(r'(^|[,\t])"?[=+@-]', text, re.M)
        again = read(model, write(text, "simulated"))
        assert [getattr(again, name) for name in fields] == [getattr(data, name) for name in fields]


def test_a_saved_fit_keeps_its_categories_and_writes_no_formula(write, tmp_path):
    tags, grammar = write("N =n\nV v\n", "tags.txt"), write("S -> '=n' 'v' | '=n'", "g.cfg")
    model = zoo.get("grammar-selection", categories=tags, grammar=grammar)
    zoo.fit(model, ["N V", "N"], **QUICK).save(tmp_path / "fit.nc")
    tags.unlink()
    fit = zoo.load(tmp_path / "fit.nc")
    assert fit.predict(["N V"])["accepts"].all()
    assert fit.data.to_text() == "'=n v\n'=n\n"
    again = zoo.get("grammar-selection").reader.read_sentences(write(fit.data.to_text(), "again"))
    assert tuple(again.counts) == fit.data.sentences


def test_every_file_that_is_read_counts_as_an_input(write):
    words, counts = write("cat\ndog\n", "vocab.txt"), write("2 0:1 1:2\n", "a.ldac")
    with datasets.watching() as inputs:
        zoo.get("lda").read(counts)
    assert set(inputs) == {words, counts}


def test_the_target_is_not_mistaken_for_names_or_remarks(read):
    rows = zip(ANIMALS.split("/"), "ababab", ["", "seen twice", "", "", "", ""], strict=True)
    data = read("bayesian-mlp", "animal,x,y,sort,aside/" + "/".join(map(",".join, rows)))
    assert (list(data.levels), data.rows[0]) == (["sort"], "ant")


def test_no_note_holds_a_folder(read, write, tmp_path):
    write("cat\ndog\n", "texts/vocab.txt")
    write("grün".encode("cp1252") + b" b", "more/a.txt"), write("x", "more/b.pdf")
    for source in (write("2 0:1 1:2\n", "texts/a.ldac").parent, tmp_path / "more"):
        corpus = read("lda", source)
        assert corpus.notes and tmp_path.name not in " ".join([corpus.describe(), *corpus.notes])
