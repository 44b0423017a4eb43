"""What a topic model adds to the verdict: which topics to rely on, and what would help."""

import numpy as np
import xarray as xr

from zoo.data.corpus import Corpus
from zoo.errors import listed
from zoo.families.topics.sampling.schedule import CHAINS
from zoo.families.topics.summaries.shares import shares
from zoo.families.topics.summaries.status import ALIKE
from zoo.findings import Concern

# Chains on real text creep upwards for thousands of sweeps, with no gain in reliability.
_RISE_PER_TOKEN_THAT_MATTERS = 0.02
_LEAST_DRAWS_FOR_A_TREND = 8
_SPREAD_OF_ONE_MODE = 0.5  # the sd of the chains' mean log joints, over the sd within a chain
_MEANINGS = {
    "reliable": "Expect these in another run",
    "unstable": "Unstable, and not to be interpreted",
    "empty": "Empty",
}


def answer(corpus: Corpus, topics: xr.Dataset) -> str:
    """Return sentences that list the topics of each status."""
    if topics.sizes["chain"] == 1:
        return "One chain cannot show which topics are reliable."
    clause = _how_many_are_reliable(corpus, topics)
    sentences = [f"{clause[0].upper()}{clause[1:]}."]
    for status, meaning in _MEANINGS.items():
        numbers = _numbers(topics, status)
        if len(numbers):
            sentences.append(f"{meaning}: {_as_ranges(numbers)}.")
    return " ".join(sentences)


def concerns(corpus: Corpus, log_joint: np.ndarray, topics: xr.Dataset) -> list[Concern]:
    """Return whether the chains are still climbing or, if not, whether they agree.

    `log_joint` has the shape (chains, draws).
    """
    if topics.sizes["topic"] == 1:
        return []
    if climbing := _still_climbing(corpus, log_joint):
        return [climbing]
    return [_agreement(corpus, log_joint, topics)] if len(log_joint) > 1 else []


def _still_climbing(corpus: Corpus, log_joint: np.ndarray) -> Concern | None:
    if log_joint.shape[1] < _LEAST_DRAWS_FOR_A_TREND:
        return None
    early, late = np.array_split(log_joint, 2, axis=1)
    rise = late.mean() - early.mean()
    if not rise > max(late.std(axis=1).mean(), _RISE_PER_TOKEN_THAT_MATTERS * corpus.size):
        return None
    message = (
        f"The chains are still climbing: the log joint rose by {rise / corpus.size:.2g} "
        "a token between the two halves of the draws. Raise --tune."
    )
    return Concern(message, fails=True, longer_helps=True)


def _agreement(corpus: Corpus, log_joint: np.ndarray, topics: xr.Dataset) -> Concern:
    is_filled = topics["status"].values != "empty"
    if (topics["overlap"].values[:, is_filled] >= ALIKE).all():
        return Concern("Every chain found every topic that is not empty.", fails=False)
    if log_joint.mean(axis=1).std() < _SPREAD_OF_ONE_MODE * log_joint.std(axis=1).mean():
        message = "The chains reach the same log joint, but differ on some topics."
        return Concern(_with_advice(message, topics), fails=True)
    message = (
        "The chains are in different modes, as is usual on real text, and longer runs seldom join "
        "them. The topics' intervals and the predictions allow for that."
    )
    headline = ""
    if len(_numbers(topics, "reliable")):
        headline = f"NOT CONVERGED as a whole, but {_how_many_are_reliable(corpus, topics)}."
    return Concern(_with_advice(message, topics), fails=True, longer_helps=False, headline=headline)


def _with_advice(message: str, topics: xr.Dataset) -> str:
    unstable = len(_numbers(topics, "unstable"))
    if unstable and topics.sizes["chain"] < CHAINS // 2:
        return f"{message} More topics would be reliable with --chains {CHAINS}."
    if unstable > len(_numbers(topics, "reliable")):
        advice = "Another number of topics may do better: see zoo compare --over topics=A,B,C."
        return f"{message} {advice}"
    return message


def _numbers(topics: xr.Dataset, status: str) -> np.ndarray:
    return topics["topic"].values[topics["status"].values == status]


def _as_ranges(numbers: np.ndarray) -> str:
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    return listed((f"{run[0]}-{run[-1]}" if len(run) > 1 else run[0] for run in runs), 12)


def _how_many_are_reliable(corpus: Corpus, topics: xr.Dataset) -> str:
    reliable = _numbers(topics, "reliable")
    if not len(reliable):
        return "no topic is reliable"
    verb = "are" if len(reliable) > 1 else "is"
    share = shares(corpus, topics["theta"].values)[reliable - 1].sum()
    return (
        f"{len(reliable)} of {topics.sizes['topic']} topics {verb} reliable, holding {share:.0%} "
        "of the corpus"
    )
