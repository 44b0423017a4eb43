"""Text as researchers have it: languages, scripts, long documents and phrases."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import zoo
from tests.helpers import CASES
from zoo.readers.documents import words

FRENCH = "L'eau de la ville n'est pas à nous, et c'est pour cela qu'il faut une loi sur l'eau."
TAGALOG = "Ang bata ay may aso at pusa na nasa bahay ng kanyang lola sa bundok tuwing umaga "


def read(source, **options):
    return zoo.get("lda", **options).prepare(source)


def totals(corpus):
    return dict(zip(corpus.words, corpus.counts.sum(axis=0).tolist(), strict=True))


@pytest.mark.parametrize("language", [None, "de", "German"])
def test_german_text_loses_german_stop_words_only(language):
    corpus = read(CASES / "german.txt", language=language)
    assert {"not", "her", "bär"} <= set(corpus.words)
    assert not {"die", "der", "und"} & set(corpus.words)
    assert totals(corpus)["strasse"] == 2
    assert any("looks German" in note for note in corpus.notes) == (language is None)


def test_english_stop_words_are_not_applied_to_mixed_or_unlisted_languages():
    german = (CASES / "german.txt").read_text("utf-8")
    mixed = [german, "It was not the end of the war, and we had to wait for all of them."] * 30
    for texts in (mixed, [TAGALOG * 70 + "the of and to in"]):
        corpus = read(texts)
        assert not corpus.stop_words and any("--language" in note for note in corpus.notes)
    assert not {"the", "und"} & set(read(mixed, language="en,de").words)


def test_a_list_of_stop_words_adds_to_a_named_language(write):
    corpus = read([FRENCH], language="fr", stop_words=write("ville\n", "stop.txt"))
    assert totals(corpus) == {"eau": 2, "loi": 1}
    with pytest.raises(zoo.InputError, match="Did you mean 'french'"):
        zoo.get("lda", language="frensh")


def test_spaced_words_stay_whole_in_any_script():
    corpus = read(CASES / "chinese-seg.txt")
    assert (corpus.size, len(corpus.words)) == (11, 10)
    assert read(["机器学习 卡拉OK", "the 北京大学 campus"]).size == 5


@pytest.mark.parametrize(
    ("text", "some"),
    [
        ("学生在大学学习。经济发展需要政府支持。", {"学生", "大学", "经济", "政府"}),
        ("私は東京の大学でコンピューターを勉強しています", {"東京", "大学", "勉強"}),
        ("ภาษาไทยเป็นภาษาที่สวยงาม ฉันชอบดื่มน้ำและทำงานที่บ้าน", {"ภาษา", "ไทย", "บ้าน", "ทำงาน"}),
    ],
)
def test_unspaced_text_is_segmented(text, some):
    assert some <= set(read([text], stop_words="none").words)


def test_new_text_keeps_the_words_of_the_fit():
    model = zoo.get("lda")
    new, unseen = model.reader.read_new(["机器学习"], model.prepare(["机器学习 经济 发展"]))
    assert (totals(new)["机器学习"], unseen.sum()) == (1, 0)


def test_ligatures_case_and_broken_words():
    found = totals(read(CASES / "ligature.txt", stop_words="none"))
    assert found["firm"] == found["financial"] == found["profit"] == 2
    text = "ΛΌΓΟΣ λόγος Acme™ acme econ-\nomy economy İzmir izmir \uff21\uff29 AI"
    assert totals(read([text])) == dict.fromkeys(["acme", "ai", "economy", "izmir", "λόγος"], 2)
    light = "\u0131ş\u0131k"
    assert totals(read([f"IŞIK {light} deniz"], language="tr"))[light] == 2


@given(st.text(st.characters(categories=["L", "M", "N", "P", "S", "Z"]), max_size=30))
def test_any_text_splits_into_words_without_spaces(text):
    for word in words.splitter_for([text])(text):
        assert word.split() == [word]


@given(st.lists(st.integers(0, 90), min_size=1, max_size=4), st.integers(10, 30), st.booleans())
def test_pieces_are_even_and_add_up_to_their_documents(lengths, size, as_text):
    tokens = [[f"w{n % 7}" for n in range(length)] for length in [2, *lengths]]
    source = [" ".join(each) for each in tokens] if as_text else tokens
    whole, cut = read(source), read(source, split=size)
    summed = np.zeros(whole.counts.shape)
    rows = cut.pieces.whole_of if cut.pieces else np.arange(len(source))
    np.add.at(summed, rows, cut.counts.toarray())
    assert (summed == whole.counts.toarray()).all() and cut.lengths.max() <= 1.5 * size
    assert all(np.ptp(cut.lengths[rows == row]) <= 1 for row in range(len(source)))


def test_unspaced_text_is_cut_between_clauses():
    corpus = read(["经济发展需要政府支持。" * 20], split=10, stop_words="none")
    assert corpus.lengths.tolist() == [10] * 10


def test_long_documents_get_a_notice_and_counts_cannot_be_cut():
    assert "--split 120" in " ".join(read(["cat dog " * 600] * 2).notes)
    assert "--split" not in " ".join(read(["cat dog " * 60] * 2).notes)
    for option in ({"split": 50}, {"phrases": True}):
        with pytest.raises(zoo.InputError, match="order of the words"):
            read(np.eye(3), **option)


def test_phrases_are_joined_within_clauses_and_in_new_text():
    model = zoo.get("lda", phrases=True)
    corpus = model.prepare("state-of-the-union")
    assert {"health_care", "united_states", "social_security", "health"} <= set(corpus.words)
    assert not any(set(word.split("_")) & set(corpus.stop_words) for word in corpus.words)
    new = totals(model.reader.read_new(["Health care. For their health, care."], corpus)[0])
    assert (new["health_care"], new["health"], new["care"]) == (1, 1, 1)
