"""The rules that give the columns of a table of documents their roles, one at a time."""

import pytest

import zoo
from zoo.readers.documents import tables
from zoo.readers.tables.reader import TableReader

TITLES = ["On cats", "On tax law", "A dog", "Two votes"]
PROSE = [f"the {word} sat on the mat all day long" for word in ("cat", "dog", "rat", "hen")]
SPARSE = {"cat": [0, 2, 0, 1], "dog": [3, 0, 0, 1], "tax": [1, 0, 2, 0]}


def grid_of(**columns):
    return TableReader().read_grid(columns)


def name_of(column):
    return column and column.name


@pytest.mark.parametrize(
    ("columns", "roles"),
    [
        ({"doc": list("aab"), "term": ["cat", "dog", "cat"]}, ["doc", "term", None]),
        ({"x": list("aab"), "y": ["cat", "dog", "cat"], "z": [3, 1, 2]}, ["x", "y", "z"]),
        ({"x": list("aab"), "y": ["cat", "dog", "cat"]}, None),
        ({"doc": list("abc"), "term": ["cat", "dog", "cat"]}, None),
        ({"doc": list("aabb"), "term": ["cat", "dog"] * 2, "body": PROSE}, None),
    ],
)
def test_tidy_columns(columns, roles):
    tidy = tables.tidy_columns(grid_of(**columns), None, None, None)
    assert (tidy and list(map(name_of, tidy))) == roles


def test_names_break_ties_among_tidy_columns():
    grid = grid_of(term=["cat", "dog"], document=["a", "b"], other=["ox", "ox"])
    assert tables.term_column(grid.columns).name == "term"
    assert tables.term_column(grid.columns[1:]).name == "other"
    assert tables.document_column(grid.columns).name == "document"


def test_word_counts_are_sparse_and_named_like_words():
    assert tables.look_like_word_counts(grid_of(**SPARSE).columns)
    assert not tables.look_like_word_counts(grid_of(age=[30, 41], year=[1990, 1995]).columns)
    assert not tables.look_like_word_counts(grid_of(q1=[0, 1], q2=[1, 0]).columns)


def test_numbers_beside_prose_are_facts_and_beside_titles_are_asked_about():
    def is_matrix(**columns):
        grid = grid_of(**columns)
        return tables.is_matrix(grid, grid.columns)

    assert is_matrix(doc=list("abcd"), **SPARSE)
    assert not is_matrix(body=PROSE, **SPARSE)
    with pytest.raises(zoo.InputError, match="the text, or the title"):
        is_matrix(title=TITLES, **SPARSE)


def test_the_labels_of_a_matrix():
    assert tables.labels_of_matrix(grid_of(**SPARSE), None) is None
    assert tables.labels_of_matrix(grid_of(id=[7, 3, 9, 4], **SPARSE), None).name == "id"
    with pytest.raises(zoo.InputError, match="could be labels or the counts"):
        tables.labels_of_matrix(grid_of(ant=[2, 5, 6, 9], **SPARSE), None)


def test_the_text_has_clearly_the_most_words():
    assert tables.text_column(grid_of(a=TITLES, b=PROSE).columns).name == "b"
    with pytest.raises(zoo.InputError, match="holds the text"):
        tables.text_column(grid_of(a=PROSE, b=PROSE).columns)


@pytest.mark.parametrize(("first", "labels"), [(TITLES, "a"), (["x", "x", "y", "y"], None)])
def test_texts_are_labelled_by_a_column_whose_cells_all_differ(first, labels):
    grid = grid_of(a=first, b=PROSE)
    assert name_of(tables.labels_of_texts(grid, grid.column("b"), None)) == labels


def test_a_header_of_prose_is_refused_unless_another_column_shows_it_is_one():
    with pytest.raises(zoo.InputError, match="looks like a document"):
        tables.refuse_text_as_header(grid_of(**{"the fox sat down": PROSE}))
    tables.refuse_text_as_header(grid_of(**{"what they told us": PROSE, "age": [31, 45, 27, 60]}))
