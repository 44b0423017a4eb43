"""Test trials, which are scored from the training alone and so teach the learner nothing."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from zoo.data.situations import Situations
from zoo.errors import InputError, listed
from zoo.families.lexicons import choices, packed
from zoo.numerics.draws import batch_error, batches
from zoo.readers.situations import SituationReader, scenes_in, utterances_in

_NOTE = (
    "The estimated probability that a learner picks the object for the word, with its Monte Carlo "
    "error. The learner holds one lexicon drawn from the fit, and learns nothing from the test."
)


class Trial(NamedTuple):
    """A word, the objects to choose among, and the row of the test in which they stand."""

    situation: str
    word: str
    objects: Sequence[str]


def read_trials(reader: SituationReader, source: Any, training: Situations) -> list[Trial]:
    """Return a trial for each distinct word of each row. A row may offer any number of objects."""
    grid = reader.read_grid(source, (reader.utterance_column, reader.objects_column))
    said = grid.find(reader.utterance_column) or grid.column("utterance")
    seen = grid.find(reader.objects_column) or grid.column("objects")
    utterances = utterances_in(said, set(training.words))
    scenes = scenes_in(grid, seen, training.objects)

    trials = []
    for row, words, objects in zip(grid.numbers, utterances, scenes, strict=True):
        if not words or not objects:
            raise InputError(f"Test trial {row} needs a word, and objects to choose among.")
        trials += [Trial(row, word, objects) for word in dict.fromkeys(words)]
    return trials


def scored(trials: Sequence[Trial], training: Situations, draws: np.ndarray) -> pd.DataFrame:
    """Return a row for each object of each trial, given packed lexicons of shape (draws, bytes)."""
    offers = choices.offers_in([(trial.word, trial.objects) for trial in trials], training)

    def mean(lexicons: np.ndarray) -> np.ndarray:
        total = np.zeros(len(offers.trials))
        for lexicon in lexicons:
            total += choices.probabilities(packed.unpacked(lexicon, training.shape), offers)
        return total / len(lexicons)

    parts = [draws[batch] for batch in batches(len(draws))]
    means = np.array([mean(part) for part in parts])
    probability = np.average(means, axis=0, weights=[len(part) for part in parts])
    index = pd.MultiIndex.from_tuples(
        [(trial.situation, trial.word, obj) for trial in trials for obj in trial.objects],
        names=["situation", "word", "object"],
    )
    columns = {"probability": probability, "mcse": batch_error(means - probability)}
    frame = pd.DataFrame(columns, index)
    frame.attrs["note"] = _NOTE
    # A misspelling would otherwise pass unseen for a novel word or object.
    for level, numbers in {"word": offers.words, "object": offers.objects}.items():
        if novel := list(index.get_level_values(level)[numbers < 0].unique()):
            frame.attrs["note"] += f" The training lacks the {level}(s) {listed(novel)}."
    return frame
