"""Dirichlet-multinomial regression, at a cost that does not grow with the counts.

Shares do not change when a row of coefficients is shifted. The chain works with rows that are free
to shift, under which the categories' priors are independent, and draws are centred afterwards.
"""

import math
from collections.abc import Sequence

import numpy as np
from numba import njit
from scipy import sparse

from zoo.contract import Kernel, State
from zoo.contract.unconverted import wrapped
from zoo.families.regression.sampler import Regression, curvature_of, with_intercept
from zoo.families.regression.scales import Held, Shrinkage
from zoo.numerics.dirichlet import above_zero, log_multichoose
from zoo.numerics.hyperprior import log_hyperprior
from zoo.numerics.slice import slice_update
from zoo.numerics.variates import dirichlet_draws, log_gamma_draws
from zoo.priors import Prior, Priors
from zoo.readers.covariates.design import Design

_MULTIPLIED, _SUMMED = 10, 4  # counts up to these are taken term by term
_SMALLEST, _LARGEST, _HUGE_COUNT = 1e-290, 1e25, 1e6


@njit(cache=True, error_model="numpy")
def _log_rising(x: np.ndarray, counts: np.ndarray, factor: float) -> float:
    """Return the sum of log(a (a + 1) ... (a + n - 1)) for a = factor * x, up to a constant."""
    total, product = 0.0, 1.0
    for at in range(len(x)):
        a, n = max(factor * x[at], _SMALLEST), counts[at]
        if n > _HUGE_COUNT:  # less log n!, which would swamp the digits that matter
            total += log_multichoose(math.log(a), n)
            continue
        if a > _LARGEST:
            total += n * math.log(a)
            continue
        own = a
        for step in range(1, int(min(n, _MULTIPLIED))):
            own *= a + step
        if n > _MULTIPLIED:  # Stirling's series, in a form that is accurate for a huge a
            low, high = a + _MULTIPLIED, a + n
            rest, u, v = n - _MULTIPLIED, 1 / low, 1 / high
            total += (low - 0.5) * math.log1p(rest * u) + rest * (math.log(high) - 1)
            total += (v - u) / 12 - (v**3 - u**3) / 360 + (v**5 - u**5) / 1260
        if 1e-150 < product * own < 1e150:
            product *= own
        else:
            total, product = total + math.log(product) + math.log(own), 1.0
    return total + math.log(product)


@njit(cache=True, error_model="numpy", fastmath=True)
def _slopes(shares: np.ndarray, places: np.ndarray, counts: np.ndarray, alpha: float) -> np.ndarray:
    """Return the sum of a (digamma(a + n) - digamma(a)) in each cell of `shares`, to 4 digits."""
    found = np.zeros(len(shares))
    for at in range(len(places)):
        a, n, total = alpha * shares[places[at]], counts[at], 0.0
        for step in range(1, int(min(n, _SUMMED))):
            total += 1 / (a + step)
        if n > _SUMMED:
            u, v = 1 / (a + _SUMMED - 0.5), 1 / (a + n - 0.5)
            total += math.log1p((n - _SUMMED) * u) + (v * v - u * u) / 24
        found[places[at]] += 1 + a * total
    return found


@njit(cache=True)
def _log_alpha_density(log_alpha: float, context: tuple) -> float:
    prior, shares, counts, sizes = context
    alpha = math.exp(min(log_alpha, 700.0))
    total = _log_rising(shares, counts, alpha) - _log_rising(np.ones(len(sizes)), sizes, alpha)
    return total + log_hyperprior(log_alpha, prior) if alpha > _SMALLEST else -np.inf


@njit(cache=True)
def _drawn_alpha(alpha: float, context: tuple, rng: np.random.Generator) -> float:
    return math.exp(slice_update(_log_alpha_density, context, math.log(alpha), 1.0, rng))


class _Likelihood:
    """At one alpha. The intercepts are logs of the gamma variables that make a Dirichlet."""

    def __init__(self, kernel: "RegressionKernel", alpha: float, beta_prior: np.ndarray):
        self.kernel, self.alpha, self.beta_prior = kernel, alpha, beta_prior
        # A count tells its own size when alpha is large, and only that it is there when small.
        weight = (alpha / (alpha + kernel.sizes))[kernel.rows]
        cells = weight * kernel.counts + 0.8 * (1 - weight)
        information = np.bincount(kernel.places, cells, len(kernel.matrix) * len(beta_prior))
        self.curvature = curvature_of(kernel.matrix, information.reshape(len(beta_prior), -1).T)
        self.curvature[:, 0, 0] += beta_prior

    def log_density(self, coefficients: np.ndarray) -> float:
        shares = self.kernel.shares(coefficients).ravel()[self.kernel.places]
        prior = self.beta_prior @ coefficients[0] - np.exp(coefficients[0]).sum()
        return _log_rising(shares, self.kernel.counts, self.alpha) + prior

    def gradient(self, coefficients: np.ndarray) -> np.ndarray:
        kernel, shares = self.kernel, self.kernel.shares(coefficients)
        slopes = _slopes(shares.ravel(), kernel.places, kernel.counts, self.alpha)
        slopes = slopes.reshape(shares.shape)
        found = (slopes @ kernel.matrix - shares @ (kernel.matrix * slopes.sum(axis=0)[:, None])).T
        found[0] += self.beta_prior - np.exp(coefficients[0])
        return found


