"""The kinds' parameters: from the graph's form to the kernel's and back, and from their prior."""

import numpy as np

from zoo.numerics.dirichlet import above_zero
from zoo.numerics.variates import log_gamma_draws
from zoo.priors import Prior


def log_weights(v: np.ndarray) -> np.ndarray:
    """Return the log weights, (..., kinds), from the stick's breaks, (..., kinds - 1)."""
    zero = np.zeros((*v.shape[:-1], 1))
    with np.errstate(divide="ignore"):
        log_breaks = np.concatenate([np.log(v), zero], axis=-1)
        log_unbroken = np.concatenate([zero, np.log1p(-v).cumsum(axis=-1)], axis=-1)
    return log_breaks + log_unbroken


def by_category(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Repeat each feature's value for its categories: (..., features) to (..., categories)."""
    return values.repeat(starts[1:] - starts[:-1], axis=-1)


def log_concentrations(alpha: np.ndarray, beta: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return log(alpha * beta), in the shape of beta.

    Parameters
    ----------
    alpha : (..., features)
        With one feature, it may lack the last axis.
    beta : (..., categories)
        Each feature's part sums to 1.
    """
    log_alpha = np.log(alpha).reshape(*beta.shape[:-1], -1)
    return by_category(log_alpha, starts) + np.log(beta)


def log_alphas(log_a: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return log alpha, (..., features), from log(alpha * beta), (..., categories)."""
    return np.logaddexp.reduceat(log_a, starts[:-1], axis=-1)


def log_betas(log_a: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return log beta from log(alpha * beta), both (..., categories)."""
    return log_a - by_category(log_alphas(log_a, starts), starts)


def draw_simplexes(counts: np.ndarray, starts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a Dirichlet draw for each row and feature of `counts`, (rows, categories)."""
    logs = log_gamma_draws(rng, counts)
    logs -= by_category(np.maximum.reduceat(logs, starts[:-1], axis=-1), starts)
    weights = np.exp(logs)
    return above_zero(weights / by_category(np.add.reduceat(weights, starts[:-1], axis=-1), starts))


def draw_log_alphas(prior: Prior, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Return the logs of draws from a prior of alpha.

    Where the coefficients of its `CompiledPrior` show a standard form, the log is drawn directly,
    since alpha itself can underflow.
    """
    form = prior.compiled
    if form.rate and not (form.precision or form.cauchy):  # a power of alpha is gamma
        logs = log_gamma_draws(rng, np.full(shape, form.power / form.exponent))
        return (logs - np.log(form.rate)) / form.exponent
    if form.precision and not (form.rate or form.cauchy):  # log alpha is normal
        return rng.normal(form.centre + form.power / form.precision, form.precision**-0.5, shape)
    if form.cauchy == form.power == 1 and not (form.rate or form.precision):  # half-Cauchy
        return form.centre + np.log(abs(rng.standard_cauchy(shape)))
    return np.log(prior.draw(rng, shape))
