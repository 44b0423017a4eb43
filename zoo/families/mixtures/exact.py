"""The oracle: a sum over all partitions, with quadrature over a learned alpha.

Any other hyperparameter that is learned is integrated out by importance sampling, in coordinates
in which its prior is a standard normal. The answer is then an estimate, with its error.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numba import njit
from scipy.special import betaln, gammaln, logsumexp, ndtr, ndtri, softmax

from zoo.contract import State
from zoo.errors import NoExactAnswer
from zoo.families.mixtures.cases import MixtureCases
from zoo.families.partitions import sums
from zoo.families.partitions.estimates import MAX_ROWS_IN_PAIRS
from zoo.findings import Evidence, Exact, Table
from zoo.priors import Prior, Priors

MAX_ROWS, MAX_LEARNED = MAX_ROWS_IN_PAIRS, 16
_SPACING, _QUADRATURE_ERROR = 0.1, 1e-8
_REPLICATES, _ROUNDS, _TAIL_DF = 16, 20, 5


def _quantiles(prior: Prior, scores: np.ndarray) -> np.ndarray:
    """Return the values that stand in the prior where these do in a standard normal."""
    from scipy import stats

    laws: dict[str, Callable[..., Any]] = {
        "exponential": lambda rate: stats.expon(scale=1 / rate),
        "gamma": lambda shape, rate: stats.gamma(shape, scale=1 / rate),
        "lognormal": lambda mu, sigma: stats.lognorm(sigma, scale=np.exp(mu)),
        "half-cauchy": lambda scale: stats.halfcauchy(scale=scale),
        "half-normal": lambda scale: stats.halfnorm(scale=scale),
        "inverse-gamma": lambda shape, scale: stats.invgamma(shape, scale=scale),
        "normal": stats.norm,
    }
    law, scores = laws[prior.family](*map(np.asarray, prior.parameters)), scores.clip(-30, 30)
    if prior.family == "normal":
        return law.mean() + law.std() * scores
    cut, kept = law.cdf(prior.lower), law.sf(prior.lower)
    values = np.where(scores < 0, law.ppf(cut + kept * ndtr(scores)), law.isf(kept * ndtr(-scores)))
    return values.clip(1e-300, 1e100)


@njit(cache=True)
def _log_pivots(members: np.ndarray, x: np.ndarray, kappa: float) -> np.ndarray:
    """Return, by subset, the log pivots of the posterior scale matrix, by Gram-Schmidt."""
    rows, columns = x.shape
    logs, stack = np.zeros((len(members), columns)), np.empty((columns, rows + 1 + columns))
    for subset in range(len(members)):
        n = members[subset].sum()
        for j in range(columns if n else 0):
            mean = 0.0
            for row in range(rows):
                mean += members[subset, row] * x[row, j] / n
            for row in range(rows):
                stack[j, row] = members[subset, row] * (x[row, j] - mean)
            stack[j, rows] = mean * math.sqrt(kappa * n / (kappa + n))
            for i in range(columns):
                stack[j, rows + 1 + i] = i == j
            for i in range(j + 1):
                dot = 0.0
                for at in range(stack.shape[1]):
                    dot += stack[i, at] * stack[j, at]
                for at in range(stack.shape[1]):
                    stack[j, at] -= stack[i, at] * (dot if i < j else 1 - dot**-0.5)
            logs[subset, j] = math.log(dot)
    return logs


def _nested_order(data: MixtureCases) -> np.ndarray | None:
    """Return an order of the normal columns in which a row's missing values come last, if any."""
    missing = np.isnan(data.measurements)
    order = np.argsort(missing.sum(axis=0), kind="stable")
    return order if (np.diff(missing[:, order].astype(int), axis=1) >= 0).all() else None


