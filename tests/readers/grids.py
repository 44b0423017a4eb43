"""Small tables for testing the readers' rules, written with slashes between their rows."""

from zoo.readers.tables.rows import Rows, from_rows


def rows(text, separator=","):
    return [line.split(separator) for line in text.split("/")]


def grid(text, separator=","):
    loaded = Rows(rows(text, separator), separator)
    return from_rows(loaded, header=True, known_names=set(), missing_marks=set())


def column(cells):
    return grid("/".join(f"row,{cell}" for cell in ["x", *cells.split(",")])).columns[1]
