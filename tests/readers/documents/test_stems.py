import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import zoo
from zoo.data.corpus import Corpus

TEXTS = ["The taxes, taxes and a tax", "Voting is being taxed", "We vote and vote, as beings do"]
MODEL = zoo.get("lda", stem=True, language="english")


def counted(corpus):
    return {word: n for word, n in zip(corpus.words, corpus.frequencies, strict=True) if n}


def test_a_stem_is_shown_as_its_commonest_word_and_takes_in_no_stop_word():
    assert counted(MODEL.prepare(TEXTS)) == {"taxes": 4, "vote": 3, "beings": 1}


def test_new_text_is_stemmed_as_a_saved_corpus_was():
    fitted = Corpus.from_dataset(MODEL.prepare(TEXTS).to_dataset())
    new, unseen = MODEL.reader.read_new(["Taxing votes is being a zebra"], fitted)
    assert counted(new) == {"taxes": 1, "vote": 1} and list(unseen) == [1]


def test_rare_forms_are_joined_before_rare_words_are_dropped():
    assert counted(MODEL.with_options(min_documents=2).prepare(TEXTS)) == {"taxes": 4, "vote": 3}


def test_seed_words_and_new_counts_may_be_in_any_form():
    model = MODEL.with_options(vocabulary=("tax", "vote", "taxes"), seed_words=["Taxing"])
    fitted = model.prepare(np.array([[1, 1, 2]]))
    assert fitted.words[model.topic_priors(fitted).seeds[0, 1]] == "taxes"
    assert counted(model.reader.read_new(np.array([[5, 0, 1]]), fitted)[0]) == {"taxes": 6}


def test_the_language_is_guessed_or_asked_for():
    german = "Die Kinder und das Kind sind mit den Kindern in der Schule, aber nicht auf dem Hof"
    assert counted(zoo.get("lda", stem=True).prepare([german]))["kind"] == 3
    for language in (None, "english,german", "vietnamese"):
        with pytest.raises(zoo.InputError, match="--stem"):
            zoo.get("lda", stem=True, language=language).prepare(["cats dogs"])


FORMS = ["tax", "taxes", "cut", "cuts", "tax cut", "tax cuts " * 5, "the", "Voting", "votes", "9"]


@given(st.lists(st.lists(st.sampled_from(FORMS)).map(" ".join), max_size=6), st.booleans())
def test_the_fitted_texts_read_anew_give_the_fitted_counts(texts, phrases):
    texts = [*texts, "cat dog"]
    model = MODEL.with_options(phrases=phrases)
    fitted = model.prepare(texts)
    new, unseen = model.reader.read_new(texts, fitted)
    assert (new.counts != fitted.counts).nnz == 0 and not unseen.any()
