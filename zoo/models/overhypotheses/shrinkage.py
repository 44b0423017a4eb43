"""Each group's theta, averaged over weighted values of alpha and beta without drawing it."""

import numpy as np
import xarray as xr

from zoo.data.counts import Counts


def labelled(data: Counts, **by_feature: list[np.ndarray] | list[float]) -> xr.Dataset:
    """Join `alpha` or `log_alpha`, `beta` and `theta`, each given as one entry per feature."""
    joined = xr.Dataset()
    for name, parts in by_feature.items():
        if name.endswith("alpha"):
            joined[name] = ("feature", np.array(parts)) if data.features else parts[0]
        else:
            dims = ("group", "category") if name == "theta" else ("category",)
            joined[name] = dims, np.concatenate(parts, axis=-1)
    labels = {"feature": data.blocks, "group": data.groups, "category": data.categories}
    return joined.assign_coords({dim: list(labels[str(dim)]) for dim in joined.dims})


def theta_mean(
    counts: np.ndarray, alpha: np.ndarray, weights: np.ndarray, beta: np.ndarray
) -> np.ndarray:
    """Return the weighted sum of theta's means, by group and category.

    `beta` is by value of alpha and category. The weights are by value, or by group and value.
    """
    sizes, size_of, own = _proportions(counts, weights)
    pull = _pull(alpha, sizes) * weights
    return own * (weights.sum(axis=-1) - pull.sum(axis=1))[size_of, None] + (pull @ beta)[size_of]


def theta_sd(
    counts: np.ndarray,
    alpha: np.ndarray,
    weights: np.ndarray,
    beta: np.ndarray,
    beta_squared: np.ndarray,
) -> np.ndarray:
    """Worked in the shift from each group's own proportions, or huge counts would swamp it."""
    sizes, size_of, own = _proportions(counts, weights)
    pull = _pull(alpha, sizes)

    def shift(factor: np.ndarray) -> np.ndarray:
        weighted = factor * pull
        return (weighted @ beta)[size_of] - own * weighted.sum(axis=1)[size_of, None]

    def shift_squared(factor: np.ndarray) -> np.ndarray:
        weighted = factor * pull**2
        cross = own * weighted.sum(axis=1)[size_of, None] - 2 * (weighted @ beta)[size_of]
        return (weighted @ beta_squared)[size_of] + own * cross

    # Given alpha and beta, theta has mean m = own + shift and variance m (1 - m) / (alpha + n + 1).
    spread = weights / (alpha + sizes[:, None] + 1)
    variance = own * (1 - own) * spread.sum(axis=1)[size_of, None] + (1 - 2 * own) * shift(spread)
    variance += shift_squared(weights - spread) - shift(weights) ** 2
    return np.sqrt(np.maximum(variance, 0))


def _proportions(counts: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """Groups of one size share their work, unless each has its own weights."""
    sizes, size_of = counts.sum(axis=1), np.arange(len(counts))
    if weights.ndim == 1:
        sizes, size_of = np.unique(sizes, return_inverse=True)
    return sizes, size_of, counts / np.maximum(sizes, 1)[size_of, None]


def _pull(alpha: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """How far a group of each size is drawn towards beta, for each alpha."""
    alpha = np.maximum(alpha, 1e-300)
    return alpha / (alpha + sizes[:, None])