class _Blocks:
    """The log likelihood of each subset of the rows as one cluster, given the hyperparameters."""

    def __init__(self, data: MixtureCases, members: np.ndarray):
        self.data, self.members, self.order = data, members, _nested_order(data)
        seen = ~np.isnan(data.measurements[:, self.order])
        # Each run of columns that is seen in the same rows is conditioned on those before it.
        ends = np.flatnonzero(np.diff(seen.sum(axis=0), append=-1)) + 1
        self.runs = [
            (start, stop, seen[:, start], np.ascontiguousarray(members[:, seen[:, start]]))
            for start, stop in zip([0, *ends], ends, strict=False)
        ]
        self.sizes = (members @ seen).astype(int)
        ids, whole = data.level_ids, members.astype(np.int8)
        self.level_counts = {x: whole @ (ids == x).any(axis=1) for x in np.unique(ids[ids >= 0])}
        self.cells = whole @ (ids >= 0)

    def __call__(self, hyper: State) -> np.ndarray:
        total = np.zeros(len(self.members))
        if self.runs:
            total += self._measurements(hyper)
        if len(self.data.counted):
            total += self._counts(hyper["dispersion"] * np.ones(len(self.data.counted)))
        if len(self.data.levelled):
            total += self._levels(hyper)
        return total

    def _measurements(self, hyper: State) -> np.ndarray:
        kappa, df, columns = float(hyper["prior_kappa"]), hyper["prior_df"], len(self.data.normal)
        scale = hyper["prior_scale"] * np.ones(columns)
        x = ((self.data.measurements - hyper["prior_mean"]) / np.sqrt(scale))[:, self.order]
        n, total = np.arange(len(x) + 1), np.zeros(len(self.members))
        for start, stop, rows, members in self.runs:
            pivots, sizes = _log_pivots(members, x[rows, :stop].copy(), kappa), self.sizes[:, start]
            for j in range(start, stop):  # the regression of column j on those before it
                freedom = df - columns + j + 1
                by_size = gammaln((freedom + n) / 2) - gammaln(freedom / 2)
                by_size += (
                    np.log(kappa / (kappa + n)) - n * np.log(np.pi * scale[self.order][j])
                ) / 2
                total += by_size[sizes] - (freedom + sizes) / 2 * pivots[:, j]
                total -= pivots[:, :j].sum(axis=1) / 2
        return total

    def _counts(self, r: np.ndarray) -> np.ndarray:
        counts, b = self.data.counts.clip(0), 1 + r / self.data.centres[self.data.counted]
        ways = -np.log(counts + r) - betaln(r, counts + 1)
        after = betaln(1 + self.members @ counts, b + r * (self.members @ (self.data.counts >= 0)))
        return (after - betaln(1, b) + self.members @ ways).sum(axis=1)

    def _levels(self, hyper: State) -> np.ndarray:
        starts, total = self.data.starts, np.zeros(len(self.members))
        prior = np.full(starts[-1], hyper.get("feature_prior", 1.0))
        prior[: starts[-1] - self.data.level_starts[-1]] = hyper.get("rating_prior", 1.0)
        steps = np.arange(self.members.shape[1] + 1)
        for level, counts in self.level_counts.items():
            total += (gammaln(prior[level] + steps) - gammaln(prior[level]))[counts]
        for mass, cells in zip(np.add.reduceat(prior, starts[:-1]), self.cells.T, strict=True):
            total -= (gammaln(mass + steps) - gammaln(mass))[cells]
        return total


def learned_sizes(data: MixtureCases, priors: Priors) -> dict[str, int]:
    """Return how many numbers each learned hyperparameter holds, alpha apart."""
    sizes = dict.fromkeys(["prior_mean", "prior_scale"], len(data.normal))
    sizes |= {"dispersion": len(data.counted), "rating_prior": len(data.coords.get("rating", ()))}
    return {k: sizes.get(k, 1) for k, v in priors.items() if isinstance(v, Prior) and k != "alpha"}


def covers(data: MixtureCases, priors: Priors) -> bool:
    is_small = (
        len(data.rows) <= MAX_ROWS and sum(learned_sizes(data, priors).values()) <= MAX_LEARNED
    )
    return is_small and _nested_order(data) is not None


