"""Which object each word names in new situations, which may hold new words and new objects.

A new word for a known object would make its other names rarer, so the old situations bear on it.
Chains therefore run on the old and new situations together, starting from draws of the fit.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from zoo.contract import State
from zoo.data.situations import Situations
from zoo.models.word_learning.kernel import LexiconKernel
from zoo.numerics.draws import batch_error
from zoo.priors import Fixed, Priors

CHAINS = 16
# A chain makes as many sweeps as visit this many tokens, within the two limits.
_TOKENS_VISITED = 500_000
_MIN_SWEEPS = 100
_MAX_SWEEPS = 1000

_NOTE = (
    "The estimated probability that the word names the object here, with its Monte Carlo error; "
    "the same if it names something in view; and the probability that the lexicon links the two. "
    "All are given the fitted situations and these together."
)


def predicted(
    model: Any,
    data: Situations,
    first_new: int,
    priors: Priors,
    starts: Sequence[State],
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Return a row for each word and object of the new situations.

    Parameters
    ----------
    model, priors
        The model, and its priors on the fitted data.
    data, first_new
        The fitted situations followed by the new ones, and the place of the first new one.
    starts
        A draw of the fit for each chain: the lexicon, the fillers and every hyperparameter.
    rng
        The source of all randomness.
    """
    # Every hyperparameter but referential stays at its chain's start, which the fitted data chose.
    held = Priors({name: Fixed(starts[0][name]) for name in priors})
    held["referential"] = priors["referential"]
    kernel = LexiconKernel(model, data, held)
    sweeps = int(np.clip(_TOKENS_VISITED / len(data.tokens), _MIN_SWEEPS, _MAX_SWEEPS))

    # These arrays have an entry for each pair of a new token and an object in view.
    token_situations = kernel.layout.token_situations
    is_new = token_situations >= first_new
    tokens, places = np.nonzero((data.scenes[token_situations] >= 0) & is_new[:, None])
    situations = token_situations[tokens]
    words = kernel.layout.token_words[tokens]
    objects = data.scenes[situations, places]

    named = np.zeros((len(starts), len(tokens)))
    linked = np.zeros((len(starts), len(tokens)))
    state = kernel.start(rng, 0)
    for chain, draw in enumerate(starts):
        state |= {name: np.array(draw[name]) for name in priors}
        kernel.condition(state, _widened(draw, data), rng)
        kernel.sweep(state, rng, sweeps // 4)
        for _ in range(sweeps):
            kernel.sweep(state, rng, 1)
            named[chain] += (state["sources"][tokens] == places) / sweeps
            linked[chain] += state["link"][words, objects] / sweeps

    labels = {
        "situation": np.array(data.rows, dtype=object)[situations],
        "word": np.array(data.words, dtype=object)[words],
        "object": np.array(data.objects, dtype=object)[objects],
    }
    return _table(
        pd.MultiIndex.from_arrays(list(labels.values()), names=list(labels)), named, linked
    )


def _widened(draw: State, data: Situations) -> State:
    """Return a draw in which new words and objects have no links, and new words are typical."""
    new_words, new_objects = np.subtract(data.shape, draw["link"].shape)
    return draw | {
        "link": np.pad(draw["link"], [(0, new_words), (0, new_objects)]),
        "filler": np.pad(draw["filler"], (0, new_words), "median"),
    }


def _table(pairs: pd.MultiIndex, named: np.ndarray, linked: np.ndarray) -> pd.DataFrame:
    """Average estimates of shape (chains, pairs). A word said twice in a situation gets one row."""
    by_chain = pd.DataFrame(named.T, pairs).groupby(level=pairs.names, sort=False).mean()
    probability = by_chain.mean(axis=1)
    of_any_name = probability.groupby(level=["situation", "word"]).transform("sum")
    frame = pd.DataFrame(
        {
            "probability": probability,
            "mcse": batch_error(by_chain.sub(probability, axis=0).to_numpy().T),
            "if_a_name": probability / of_any_name,
            "link": linked.mean(axis=0)[~pairs.duplicated()],
        }
    )
    frame.attrs["note"] = _NOTE
    return frame
