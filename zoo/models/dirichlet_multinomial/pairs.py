"""Compares the rows of a short table, such as the two arms of a trial.

Here each row has its own proportions under the model's prior. A row's share of a category is then
Beta(prior count + count, the same for all other categories), independently of the other rows. The
mean and sd of a difference are closed forms; its quantiles and those of a ratio come from draws.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from zoo.data.counts import Counts
from zoo.findings import Table

_MAX_ROWS = 6
_MAX_COMPARISONS = 60
_DRAWS = 100_000
_MOST_CERTAIN = 0.999
_MOST_SDS_FROM_THE_PRIOR = 1.5
MADE_BY_PRIOR = (
    "The prior counts pull a small row further than a large one, and here that makes much of the "
    "difference between rows. Lower --alpha or --strength."
)


def beta_marginals(posterior_counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a and b such that each share of a Dirichlet is Beta(a, b); all are (..., categories).

    The others' counts are added up for b, which could be lost in subtracting a from the total.
    """
    others = np.zeros(posterior_counts.shape)
    others[..., 1:] += np.cumsum(posterior_counts, axis=-1)[..., :-1]
    others[..., :-1] += np.cumsum(posterior_counts[..., ::-1], axis=-1)[..., -2::-1]
    return posterior_counts, others


@dataclass(frozen=True, eq=False)
class Pairs:
    """Each pair of rows, A and B, with B the later. Rows without observations are left out.

    Attributes
    ----------
    data
        The counts.
    prior_counts : (categories,) array
        The Dirichlet prior of each row's proportions.
    is_first_the_outcome
        Whether, of two categories, the first is known to be the one of interest. If not, the rarer
        is taken to be.
    is_prior_learned
        Whether the prior counts are the mean of a posterior, so that no figure is exact.
    """

    data: Counts
    prior_counts: np.ndarray
    is_first_the_outcome: bool
    is_prior_learned: bool

    @cached_property
    def _rows(self) -> np.ndarray:
        return np.flatnonzero(self.data.matrix.sum(axis=1))

    @cached_property
    def _counts(self) -> np.ndarray:
        return self.data.matrix[self._rows].toarray()

    @cached_property
    def _pairs(self) -> np.ndarray:
        """The places of A and of B in `_rows`, of the shape (2, pairs)."""
        return np.transpose(list(combinations(range(len(self._rows)), 2)))

    @cached_property
    def _shapes(self) -> tuple[np.ndarray, np.ndarray]:
        return beta_marginals(self.prior_counts + self._counts)

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean shares, (rows, categories), and the differences' means and sds, by pair."""
        a, b = self._shapes
        shares = a / (a + b)
        variances = shares * b / (a + b) / (a + b + 1)
        first, second = self._pairs
        return shares, shares[second] - shares[first], np.sqrt(variances[first] + variances[second])

    @cached_property
    def _order(self) -> list[tuple[int, int]]:
        """The pairs and categories of the table, with the clearest difference first."""
        _, differences, sds = self._moments
        scores = abs(differences) / sds
        if len(self.data.categories) == 2:  # one's difference is minus the other's
            outcome = 0 if self.is_first_the_outcome else int(self._counts.sum(axis=0).argmin())
            by_score = np.argsort(-scores[:, outcome], kind="stable")
            return [(pair, category) for category in (outcome, 1 - outcome) for pair in by_score]
        categories = np.argsort(-scores.max(axis=0), kind="stable")
        shown = categories[: _MAX_COMPARISONS // len(scores)]
        cells = [(pair, category) for category in shown for pair in range(len(scores))]
        return sorted(cells, key=lambda cell: -scores[cell])

    @cached_property
    def frame(self) -> pd.DataFrame:
        """A line for each pair and category. The draws are the same every time."""
        rng = np.random.default_rng(0)
        a, b = self._shapes
        shares, differences, sds = self._moments
        draws = {
            category: rng.beta(a[:, [category]], b[:, [category]], (len(a), _DRAWS))
            for category in dict.fromkeys(category for _, category in self._order)
        }
        lines = []
        for pair, category in self._order:
            first, second = self._pairs[:, pair]
            line = {
                "category": self.data.categories[category],
                "A": self.data.groups[self._rows[first]],
                "B": self.data.groups[self._rows[second]],
                "difference": differences[pair, category],
                **_from_draws(draws[category][first], draws[category][second]),
                "sd": sds[pair, category],
                "share_A": shares[first, category],
                "share_B": shares[second, category],
            }
            lines.append(line)
        return pd.DataFrame(lines).set_index(["category", "A", "B"])

    @property
    def _how_known(self) -> str:
        return "taken at the learned prior's mean" if self.is_prior_learned else "exact"

    def table(self) -> Table:
        """Return the finding `pairs`."""
        note = (
            "Each row has its own shares here. The difference is B less A, and the ratio is the "
            f"median of B over A. The shares, the difference and its sd are {self._how_known}. "
            "The central 95% intervals, the ratio and P(B > A) are estimates from "
            f"{_DRAWS:,} draws, with a standard error in a probability of at most "
            f"{0.5 / _DRAWS**0.5:.4f}. Every observation counts as independent, so a row must not "
            "add up repeated observations of subjects or sites."
        )
        shown = self.frame.index.get_level_values("category").nunique()
        if shown < len(self.data.categories):
            note += f" These are the {shown} categories that differ most clearly."
        if self.is_made_by_prior:
            note += f" {MADE_BY_PRIOR}"
        return Table("pairs", "Each pair of rows", self.frame, note)

    @property
    def _comparisons(self) -> int:
        categories = len(self.data.categories)
        return self._pairs.shape[1] * (categories if categories > 2 else 1)

    @property
    def is_clear(self) -> bool:
        """Whether the first difference is beyond chance, by Bonferroni's rule at 5%."""
        _, differences, sds = self._moments
        cell = self._order[0]
        return abs(differences[cell]) > -ndtri(0.025 / self._comparisons) * sds[cell]

    @property
    def is_made_by_prior(self) -> bool:
        """Whether the prior, which pulls a small row further, adds much to the first difference."""
        pair, category = self._order[0]
        _, differences, sds = self._moments
        first, second = (self._counts[:, category] / self._counts.sum(axis=1))[self._pairs[:, pair]]
        difference = differences[pair, category]
        added = abs(difference) - max(0, np.sign(difference) * (second - first))
        return added > _MOST_SDS_FROM_THE_PRIOR * sds[pair, category]

    def sentences(self) -> str:
        """Return the clearest difference, in words."""
        category, first, second = self.frame.index[0]
        line = self.frame.iloc[0]
        probability = f"{line['p_B_higher']:.3f}"
        if line["p_B_higher"] > _MOST_CERTAIN:
            probability = f"over {_MOST_CERTAIN}"
        elif line["p_B_higher"] < 1 - _MOST_CERTAIN:
            probability = f"under {1 - _MOST_CERTAIN:.3f}"
        if all(name.isdecimal() for name in (first, second)):
            first, second = f"row {first}", f"row {second}"
        text = (
            f"The share of {category} is {line['share_B']:.3g} in {second} and "
            f"{line['share_A']:.3g} in {first}: a difference of {line['difference']:.3g} (95% "
            f"interval: {line['lower']:.3g} to {line['upper']:.3g}) and a ratio of "
            f"{line['ratio']:.3g} ({line['ratio_lower']:.3g} to {line['ratio_upper']:.3g}). The "
            f"probability that it is higher in {second} is {probability}. The shares and their "
            f"difference are {self._how_known}, and the rest are estimates."
        )
        if self._comparisons > 1:
            text += (
                f" That is the clearest of {self._comparisons:,} comparisons, so it may be "
                "overstated."
            )
        return text


def pairs_of(model: Any, data: Counts, prior_counts: np.ndarray) -> Pairs | None:
    """Return the pairs of a table in which a few rows hold observations, and otherwise None."""
    rows = np.count_nonzero(data.matrix.sum(axis=1))
    if not 2 <= rows <= _MAX_ROWS or len(data.categories) < 2 or data.is_open:
        return None
    return Pairs(
        data,
        prior_counts,
        is_first_the_outcome=bool(model.reader.trials),
        is_prior_learned=bool(model.hyperprior),
    )


def _from_draws(first: np.ndarray, second: np.ndarray) -> dict[str, float]:
    """Return the estimated columns, from draws of A's share and of B's."""
    difference = second - first
    lower, upper = np.quantile(difference, [0.025, 0.975])
    tiny = np.finfo(float).tiny  # under a tiny prior count, the share of the unseen underflows
    ratios = np.quantile(second.clip(tiny) / first.clip(tiny), [0.5, 0.025, 0.975])
    return {
        "lower": lower,
        "upper": upper,
        "p_B_higher": (1 + np.sign(difference).mean()) / 2,
        **dict(zip(("ratio", "ratio_lower", "ratio_upper"), ratios, strict=True)),
    }
