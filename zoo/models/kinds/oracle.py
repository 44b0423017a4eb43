"""The oracle: a sum over partitions of the product of their blocks' overhypotheses evidences."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.special import entr, logsumexp

from zoo.contract import Oracle
from zoo.data.counts import Counts
from zoo.errors import NoExactAnswer
from zoo.families.counts import stirling
from zoo.families.counts.prior import over_beta_prior
from zoo.families.marginals import Outcomes
from zoo.families.oracles import COSTLY_NODES, over_hyperparameter
from zoo.families.partitions import sums
from zoo.families.partitions.estimates import pair_labels
from zoo.findings import Evidence, Exact, Table
from zoo.numerics.dirichlet import log_multichoose_each
from zoo.numerics.quadrature import integrate
from zoo.priors import Prior

_MAX_GROUPS = 12
_MAX_SECONDS = 60
_QUICK_SECONDS = 1.5
_MAX_LOG_ALPHA = 300
_NODES = 400
"""About how many values of a learned gamma the quadrature tries."""
_METHOD = "a sum over partitions, Stirling numbers and quadrature"


class _Blocks(NamedTuple):
    """What follows if a subset of the groups is one kind. Each array is (subsets, features)."""

    log_evidence: np.ndarray
    error: np.ndarray
    mean_log_alpha: np.ndarray
    mean_square_log_alpha: np.ndarray


class KindsOracle(Oracle[Any, Counts]):
    """Integrates each possible kind's beta exactly and its alpha by quadrature, then sums."""

    description = (
        "A sum over all partitions, for the declared truncation, of the product of the "
        f"blocks' overhypotheses evidences: up to {_MAX_GROUPS} groups."
    )

    def is_quick(self) -> bool:
        return self._seconds() < _QUICK_SECONDS

    def _seconds(self) -> float:
        """Return a rough forecast of the time taken, the same on every machine."""
        groups = len(self.data.groups)
        if groups > _MAX_GROUPS:
            return np.inf
        features = [self.data.matrix[:, columns] for columns in self.data.blocks.values()]
        for_a_subset = sum(0.003 + stirling.seconds(counts) / 3 for counts in features)
        for_a_sum = 0.005 + 4e-8 * 3**groups * groups * len(features)
        learned = self.model.priors(self.data).learned
        gammas = _NODES if "gamma" in learned else 1
        beta_priors = COSTLY_NODES if "beta_prior" in learned else 1
        return beta_priors * (2**groups * for_a_subset + gammas * for_a_sum)

    def exact(self) -> Exact:
        if self._seconds() > _MAX_SECONDS:
            raise NoExactAnswer(
                f"This table is beyond the oracle, which handles up to {_MAX_GROUPS} groups: fewer "
                "if they hold thousands of observations, or if gamma or beta's prior is learned. "
                "Sample it with `zoo fit`."
            )
        priors = self.model.priors(self.data)
        components = self.model.components(self.data)
        shapes = sums.shapes_of(len(self.data.groups))

        def given_beta_prior(beta_prior: Any) -> Exact:
            blocks = _blocks(self.data, shapes, priors["alpha"], beta_prior)

            def given_gamma(gamma: Any) -> Exact:
                log_prior = sums.log_priors(shapes, np.ravel(gamma), components, finite=False)
                return _summed(self.data, shapes, blocks, log_prior[:, 0])

            return over_hyperparameter(given_gamma, "gamma", priors["gamma"])

        answer = over_beta_prior(given_beta_prior, priors["beta_prior"])
        # Only means are averaged over a hyperparameter, so the table has come as one of them.
        table = Table("n_kinds", "Number of kinds", answer.mean["probability"].to_dataframe())
        mean = answer.mean.drop_dims("kinds")
        return replace(answer, mean=mean, sd=answer.sd.drop_dims("kinds"), tables=(table,))


