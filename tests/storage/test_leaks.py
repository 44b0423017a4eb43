"""What is shared holds only what the fit used, and any file's name or console will do."""

import io
import os
import sys
from pathlib import Path

import arviz as az
import pandas as pd
import pytest

import zoo
from zoo.results.pages import command

PRIVATE = {"email": ["sécret@a.org", "secret@b.org"] * 3, "diagnosis": ["secret flu"] * 6}
NAMES = [f"p{number}" for number in range(1, 7)]
COUNTS = pd.DataFrame({"id": NAMES, "red": [5, 1, 4, 0, 9, 2], "blue": [1, 6, 3, 8, 2, 2]})
TEXTS = pd.DataFrame({"id": NAMES, "text": ["cat dog cat bird", "fish bird fish dog"] * 3})
FACTS = pd.DataFrame({"id": NAMES, "site": [*"aabbab"], **PRIVATE})
SHORT = ["--draws", 20, "--tune", 10, "--chains", 2, "--cores", 1, "--seed", 1]


def everything_saved(data):
    return f"{data.to_dataset().to_dict()} {data.notes} {data.source} {data.describe()}"


@pytest.mark.parametrize(
    ("name", "table", "options"),
    [
        ("dirichlet-multinomial", COUNTS, {}),
        ("overhypotheses", COUNTS, {}),
        ("overhypotheses", COUNTS.assign(site=FACTS["site"]), {"covariates": "site"}),
        ("kinds", COUNTS, {}),
        ("lda", TEXTS, {}),
        ("lda", COUNTS, {}),
        ("dp-mixture", COUNTS, {"columns": "red,blue"}),
        ("bayesian-mlp", COUNTS.assign(kind=[*"aabbab"]), {"ignore": "email,diagnosis"}),
        ("grammar-selection", TEXTS, {}),
        ("word-learning", TEXTS.assign(objects="CAT"), {"utterance_column": "text"}),
    ],
)
def test_no_reader_keeps_or_quotes_what_is_unused(name, table, options, write, caplog):
    text = "Secret title\n\n" + table.assign(**PRIVATE).to_csv(index=False) + "Secret footer\n"
    data = zoo.get(name, **options).prepare(write(text.encode("cp1252")))
    assert "cret" not in everything_saved(data)
    assert "sécret" in caplog.text and "Secret title" in caplog.text


def test_a_summary_row_and_a_folders_other_files_are_not_quoted(write):
    table = COUNTS.to_csv(index=False) + "secret total,21,22\n"
    assert "secret" not in everything_saved(zoo.get("overhypotheses").prepare(write(table)))
    write("cat dog", "texts/a.txt")
    folder = write("", "texts/secret.pdf").parent
    assert "secret" not in everything_saved(zoo.get("lda").prepare(folder))


