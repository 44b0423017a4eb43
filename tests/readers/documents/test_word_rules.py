"""The rules that make, join and drop words, one at a time."""

from collections import Counter

import pytest

from zoo.readers.documents import counting, languages, phrases, pieces, pruning, words


def corpus_of(*texts):
    return counting.from_texts(texts, "given as texts")


def dropped(corpus, *options, is_raw_text):
    rules = pruning.words_to_drop(corpus, *options, is_raw_text=is_raw_text).values()
    return [[corpus.words[word] for word in rule.nonzero()[0]] for rule in rules]


def test_each_rule_for_dropping_words():
    corpus = corpus_of("the cat 7", "the cat", "the dog 7", "")
    assert pruning.document_frequencies(corpus).tolist() == [2, 2, 1, 3]
    assert dropped(corpus, {"cat"}, 2, 0.9, is_raw_text=True) == [["cat"], ["7"], ["dog"], ["the"]]
    assert dropped(corpus, (), None, 1, is_raw_text=False) == [[], [], [], []]


@pytest.mark.parametrize(("documents", "rare"), [(99, []), (100, ["dog"])])
def test_rare_words_are_dropped_only_from_a_large_corpus(documents, rare):
    corpus = corpus_of("dog", *["cat"] * (documents - 1))
    assert dropped(corpus, (), None, 1, is_raw_text=True)[2] == rare


def test_a_word_is_reported_under_the_first_rule_that_drops_it():
    corpus = corpus_of("ant bee bee cat")
    rules = {"first": [True, False, False], "second": [True, True, False]}
    pruned = pruning.without_words(corpus, rules, on_disk=False)
    assert pruned.words == ("cat",)
    assert pruned.notes[1] == "Dropped 1 second (2 tokens), such as bee."


def test_a_vocabulary_is_normalised_and_keeps_its_order():
    limited = pruning.limited_to(corpus_of("cat dog dog tax"), ("Dog", "owl", "cat"))
    assert limited.words == ("dog", "owl", "cat")
    assert limited.counts.toarray().tolist() == [[2, 0, 1]]


def test_new_text_takes_the_fits_spellings_and_counts_its_unseen_words():
    fitted = counting.from_tokens([["Paris"]], "given as tokens")
    new = pruning.spelt_like(corpus_of("PARIS rome rome 1999"), fitted)
    assert "Paris" in new.words and pruning.unseen_tokens(new, fitted).tolist() == [2]


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("it was not the end of the war and we had to wait", "english"),
        ("der hund und die katze sind nicht mit uns auf dem weg", "german"),
        ("cat dog tax vote the", None),
    ],
)
def test_the_language_of_a_text(text, language):
    assert languages.language_of(Counter(text.split())) == language


def test_an_unclear_language_is_noted_only_for_a_long_text():
    assert languages.guessed_stop_words({"cat": 999}) == (set(), [])
    assert "--language" in languages.guessed_stop_words({"cat": 1000})[1][0]


def test_text_that_lacks_spaces():
    assert words.lack_spaces(["学生在大学学习。"])
    assert not words.lack_spaces(["学生 在 大学 学习"]) and not words.lack_spaces(["cat dog"])


def test_pieces_leave_no_short_remainder():
    assert list(map(len, pieces.cut(["w"] * 22, 10, words.split_words))) == [11, 11]
    assert pieces.cut("a b c", 10, words.split_words) == ["a b c"]


def test_a_phrase_is_common_and_holds_no_stop_word():
    clauses = [["health", "care"], ["the", "end"]] * 5 + [["rare", "pair"]] * 4
    assert phrases.common_pairs(clauses, {"the"}) == {"health_care"}


def test_phrases_are_joined_from_the_left_within_a_clause():
    clauses = phrases.clauses("a b c. a, b", words.split_words)
    assert phrases.joined(clauses, {"a_b", "b_c"}) == ["a_b", "c", "a", "b"]
