"""The candidates' scores, pictures and files, and new sentences under every one."""

import re
from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from zoo import datasets
from zoo.contract import Plots, State, Summary, announced
from zoo.families.grammars import notation, paper, replicates
from zoo.families.grammars.comparison import estimates, scores
from zoo.families.grammars.comparison.decision import Decision
from zoo.families.grammars.comparison.tables import score_tables
from zoo.families.grammars.corpus import GrammarCorpus
from zoo.families.grammars.grammar import Grammar
from zoo.families.grammars.prediction import predictions
from zoo.findings import Concern, Departure, Evidence, Table
from zoo.models.grammar_selection import candidates
from zoo.numerics.draws import pooled

_HARMLESS_FACTOR = 1.5


class GrammarSummary(Summary[Any, GrammarCorpus]):
    """Says which type of grammar wins. Only the predictive checks use the sampler's draws."""

    @cached_property
    def frame(self) -> pd.DataFrame:
        """Every candidate's scores, level by level."""
        return scores.as_frame(self.idata["scores"].to_dataset())

    @cached_property
    def fitted(self) -> dict[str, Grammar]:
        """Each candidate at the last level, weighted by its posterior mean rule probabilities."""
        return {
            name: replace(self.data.candidates[name], weights=tuple(mean))
            for name, mean in scores.last_level(self.frame)["mean"].items()
        }

    @cached_property
    def decisions(self) -> dict[int, Decision]:
        """What each level concludes, by its number of sentence types."""
        return {
            level.types: Decision(
                self.frame[self.frame["types"] == level.types],
                level.attempts,
                tests_embedding=not self.model.reader.paper,
            )
            for level in self.data.levels
        }

    @property
    def decision(self) -> Decision:
        """What the last level concludes."""
        return self.decisions[self.data.levels[-1].types]

    def data_groups(self, rng: np.random.Generator) -> dict[str, xr.Dataset]:
        return {"scores": candidates.weighed(self.model, self.data, rng)}

    def last_groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        checks = replicates.checks(
            self.data.grammar,
            pooled(self.idata["posterior"].dataset["theta"]),
            self.data.fitted_sentences,
            self.model.fitted_counts(self.data),
            rng,
            distinct=self.model.count == "types",
        )
        return {"predictive_checks": checks}

    def answer(self) -> str:
        if self.model.reader.paper:
            return (
                f"{self.decision.answer()} These few fixed grammars cannot say whether "
                "centre-embedding itself pays. Without --paper, a search looks for better ones."
            )
        return self.decision.answer()

    def facts(self) -> dict[str, Any]:
        return {"decided": self.decision.decided}

    def reported(self, quantities: xr.Dataset) -> xr.Dataset:
        """A comparison rests on the scores, and only a lone grammar on its rules' probabilities."""
        return quantities if len(self.fitted) == 1 else quantities[[]]

    def concerns(self) -> list[Concern]:
        searched = self.model.reader.paper or not self.model.reader.grammar
        concerns = estimates.concerns(self.frame, self.model.effort, searched=searched)
        if self.decision.is_left_open_by_the_search():
            message = (
                "Restarts of the search differ by more than any grammar leads, so it has answered "
                f"nothing. Give --effort {4 * self.model.effort:g} --restarts "
                f"{max(self.model.restarts, 4)}."
            )
            concerns.append(Concern(message, fails=True, reason="the search has not settled"))
        return concerns

    def misfit(self, departure: Departure) -> str:
        """Every grammar of real speech misses something, so only a gross misfit counts."""
        if not departure.is_beyond(_HARMLESS_FACTOR):
            return ""
        advice = f"--effort {4 * self.model.effort:g} searches harder."
        if self.model.reader.paper:
            advice = "Without --paper, the search looks for one."
        elif self.model.reader.grammar:
            advice = "Without --grammar, the search looks for one."
        return f"The best grammar misses a pattern, so one of another type may be better. {advice}"

    def tables(self) -> list[Table]:
        ranking, *details = score_tables(self.frame)
        tables = [ranking, *self.decision.tables(), *details]
        if len(self.decisions) > 1:
            rows = [decision.row() for decision in self.decisions.values()]
            verdicts = pd.DataFrame(rows, pd.Index(self.decisions, name="types"))
            tables.append(Table("verdicts", "The best type, by number of sentence types", verdicts))
        if self.model.reader.paper:
            tables.append(paper.acceptance(self.fitted, set(self.data.fitted_sentences)))
            tables.sort(key=lambda table: table.key not in ("by_level", "acceptance"))
        return tables

    def evidence(self) -> Evidence:
        return scores.evidence_of(scores.last_level(self.frame).loc[self.data.sampled])

    def plots(self) -> Plots:
        from zoo.families.grammars.comparison import plots

        name = self.data.sampled
        pictures: Plots = {}
        if len(self.decisions) > 1:
            pictures["winners"] = lambda: plots.winners(self.frame)
        return pictures | {
            "posteriors": lambda: plots.posteriors(self.frame),
            "trees": lambda: plots.trees(self.fitted[name], name, self.data.fitted_sentences),
        }

    def exports(self) -> dict[str, pd.DataFrame | str]:
        """Return each candidate with its posterior mean weights, as --grammar reads it."""
        return {
            re.sub(r"[^\w.-]", "_", name) + ".cfg": notation.write(grammar)
            for name, grammar in self.fitted.items()
        }

    def predict(self, new: Any, rng: np.random.Generator) -> pd.DataFrame:
        """Judge a file or one typed sentence; with none, the types left unfitted, or else all."""
        data = self.data
        if new is None:
            fitted = len(data.fitted_sentences)
            first = fitted if fitted < len(data.sentences) else 0
            counts = Counter(dict(zip(data.sentences[first:], data.tokens[first:], strict=True)))
        else:
            source = datasets.resolve_or_text(new)
            counts = announced(self.model.reader.read_sentences(source, data.mapping)).counts
        return predictions(self.fitted, counts, set(data.fitted_sentences))
