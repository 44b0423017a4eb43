"""Scores every candidate, and sets the scores out as tables."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from zoo.errors import NoExactAnswer, listed
from zoo.families.grammars import variational
from zoo.families.grammars.forest import Substrings, parse
from zoo.families.grammars.grammar import Grammar
from zoo.families.grammars.inside import log_probabilities
from zoo.families.grammars.problem import Problem
from zoo.findings import Concern, Evidence, Table
from zoo.models.grammar_selection import evidence, oracle
from zoo.priors import Prior
from zoo.readers.sentences.reader import Sentence

type Row = dict[str, Any]

_MAX_ERROR, _OUT_OF_THE_RUNNING = 2.0, 50.0  # nats
_FIGURES = ("evidence", "se", "fitted", "given", "bound", "check", "check_se")


def score(
    name: str,
    grammar: Grammar,
    sentences: tuple[Sentence, ...],
    counts: np.ndarray,
    alpha: float | Prior,
    effort: float | None,
    seed: Any,
) -> Row:
    """Exactly if possible; otherwise an estimate, or `NoExactAnswer` if `effort` is None."""
    substrings, rng = Substrings(sentences), np.random.default_rng(seed)
    prior, alpha = (alpha, 1.0) if isinstance(alpha, Prior) else (None, alpha)
    problem = Problem(grammar, parse(grammar, substrings), counts, alpha)
    row: Row = dict.fromkeys(_FIGURES, np.nan) | {"types": len(sentences), "name": name}
    terminals = len(substrings.terminals)
    row |= {"type": grammar.kind(terminals), "notation": grammar.notation(terminals)}
    row |= {"rules": len(grammar.rules), "log_prior": grammar.log_prior(terminals)}
    if not problem.covers:
        row |= {"evidence": -np.inf, "se": 0.0, "method": "a sentence with no parse"}
        return row | {"mean": problem.mean_rules(np.zeros(len(grammar.rules)))}

    answer = None
    with suppress(*[NoExactAnswer] * (effort is not None)):
        if prior:
            answer = oracle.with_alpha_learned(problem, prior, min(effort or 1, 1))
        else:
            answer = oracle.posterior(problem, min(effort or 1, 1))[:2]
    optima = variational.optima(problem, rng)
    row["fitted"] = max(variational.maximum_likelihood(problem, o.uses) for o in optima[:2])
    if grammar.weights:
        with np.errstate(divide="ignore"):
            row["given"] = counts @ log_probabilities(problem.forest, np.log(grammar.weights))
    if answer:
        found, mean = answer
    elif prior:  # anneal at the likeliest alpha, where the trees are most like the posterior's
        alphas, logs = problem.by_alpha(prior, optima[0].uses[None].round())
        problem = replace(problem, alpha=float(np.clip(alphas[logs.argmax()], 0.05, 1e6)))
        optima = variational.optima(problem, rng)
        found, mean = evidence.annealed(problem, optima, effort or 1, rng, prior)
    else:
        found, mean = evidence.annealed(problem, optima, effort or 1, rng)
        check = evidence.bridged(problem, optima, effort or 1, rng)
        row |= {"bound": optima[0].value, "check": check.value, "check_se": check.se}
    return row | {"evidence": found.value, "se": found.se, "method": found.method, "mean": mean}


def as_dataset(rows: list[Row]) -> xr.Dataset:
    """`mean` holds every row's rule probabilities, end to end."""
    columns = {key: ("candidate", [row[key] for row in rows]) for key in rows[0] if key != "mean"}
    return xr.Dataset(columns | {"mean": ("rule", np.concatenate([row["mean"] for row in rows]))})


def as_frame(scores: xr.Dataset) -> pd.DataFrame:
    """Level by level, the best first."""
    frame = scores.drop_vars("mean").to_dataframe()
    edges = np.cumsum([0, *frame["rules"]])
    frame["mean"] = [scores["mean"].values[start:stop] for start, stop in pairwise(edges)]
    frame["posterior"] = frame["log_prior"] + frame["evidence"]
    frame["probability"] = frame.groupby("types")["posterior"].transform(
        lambda logs: softmax(logs) if np.isfinite(logs).any() else 0.0
    )
    return frame.sort_values(["types", "posterior"], ascending=[True, False], kind="stable")


