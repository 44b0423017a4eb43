"""Rebuild data/synthetic-speech.txt: `uv run scripts/simulate_speech.py`."""

import numpy as np

from zoo import datasets
from zoo.families.grammars.reader import read_grammars
from zoo.families.grammars.simulation import generate

[grammar] = read_grammars(["english-compact"], []).values()
rng = np.random.default_rng(1)
sentences = []
while len(sentences) < 400:
    if sentence := generate(grammar, np.array(grammar.weights), longest=10, rng=rng):
        sentences.append(" ".join(sentence) + "\n")
(datasets.FOLDER / "synthetic-speech.txt").write_text("".join(sentences), encoding="utf-8")
