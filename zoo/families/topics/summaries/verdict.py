"""What a topic model adds to the verdict: which topics to rely on, and what would help."""

import numpy as np
import xarray as xr
from scipy import special

from zoo.data.corpus import Corpus
from zoo.errors import listed
from zoo.families.topics.next_words import has_next_words
from zoo.families.topics.sampling.schedule import CHAINS
from zoo.families.topics.summaries import families
from zoo.families.topics.summaries.shares import shares
from zoo.findings import Concern, Departure

# Chains on real text creep upwards for thousands of sweeps, with no gain in reliability.
_RISE_PER_TOKEN_THAT_MATTERS = 0.02
_LEAST_DRAWS_FOR_A_TREND = 8
_SPREAD_OF_ONE_MODE = 0.5  # the sd of the chains' means, over the sd within a chain
_FALSE_ALARM_RATE = 0.001
_LEAST_CHAINS_FOR_MODES = 4
_LEAST_DRAWS_FOR_MODES = 16
_LEAST_RELIABLE_SHARE = 1 / 3
_CORRELATION_OF_JOINED_TOPICS = 0.15  # real text has up to 0.08, and two planted topics in one 0.2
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
    members = families.membership(topics)
    for status, meaning in _MEANINGS.items():
        numbers = _numbers(topics, status)
        if status == "unstable" and not members.empty:
            named = (f"{name} ({label})" for name, label in families.labels(topics).items())
            sentences.append(
                f"Reliable as a whole, though some chains merge them: {listed(named)}."
            )
            numbers = np.setdiff1d(numbers, members.index[members.any(axis=1)])
        if len(numbers):
            sentences.append(f"{meaning}: {_as_ranges(numbers)}.")
    return " ".join(sentences)


def is_in_modes(draws: xr.Dataset) -> bool:
    """Say whether the chains differ lastingly on any of these, so that R-hat will not come down.

    They do if their means are far apart, or further apart than those of a chain's two halves allow,
    by an F test. A longer run thus ends either with a good R-hat or with this.
    """
    chains = draws.sizes["chain"]
    if chains < _LEAST_CHAINS_FOR_MODES or draws.sizes["draw"] < _LEAST_DRAWS_FOR_MODES:
        return False
    stacked = draws.to_stacked_array("quantity", ["chain", "draw"])
    values = stacked.transpose("chain", "draw", "quantity").values
    early, late = (half.mean(axis=1) for half in np.array_split(values, 2, axis=1))
    between = ((early + late) / 2).var(axis=0, ddof=1)
    by_chance = np.mean((early - late) ** 2, axis=0) / 4
    limit = special.fdtri(chains - 1, chains, 1 - _FALSE_ALARM_RATE / len(between))
    is_far = between > _SPREAD_OF_ONE_MODE**2 * values.var(axis=1).mean(axis=0)
    return bool(np.any(is_far | (between > limit * by_chance)))


def concerns(
    corpus: Corpus, log_joint: np.ndarray, topics: xr.Dataset, *, in_modes: bool
) -> list[Concern]:
    """Return whether the chains are still climbing or, if not, whether enough topics are reliable.

    `log_joint` has the shape (chains, draws), and `in_modes` is what `is_in_modes` said.
    """
    if topics.sizes["topic"] == 1:
        return []
    if climbing := _still_climbing(corpus, log_joint):
        return [climbing]
    if len(log_joint) == 1:
        return []
    raised = []
    if in_modes:
        message = (
            "The chains are in different modes, as is usual on real text, so R-hat does not apply. "
            "The answer is what they agree on, and its intervals include their differences. A "
            f"share's Monte Carlo error is at most about {len(log_joint) ** -0.5:.0%} of its sd."
        )
        raised.append(Concern(message, fails=True, longer_helps=False, bears_on_answer=False))
    if not has_next_words(corpus) and _reliable_share(corpus, topics) < _LEAST_RELIABLE_SHARE:
        raised.append(_too_few_reliable(topics, in_modes=in_modes))
    return raised


def too_few_topics(departure: Departure, topics: int) -> str:
    """Return what it means that a topic's words fall into groups, if by more than real text's."""
    if departure.excess < _CORRELATION_OF_JOINED_TOPICS:
        return ""
    return (
        "Some topics join themes that the documents keep quite apart, so they are no one thing. "
        f"Give --topics {2 * topics}."
    )


def joins_themes(idata: xr.DataTree) -> bool:
    """Say whether a fit's predictive check finds that it has too few topics."""
    if "predictive_checks" not in idata or "observed" not in idata["predictive_checks"]:
        return False
    checks = idata["predictive_checks"].dataset
    excess = checks["observed"].mean() - checks["replicated"].quantile(0.975)
    return bool(excess >= _CORRELATION_OF_JOINED_TOPICS)


def _still_climbing(corpus: Corpus, log_joint: np.ndarray) -> Concern | None:
    if log_joint.shape[1] < _LEAST_DRAWS_FOR_A_TREND:
        return None
    early, late = np.array_split(log_joint, 2, axis=1)
    rise = late.mean() - early.mean()
    if not rise > max(late.std(axis=1).mean(), _RISE_PER_TOKEN_THAT_MATTERS * corpus.size):
        return None
    message = (
        f"The chains are still climbing, so the topics have not formed: the log joint rose by "
        f"{rise / corpus.size:.2g} a token between the two halves of the draws. Give --tune 1000."
    )
    return Concern(message, fails=True, longer_helps=True)


def _too_few_reliable(topics: xr.Dataset, *, in_modes: bool) -> Concern:
    count = topics.sizes["topic"]
    tried = sorted({max(2, count // 4), max(3, count // 2), count, 2 * count})
    advice = (
        "The text may support another number of topics: see `zoo compare lda DATA --over "
        f"topics={','.join(map(str, tried))}`, or give --topics auto."
    )
    if topics.sizes["chain"] < CHAINS // 2:
        advice = f"More topics would be reliable with --chains {CHAINS}."
    message = f"Another run would divide most of the corpus into other topics. {advice}"
    reason = "too few of the topics are reliable"
    return Concern(message, fails=True, longer_helps=False if in_modes else None, reason=reason)


def _reliable_share(corpus: Corpus, topics: xr.Dataset) -> float:
    return shares(corpus, topics["theta"].values)[_numbers(topics, "reliable") - 1].sum()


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
    share = _reliable_share(corpus, topics)
    return (
        f"{len(reliable)} of {topics.sizes['topic']} topics {verb} reliable, holding {share:.0%} "
        "of the corpus"
    )
