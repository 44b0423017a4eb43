"""Rebuild data/synthetic-scenes.csv and its lexicon: `uv run scripts/simulate_scenes.py`."""

import numpy as np
import pandas as pd

from zoo import datasets

NAMES = {
    "BALL": ["ball"],
    "BOOK": ["book"],
    "CAT": ["cat", "kitty"],
    "CUP": ["cup"],
    "DOG": ["dog", "doggie"],
    "DUCK": ["duck"],
    "HAT": ["hat"],
    "SHOE": ["shoe"],
}
FRAMES = ["look at the", "where is the", "that is a", "you like the", "see the", "a nice", "my"]
ASIDES = ["oh look", "what is that", "there you go", "you like that", "good job", "is it nice"]

rng = np.random.default_rng(1)
rows = []
for _ in range(120):
    scene = rng.choice(list(NAMES), rng.integers(2, 5), replace=False)
    naming = f"{rng.choice(FRAMES)} {rng.choice(NAMES[rng.choice(scene)])}"
    utterance = naming if rng.random() < 0.75 else rng.choice(ASIDES)
    rows.append((utterance, " ".join(sorted(scene))))
links = [(word, obj) for obj, words in NAMES.items() for word in words]
tables = {
    "synthetic-scenes": pd.DataFrame(rows, columns=["utterance", "objects"]),
    "synthetic-lexicon": pd.DataFrame(links, columns=["word", "object"]),
}
for name, table in tables.items():
    table.to_csv(datasets.FOLDER / f"{name}.csv", index=False, lineterminator="\n")
