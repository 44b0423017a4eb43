"""The design of Perfors, Tenenbaum and Regier (2011): a few fixed grammars, and five sentences.

The paper's own grammars are not available, so these are model-written stand-ins for them.
"""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from zoo.families.grammars.grammar import Grammar, flat, one_state
from zoo.families.grammars.prediction import predictions
from zoo.families.grammars.rules import Rule
from zoo.findings import Table
from zoo.readers.sentences.reader import Sentence

_TEST_SENTENCES = {
    "n aux vi": "eagles can fly",
    "aux n vi": "can eagles fly",
    "n comp aux adj aux vi": "eagles that are alive can fly",
    "aux n comp aux adj vi": "can eagles that are alive fly",
    "aux n comp adj aux vi": "*are eagles that alive can fly",
}
_WORD_CLASSES = {
    **dict.fromkeys(("n", "pro", "prop", "wh"), "noun"),
    **dict.fromkeys(("det", "adj"), "modifier"),
    **dict.fromkeys(("v", "vi", "part"), "verb"),
    **dict.fromkeys(("aux", "to"), "auxiliary"),
    **dict.fromkeys(("comp", "conj"), "link"),
}


def _class_of_last_word(words: Sentence) -> Hashable:
    return _WORD_CLASSES.get(words[-1], words[-1])


def _last_word(words: Sentence) -> Hashable:
    return words[-1]


def _last_word_and_progress(words: Sentence) -> Hashable:
    """Tell a subject from an object, by whether a verb or an auxiliary has gone by."""
    return words[-1], any(_WORD_CLASSES.get(word) in ("verb", "auxiliary") for word in words)


def without_phrases(sentences: Sequence[Sentence]) -> dict[str, Grammar]:
    """Return the flat, regular and one-state candidates, with the rules that the sentences need."""
    return {
        "flat": flat(sentences),
        "regular-narrow": _automaton(sentences, _last_word_and_progress),
        "regular-middle": _automaton(sentences, _last_word),
        "regular-broad": _automaton(sentences, _class_of_last_word),
        "one-state": one_state(sorted({word for sentence in sentences for word in sentence})),
    }


def _automaton(sentences: Sequence[Sentence], memory: Callable[[Sentence], Hashable]) -> Grammar:
    """Return the regular grammar whose state is what `memory` keeps of the words so far."""
    states: dict[Hashable, int] = {}
    rules: dict[Rule, None] = {}
    for sentence in sentences:
        state = 0
        for length, word in enumerate(sentence[:-1], 1):
            next_state = states.setdefault(memory(sentence[:length]), len(states) + 1)
            rules[state, (word, next_state)] = None
            state = next_state
        rules[state, sentence[-1:]] = None
    return Grammar.of(rules, {0: "S"})


def acceptance(grammars: Mapping[str, Grammar], fitted: Collection[Sentence]) -> Table:
    """Return the paper's Table 7, for weighted grammars and the sentences they were fitted to."""
    sentences = Counter(tuple(text.split()) for text in _TEST_SENTENCES)
    judged = predictions(grammars, sentences, fitted)
    accepts = judged.pivot(columns="grammar", values="accepts")[list(grammars)]
    accepts.insert(0, "(in the corpus)", judged.groupby("sentence")["in_corpus"].first())
    frame = pd.DataFrame(
        {example: accepts.loc[text] for text, example in _TEST_SENTENCES.items()}
    ).rename_axis("grammar")
    *_, question, twin = _TEST_SENTENCES
    logs = judged.pivot(columns="grammar", values="log_probability")
    frame["odds"] = np.exp(logs.loc[question] - logs.loc[twin])
    note = (
        f"At the last level. The sentences are {'; '.join(_TEST_SENTENCES)}. The last is "
        "ungrammatical, and the odds are those of the one before it against it."
    )
    return Table("acceptance", "Which grammar accepts which sentence", frame, note)
