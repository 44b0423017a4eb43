"""How many topics to fit, judged by how many of them are reliable."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import xarray as xr

from zoo.data.corpus import Corpus
from zoo.families.topics.summaries import verdict
from zoo.families.topics.summaries.shares import shares

RULE = "has the most reliable topics net of unstable ones, without joining separate themes"
_FIRST_TRIED = 5
_MOST_TRIED = 80


class Trial(NamedTuple):
    """What came of fitting some number of topics.

    Attributes
    ----------
    reliable_topics, unstable_topics, empty_topics
        How many had each status.
    reliable_share
        The part of the corpus in reliable topics.
    coherence, exclusivity
        Means over the topics that are not empty.
    too_few_topics
        Whether some topics join themes that the documents keep apart.
    """

    reliable_topics: int
    unstable_topics: int
    empty_topics: int
    reliable_share: float
    coherence: float
    exclusivity: float
    too_few_topics: bool

    @classmethod
    def of(cls, corpus: Corpus, idata: xr.DataTree) -> Self:
        """Return it from a fit's groups."""
        topics = idata["topics"].dataset
        status = topics["status"].values
        used = topics[["coherence", "exclusivity"]].isel(topic=status != "empty").mean()
        return cls(
            reliable_topics=int(np.sum(status == "reliable")),
            unstable_topics=int(np.sum(status == "unstable")),
            empty_topics=int(np.sum(status == "empty")),
            reliable_share=float(shares(corpus, topics["theta"].values) @ (status == "reliable")),
            coherence=float(used["coherence"]),
            exclusivity=float(used["exclusivity"]),
            too_few_topics=verdict.joins_themes(idata),
        )

    @property
    def net(self) -> int:
        """The reliable topics, less the unstable ones."""
        return self.reliable_topics - self.unstable_topics

    @property
    def rule(self) -> str:
        """Why this trial is recommended, if it is."""
        if self.too_few_topics:
            return "is the best of these, though each joins separate themes and so has too few"
        if self.empty_topics:
            used = self.reliable_topics + self.unstable_topics
            return f"{RULE}. It leaves {self.empty_topics} empty, so {used} are enough"
        return RULE

    @property
    def merit(self) -> tuple[float, ...]:
        """What trials are ranked by: topics that join themes come last, and ties go to fewer."""
        return not self.too_few_topics, self.net, -self.unstable_topics, -self.empty_topics


def search(trial_of: Callable[[int], Trial], least: int, most: int) -> tuple[int, dict[int, Trial]]:
    """Return the best number of topics from `least` up, and the trial of each that was fitted.

    The number is doubled until that stops helping, or would pass `most`. Given too many topics, the
    model leaves the spare ones empty or unstable, so the number of reliable ones is tried last.
    """
    trials: dict[int, Trial] = {}
    count = max(least, min(_FIRST_TRIED, most))
    while True:
        earlier = max(
            (trial.net for trial in trials.values() if not trial.too_few_topics), default=0
        )
        trial = trials[count] = trial_of(count)
        is_no_better = earlier > 0 and trial.net <= earlier
        is_enough = not trial.too_few_topics and (trial.empty_topics or is_no_better)
        if is_enough or 2 * count > min(most, _MOST_TRIED):
            break
        count *= 2

    richest = max(trials.values(), key=lambda trial: trial.reliable_topics)
    count = max(richest.reliable_topics, least)
    if richest.unstable_topics and count not in trials:
        trials[count] = trial_of(count)
    best = max(trials, key=lambda count: trials[count].merit)
    return max(best - trials[best].empty_topics, least), trials
