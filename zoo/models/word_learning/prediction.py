"""Which object each word names in new situations, which may hold new words and new objects.

A new word for a known object would make its other names rarer, so the old situations bear on it.
Chains therefore run on the old and new situations together, starting from draws of the fit.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from zoo.contract import State
from zoo.data.situations import Situations
from zoo.models.word_learning.kernel import LexiconKernel
from zoo.numerics.draws import batch_error
from zoo.priors import Priors

CHAINS = 16
_TOKEN_SWEEPS, _SWEEPS = 500_000, (100, 1000)


def predicted(
    data: Situations, first: int, priors: Priors, starts: Sequence[State], rng: np.random.Generator
) -> pd.DataFrame:
    """Return a row for each word and object of the situations from `first` on."""
    # Any other hyperparameter stays at each start's value, which the fitted data chose.
    held: Priors = {name: np.array(starts[0][name]) for name in priors}
    kernel = LexiconKernel(data, held | {"referential": priors["referential"]})
    layout, sweeps = kernel.layout, int(np.clip(_TOKEN_SWEEPS / len(data.tokens), *_SWEEPS))
    in_view = (data.scenes[layout.situations] >= 0) & (layout.situations >= first)[:, None]
    tokens, places = np.nonzero(in_view)
    situations, words = layout.situations[tokens], layout.words[tokens]
    objects = data.scenes[situations, places]
    named, linked = np.zeros((2, len(starts), len(tokens)))
    state = kernel.start(rng, 0)
    for chain, draw in enumerate(starts):
        state |= {name: np.array(draw[name]) for name in priors}
        more = np.subtract(data.shape, draw["link"].shape)
        link = np.pad(draw["link"], [(0, more[0]), (0, more[1])])
        filler = np.pad(draw["filler"], (0, more[0]), "median")
        kernel.condition(state, draw | {"link": link, "filler": filler}, rng)
        kernel.sweep(state, rng, sweeps // 4)
        for _ in range(sweeps):
            kernel.sweep(state, rng, 1)
            named[chain] += (state["sources"][tokens] == places) / sweeps
            linked[chain] += state["link"][words, objects] / sweeps
    labels = zip((data.rows, data.words, data.objects), (situations, words, objects), strict=True)
    index = pd.MultiIndex.from_arrays(
        [np.array(names, dtype=object)[at] for names, at in labels],
        names=["situation", "word", "object"],
    )
    # A word that is said twice in a situation gets one row.
    by_chain = pd.DataFrame(named.T, index).groupby(level=index.names, sort=False).mean()
    probability = by_chain.mean(axis=1)
    frame = pd.DataFrame(
        {
            "probability": probability,
            "mcse": batch_error(by_chain.sub(probability, axis=0).to_numpy().T),
            "if_a_name": probability / probability.groupby(level=[0, 1]).transform("sum"),
            "link": linked.mean(axis=0)[~index.duplicated()],
        }
    )
    frame.attrs["note"] = (
        "The estimated chance that the word names the object here, with its Monte Carlo error; the "
        "same if it names something in view; and the chance that the lexicon links the two. All "
        "are given the fitted situations and these together."
    )
    return frame
