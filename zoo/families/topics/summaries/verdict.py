"""What a topic model adds to the verdict: which topics to rely on, and what would help."""

import numpy as np
import xarray as xr

from zoo.data.corpus import Corpus
from zoo.errors import listed
from zoo.families.topics.status import ALIKE
from zoo.findings import Concern
from zoo.models.lda.tables import shares

CHAINS = 16
"""The default for real text: at a fixed cost, fewer or shorter chains agreed less."""
# Chains on real text creep upwards for thousands of sweeps, with no gain in reliability.
_RISE_THAT_MATTERS = 0.02
_SPREAD_OF_ONE_MODE = 0.5


def _numbers(topics: xr.Dataset, status: str) -> np.ndarray:
    return topics["topic"].values[topics["status"].values == status]


def _ranges(numbers: np.ndarray) -> str:
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    return listed((f"{run[0]}-{run[-1]}" if len(run) > 1 else run[0] for run in runs), 12)


def _count(corpus: Corpus, topics: xr.Dataset) -> str:
    if not len(reliable := _numbers(topics, "reliable")):
        return "no topic is reliable"
    return (
        f"{len(reliable)} of {topics.sizes['topic']} topics {'are' if len(reliable) > 1 else 'is'} "
        f"reliable, holding {shares(corpus, topics)[reliable - 1].sum():.0%} of the corpus"
    )


def answer(corpus: Corpus, topics: xr.Dataset) -> str:
    if topics.sizes["chain"] == 1:
        return "One chain cannot show which topics are reliable."
    count = _count(corpus, topics)
    sentences = [f"{count[0].upper()}{count[1:]}."]
    meanings = {
        "reliable": "Expect these in another run",
        "unstable": "Unstable, and not to be interpreted",
        "empty": "Empty",
    }
    for status, meaning in meanings.items():
        if len(numbers := _numbers(topics, status)):
            sentences.append(f"{meaning}: {_ranges(numbers)}.")
    return " ".join(sentences)


def concerns(corpus: Corpus, log_joint: np.ndarray, topics: xr.Dataset) -> list[Concern]:
    """Return whether the chains are still climbing, and, separately, whether they agree."""
    if topics.sizes["topic"] == 1:
        return []
    if log_joint.shape[1] >= 8:
        early, late = np.array_split(log_joint, 2, axis=1)
        rise = late.mean() - early.mean()
        if rise > max(late.std(axis=1).mean(), _RISE_THAT_MATTERS * corpus.size):
            message = (
                f"The chains are still climbing: the log joint rose by {rise / corpus.size:.2g} "
                "a token between the two halves of the draws. Raise --tune."
            )
            return [Concern(message, fails=True, longer_helps=True)]
    if len(log_joint) == 1:
        return []
    is_filled = topics["status"].values != "empty"
    if (topics["overlap"].values[:, is_filled] >= ALIKE).all():
        return [Concern("Every chain found every topic that is not empty.", fails=False)]
    if log_joint.mean(axis=1).std() < _SPREAD_OF_ONE_MODE * log_joint.std(axis=1).mean():
        message = "The chains reach the same log joint, but differ on some topics."
        return [Concern(" ".join([message, *_advice(topics)]), fails=True)]
    message = (
        "The chains are in different modes, as is usual on real text, and longer runs seldom join "
        "them. The topics' intervals and the predictions allow for that."
    )
    headline = f"NOT CONVERGED as a whole, but {_count(corpus, topics)}."
    return [
        Concern(
            " ".join([message, *_advice(topics)]),
            fails=True,
            longer_helps=False,
            headline=headline if len(_numbers(topics, "reliable")) else "",
        )
    ]


def _advice(topics: xr.Dataset) -> list[str]:
    if len(_numbers(topics, "unstable")) and topics.sizes["chain"] < CHAINS // 2:
        return [f"More topics would be reliable with --chains {CHAINS}."]
    if len(_numbers(topics, "unstable")) > len(_numbers(topics, "reliable")):
        return ["Another number of topics may do better: see zoo compare --over topics=A,B,C."]
    return []