def test_nothing_shared_holds_an_unused_column_or_a_folder(cli, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(COUNTS.assign(note="secret").to_csv(index=False), "secret/counts.csv")
    write(FACTS.to_csv(index=False), "secret/facts.csv")
    flags = ["--metadata", "secret/facts.csv", "--carry", "site", "--out", "fit.nc", "--json"]
    shown = cli("fit", "overhypotheses", "secret/counts.csv", *flags, *SHORT)
    assert shown.json["options"]["metadata"] == "facts.csv" and "secret" not in shown.out
    assert cli("export", "fit.nc", "tables").status == cli("report", "fit.nc").status == 0
    for path in [Path("fit.nc"), Path("fit.html"), *Path("tables").iterdir()]:
        assert b"secret" not in path.read_bytes(), path
    assert Path("tables/group_columns.csv").read_text().startswith("group,site\np1,a\n")
    loaded = zoo.load("fit.nc")
    assert "counts.csv --carry=site" in command(loaded.model, loaded.data, loaded.settings)


def test_new_documents_keep_the_same_columns_as_the_fitted_ones():
    model, table = zoo.get("lda", carry="site"), TEXTS.merge(FACTS)
    fitted = model.prepare(table)
    assert list(fitted.others.cells) == list(model.reader.read_new(table, fitted)[0].others.cells)
    assert (
        list(fitted.others.cells) == ["site"] and not model.reader.read_new(TEXTS, fitted)[0].others
    )


def test_a_carried_column_is_not_counts_and_must_exist():
    table = COUNTS.assign(dose=[3, 1, 4, 1, 5, 9], **{"a, b": [*"xyxyxy"]})
    data = zoo.get("kinds", carry=["dose", "a, b"]).prepare(table)
    assert data.categories == ("red", "blue") and list(data.others.cells) == ["dose", "a, b"]
    with pytest.raises(zoo.InputError, match="no column to carry 'dosis'"):
        zoo.get("kinds", carry=["dose,dosis"]).prepare(table)
    with pytest.raises(zoo.InputError, match="no other columns"):
        zoo.get("lda", carry="site").prepare(["cat dog"])


@pytest.mark.parametrize("kind", ["table", "folder", "lines"])
def test_ignore_reaches_the_second_table(kind, write):
    facts = FACTS.assign(id=range(1, 7)) if kind == "lines" else FACTS
    for name, text in TEXTS.values:
        folder = write(text, f"texts/{name}.txt").parent
    sources = {
        "table": TEXTS.assign(ward="diagnosis"),  # a cell, which must not cost its row
        "folder": folder,
        "lines": write("\n".join(TEXTS["text"]), "lines.txt"),
    }
    options = {"metadata": write(facts.to_csv(index=False)), "covariates": "site"}
    data = zoo.get("lda", ignore=["diagnosis,email"], **options).prepare(sources[kind])
    assert len(data.documents) == 6 and "diagnosis" not in everything_saved(data)
    with pytest.raises(zoo.InputError, match="'site' is asked for, but --ignore"):
        zoo.get("lda", ignore="site", **options).prepare(sources[kind])
    with pytest.raises(zoo.InputError):
        zoo.get("lda", ignore="diagnoses", **options).prepare(sources[kind])


@pytest.mark.parametrize(
    ("name", "option", "given", "shared"),
    [
        ("lda", "vocabulary", "../a/words.txt", "words.txt"),
        ("lda", "vocabulary", ["and/or", "/usr"], ["and/or", "/usr"]),
        ("lda", "reference", "a/b/", "b"),
        ("lda", "stop_words", "~/a/stop.txt", "stop.txt"),
        ("lda", "stop_words", "none", "none"),
        ("lda", "stop_words", "a/none", "./none"),
        ("word-learning", "gold", "a/gold.csv", "gold.csv"),
        ("grammar-selection", "categories", "a/tags.txt", "tags.txt"),
        ("grammar-selection", "start", [Path("a/b.cfg")], ["b.cfg"]),
        ("grammar-selection", "grammar", ["a/b.cfg", "S -> 'x/y'"], ["b.cfg", "S -> 'x/y'"]),
    ],
)
def test_a_path_loses_its_folders_and_other_text_stays_whole(name, option, given, shared):
    assert zoo.get(name, **{option: given}).options_to_share()[option] == shared
    assert zoo.get(name, **{option: shared}).options_to_share()[option] == shared


only_linux = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere names are Unicode")
ODD = os.fsdecode(b"caf\xe9")


@only_linux
def test_every_command_takes_names_that_are_not_utf_8(cli, write, tmp_path):
    for name, text in zip([ODD, *NAMES[1:]], TEXTS["text"], strict=True):
        folder = write(text, f"{ODD}/{name}.txt").parent
    write("", f"{ODD}/{ODD}.pdf")
    facts = FACTS.assign(id=[r"caf\xe9", *NAMES[1:]]).to_csv(index=False)
    flags = ["--metadata", write(facts.encode("cp1252"), f"{ODD}.csv"), "--carry", "site"]
    out, tables = tmp_path / f"{ODD}.nc", tmp_path / f"{ODD} tables"
    for arguments in [
        ["fit", "lda", folder, "--topics", 2, *flags, *SHORT, "--out", out, "--json"],
        ["resume", out, "--draws", 22, "--cores", 1],
        ["predict", out, folder],
        ["export", out, tables],
        ["export", out, tables, "--json"],
        ["report", out, "--json"],
    ]:
        outcome = cli(*arguments)
        assert outcome.status == 0, outcome.err
    assert zoo.load(out).data.documents[0] == r"caf\xe9.txt"
    assert r"caf\xe9.html" in outcome.json["report"]
    assert cli("diagnose", tmp_path / f"{ODD}.csv").status == 2


@only_linux
@pytest.mark.parametrize(
    ("suffix", "writer"), [("csv", "to_csv"), ("xlsx", "to_excel"), ("parquet", "to_parquet")]
)
def test_any_table_may_have_a_name_that_is_not_utf_8(suffix, writer, write):
    getattr(COUNTS, writer)(file := io.BytesIO(), index=False)
    data = zoo.get("overhypotheses").prepare(write(file.getvalue(), f"{ODD}.{suffix}"))
    assert data.source == rf"caf\xe9.{suffix}" and data.groups == tuple(NAMES)


@only_linux
def test_a_grammar_and_a_vocabulary_may_have_names_that_are_not_utf_8(write):
    model = zoo.get("grammar-selection", grammar=write("S -> 'a'", f"{ODD}.cfg"))
    assert list(model.prepare(["a"]).given) == [r"caf\xe9"]
    write("cat\ndog\n", f"{ODD}.vocab")
    data = zoo.get("lda").prepare(write("2 0:1 1:2\n1 0:3\n", f"{ODD}.ldac"))
    assert r"caf\xe9.vocab" in data.describe()


@pytest.mark.parametrize("errors", ["strict", "backslashreplace"])
def test_simulated_data_read_back_from_a_cp1252_console(errors, cli, write, monkeypatch):
    source = write("bag,红,синий,é\na,1,2,5\nb,3,1,0\n")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "cp1252", errors))
        assert cli("simulate", "dirichlet-multinomial", source, "--seed", 1).status == 0
    console.flush()
    again = zoo.get("dirichlet-multinomial").prepare(write(console.buffer.getvalue()))
    assert again.categories == ("红", "синий", "é")


@pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated")
def test_the_verdict_says_why_arviz_gives_another_sensitivity():
    fit = zoo.fit(zoo.get("overhypotheses", alpha_rate=1), seed=1, cores=1)
    assert "sensitivity 0.21" in str(fit.diagnose()) and fit.diagnose().prior_ok
    assert "az.psense_summary differs" in str(fit.diagnose())
    assert az.psense(fit.idata, var_names=["alpha"])["alpha"] < 0.05
    # The reason given is the true one: on the verdict's scale, ArviZ sees the prior matter too.
    fit.idata["log_prior"] = fit.idata["scaled_priors"].to_dataset()
    assert az.psense(fit.idata, var_names=["alpha"])["alpha"] > 0.2