class RegressionKernel(Kernel):
    def __init__(
        self,
        table: sparse.csr_array,
        design: Design,
        priors: Priors,
        freedom: float,
        keeps_theta: bool,
    ):
        cells = table.tocoo()
        order = np.argsort(cells.data, kind="stable")  # so that the loops' branches are foreseen
        self.rows, self.counts = cells.row[order], cells.data[order].astype(float)
        self.places = cells.col[order].astype(int) * len(design.matrix) + design.row_of[self.rows]
        self.sizes, self.categories = table.sum(axis=1).astype(float), table.shape[1]
        self.matrix, self.row_of = with_intercept(design.matrix), design.row_of
        self.shrinkage = Shrinkage(
            design.term_of, wrapped(priors["effect_scale"]).compiled, freedom
        )
        self.terms, self.alpha_prior = len(design.terms), wrapped(priors["alpha"]).compiled
        self.handed = {k: v for k, v in priors.items() if not isinstance(v, Prior)}
        self.table = table.toarray() if keeps_theta else None
        self.totals = table.sum(axis=0)
        self.record_dims = {"theta": ("group", "category")} if keeps_theta else {}

    def shares(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the expected shares, by category and distinct row of covariates."""
        logs = coefficients.T @ self.matrix.T
        logs -= logs.max(axis=0)
        shares = np.exp(logs, out=logs)
        return np.multiply(shares, 1 / shares.sum(axis=0), out=shares)

    def start(self, rng: np.random.Generator, chain: int) -> State:
        rough = np.log(self.totals + 1.0) + rng.normal(0, 0.3, self.categories)
        return {
            "alpha": np.array(rng.lognormal(2, 1)),
            "effect_scale": rng.uniform(0.05, 0.5, self.terms),
            "log_beta": rough - np.logaddexp.reduce(rough),
            "standard": rng.normal(0, 0.3, (len(self.shrinkage.term_of), self.categories)),
        } | self.handed

    def _coefficients(self, state: State) -> np.ndarray:
        slopes = self.shrinkage.slopes(state)
        return np.vstack([state["log_beta"], slopes - slopes.mean(axis=1, keepdims=True)])

    def condition(self, state: State, variables: State, rng: np.random.Generator) -> None:
        state |= {"alpha": np.array(variables["alpha"])} if "alpha" in variables else {}
        state |= self.shrinkage.state_of(state | variables)
        state["log_beta"] = np.log(variables["beta"])

    def _step(self, state: State, rng: np.random.Generator, held: Held | None = None) -> Regression:
        shrinkage, coefficients = self.shrinkage, self._coefficients(state)
        scales, local = shrinkage.scales(state), shrinkage.local(state)
        beta_prior = state["beta_prior"] * np.ones(self.categories)
        if self.alpha_prior.is_learned:
            shares = self.shares(coefficients).ravel()[self.places]
            context = self.alpha_prior, shares, self.counts, self.sizes[self.sizes > 0]
            state["alpha"] = np.array(_drawn_alpha(float(state["alpha"]), context, rng))
        # The data say nothing of a shift in any row, so each is drawn from its prior.
        coefficients[0] += log_gamma_draws(rng, beta_prior.sum())
        precisions = shrinkage.precisions(scales, local, held)
        totals = precisions.sum(axis=1)
        centres = np.vecdot(precisions, coefficients[1:]) / totals
        coefficients[1:] -= rng.normal(centres, totals**-0.5)[:, None]
        likelihood = _Likelihood(self, state["alpha"].item(), beta_prior)
        regression = Regression(shrinkage, likelihood, coefficients, scales, local, held)
        regression.update(rng)
        state["log_beta"] = coefficients[0] - np.logaddexp.reduce(coefficients[0])
        shrinkage.keep(state, coefficients[1:], scales, local)
        return regression

    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        for _ in range(sweeps):
            self._step(state, rng)

    def step_at(self, state: State, held: Held, rng: np.random.Generator) -> float:
        self.shrinkage.hold(state, held)
        return self._step(state, rng, held).evidence_slope(held)

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        return self.shrinkage.variables(state) | {
            "alpha": state["alpha"],
            "beta": above_zero(np.exp(state["log_beta"])),
            "coefficient": self._coefficients(state)[1:],
        }

    def record(self, state: State, rng: np.random.Generator) -> State:
        if self.table is None:
            return {}
        prior_counts = state["alpha"] * self.shares(self._coefficients(state)).T[self.row_of]
        return {"theta": dirichlet_draws(rng, prior_counts + self.table)}