def last_level(frame: pd.DataFrame) -> pd.DataFrame:
    return frame[frame["types"] == frame["types"].max()].set_index("name")


def evidence_of(row: Any) -> Evidence:
    return Evidence(row["evidence"], row["se"], row["method"], "the sentences, given the grammar")


def _evidences(rows: pd.DataFrame) -> list[Evidence]:
    return [evidence_of(row) for _, row in rows.iterrows()]


def tables(frame: pd.DataFrame) -> list[Table]:
    last = last_level(frame)
    candidates = last[["type", "notation", "log_prior"]].assign(log_evidence=_evidences(last))
    candidates["probability"] = last["probability"]
    details = last[["rules", "fitted", "given", "bound"]].set_axis(
        ["rules", "fitted_log_likelihood", "at_own_weights", "evidence_lower_bound"], axis=1
    )
    details["bridge_sampling"] = [
        None if np.isnan(value) else Evidence(value, se, "bridge sampling", "the sentences")
        for value, se in zip(last["check"], last["check_se"], strict=True)
    ]
    note = "Evidence with no error is exact; otherwise it is estimated, with its standard error."
    found = [
        Table("candidates", "Candidates, best first", candidates, " ".join([note, *_ties(frame)])),
        Table(
            "likelihoods",
            "Fit and cross-checks",
            details.dropna(axis=1, how="all"),
            "The fitted likelihood is at the best rule probabilities found. The variational "
            "bound and bridge sampling check the estimated evidence.",
        ),
    ]
    if frame["types"].nunique() > 1:
        long = frame.set_index("types")[["name", "type", "notation", "log_prior", "fitted"]]
        long = long.assign(log_evidence=_evidences(frame), probability=frame["probability"].values)
        wide = frame.pivot(index="name", columns="types", values="posterior").reindex(
            [*last.index, *sorted(set(frame["name"]) - set(last.index))]
        )
        errors = f"The largest standard error is {frame['se'].max():.2g}."
        title = "Log prior plus log evidence, by number of sentence types"
        found.append(Table("by_level", title, wide.rename(columns=str), errors))
        found.append(Table("levels", "Every level", long, rows_shown=0))
    return found


def _ties(frame: pd.DataFrame) -> Iterable[str]:
    for types, level in frame.groupby("types"):
        for (_, a), (_, b) in pairwise(level.iterrows()):
            if a["posterior"] - b["posterior"] < 2 * np.hypot(a["se"], b["se"]):
                where = f" at {types} types" if frame["types"].nunique() > 1 else ""
                yield f"{a['name']} and {b['name']}{where} are closer than their errors."


def concerns(frame: pd.DataFrame, searched: bool) -> list[Concern]:
    """Return doubts about the estimates. Those of a search's also-rans do not fail the verdict."""
    errors = np.hypot(frame["se"], frame["check_se"])
    # Both estimates are bounded below in expectation, so only a higher check shows a miss.
    flagged = {
        f"The error of the evidence is over {_MAX_ERROR:g} nats": frame["se"] > _MAX_ERROR,
        "The evidence is below its variational bound": frame["evidence"] + 4 * frame["se"]
        < frame["bound"],
        "Bridge sampling finds more evidence": frame["check"] - frame["evidence"] > 4 * errors + 1,
    }
    names = frame["name"] + " at " + frame["types"].astype(str) + " types"
    highest = frame["log_prior"] + frame[["evidence", "bound", "check"]].max(axis=1)
    best = frame.groupby("types")["posterior"].transform("max")
    is_out = searched & (highest + 4 * errors.fillna(frame["se"]) < best - _OUT_OF_THE_RUNNING)
    advice = {True: ". Raise --effort.", False: ", too far behind for that to matter."}
    found = [
        Concern(f"{problem} for {listed(names[some])}{advice[fails]}", fails=fails)
        for problem, bad in flagged.items()
        for fails, some in ((True, bad & ~is_out), (False, bad & is_out))
        if some.any()
    ]
    return found + [Concern(tie, fails=False) for tie in _ties(frame)]
