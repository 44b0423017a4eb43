"""A mixture's posterior as a sum over all partitions, with quadrature over a learned alpha.

Any other hyperparameter that is learned is integrated out by importance sampling, in coordinates
in which its prior is a standard normal. The answer is then an estimate, with its error.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import entr, logsumexp, ndtri, softmax

from zoo.errors import NoExactAnswer
from zoo.families.marginals import OnGrids, Outcomes
from zoo.families.mixtures.cases import MixtureCases
from zoo.families.partitions import sums
from zoo.families.partitions.estimates import MAX_ROWS_IN_PAIRS
from zoo.findings import Distribution, Evidence, Exact, Table
from zoo.priors import AnyPrior, Priors

MAX_ROWS = MAX_ROWS_IN_PAIRS
MAX_LEARNED = 16
_SPACING = 0.1
_QUADRATURE_ERROR = 1e-8
_REPLICATES = 16
_ROUNDS = 20
_TAIL_DF = 5


@dataclass(frozen=True, eq=False, kw_only=True)
class Enumeration:
    """A mixture whose partitions are to be summed over.

    Attributes
    ----------
    data, priors
        The rows, and each hyperparameter's prior or value.
    learned_sizes
        How many numbers each learned hyperparameter holds, alpha apart.
    components, finite
        The truncation, and whether the weights are a symmetric Dirichlet.
    """

    data: MixtureCases
    priors: Priors
    learned_sizes: Mapping[str, int]
    components: int
    finite: bool

    @property
    def is_in_reach(self) -> bool:
        """Whether `posterior` has an answer."""
        return (
            len(self.data.rows) <= MAX_ROWS
            and sum(self.learned_sizes.values()) <= MAX_LEARNED
            and all(columns.has_subset_marginal for columns in self.data.column_types)
        )

    def posterior(self) -> Exact:
        """Return the evidence, and the posterior of the quantities that need no labels."""
        if not self.is_in_reach:
            raise NoExactAnswer(
                f"The oracle handles up to {MAX_ROWS} rows and {MAX_LEARNED} learned numbers in "
                "the base measure, and missing measurements must be nested: of two rows, one lacks "
                "all that the other does. Sample these with `zoo fit`."
            )
        rows = len(self.data.rows)
        # A partition's shape is the sizes of its clusters, on which alone its prior depends.
        shapes = sums.shapes_of(rows)
        sizes = [np.array(shape) for shape in shapes.parts[shapes.whole]]
        prior = self.priors["alpha"]
        alpha, log_weights = _quadrature(prior)
        by_alpha = sums.log_priors(shapes, alpha, self.components, finite=self.finite) + log_weights
        log_prior = logsumexp(by_alpha, axis=1)

        log_evidence, totals, probabilities = self._over_base_measure(shapes, log_prior)
        of_shapes, of_pairs = np.split(probabilities, [len(sizes)], axis=1)

        # Each quantity's first and second moments, by replicate.
        counts = np.array([len(shape) for shape in sizes])
        entropies = np.array([entr(shape / rows).sum() for shape in sizes])
        moments = {
            "n_clusters": (of_shapes @ counts, of_shapes @ counts**2),
            "entropy": (of_shapes @ entropies, of_shapes @ entropies**2),
        }
        distributions: dict[str, Distribution] = {
            "n_clusters": Outcomes(of_shapes.mean(axis=0), counts[:, None]),
            "entropy": Outcomes(of_shapes.mean(axis=0), entropies[:, None]),
        }
        if prior.is_learned:
            of_alpha = of_shapes @ np.exp(by_alpha - np.nan_to_num(log_prior, neginf=0)[:, None])
            name, values = ("alpha", alpha) if prior.has_moments else ("log_alpha", np.log(alpha))
            moments[name] = of_alpha @ values, of_alpha @ values**2
            grid = np.log(alpha), of_alpha.mean(axis=0)
            distributions[name] = OnGrids([grid], as_log=not prior.has_moments)
        if rows > 1:
            moments["together"] = of_pairs, of_pairs

        by_count = pd.DataFrame({"clusters": counts, "probability": of_shapes.mean(axis=0)})
        table = Table("n_clusters", "Number of clusters", by_count.groupby("clusters").sum())
        answer = self._answer(log_evidence, totals, moments, table)
        return replace(answer, distributions=distributions)

    def _over_base_measure(
        self, shapes: sums.Shapes, log_prior: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the log evidence and, by replicate, a total weight and weighted probabilities.

        The probabilities are of each shape, and then of each pair's being together.
        """
        marginals = [columns.subset_marginal(shapes.members) for columns in self.data.column_types]
        ends = np.cumsum([0, *self.learned_sizes.values()])

        def evaluate(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            drawn = {
                name: self.priors.learned[name].at_normal_scores(scores[:, start:stop])
                for name, start, stop in zip(self.learned_sizes, ends, ends[1:], strict=False)
            }
            logs = []
            probabilities = []
            for draw in range(len(scores)):
                hyper = self.priors.fixed | {name: drawn[name][draw].squeeze() for name in drawn}
                blocks: Any = sum(marginal(hyper) for marginal in marginals)
                log_evidence, of_shapes, of_pairs = sums.posterior(shapes, blocks, log_prior)
                logs.append(log_evidence)
                probabilities.append(np.concatenate([of_shapes, of_pairs]))
            return np.array(logs), np.array(probabilities)

        if self.learned_sizes:
            draws = 2 ** int(np.clip(24 - len(self.data.rows), 10, 12))
            logs, probabilities = _importance_sample(evaluate, int(ends[-1]), draws)
        else:
            logs, probabilities = (array[None] for array in evaluate(np.empty((1, 0))))
        log_evidence = float(logsumexp(logs) - np.log(logs.size))
        if not np.isfinite(log_evidence):
            raise NoExactAnswer(
                "These rows are too improbable under so few components to be summed."
            )
        weights = np.exp(logs - log_evidence)
        weighted = np.einsum("rd,rdp->rp", weights, probabilities) / logs.shape[1]
        return log_evidence, weights.mean(axis=1), weighted

    def _answer(
        self, log_evidence: float, totals: np.ndarray, moments: Mapping[str, Any], table: Table
    ) -> Exact:
        """Return the means and sds, with errors from the scatter of the replicates."""
        method = "a sum over partitions"
        error = 0.0
        if self.priors["alpha"].is_learned:
            method += " and quadrature"
            error = _QUADRATURE_ERROR
        se = error
        if self.learned_sizes:
            method += ", estimated by importance sampling of the base measure"
            se = float(totals.std(ddof=1) / np.sqrt(_REPLICATES))
        means = xr.Dataset()
        sds = xr.Dataset()
        for name, (first, second) in moments.items():
            mean = first.mean(axis=0)
            sd = np.sqrt(np.maximum(second.mean(axis=0) - mean**2, 0))
            coords = {"pair": self.data.coords["pair"]} if mean.ndim else {}
            means[name] = xr.DataArray(mean, coords)
            sds[name] = xr.DataArray(sd, coords)
            if self.learned_sizes:
                scatter = (first - np.multiply.outer(totals, mean)).std(axis=0, ddof=1)
                error = max(error, np.max(scatter / np.maximum(sd, 1e-6)) / np.sqrt(_REPLICATES))
        evidence = Evidence(log_evidence, se, method, "the rows in their order")
        return Exact(
            mean=means,
            sd=sds,
            evidence=evidence,
            method=method,
            error=float(error),
            tables=(table,),
        )


def _quadrature(prior: AnyPrior) -> tuple[np.ndarray, np.ndarray]:
    """Return values of alpha and their log weights, evenly spaced in the prior's normal scores."""
    if not prior.is_learned:
        return prior.value.reshape(1), np.zeros(1)
    highest = 9.0
    if prior.has_moments:
        # Where log alpha rises by s for each score, the second moment comes from scores near 2 s.
        highest += 2 * np.ptp(np.log(prior.at_normal_scores(np.array([8.0, 9.0]))))
    scores = np.arange(-9, highest, _SPACING)
    return prior.at_normal_scores(scores), np.log(softmax(-(scores**2) / 2))


def _importance_sample(
    evaluate: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]], dimensions: int, draws: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return log weights and values, by replicate and draw, from an adapted multivariate t.

    `evaluate` returns a log likelihood and some values for each row of standard normal scores.
    """
    from scipy.stats import chi2, multivariate_t, norm, qmc

    rng = np.random.default_rng(0)
    centre = np.zeros(dimensions)
    spread = np.eye(dimensions)

    def sample(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        points = qmc.Sobol(dimensions + 1, rng=rng).random(size).clip(1e-12)
        steps = ndtri(points[:, 1:]) * np.sqrt(_TAIL_DF / chi2.ppf(points[:, :1], _TAIL_DF))
        scores = centre + steps @ np.linalg.cholesky(spread).T
        logs, values = evaluate(scores)
        logs += norm.logpdf(scores).sum(axis=1)
        return scores, logs - multivariate_t(centre, spread, _TAIL_DF).logpdf(scores), values

    untempered_rounds = 0
    for _ in range(_ROUNDS):
        scores, logs, _ = sample(max(128, draws // _REPLICATES))
        power = 1.0  # tempered, so that a few draws cannot collapse the proposal
        while (softmax(power * logs) ** 2).sum() > 5 / len(logs) and power > 1e-6:
            power *= 0.7
        weights = softmax(power * logs)
        centre = weights @ scores
        spread = 0.2 * spread + 0.8 * ((scores - centre).T * weights) @ (scores - centre)
        untempered_rounds += power == 1
        if untempered_rounds == 3:
            break
    replicates = [sample(draws // _REPLICATES) for _ in range(_REPLICATES)]
    _, logs, values = map(np.array, zip(*replicates, strict=True))
    return logs, values
