"""Scores candidates whose evidence may have to be estimated, and says when to doubt an estimate."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from zoo.errors import NoExactAnswer, listed
from zoo.families.grammars import variational
from zoo.families.grammars.comparison import evidence, scores
from zoo.families.grammars.comparison.scores import Entry, Row
from zoo.families.grammars.problem import Problem
from zoo.findings import Concern
from zoo.runtime import tasks

_MAX_ERROR = 2.0  # nats
_OUT_OF_THE_RUNNING = 50.0  # nats behind the best


def score_all(entries: list[Entry], effort: float) -> xr.Dataset:
    """Return the group `scores`: exact where that is quick, and otherwise estimated.

    The candidates are scored in parallel, and `effort` multiplies the work on each.
    """
    calls = [partial(_row, entry, effort) for entry in entries]
    return scores.as_dataset(tasks.run(calls, "Weighing"))


def _row(entry: Entry, effort: float) -> Row:
    problem = entry.problem()
    try:
        return scores.exact_row(entry, problem, min(effort, 1))
    except NoExactAnswer:
        return _estimated_row(entry, problem, effort)


def _estimated_row(entry: Entry, problem: Problem, effort: float) -> Row:
    rng = np.random.default_rng(entry.seed)
    optima = variational.optima(problem, rng)
    figures = scores.likelihoods(problem, optima)
    if entry.alpha.is_learned:
        # Anneal at the likeliest alpha, where the trees are most like the posterior's.
        alphas, log_masses = problem.by_alpha(entry.alpha, optima[0].uses[None].round())
        problem = replace(problem, alpha=float(np.clip(alphas[log_masses.argmax()], 0.05, 1e6)))
        optima = variational.optima(problem, rng)
        estimate, mean = evidence.annealed(problem, optima, effort, rng, entry.alpha)
    else:
        estimate, mean = evidence.annealed(problem, optima, effort, rng)
        check = evidence.bridged(problem, optima, effort, rng)
        figures |= {"bound": optima[0].bound, "check": check.value, "check_se": check.se}
    return scores.row_of(entry, estimate, mean) | figures


def concerns(frame: pd.DataFrame, effort: float, *, searched: bool) -> list[Concern]:
    """Return doubts about the estimates.

    Parameters
    ----------
    frame
        The scores, as `scores.as_frame` returns them.
    effort
        The value of --effort under which they were estimated.
    searched
        Whether the search found the candidates. If so, a doubt about one that is far behind does
        not fail the verdict.
    """
    estimate = frame["evidence"]
    joint_error = np.hypot(frame["se"], frame["check_se"])
    # Both estimators err low in expectation, so only a higher check shows that one missed a mode.
    doubts = {
        f"The error of the evidence is over {_MAX_ERROR:g} nats": frame["se"] > _MAX_ERROR,
        "The evidence is below its variational bound": estimate + 4 * frame["se"] < frame["bound"],
        "Bridge sampling finds more evidence": frame["check"] - estimate > 4 * joint_error + 1,
    }
    highest = frame["log_prior"] + frame[["evidence", "bound", "check"]].max(axis=1)
    highest += 4 * joint_error.fillna(frame["se"])
    best = frame.groupby("types")["posterior"].transform("max")
    is_out = searched & (highest < best - _OUT_OF_THE_RUNNING)

    names = frame["name"] + " at " + frame["types"].astype(str) + " types"
    raised = []
    for doubt, applies in doubts.items():
        if contenders := list(names[applies & ~is_out]):
            message = f"{doubt} for {listed(contenders)}, so the ranking may be wrong."
            raised.append(Concern(f"{message} Give --effort {4 * effort:g}.", fails=True))
        if others := list(names[applies & is_out]):
            message = f"{doubt} for {listed(others)}, too far behind for that to matter."
            raised.append(Concern(message, fails=False))
    return raised + [Concern(tie, fails=False) for tie in scores.ties(frame)]
