"""The figures by which candidates are compared. Nothing here samples, so the oracle can use it."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from zoo.families.grammars import enumeration, variational
from zoo.families.grammars.corpus import GrammarCorpus
from zoo.families.grammars.grammar import Grammar
from zoo.families.grammars.inside import log_probabilities
from zoo.families.grammars.parsing import parse
from zoo.families.grammars.problem import Problem
from zoo.families.grammars.substrings import Substrings
from zoo.findings import Evidence
from zoo.priors import AnyPrior
from zoo.readers.sentences.reader import Sentence

type Row = dict[str, Any]
"""One candidate at one level. Saved fits hold these keys, in the group `scores`.

================== ===========================================================================
`types`, `name`    The level's number of sentence types, and the candidate's name
`type`, `notation` Its type and notation
`rules`            Its number of rules
`log_prior`        log P(grammar | notation)
`evidence`, `se`   The log evidence, and its standard error, which is 0 if it is exact
`method`           How that was found
`mean`             The posterior mean of each rule's probability
`fitted`           The log likelihood at the best rule probabilities found
`given`            The log likelihood at the grammar's own weights
`bound`            The variational lower bound on the log evidence
`check`            The log evidence by bridge sampling, whose standard error is `check_se`
================== ===========================================================================

A figure that does not apply is NaN.
"""


class Entry(NamedTuple):
    """A candidate at one level, with all that a worker needs to score it.

    Attributes
    ----------
    name, grammar
        The candidate.
    sentences, counts
        The level's types, and how many times each counts.
    alpha
        The prior or value of each rule's prior count.
    seed
        Fixes the starting points of its fits, and any estimate.
    """

    name: str
    grammar: Grammar
    sentences: tuple[Sentence, ...]
    counts: np.ndarray
    alpha: AnyPrior
    seed: tuple[int, int]

    def problem(self) -> Problem:
        """Parse the sentences. If alpha is learned, the problem has 1 in its place."""
        forest = parse(self.grammar, Substrings(self.sentences))
        alpha = 1.0 if self.alpha.is_learned else float(self.alpha.value)
        return Problem(self.grammar, forest, self.counts, alpha)


def entries(data: GrammarCorpus, counts: np.ndarray, alpha: AnyPrior, seed: int) -> list[Entry]:
    """Return every candidate at every level, from the largest. `counts` has one for each type."""
    candidates = [
        (level.types, name, grammar)
        for level in reversed(data.levels)
        for name, grammar in level.candidates.items()
    ]
    return [
        Entry(name, grammar, data.sentences[:size], counts[:size], alpha, (seed, number))
        for number, (size, name, grammar) in enumerate(candidates)
    ]


def exact_row(entry: Entry, problem: Problem, effort: float = 1) -> Row:
    """Return the candidate's figures, with its exact evidence.

    Parameters
    ----------
    entry, problem
        The candidate, and what its method `problem` returns.
    effort
        Multiplies the work that enumeration is allowed.

    Raises
    ------
    NoExactAnswer
        If the joint parses are too many.
    """
    if not problem.covers:
        impossible = Evidence(-np.inf, 0.0, "a sentence with no parse")
        return row_of(entry, impossible, problem.prior_mean)
    if entry.alpha.is_learned:
        evidence, mean = enumeration.with_alpha_learned(problem, entry.alpha, effort)
    else:
        evidence, mean, *_ = enumeration.posterior(problem, effort)
    optima = variational.optima(problem, np.random.default_rng(entry.seed))
    return row_of(entry, evidence, mean) | likelihoods(problem, optima)


def row_of(entry: Entry, evidence: Evidence, mean: np.ndarray) -> Row:
    """Return a row with this evidence and posterior mean, but no likelihoods or cross-checks."""
    grammar = entry.grammar
    terminals = len({word for sentence in entry.sentences for word in sentence})
    return {
        "evidence": evidence.value,
        "se": evidence.se,
        **dict.fromkeys(("fitted", "given", "bound", "check", "check_se"), np.nan),
        "types": len(entry.sentences),
        "name": entry.name,
        "type": grammar.kind(terminals),
        "notation": grammar.notation(terminals),
        "rules": len(grammar.rules),
        "log_prior": grammar.log_prior(terminals),
        "method": evidence.method,
        "mean": mean,
    }


def likelihoods(problem: Problem, optima: list[variational.Optimum]) -> Row:
    """Return a row's `fitted`, by EM from the best two optima, and any `given`."""
    fits = [variational.maximum_likelihood(problem, optimum.uses) for optimum in optima[:2]]
    row = {"fitted": max(fits)}
    if problem.grammar.weights:
        with np.errstate(divide="ignore"):
            log_weights = np.log(problem.grammar.weights)
        row["given"] = problem.counts @ log_probabilities(problem.forest, log_weights)
    return row


def as_dataset(rows: list[Row]) -> xr.Dataset:
    """Return the group `scores`, in which `mean` has every row's rule probabilities end to end."""
    columns = {key: ("candidate", [row[key] for row in rows]) for key in rows[0] if key != "mean"}
    return xr.Dataset(columns | {"mean": ("rule", np.concatenate([row["mean"] for row in rows]))})


def as_frame(scores: xr.Dataset) -> pd.DataFrame:
    """Return the rows level by level, with the best of each level first.

    Two columns are added: `posterior` is the log prior plus the log evidence, and `probability` is
    the posterior probability among the level's candidates.
    """
    frame = scores.drop_vars("mean").to_dataframe()
    starts = np.cumsum([0, *frame["rules"]])
    frame["mean"] = [scores["mean"].values[start:stop] for start, stop in pairwise(starts)]
    frame["posterior"] = frame["log_prior"] + frame["evidence"]
    frame["probability"] = frame.groupby("types")["posterior"].transform(
        lambda logs: softmax(logs) if np.isfinite(logs).any() else 0.0
    )
    return frame.sort_values(["types", "posterior"], ascending=[True, False], kind="stable")


def last_level(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame's rows at the largest level, indexed by name."""
    return frame[frame["types"] == frame["types"].max()].set_index("name")


def evidence_of(row: Any) -> Evidence:
    """Return the evidence in one of the frame's rows."""
    return Evidence(row["evidence"], row["se"], row["method"], "the sentences, given the grammar")


def ties(frame: pd.DataFrame) -> Iterator[str]:
    """Yield a sentence for each pair of neighbours that are within two standard errors."""
    for types, level in frame.groupby("types"):
        where = f" at {types} types" if frame["types"].nunique() > 1 else ""
        for (_, ahead), (_, behind) in pairwise(level.iterrows()):
            if ahead["posterior"] - behind["posterior"] < 2 * np.hypot(ahead["se"], behind["se"]):
                yield f"{ahead['name']} and {behind['name']}{where} are closer than their errors."
