"""Finds and weighs the candidate grammars, as the options of a `GrammarSelection` ask."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from zoo.contract import announced
from zoo.errors import InputError, listed, unknown
from zoo.families.grammars import paper, variational
from zoo.families.grammars.comparison import estimates, scores
from zoo.families.grammars.corpus import GrammarCorpus, Level
from zoo.families.grammars.coverage import extended, missed, trimmed
from zoo.families.grammars.parsing import parse
from zoo.families.grammars.problem import Problem
from zoo.families.grammars.search import best, starts
from zoo.families.grammars.substrings import Substrings

_EFFORT_FOR_OUR_CANDIDATES = (
    0.15  # they, and restarts, differ by far more than the evidence's error
)


def with_candidates(model: Any, data: GrammarCorpus, seed: int | None) -> GrammarCorpus:
    """Return the data with the candidates at each level, and the one to sample chosen.

    They are the paper's or the user's own if those are asked for, and else what the search finds.
    """
    if model.reader.paper:
        levels = _papers_levels(model, data)
    elif model.reader.grammar:
        levels = [_given_level(model, data, level.types) for level in data.levels]
    else:
        levels = _searched_levels(model, data, seed)
    notes: list[str] = []
    searched = replace(data, levels=tuple(levels), given={})
    sampled = _one_to_sample(model, searched, notes)
    announced(replace(searched, notes=tuple(notes)))
    return replace(searched, sampled=sampled, notes=(*data.notes, *notes))


def weighed(model: Any, data: GrammarCorpus, rng: np.random.Generator) -> xr.Dataset:
    """Return the group `scores`, which has every candidate's prior and evidence at every level."""
    effort = model.effort
    if model.reader.searches or model.reader.paper:
        effort *= _EFFORT_FOR_OUR_CANDIDATES
    alpha = model.priors(data)["alpha"]
    seed = int(rng.integers(2**63))
    return estimates.score_all(scores.entries(data, model.fitted_counts(data), alpha, seed), effort)


def _given_level(model: Any, data: GrammarCorpus, size: int) -> Level:
    """Return the user's grammars, extended and trimmed to this many types if that is asked."""
    if not (model.extend or model.trim):
        return Level(size, data.given)
    substrings = Substrings(data.sentences[:size])
    counts = model.fitted_counts(data)[:size]
    grammars = {}
    for name, grammar in data.given.items():
        if model.extend:
            grammar = extended(grammar, substrings)
        if model.trim:
            problem = Problem(grammar, parse(grammar, substrings), counts, model.alpha)
            grammar = trimmed(problem) if problem.covers else grammar
        grammars[name] = grammar
    return Level(size, grammars)


def _papers_levels(model: Any, data: GrammarCorpus) -> list[Level]:
    """Return the fixed candidates, and any of the user's, each suited to every level."""
    english = starts.english(data.fitted_sentences)
    if not english:
        raise InputError(
            "The grammars of --paper are for English in the coarse categories (n, aux, det and so "
            "on), and these sentences are not in them. Leave it out to search for grammars."
        )
    suiting = replace(model, extend=True, trim=True)
    written = replace(data, given=english | data.given)
    levels = []
    for size, *_ in data.levels:
        constructed = paper.without_phrases(data.sentences[:size])
        if taken := sorted(data.given.keys() & {*english, *constructed}):
            raise InputError(f"--paper has its own {listed(taken)}; rename your file.")
        levels.append(Level(size, constructed | _given_level(suiting, written, size).candidates))
    return levels


def _searched_levels(model: Any, data: GrammarCorpus, seed: int | None) -> list[Level]:
    sizes = [level.types for level in data.levels]
    users_starts = {f"from-{name}": grammar for name, grammar in data.given.items()}
    runs = best.restarts(
        data.fitted_sentences,
        model.fitted_counts(data),
        sizes,
        alpha=model.alpha,
        starts=starts.english(data.fitted_sentences) | users_starts,
        effort=model.effort,
        seeds=np.random.SeedSequence(seed).generate_state(model.restarts).tolist(),
    )
    return [best.level(data.sentences[:size], runs[size]) for size in sizes]


def _one_to_sample(model: Any, data: GrammarCorpus, notes: list[str]) -> str:
    """Choose by prior times the variational bound, which is quick and has no randomness."""
    terminals = len(data.substrings.terminals)
    bounds = {}
    for name, grammar in data.candidates.items():
        problem = model.problem(data, name)
        if problem.covers:
            bounds[name] = variational.first_optimum(problem).bound + grammar.log_prior(terminals)
        else:
            texts = [repr(" ".join(sentence)) for sentence in missed(grammar, data.substrings)]
            notes.append(f"{name} has zero evidence: it cannot parse {listed(texts, 3)}.")
    if not bounds:
        raise InputError(" ".join([*notes, "No candidate covers the corpus; see --extend."]))
    if model.candidate is not None and model.candidate not in bounds:
        raise unknown("covering candidate", model.candidate, bounds)
    return model.candidate or max(bounds, key=bounds.__getitem__)
