"""Whether a term's pattern in the residuals is rare among shuffles of the rows.

A Dirichlet-multinomial has one spread for all categories, and takes them as all but independent.
Real ones are often patchy, and rise and fall together, and a Bayes factor then mistakes chance for
an effect. Shuffling whole rows keeps both traits (Freedman and Lane 1983).
"""

import numpy as np
from scipy.special import digamma
from scipy.stats import rankdata

from zoo.readers.covariates.design import Design
from zoo.readers.covariates.groupings import Grouping, less_means_by, means_by

_SHUFFLES = 1999
_FEWEST_SHUFFLES = 299
_MAX_WORK = 2e9
_VARIANCE_FLOOR = 0.1  # of the mean variance, so that a category that is seen once cannot lead
_ROUNDING = 1e-9


def residuals(counts: np.ndarray, prior_counts: np.ndarray) -> np.ndarray:
    """Return the log likelihood's gradient in each row's linear predictor.

    Parameters
    ----------
    counts, prior_counts : (rows, categories) arrays
    """
    prior_counts = np.clip(prior_counts, 1e-100, 1e10)
    tables = prior_counts * (digamma(prior_counts + counts) - digamma(prior_counts))
    shares = prior_counts / prior_counts.sum(axis=1, keepdims=True)
    return tables - shares * tables.sum(axis=1, keepdims=True)


def units_of(design: Design, term: int) -> Grouping | None:
    """Return the coarsest groups that a term was given to as wholes, and so is shuffled among."""
    x = design.matrix[:, design.term_of == term][design.row_of]
    for grouping in design.groupings:
        if np.sum(less_means_by(grouping.codes, x) ** 2) < _ROUNDING:
            return grouping
    return None


def shuffled_share(
    scores: np.ndarray, x: np.ndarray, is_own: np.ndarray, codes: np.ndarray
) -> float:
    """Return the share of shuffles that show a clearer effect than the data, which is a p-value.

    An effect may be clear in all the categories together, or in one alone. Ties are not counted,
    since a few rows have few arrangements. The shuffles are the same every time.

    Parameters
    ----------
    scores : (rows, categories) array
        The `residuals` of a fit without the term.
    x : (rows, columns) array
        The design.
    is_own : (columns,) array
        Which columns are the term's.
    codes : (rows,) array
        Rows with the same code are averaged, and shuffled as one.
    """
    rng = np.random.default_rng(0)
    scores = means_by(codes, scores)
    means = means_by(codes, x)
    # Covariates that vary within the groups could use up the few degrees of freedom between them.
    is_between = np.sum(less_means_by(codes, x) ** 2, axis=0) < _ROUNDING
    adjusted = np.column_stack([np.ones(len(means)), means[:, is_between & ~is_own]])
    term = means[:, is_own]

    def unexplained(values: np.ndarray) -> np.ndarray:
        return values - adjusted @ np.linalg.lstsq(adjusted, values)[0]

    axes = np.linalg.qr(unexplained(term)).Q
    scores = unexplained(scores)
    variances = scores.var(axis=0)
    scores /= np.sqrt(variances + _VARIANCE_FLOOR * variances.mean() + 1e-300)

    def statistics(axes: np.ndarray) -> tuple[float, float]:
        by_category = np.sum((axes.T @ scores) ** 2, axis=0)
        return by_category.sum(), by_category.max()

    shuffles = int(np.clip(_MAX_WORK / scores.size / axes.shape[1], _FEWEST_SHUFFLES, _SHUFFLES))
    values = np.array(
        [statistics(axes), *(statistics(rng.permutation(axes)) for _ in range(shuffles))]
    )
    values[0] *= 1 + _ROUNDING
    best_ranks = rankdata(-values, "min", axis=0).min(axis=1)
    return float(np.mean(best_ranks < best_ranks[0]))
