"""Simulation-based calibration, and Geweke's joint-distribution test of a Gibbs kernel."""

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

FALSE_ALARM_RATE = 0.01
_REPLICATES = 200
_TUNE_AND_THIN = {"gibbs": (300, 10), "nuts": (400, 3)}
_JOINT_REPLICATES_FOR_EACH = 20
_TASKS = 40


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    model: Model[Any]
    design: Any
    settings: Settings
    ranks: pd.DataFrame
    """By replicate and quantity: how many of the thinned draws lie below the truth."""
    band: np.ndarray
    table: pd.DataFrame
    unmixed: int
    """Replicates whose draws were still correlated at the heaviest thinning."""
    problems: list[str]

    @property
    def calibrated(self) -> bool:
        return not self.problems

    @property
    def headline(self) -> str:
        verdict = "Calibrated" if self.calibrated else "NOT CALIBRATED"
        return (
            f"{verdict}: {self.settings.sampler} on {len(self.ranks):,} simulated data sets. A "
            f"right sampler fails at most {FALSE_ALARM_RATE:.0%} of the time."
        )

    def plot(self) -> "Pictures":
        from zoo.checks.plots import bands
        from zoo.drawing import Pictures

        return Pictures.drawn({"calibration": lambda: bands(self.ranks, self.band)})

    def __repr__(self) -> str:
        return "\n".join([self.headline, *(f"- {problem}" for problem in self.problems)])


def _replicated[T](
    function: Callable[[Sequence[int]], list[T]], count: int, description: str
) -> list[T]:
    calls = [partial(function, part) for part in batched(range(count), -(-count // _TASKS))]
    return [result for part in tasks.run(calls, description) for result in part]


def joint_z_scores(pairs: np.ndarray) -> np.ndarray:
    """Return Geweke z-scores of each statistic's location and spread, on ranks for heavy tails."""
    from scipy.stats import rankdata

    scores = rankdata(pairs.reshape(-1, pairs.shape[2]), axis=0).reshape(pairs.shape)
    scores -= scores.mean(axis=(0, 1))
    gaps = np.array([each[:, 1] - each[:, 0] for each in (scores, abs(scores))])
    return gaps.sum(axis=1) / np.sqrt(np.maximum((gaps**2).sum(axis=1), 1e-300))


def calibration(
    model: Model[Any], design: Any, settings: Settings, replicates: int | None
) -> Calibration:
    from zoo.checks.replicates import RANKED_DRAWS, Replicator
    from zoo.inference.graph import Graph

    sampler, graph = settings.with_defaults(model, design).sampler or "gibbs", Graph(model, design)
    # NUTS adapts, so Geweke's test does not apply to it, alone or beside a kernel.
    is_compiled = sampler == "gibbs" and not graph.gibbs.others
    tune, thin = _TUNE_AND_THIN[sampler]
    tune, thin = tune if settings.tune is None else settings.tune, settings.thin or thin
    settings = replace(settings, sampler=sampler, chains=1, tune=tune, draws=1, thin=thin)
    replicates = replicates or (_REPLICATES if is_compiled else _REPLICATES // 2)
    replicator = Replicator(graph, settings)
    graph.simulate(np.random.default_rng(0))  # refuses an improper prior, and compiles just once

    found, mixed = zip(*_replicated(replicator.ranks, replicates, "Calibrating"), strict=True)
    names = found[0].index.rename("quantity")
    # Bonferroni's correction shares the false alarms among the tests and the quantities.
    each = FALSE_ALARM_RATE / len(names) / (2 if is_compiled else 1)
    band = ranks.band(replicates, RANKED_DRAWS + 1, each)
    counts = ranks.cumulative(np.array(found), RANKED_DRAWS + 1)
    inside = ((counts >= band[0]) & (counts <= band[1])).all(axis=1)
    table = pd.DataFrame({"mean_rank": np.mean(found, axis=0) / RANKED_DRAWS}, names)
    table["within_band"], unmixed = inside, mixed.count(False)
    problems = []
    if not inside.all():
        cause = f" In {unmixed} replicates the chain mixed slowly; raise --thin." * bool(unmixed)
        problems.append(f"The ranks are not uniform for {listed(names[~inside])}.{cause}")
    if is_compiled:
        count = replicates * _JOINT_REPLICATES_FOR_EACH
        scores = joint_z_scores(
            np.array(_replicated(replicator.before_and_after, count, "Testing"))
        )
        table["joint_z"] = np.take_along_axis(scores, abs(scores).argmax(axis=0)[None], 0)[0]
        if (moved := abs(table["joint_z"]) > -ndtri(each / 4)).any():
            problems.append(f"Sweeps change the joint distribution of {listed(names[moved])}.")
    ranked = pd.DataFrame(np.array(found), columns=names)
    return Calibration(model, design, settings, ranked, band, table, unmixed, problems)
