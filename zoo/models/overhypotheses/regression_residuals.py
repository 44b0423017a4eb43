"""What a regression's residuals say against its Bayes factors, which take the model as true."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from zoo.data.counts import Counts
from zoo.errors import listed
from zoo.families.counts import shuffling
from zoo.families.regression.prior import scores
from zoo.findings import Table
from zoo.numerics.draws import evenly_spaced
from zoo.numerics.variates import dirichlet_draws
from zoo.readers.counts.ordering import may_be_ordered
from zoo.readers.covariates.design import Design

_RARE = 0.01
_HINTED = 0.05
_REPLICATES = 40
_CELLS_REPLICATED = 20_000
_PATCHY = 1.5  # times the sd that the model gives a category's residuals


class Residuals:
    """The residuals of counts, at the posterior's central values.

    Parameters
    ----------
    data, design, posterior
        Of the fit.
    """

    def __init__(self, data: Counts, design: Design, posterior: xr.Dataset):
        self.data = data
        self.design = design
        counts = data.dense()
        self.rows = np.flatnonzero(counts.any(axis=1))
        self.counts = counts[self.rows]
        self.x = design.matrix[design.row_of[self.rows]]
        self.alpha = float(posterior["alpha"].median())
        self.scores = scores(len(data.categories)) if data.is_ordered else 1.0

        def mean(name: str) -> np.ndarray:
            return posterior[name].values.mean(axis=(0, 1))

        self.intercepts = np.log(mean("beta"))
        self.coefficients = mean("coefficient")
        self.of_groups = [mean("group_effect")[levels[self.rows]] for levels in design.level_of]

    def _prior_counts(self, predictor: np.ndarray) -> np.ndarray:
        return self.alpha * softmax(self.intercepts + predictor * self.scores, axis=1)

    @cached_property
    def p_values(self) -> pd.DataFrame:
        """By term, those of an effect such as the model allows, and of an effect of any pattern."""
        by_term = [self._shuffled(term) for term in range(len(self.design.terms))]
        return pd.DataFrame(by_term, self.design.terms, ["modelled", "any"])

    def _shuffled(self, term: int) -> tuple[float, float]:
        if len(self.rows) < 2:
            return np.nan, np.nan
        is_own = self.design.term_of == term
        units = shuffling.units_of(self.design, term)
        predictor = self.x[:, ~is_own] @ self.coefficients[~is_own]
        for grouping, effects in zip(self.design.groupings, self.of_groups, strict=True):
            if not (units and grouping.is_within(units)):  # or they are part of what is shuffled
                predictor += effects
        residuals = shuffling.residuals(self.counts, self._prior_counts(predictor))
        codes = units.codes[self.rows] if units else self.rows
        shuffled = partial(shuffling.shuffled_share, x=self.x, is_own=is_own, codes=codes)
        of_any_pattern = shuffled(residuals)
        if not self.data.is_ordered:
            return of_any_pattern, of_any_pattern
        return shuffled(np.sum(residuals * self.scores, axis=1, keepdims=True)), of_any_pattern

    def checked(self, terms: Table) -> Table:
        """Return the table of terms, with `unclear` for each yes or no that shuffles gainsay."""
        frame = terms.frame.assign(shuffle_p=self.p_values["modelled"])
        is_chance = (frame["matters"] == "yes") & (frame["shuffle_p"] > _RARE)
        is_hinted = self.p_values["any"].reindex(frame.index) < _HINTED
        may_be_missed = (frame["matters"] == "no") & (is_hinted | may_be_ordered(self.data))
        frame.loc[is_chance | may_be_missed, "matters"] = "unclear"
        frame.loc[is_chance, "probability"] = np.nan
        note = (
            f"{terms.note} Patchy categories can inflate that factor, so yes also needs at most "
            f"{_RARE:.0%} of shuffles of the rows to show a clearer effect (shuffle_p, an "
            f"estimate), and no needs {_HINTED:.0%} or more."
        )
        return replace(terms, frame=frame, note=note)

    def advice(self, terms: pd.DataFrame) -> list[str]:
        """Return sentences on why terms are unclear, given the frame of `checked`."""
        if "matters" not in terms:
            return []
        unclear = terms[terms["matters"] == "unclear"]
        sentences = []
        if names := listed(unclear.index[unclear["probability"].isna()]):
            sentences.append(
                f"The Bayes factor of {names} is large, but shuffles of the rows too often show "
                "as clear an effect."
            )
        if len(unclear) and may_be_ordered(self.data):
            sentences.append(
                "If the categories are steps of a scale, list them from lowest to highest with "
                "--ordered, which can find a shift that this fit misses."
            )
        p_values = self.p_values.loc[unclear.index]
        is_no_shift = (p_values["any"] <= _RARE) & (p_values["modelled"] > _RARE)
        if names := listed(unclear.index[is_no_shift]):
            sentences.append(
                f"The shares may change with {names} otherwise than by a shift; try --no-ordered."
            )
        return sentences

    def patchy_categories(self) -> dict[str, float]:
        """Return those that vary most beyond what the model allows, with the ratio of the sds."""
        if len(self.rows) < 2:
            return {}
        rng = np.random.default_rng(0)
        rows = evenly_spaced(len(self.rows), max(_CELLS_REPLICATED // self.counts.shape[1], 50))
        prior_counts = self._prior_counts(self.x @ self.coefficients + sum(self.of_groups))[rows]
        prior_counts = np.maximum(prior_counts, 1e-100)
        sizes = self.counts[rows].sum(axis=1)

        def spread(counts: np.ndarray) -> np.ndarray:
            return shuffling.residuals(counts, prior_counts).std(axis=0)

        observed = spread(self.counts[rows])
        tables = (
            rng.multinomial(sizes, dirichlet_draws(rng, prior_counts)) for _ in range(_REPLICATES)
        )
        simulated = np.array(list(map(spread, tables)))
        ratios = observed / np.maximum(np.sqrt(np.mean(simulated**2, axis=0)), 1e-100)
        # A rare category's spread is noisy, so it must be well beyond every replicate's too.
        is_patchy = (ratios > _PATCHY) & (observed > 1.2 * simulated.max(axis=0))
        places = [place for place in np.argsort(-ratios) if is_patchy[place]]
        return {self.data.categories[place]: ratios[place] for place in places}
