"""The exact posterior of the sampled candidate, and the exact evidence of every candidate."""

from dataclasses import replace
from typing import Any

import xarray as xr

from zoo.contract import Oracle
from zoo.errors import NoExactAnswer
from zoo.families.grammars import enumeration
from zoo.families.grammars.comparison import scores
from zoo.families.grammars.comparison.tables import score_tables
from zoo.families.grammars.corpus import GrammarCorpus
from zoo.families.oracles import over_hyperparameter
from zoo.findings import Exact, Table
from zoo.priors import AnyPrior

_MOST_TYPES_DONE_QUICKLY = 500
_MOST_COUNTS_KEPT = 50_000  # a learned alpha keeps them at hundreds of values


class GrammarOracle(Oracle[Any, GrammarCorpus]):
    """Sums over joint parses, and integrates over alpha if that is learned."""

    description = (
        "Closed form when no sentence has two parses, at any size; otherwise enumeration of "
        "the joint parses, for a few dozen ambiguous sentences."
    )

    def exact(self) -> Exact:
        alpha = self.model.priors(self.data)["alpha"]
        answer = over_hyperparameter(self._given_alpha, "alpha", alpha)
        return replace(answer, tables=self._candidates(alpha))

    def is_quick(self) -> bool:
        is_small = self.data.levels[-1].types <= _MOST_TYPES_DONE_QUICKLY
        return is_small and not self.model.hyperprior

    def _given_alpha(self, alpha: float) -> Exact:
        problem = replace(self.model.problem(self.data), alpha=float(alpha))
        evidence, mean, sd, distribution = enumeration.posterior(problem)
        is_small = distribution.counts.size <= _MOST_COUNTS_KEPT
        coords = {"rule": problem.grammar.labels}
        return Exact(
            mean=xr.Dataset({"theta": ("rule", mean)}, coords),
            sd=xr.Dataset({"theta": ("rule", sd)}, coords),
            evidence=evidence,
            method=evidence.method,
            distributions={"theta": distribution} if is_small else {},
        )

    def _candidates(self, alpha: AnyPrior) -> tuple[Table, ...]:
        """Return the tables of scores. Only a grammar that the search found may be left out."""
        entries = scores.entries(self.data, self.model.fitted_counts(self.data), alpha, seed=0)
        rows = []
        for entry in entries:
            try:
                rows.append(scores.exact_row(entry, entry.problem()))
            except NoExactAnswer:
                if self.model.reader.grammar:
                    raise
        candidates, *others = score_tables(scores.as_frame(scores.as_dataset(rows)))
        if len(rows) < len(entries):
            note = "Grammars with too many parses to enumerate are left out; `zoo fit` has them."
            candidates = replace(candidates, note=note)
        return candidates, *others
