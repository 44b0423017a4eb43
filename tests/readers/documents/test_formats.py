"""The rules that tell a corpus's format, one at a time."""

import numpy as np
import pytest

import zoo
from zoo.readers.documents import count_files, counting, folders, formats, lines, word_lists
from zoo.readers.documents.reader import CorpusReader
from zoo.readers.documents.source import Source


def format_name(given):
    return formats.format_of(Source(given=given, reader=CorpusReader())).name


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.txt", "%%MatrixMarket matrix coordinate real general\n", "Matrix Market"),
        ("a.mtx", "2\n2\n1\n1 1 1\n", "UCI bag-of-words"),
        ("a.txt", "0\n2 0:1 1:3\n", "LDA-C"),
        ("a.ldac", "damaged\n", "LDA-C"),
        ("a.mm", "damaged\n", "Matrix Market"),
        ("a.txt", "the cat\na dog\n", "lines of text"),
        ("a.txt", "d1\tthe cat\nd2\ta dog\n", "a table"),
        ("a.csv", "2 0:1 1:3\n", "a table"),
    ],
)
def test_the_format_of_a_file(write, name, text, expected):
    assert format_name(write(text, name)) == expected


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (np.eye(2), "a matrix"),
        ({"text": ["the cat"]}, "a table"),
        ([{"body": "the cat"}], "a table"),
        ({"first": "the cat"}, "a list of documents"),
        (np.array(["the cat"]), "a list of documents"),
    ],
)
def test_the_format_of_an_object(given, expected):
    assert format_name(given) == expected


def test_a_new_format_is_one_entry(write, monkeypatch):
    slashes = formats.Format(
        "slashed texts",
        lambda source: source.start.startswith("//"),
        lambda source: counting.from_texts(source.lines[0].split("//")[1:], "read at slashes"),
    )
    monkeypatch.setattr(formats, "FORMATS", (slashes, *formats.FORMATS))
    path = write("//cat dog//tax", "a.txt")
    assert zoo.get("lda").prepare(path).lengths.tolist() == [2, 1]
    with pytest.raises(zoo.InputError, match="--id-column does not apply to slashed texts"):
        zoo.get("lda", id_column="id").prepare(path)


def test_text_that_starts_with_numbers_is_not_counts():
    for text in ("10 12:30 was the time\n", "1\n2\n3\ngo\n"):
        assert not count_files.is_ldac(text) and not count_files.is_uci(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (["d1\tthe cat", "d2\ta dog"], True),
        (["the cat\tpets", "a tax\tmoney"], True),
        (["doc1,the cat", "doc2,a dog"], True),
        (["cat\tdog", "tax\tvote"], False),
        (["well, the cat", "yes, a dog"], False),
    ],
)
def test_lines_with_columns(text, expected):
    assert lines.have_columns(text) is expected


def test_lines_that_start_with_names():
    assert lines.start_with_names([["doc1", "pets"], ["doc2", "money"]])
    assert not lines.start_with_names([["doc1", "pets"], ["doc1", "money"]])
    assert not lines.start_with_names([["w1", "w7"], ["w2", "w5"]])
    assert not lines.start_with_names([["the", "cat"], ["one", "dog"]])


def test_named_lines_are_split_only_as_the_user_says():
    named = ["doc1 pets the cat", "doc2 money a tax"]
    records = lines.as_records(named, "3", is_new=False, may_ask=False)
    assert records[0] == {"1": "doc1", "2": "pets", "3": "the cat"}
    assert not lines.as_records(["the cat sat", "a dog ran"], "3", is_new=True, may_ask=False)
    with pytest.raises(zoo.InputError, match="--text-column 3"):
        lines.as_records(named, None, is_new=False, may_ask=True)


def test_a_folders_texts_leave_out_hidden_and_other_files(write):
    folder = write("", "f/a.txt").parent
    for name in ("f/sub/b.md", "f/.hidden.txt", "f/c.pdf"):
        write("", name)
    notes = []
    assert list(folders.texts_in(folder, notes)) == ["a.txt", "sub/b.md"]
    assert "c.pdf" in notes[0]


def test_a_folder_is_its_file_of_counts_until_it_has_two_documents(write):
    counts = write("", "f/a.ldac")
    for name in ("f/README.txt", "f/vocab.txt", "f/one.txt"):
        write("", name)
    assert folders.chosen_over_texts(counts.parent, [counts]) == counts
    with pytest.raises(zoo.InputError, match="Name one of"):
        folders.chosen_over_texts(counts.parent, [counts, write("", "f/b.ldac")])
    write("", "f/two.txt")
    assert folders.chosen_over_texts(counts.parent, [counts]) is None


@pytest.mark.parametrize("text", ["cat\ndog\n", "cat\t9\ndog\t4\n", "7\n1\tdog\t4\n0\tcat\t9\n"])
def test_vocabularies(write, text):
    assert word_lists.read_vocabulary(write(text, "words"), None) == ("cat", "dog")


@pytest.mark.parametrize(
    ("counts", "words"),
    [("a.ldac.gz", "a.vocab"), ("docword.kos.txt", "vocab.kos.txt"), ("ap.dat", "vocab.txt")],
)
def test_the_vocabulary_beside_a_file(write, counts, words):
    path = write("", counts)
    assert word_lists.vocabulary_beside(path) is None
    assert write("", words) == word_lists.vocabulary_beside(path)


def test_comments_in_a_stop_list(write):
    path = write("# English\nthe | an article\nc#\n", "stop.txt")
    assert word_lists.read_stop_list(path, None).split() == ["the", "c#"]
