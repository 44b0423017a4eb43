"""Finds the columns that a formula leaves out, but by which its rows depend on each other.

Rows in groups overstate the evidence for a covariate when both the covariate and the residuals are
alike within the groups (Moulton 1986). Each is judged by an analysis of variance, before any fit.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import fdtrc

from zoo.data.columns import Columns
from zoo.readers.covariates.design import MAX_OUTER_LEVELS, Design
from zoo.readers.covariates.groupings import Grouping, less_means_by, means_by, missing_rows
from zoo.readers.tables import names
from zoo.readers.tables.cells import Column

_MAX_CATEGORIES = 200
_MAX_CELLS = 4_000_000
# Where a covariate was given to whole groups, missing their dependence costs far more than a term
# that was not needed, so slight evidence is enough.
_LEVEL_IF_NESTED = 0.2
_LEVEL = 0.01
# With fewer levels, a column that cuts across the covariates is another covariate, not a grouping.
_MIN_CROSSED_LEVELS = 5
_MIN_INFLATION = 1.1  # of the variance of an effect
_ROUNDING = 1e-9


class _Anova(NamedTuple):
    """The ratio of the mean squares between and within groups, and its p-value."""

    ratio: float
    p_value: float


def dependent_groupings(
    design: Design, columns: Columns, counts: sparse.csr_array
) -> list[Grouping]:
    """Return the group-level terms that the design lacks, the finest first.

    Parameters
    ----------
    design, columns
        The formula's design, and all the columns that describe the rows.
    counts : (rows, categories or words)
    """
    candidates = _candidates(design, columns)
    rows = np.flatnonzero(counts.sum(axis=1))
    if not candidates or not len(rows):
        return []
    responses = _root_shares(counts[rows])
    x = design.matrix[design.row_of[rows]]
    terms = list(design.groupings)
    for candidate in candidates:
        sizes = [len(term.levels) for term in (*terms, candidate)]
        if any(map(candidate.is_same_as, terms)) or sum(sizes) - max(sizes) > MAX_OUTER_LEVELS:
            continue
        inner = [term.codes[rows] for term in terms if term.is_within(candidate)]
        units = min(inner, key=np.max, default=np.arange(len(rows)))
        if _inflates(candidate, candidate.codes[rows], units, x, responses, columns):
            terms.append(candidate)
    return terms[len(design.groupings) :]


def _candidates(design: Design, columns: Columns) -> list[Grouping]:
    """Return the unused columns that repeat. Of two that agree, one named like an id is first."""
    used = {variable.factor.column for variable in design.variables}
    groupings = [
        Grouping.of([name], columns)
        for name in columns.cells
        if name not in used and missing_rows([name], columns).mean() < 0.5
    ]
    repeating = [
        grouping for grouping in groupings if 2 < len(grouping.levels) < len(grouping.codes)
    ]
    return sorted(
        repeating, key=lambda grouping: (-len(grouping.levels), not names.is_label(grouping.name))
    )


def _inflates(
    candidate: Grouping,
    codes: np.ndarray,
    units: np.ndarray,
    x: np.ndarray,
    responses: np.ndarray,
    columns: Columns,
) -> bool:
    """Say whether leaving out a grouping would make some effect look surer than it is.

    `units` are the groups of a term that lies within the candidate, or else the rows.
    """
    residuals = _anova(responses, x, codes)
    within = np.sum(less_means_by(codes, x) ** 2, axis=0)
    total = np.sum((x - x.mean(axis=0)) ** 2, axis=0)
    is_nested = (within <= _ROUNDING * total).any()
    is_number = Column.of("", columns.cells[candidate.name]).holds_numbers
    may_be_measured = is_number and not names.is_label(candidate.name)
    # A measurement repeats by chance, in a few pairs of rows. An id does so in most rows.
    if may_be_measured and 2 * len(candidate.levels) > len(candidate.codes):
        return False
    if is_nested:
        return residuals.p_value < _LEVEL_IF_NESTED and residuals.ratio > _MIN_INFLATION
    if may_be_measured or len(candidate.levels) < _MIN_CROSSED_LEVELS:
        return False

    firsts = np.unique(units, return_index=True)[1]
    no_covariates = np.zeros((len(firsts), 0))
    by_column = [
        _anova(column[:, None], no_covariates, codes[firsts]) for column in means_by(units, x).T
    ]
    is_clustered = min(anova.p_value for anova in by_column) < _LEVEL / len(by_column)
    share_between = np.max(1 - within / np.maximum(total, _ROUNDING))
    inflation = 1 + share_between * (residuals.ratio - 1)
    return is_clustered and residuals.p_value < _LEVEL and inflation > _MIN_INFLATION


def _root_shares(counts: sparse.csr_array) -> np.ndarray:
    """Return the roots of the commonest categories' shares, whose variances are much alike."""
    kept = min(_MAX_CATEGORIES, max(_MAX_CELLS // counts.shape[0], 10))
    commonest = np.argsort(-counts.sum(axis=0), kind="stable")[:kept]
    return np.sqrt(counts[:, commonest].toarray() / counts.sum(axis=1)[:, None])


def _residuals(responses: np.ndarray, x: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, int]:
    """Return what covariates and a mean for each group leave, and its degrees of freedom."""
    axes, sizes, _ = np.linalg.svd(less_means_by(codes, x), full_matrices=False)
    axes = axes[:, sizes**2 > _ROUNDING * len(x)]
    centred = less_means_by(codes, responses)
    return centred - axes @ (axes.T @ centred), len(x) - len(np.unique(codes)) - axes.shape[1]


def _anova(responses: np.ndarray, x: np.ndarray, codes: np.ndarray) -> _Anova:
    """Test the groups after the covariates, with the responses' sums of squares pooled."""
    total, total_df = _residuals(responses, x, np.zeros(len(x), int))
    within, within_df = _residuals(responses, x, codes)
    between_df = total_df - within_df
    between_squares = np.sum(total**2) - np.sum(within**2)
    if min(between_df, within_df) < 1 or between_squares < _ROUNDING:
        return _Anova(1.0, 1.0)
    ratio = between_squares / between_df / max(np.sum(within**2) / within_df, _ROUNDING)
    # Responses that move together count as fewer (Box 1954).
    covariance = total.T @ total
    independent = np.trace(covariance) ** 2 / np.sum(covariance**2)
    return _Anova(ratio, fdtrc(independent * between_df, independent * within_df, ratio))
