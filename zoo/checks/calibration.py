"""Simulation-based calibration, and Geweke's joint-distribution test of a Gibbs kernel."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from zoo.checks import ranks
from zoo.contract import Model
from zoo.errors import listed
from zoo.inference.settings import Settings
from zoo.runtime import tasks

if TYPE_CHECKING:
    from zoo.drawing import Pictures

type OwnSampler = Callable[[Any, int], Any]
"""A user's function from a `pm.Model` and a seed to a DataTree of draws."""

FALSE_ALARM_RATE = 0.01
_MOST_UNMIXED = 0.5  # even independent draws seem correlated in one replicate in ten
_REPLICATES = 200
_TUNE_AND_THIN = {"gibbs": (300, 10), "nuts": (400, 3)}
_JOINT_REPLICATES_FOR_EACH = 20
_TASKS = 40


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """How a sampler did on data sets that were simulated from the prior.

    Attributes
    ----------
    model, design, sampler, settings
        What was tested, on data of which shape, and how.
    ranks
        By replicate and quantity: how many of the thinned draws lie below the truth.
    band
        The least and the greatest cumulative count of ranks that is allowed, by rank.
    table
        By quantity: the mean rank, whether the ranks stay in the band, and Geweke's z-score.
    unmixed
        In how many replicates the draws were still correlated at the heaviest thinning.
    problems
        A sentence for each test that failed.
    """

    model: Model[Any]
    design: Any
    sampler: str
    settings: Settings
    ranks: pd.DataFrame
    band: np.ndarray
    table: pd.DataFrame
    unmixed: int
    problems: list[str]

    @property
    def calibrated(self) -> bool:
        """Whether every test passed."""
        return not self.problems

    @property
    def agrees(self) -> bool | None:
        """`calibrated`, or None if only the ranks failed and correlated draws may be why."""
        only_ranks_failed = len(self.problems) == 1 and not self.table["within_band"].all()
        if only_ranks_failed and self.unmixed > _MOST_UNMIXED * len(self.ranks):
            return None
        return self.calibrated

    @property
    def headline(self) -> str:
        """The verdict, in a line."""
        verdicts = {True: "Calibrated", False: "NOT CALIBRATED", None: "Too few draws to tell"}
        return (
            f"{verdicts[self.agrees]}: {self.sampler} on {len(self.ranks):,} simulated data sets. "
            f"A right sampler fails at most {FALSE_ALARM_RATE:.0%} of the time."
        )

    def plot(self) -> "Pictures":
        """Return a picture of the ranks within their band."""
        from zoo.checks.plots import bands
        from zoo.drawing import Pictures

        return Pictures.drawn({"calibration": lambda: bands(self.ranks, self.band)})

    def __repr__(self) -> str:
        return "\n".join([self.headline, *(f"- {problem}" for problem in self.problems)])


def name_of(sampler: OwnSampler) -> str:
    """Return what to call a user's sampler."""
    return getattr(sampler, "__name__", "sampler").strip("<>")


def _replicated[T](
    function: Callable[[Sequence[int]], list[T]],
    count: int,
    description: str,
    *,
    here: bool = False,
) -> list[T]:
    calls = [partial(function, part) for part in batched(range(count), math.ceil(count / _TASKS))]
    return [result for part in tasks.run(calls, description, here=here) for result in part]


def joint_z_scores(pairs: np.ndarray) -> np.ndarray:
    """Return Geweke z-scores of each statistic's location and spread, on ranks for heavy tails.

    `pairs` has the shape (replicates, 2, statistics): at the truth, and after sweeps from there.
    The result has the shape (2, statistics).
    """
    from scipy.stats import rankdata

    scores = rankdata(pairs.reshape(-1, pairs.shape[2]), axis=0).reshape(pairs.shape)
    scores -= scores.mean(axis=(0, 1))
    gaps = np.array([values[:, 1] - values[:, 0] for values in (scores, abs(scores))])
    return gaps.sum(axis=1) / np.sqrt(np.maximum((gaps**2).sum(axis=1), 1e-300))


def calibration(
    model: Model[Any],
    design: Any,
    settings: Settings,
    replicates: int | None,
    users_sampler: OwnSampler | None = None,
) -> Calibration:
    """Simulate and fit that many data sets shaped like `design`, and test the results."""
    from zoo.checks.replicates import RANKED_DRAWS, Replicator
    from zoo.inference.graph import Graph

    sampler = settings.with_defaults(model, design).sampler or "gibbs"
    graph = Graph(model, design)
    # NUTS adapts, so Geweke's test does not apply to it, alone or beside a kernel.
    is_kernel_alone = not users_sampler and sampler == "gibbs" and not graph.gibbs.nuts_variables
    default_tune, default_thin = _TUNE_AND_THIN[sampler]
    tune = default_tune if settings.tune is None else settings.tune
    thin = settings.thin or default_thin
    settings = replace(settings, sampler=sampler, chains=1, tune=tune, draws=1, thin=thin)
    replicates = replicates or (_REPLICATES if is_kernel_alone else _REPLICATES // 2)
    replicator = Replicator(graph, settings, users_sampler)
    graph.simulate(np.random.default_rng(0))  # refuses an improper prior, and compiles just once

    results = _replicated(
        replicator.ranks, replicates, "Calibrating", here=users_sampler is not None
    )
    names = results[0].ranks.index.rename("quantity")
    ranked = np.array([result.ranks for result in results])
    unmixed = sum(not result.has_mixed for result in results)
    # Bonferroni's correction shares the false alarms among the tests and the quantities.
    level = FALSE_ALARM_RATE / len(names) / (2 if is_kernel_alone else 1)
    band = ranks.band(replicates, RANKED_DRAWS + 1, level)
    counts = ranks.cumulative(ranked, RANKED_DRAWS + 1)
    is_inside = ((counts >= band[0]) & (counts <= band[1])).all(axis=1)
    columns = {"mean_rank": ranked.mean(axis=0) / RANKED_DRAWS, "within_band": is_inside}
    table = pd.DataFrame(columns, names)
    problems = []
    if not is_inside.all():
        remedy = "make more draws" if users_sampler else "raise --thin"
        cause = f" In {unmixed} replicates the chain mixed slowly; {remedy}." if unmixed else ""
        problems.append(f"The ranks are not uniform for {listed(names[~is_inside])}.{cause}")

    if is_kernel_alone:
        count = replicates * _JOINT_REPLICATES_FOR_EACH
        pairs = np.array(_replicated(replicator.before_and_after, count, "Testing"))
        scores = joint_z_scores(pairs)
        table["joint_z"] = np.take_along_axis(scores, abs(scores).argmax(axis=0)[None], 0)[0]
        has_moved = abs(table["joint_z"]) > -ndtri(level / 4)
        if has_moved.any():
            problems.append(f"Sweeps change the joint distribution of {listed(names[has_moved])}.")
    ranks_table = pd.DataFrame(ranked, columns=names)
    name = name_of(users_sampler) if users_sampler else sampler
    return Calibration(model, design, name, settings, ranks_table, band, table, unmixed, problems)
