"""Does `bayesian-mlp`, by default, classify new rows about as well as the truth itself would?

No truth is drawn from the prior. Each gives, for any number of rows, the inputs and the true
probability of every class.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import zoo

TEST_ROWS = 2000
MAX_SHORTFALL = 0.1

type Rule = Callable[[np.ndarray], np.ndarray]


def _wave(x: np.ndarray, periods: float = 1.5) -> np.ndarray:
    return np.sin(2 * np.pi * periods * x[:, 0]) > 0


def _xor(x: np.ndarray) -> np.ndarray:
    return x[:, 0] * x[:, 1] > 0


def _rings(x: np.ndarray) -> np.ndarray:
    return np.eye(3)[np.digitize(np.hypot(*x.T), [0.55, 0.9])]


# The numbers of rows and of inputs, which are uniform on [-1, 1], and the rule that gives the
# probabilities of the classes, or of the second of two.
TRUTHS: dict[str, tuple[int, int, Rule]] = {
    "wave on [-1, 1]": (120, 1, _wave),
    "wave on [0, 1]": (120, 1, lambda x: _wave((x + 1) / 2)),
    "fast wave": (300, 1, lambda x: _wave(x, 3.5)),
    "wave, 10% flipped": (200, 1, lambda x: 0.1 + 0.8 * _wave(x)),
    "xor": (100, 2, _xor),
    "xor, 5 nuisance columns": (200, 7, _xor),
    "xor, odd scales": (150, 2, _xor),
    "three rings": (200, 2, _rings),
    "noisy line": (200, 2, lambda x: expit(3 * x.sum(axis=1))),
    "line, 20 rows": (20, 1, lambda x: x[:, 0] > 0.2),
    "rare class": (300, 2, lambda x: expit(8 * x[:, 0] - 7)),
    "pure noise": (200, 3, lambda x: np.full(len(x), 0.5)),
}


def trial(truth: str, seed: int, **sampling: Any) -> dict[str, Any]:
    """Fit fresh rows. The fit is right if its expected accuracy is near the best possible."""
    rows, width, rule = TRUTHS[truth]
    rng = np.random.default_rng([seed, *truth.encode()])
    x = rng.uniform(-1, 1, (rows + TEST_ROWS, width))
    probabilities = rule(x).astype(float)
    if probabilities.ndim == 1:
        probabilities = np.column_stack([1 - probabilities, probabilities])
    names = np.array(list("abc"))[: probabilities.shape[1]]
    table = pd.DataFrame(x * [1e-6, 1e5] + [3, -1e7] if "scales" in truth else x).add_prefix("x")
    labels = names[rng.multinomial(1, probabilities[:rows]).argmax(axis=1)]

    fit = zoo.fit("bayesian-mlp", table[:rows].assign(label=labels), seed=seed, **sampling)
    predicted = np.searchsorted(names, fit.predict(table[rows:])["predicted"].to_numpy(str))
    accuracy = float(probabilities[rows:][np.arange(TEST_ROWS), predicted].mean())
    best_accuracy = probabilities[rows:].max(axis=1).mean()
    return {
        "model": "bayesian-mlp",
        "truth": truth,
        "seed": seed,
        "right": bool(accuracy > best_accuracy - MAX_SHORTFALL),
        "covered": None,
        "passed": fit.reportable,
        "score": accuracy,
    }


def trials(seeds: Iterable[int]) -> Iterator[dict[str, Any]]:
    """Yield the outcome of every truth at each seed."""
    for seed in seeds:
        for truth in TRUTHS:
            yield trial(truth, seed)
