"""The rules of the sentence reader, one at a time."""

import pytest

import zoo
from zoo.readers.sentences import categories, chat, plain, transcripts, treebanks
from zoo.readers.sentences.reader import SentenceReader
from zoo.readers.sentences.tags import Transcript, Utterance, universal_tags


def grid_of(**columns):
    return SentenceReader().read_grid(columns)


@pytest.mark.parametrize("lines", [["12 det n v", "3 n v"], ["det n v 12", "n v 3"]])
def test_lines_with_a_count_at_one_end(lines):
    assert plain.split_from_counts(lines)[0] == {"count": "12", "tags": "det n v"}


@pytest.mark.parametrize("lines", [["12 n v"], ["12 n v", "n v"], ["1 2 n", "3 4 v"]])
def test_lines_without_one_count_each(lines):
    assert not plain.split_from_counts(lines)


def test_lines_with_a_column_of_counts():
    assert plain.have_column_of_counts(["tags,n", "n v,3"])
    assert not plain.have_column_of_counts(["n , v", "n v"])


def test_the_column_of_sentences():
    assert plain.sentence_column(grid_of(who=["mum", "dad"], x=["n v", "det n"])).name == "x"
    with pytest.raises(zoo.InputError, match="--text-column"):
        plain.sentence_column(grid_of(x=["n v", "v n"], y=["n v", "det n"]))


def test_the_column_of_counts():
    def count_column(**numbers):
        grid = grid_of(x=["n v", "det n"], **numbers)
        return plain.count_column(grid, grid.column("x"))

    assert count_column(count=[7, 2], age=[3, 1]).name == "count"
    assert count_column(id=[7, 2]) is None
    with pytest.raises(zoo.InputError, match="Does 'age' count the sentences"):
        count_column(age=[7, 2])


def test_a_file_of_categories(write):
    path = write("# tags\nNOUN, n\nVERB;v\n, -\n", "map.txt")
    assert categories.read_mapping(path) == {"NOUN": "n", "VERB": "v", ",": "-"}


def test_the_most_specific_tag_decides():
    mapping = {"VERB": "v", "VERB+Ger": "part"}
    assert categories.category_of(("VERB+Ger", "VERB"), mapping) == "part"
    assert categories.category_of(("NOUN",), mapping) is None


@pytest.mark.parametrize(
    ("role", "speakers", "expected"),
    [
        ("Mother", ["adults"], True),
        ("", ["adults"], True),
        ("Sister", ["adults"], False),
        ("Sister", ["adults", "sister"], True),
        ("Target_Child", ["all"], True),
        ("Father", ["Mother"], False),
    ],
)
def test_whose_speech_is_kept(role, speakers, expected):
    assert transcripts.is_among(role, speakers) is expected


def test_a_word_is_inflected_in_the_past_or_the_third_person_singular():
    assert "V+inflected" in universal_tags("V", "go", ["Past"])
    assert "V+inflected" in universal_tags("V", "go", ["S3"])
    assert "V+bare" in universal_tags("V", "go", ["S3", "Imp"])
    assert universal_tags("V", "Go", []) == ("V|go", "V")


def test_tags_in_chat():
    assert chat.is_universal(["det", "noun"]) and not chat.is_universal(["det", "n"])
    assert chat.mor_tags("un#v", "tie-PAST")[:3] == ("v|tie-PAST", "v+inflected", "v")
    assert chat.mor_tags("pro:per", "it")[-2:] == ("pro", "pro:per")
    tags = chat.ud_tags("verb", "go-Inf")
    assert (tags[0], tags[-1]) == ("VERB+Inf", "verb")


def test_tags_in_conllu():
    word = {"form": "Going", "lemma": "go", "upos": "_", "xpos": "VBG"}
    assert treebanks.feature_values(word) == ["Ger"]
    assert treebanks.conllu_tags(word)[-1] == "VBG"
    features = {"Poss": "Yes", "Number": "Sing", "Person": "3"}
    assert treebanks.feature_values({"feats": features}) == ["Poss", "Sing", "3", "S3"]


def test_a_new_format_of_transcript_is_one_entry(write, monkeypatch):
    def read_tags(text, path):
        return Transcript([Utterance("", tuple((tag,) for tag in text.split()))], "bare tags")

    monkeypatch.setitem(transcripts.FORMATS, ".tags", read_tags)
    sentences = SentenceReader().read(write("DET NOUN", "talk/a.tags").parent)
    assert sentences.counts == {("det", "n"): 1} and "bare tags" in sentences.reading
