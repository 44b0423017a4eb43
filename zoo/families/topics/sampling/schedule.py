"""How many chains a topic model gets by default, and how long they are."""

import numpy as np

from zoo.contract import Schedule
from zoo.data.corpus import Corpus
from zoo.families.topics.sampling import starting

CHAINS = 16
"""The default for real text: at a fixed cost, fewer or shorter chains agree less."""
_TINY_CORPUS = 1000  # in tokens
_SMALL_CORPUS = 20_000
_FEW_TOPICS = 5
_TOKEN_UPDATES = 1.1e9
_BYTES_OF_RUNNING_MEANS = 400_000_000


def gibbs_schedule(
    corpus: Corpus, topics: int, *, learns_priors: bool, has_covariates: bool = False
) -> Schedule:
    """Return many short chains, whose consensus is steadier than that of a few long ones."""
    if corpus.size < _TINY_CORPUS:
        return Schedule(tune=1000, draws=1000, thin=5)
    if corpus.size < _SMALL_CORPUS and has_covariates and topics <= _FEW_TOPICS:
        # Such chains tend to share a mode, and R-hat then asks the same length of each, however
        # many they are. The shares in short texts take over a hundred sweeps to forget a value.
        return Schedule(tune=400, draws=250, thin=25)
    if corpus.size < _SMALL_CORPUS:
        return Schedule(tune=400, draws=200, thin=5, chains=CHAINS)
    bytes_per_chain = 4 * topics * sum(corpus.counts.shape)
    chains = int(np.clip(_BYTES_OF_RUNNING_MEANS // bytes_per_chain, 4, CHAINS))
    sweeps = np.clip(_TOKEN_UPDATES / corpus.size + 3600, 7200, 14_400) / chains
    if learns_priors:
        sweeps -= starting.HELD_SWEEPS_IF_LARGE
    # About 45% of the sweeps are warm-up, and every tenth of the rest is a draw.
    return Schedule(tune=10 * round(sweeps / 22), draws=round(sweeps / 18), thin=10, chains=chains)
