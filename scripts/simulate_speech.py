"""Rebuild data/synthetic-speech.txt: `uv run scripts/simulate_speech.py`."""

import numpy as np

from zoo import datasets
from zoo.families.grammars.trees import generate
from zoo.models.grammar_selection.candidates import read_grammars

[grammar] = read_grammars(["english-compact"], []).values()
rng, sentences = np.random.default_rng(1), []
while len(sentences) < 400:
    if sentence := generate(grammar, np.array(grammar.weights), 10, rng):
        sentences.append(" ".join(sentence) + "\n")
(datasets.FOLDER / "synthetic-speech.txt").write_text("".join(sentences), encoding="utf-8")