def _blocks(data: Counts, shapes: sums.Shapes, alpha_prior: Prior, beta_prior: Any) -> _Blocks:
    counts = data.dense()
    beta_prior = np.resize(beta_prior, counts.shape[1])
    values = np.zeros((len(_Blocks._fields), len(shapes.members), len(data.blocks)))
    for subset, members in enumerate(shapes.members[1:] > 0, 1):
        for feature, columns in enumerate(data.blocks.values()):
            block = counts[members, columns]
            values[:, subset, feature] = _one_block(block, alpha_prior, beta_prior[columns])
    return _Blocks(*values)


def _one_block(counts: np.ndarray, alpha_prior: Prior, beta_prior: np.ndarray) -> tuple[float, ...]:
    """Return the fields of `_Blocks` for one kind's counts in one feature."""
    over_beta = stirling.StirlingSum(sparse.csr_array(counts), beta_prior)
    sizes = counts.sum(axis=1).astype(float)

    def log_density(nodes: np.ndarray) -> np.ndarray:
        log_alpha = np.minimum(nodes, _MAX_LOG_ALPHA)
        numerator = logsumexp(over_beta.coefficients + log_alpha * over_beta.powers, axis=1)
        denominator = log_multichoose_each(log_alpha, sizes).sum(axis=1)
        return alpha_prior.log_density(nodes[:, 0]) + numerator - denominator

    grid = integrate(log_density, np.zeros(1))
    log_alpha = grid.nodes[:, 0]
    return grid.log_integral, grid.error, grid.weights @ log_alpha, grid.weights @ log_alpha**2


def _summed(data: Counts, shapes: sums.Shapes, blocks: _Blocks, log_prior: np.ndarray) -> Exact:
    """Return the posterior, given the log prior of one partition of each shape."""
    groups = len(data.groups)
    logs = blocks.log_evidence.sum(axis=1)
    log_evidence, probabilities, together = sums.posterior(shapes, logs, log_prior)
    if not np.isfinite(log_evidence):
        raise NoExactAnswer("These groups are too improbable under so few kinds to be summed.")

    def expected(values: np.ndarray, group: int) -> float:
        """Return the posterior mean of a value of the block that holds this group.

        Weighting the blocks that hold the group multiplies the evidence by the mean weight.
        """
        floor = values.min() - 1
        weighted = logs + shapes.members[:, group] * np.log(values - floor)
        return floor + np.exp(sums.posterior(shapes, weighted, log_prior)[0] - log_evidence)

    partitions = shapes.parts[shapes.whole]
    kinds = np.array([len(sizes) for sizes in partitions])
    entropy = np.array([entr(np.array(sizes) / groups).sum() for sizes in partitions])
    moments = xr.Dataset()
    moments["n_kinds"] = "moment", [probabilities @ kinds, probabilities @ kinds**2]
    moments["entropy"] = "moment", [probabilities @ entropy, probabilities @ entropy**2]
    if groups > 1:
        log_alpha = xr.DataArray(
            [
                [[expected(values, group) for values in moment.T] for group in range(groups)]
                for moment in (blocks.mean_log_alpha, blocks.mean_square_log_alpha)
            ],
            {"moment": [1, 2], "group": list(data.groups), "feature": list(data.blocks)},
        )
        moments["log_alpha"] = log_alpha if data.features else log_alpha.isel(feature=0, drop=True)
        moments["together"] = xr.DataArray(
            [together, together], {"moment": [1, 2], "pair": pair_labels(data.groups)}
        )
    by_count = pd.Series(probabilities).groupby(kinds).sum()
    moments["probability"] = xr.DataArray(
        [by_count, by_count], {"moment": [1, 2], "kinds": by_count.index.to_numpy()}
    )
    mean = moments.isel(moment=0, drop=True)
    mean_square = moments.isel(moment=1, drop=True)

    error = max(1e-9, groups * blocks.error.sum(axis=1).max())
    return Exact(
        mean=mean,
        sd=(mean_square - mean**2).clip(0) ** 0.5,
        evidence=Evidence(log_evidence, error, _METHOD, "the counts, in any order"),
        method=_METHOD,
        error=error,
        distributions={
            "n_kinds": Outcomes(probabilities, kinds[:, None]),
            "entropy": Outcomes(probabilities, entropy[:, None]),
        },
    )