def _importance_sample(
    evaluate: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]], dimensions: int, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return log weights and figures, by replicate and draw, from an adapted multivariate t."""
    from scipy.stats import chi2, multivariate_t, norm, qmc

    rng, centre, spread = np.random.default_rng(0), np.zeros(dimensions), np.eye(dimensions)

    def sample(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        points = qmc.Sobol(dimensions + 1, rng=rng).random(size).clip(1e-12)
        steps = ndtri(points[:, 1:]) * np.sqrt(_TAIL_DF / chi2.ppf(points[:, :1], _TAIL_DF))
        scores = centre + steps @ np.linalg.cholesky(spread).T
        logs, figures = evaluate(scores)
        logs += norm.logpdf(scores).sum(axis=1)
        return scores, logs - multivariate_t(centre, spread, _TAIL_DF).logpdf(scores), figures

    settled = 0
    for _ in range(_ROUNDS):
        scores, logs, _ = sample(max(128, count // _REPLICATES))
        power = 1.0  # tempered, so that a few draws cannot collapse the proposal
        while (softmax(power * logs) ** 2).sum() > 5 / len(logs) and power > 1e-6:
            power *= 0.7
        weights = softmax(power * logs)
        centre = weights @ scores
        spread = 0.2 * spread + 0.8 * ((scores - centre).T * weights) @ (scores - centre)
        if (settled := settled + (power == 1)) == 3:
            break
    parts = [sample(count // _REPLICATES)[1:] for _ in range(_REPLICATES)]
    return np.array([part[0] for part in parts]), np.array([part[1] for part in parts])


def posterior(data: MixtureCases, priors: Priors, components: int, finite: bool) -> Exact:
    if not covers(data, priors):
        raise NoExactAnswer(
            f"The oracle handles up to {MAX_ROWS} rows and {MAX_LEARNED} learned numbers in the "
            "base measure, and missing measurements must be nested: of two rows, one lacks all "
            "that the other does. Sample these with `zoo fit`."
        )
    rows, learned = len(data.rows), learned_sizes(data, priors)
    shapes, prior = sums.shapes_of(rows), priors["alpha"]
    blocks, whole = _Blocks(data, shapes.members), shapes.parts[shapes.whole]
    if isinstance(prior, Prior):
        reach = 9 + 2 * prior.parameters[1] if prior.family == "lognormal" else 9
        scores = np.arange(-9, reach, _SPACING)
        alpha, log_weights = _quantiles(prior, scores), np.log(softmax(-(scores**2) / 2))
    else:
        alpha, log_weights = prior.reshape(1), np.zeros(1)
    by_alpha = sums.log_priors(shapes, alpha, components, finite) + log_weights
    log_prior = logsumexp(by_alpha, axis=1)

    def evaluate(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the log evidence, and the chances of shapes and pairs, for each row of scores."""
        parts = np.split(scores, np.cumsum(list(learned.values()))[:-1], axis=1)
        hyper: dict[str, Any] = dict(priors)
        drawn = {
            name: _quantiles(hyper[name], part) for name, part in zip(learned, parts, strict=False)
        }
        answers = [
            sums.posterior(
                shapes, blocks(hyper | {k: v[at].squeeze() for k, v in drawn.items()}), log_prior
            )
            for at in range(len(scores))
        ]
        return np.array([a[0] for a in answers]), np.array([np.concatenate(a[1:]) for a in answers])

    if learned:
        count = 2 ** int(np.clip(24 - rows, 10, 12))
        logs, figures = _importance_sample(evaluate, sum(learned.values()), count)
    else:
        logs, figures = (each[None] for each in evaluate(np.empty((1, 0))))
    if not np.isfinite(log_evidence := logsumexp(logs) - np.log(logs.size)):
        raise NoExactAnswer("These rows are too improbable under so few components to be summed.")
    weights = np.exp(logs - log_evidence)
    chances, together = np.split(
        np.einsum("rd,rdf->rf", weights, figures) / logs.shape[1], [len(whole)], 1
    )

    # By replicate, unnormalised: each quantity's first and second moments.
    counts = np.array([len(shape) for shape in whole])
    entropies = np.array([-sum(s / rows * np.log(s / rows) for s in shape) for shape in whole])
    moments = {
        k: (chances @ x, chances @ x**2)
        for k, x in [("n_clusters", counts), ("entropy", entropies)]
    }
    if isinstance(prior, Prior):
        given_shape = np.exp(by_alpha - np.nan_to_num(log_prior, neginf=0)[:, None])
        name, x = ("alpha", alpha) if prior.has_moments else ("log_alpha", np.log(alpha))
        moments[name] = chances @ given_shape @ x, chances @ given_shape @ x**2
    if rows > 1:
        moments["together"] = together, together
    mean, sd, totals = xr.Dataset(), xr.Dataset(), weights.mean(axis=1)
    error = _QUADRATURE_ERROR * isinstance(prior, Prior)
    se = float(totals.std(ddof=1) / np.sqrt(_REPLICATES)) if learned else error
    for name, (first, second) in moments.items():
        centre = first.mean(axis=0)
        spread = np.sqrt(np.maximum(second.mean(axis=0) - centre**2, 0))
        coords = {"pair": data.coords["pair"]} if centre.ndim else {}
        mean[name], sd[name] = xr.DataArray(centre, coords), xr.DataArray(spread, coords)
        if learned:
            scatter = (first - np.multiply.outer(totals, centre)).std(axis=0, ddof=1)
            error = max(error, np.max(scatter / np.maximum(spread, 1e-6)) / np.sqrt(_REPLICATES))

    by_count = pd.DataFrame({"clusters": counts, "probability": chances.mean(axis=0)})
    table = Table("n_clusters", "Number of clusters", by_count.groupby("clusters").sum())
    method = "a sum over partitions" + " and quadrature" * isinstance(prior, Prior)
    method += ", estimated by importance sampling of the base measure" * bool(learned)
    evidence = Evidence(float(log_evidence), se, method, "the rows in their order")
    return Exact(
        mean=mean, sd=sd, evidence=evidence, method=method, error=float(error), tables=(table,)
    )
