"""Random tables in random dress are read as the plain table is, or refused with a flag."""

import csv
import gzip
import io
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import zoo

NAMES = ["ant", "bee", "Kühe", "dog", "émeu", "fox", "gnu", "hen", "ibis"]
COLUMNS = ["rot", "grün", "bleu", "amarillo"]
CELLS = ["", "0", "1", "2", "3", "1.5", "-", "NA", "a", "b", "n", "id", "Total", "x y z", "#"]
SUMMARIES = {"sum": ["Total", "Summe", "Yhteensä", ""], "mean": ["Mean", "Moyenne", "Keskiarvo"]}


def dressed(rng, table, decimals):
    """Return the file's name and bytes, and the order of its columns of numbers."""
    separator, size = rng.choice(list(",;\t|")), len(table)
    mark = "," if separator != "," and rng.random() < 0.5 else "."

    def numbers(row, places=decimals):
        return [f"{value:.{places}f}".replace(".", mark) for value in row]

    header, width = ["Tier", *COLUMNS[: table.shape[1]]], table.shape[1]
    if rng.random() < 0.3:
        header.append(rng.choice(SUMMARIES["sum"][:3]))
        table = np.column_stack([table, table.sum(axis=1)])
    rows = [[name, *numbers(row)] for name, row in zip(NAMES, table, strict=False)]
    for kind in rng.permutation(list(SUMMARIES))[: rng.integers(3)]:
        rows.append([rng.choice(SUMMARIES[kind]), *numbers(getattr(table, kind)(axis=0), 2)])
    if rng.random() < 0.3:
        rows.insert(0, ["", *["(kg)"] * table.shape[1]])
    rows.insert(0, header)
    if rng.random() < 0.4:
        remarks = rng.choice(["", "", "seen again; wet, cold"], len(rows))
        remarks[-2:], remarks[1] = "", ""
        rows = [[*row, text] for row, text in zip(rows, ["Huom", *remarks[1:]], strict=True)]
    order = rng.permutation(len(rows[0])) if rng.random() < 0.5 else range(len(rows[0]))
    rows = [[row[at] for at in order] for row in rows]
    for _ in range(rng.integers(3)):
        rows.insert(rng.integers(1, size + 2), [""] * rng.choice([0, len(rows[0])]))
    rows[:0] = [["Field notes 2024"], []] * rng.integers(2)
    quoting, ending = int(rng.integers(2)), rng.choice(["\n", "\r\n"])
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending).writerows(rows)
    raw = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    file = ("a.csv.gz", gzip.compress(raw)) if rng.random() < 0.2 else ("a.csv", raw)
    return *file, [at - 1 for at in order if 0 < at <= width]


def is_read(write, seed, model):
    """Say whether the table was read, after checking that it was read right or refused well."""
    rng = np.random.default_rng(seed)
    if model == "overhypotheses":
        table, decimals = rng.integers(1, 60, (rng.integers(3, 10), rng.integers(2, 5))), 0
    else:
        table, decimals = rng.normal(50, 20, (rng.integers(8, 10), rng.integers(1, 4))).round(2), 2
    name, content, order = dressed(rng, table, decimals)
    try:
        data = zoo.get(model).prepare(write(content, name))
    except zoo.InputError as error:
        assert re.search(r"--\w+", str(error))
        return False
    if model == "overhypotheses":
        found = data.groups, data.categories, data.dense().tolist()
        assert found == (
            tuple(NAMES[: len(table)]),
            tuple(COLUMNS[at] for at in order),
            table[:, order].tolist(),
        )
    else:
        assert (data.rows, data.levels) == (tuple(NAMES[: len(table)]), {})
        assert data.values.tolist() == table[:, order].tolist()
    return True


@pytest.mark.parametrize("model", ["overhypotheses", "dp-mixture"])
@settings(max_examples=100)
@given(seed=st.integers(0, 2**32))
def test_any_dress_is_read_the_same_or_refused_with_a_flag(write, model, seed):
    is_read(write, seed, model)


@pytest.mark.parametrize("model", ["overhypotheses", "dp-mixture"])
def test_refusing_everything_would_not_pass(write, model):
    assert sum(is_read(write, seed, model) for seed in range(50)) >= 45


@pytest.mark.parametrize("model", ["overhypotheses", "dp-mixture", "lda", "grammar-selection"])
@settings(max_examples=100)
@given(
    cells=st.lists(st.lists(st.sampled_from(CELLS), max_size=4), max_size=6),
    transpose=st.sampled_from([None, None, True]),
)
def test_no_table_gives_a_traceback(write, model, cells, transpose):
    model = zoo.get(model, transpose=transpose)
    path = write("\n".join(map(",".join, cells)))
    try:
        found = getattr(model.reader, "read_sentences", model.read)(path)
    except zoo.InputError as error:
        assert str(error)
    else:
        assert all(found.notes)
