"""R-hat and effective sample sizes (Vehtari et al. 2021), for many quantities at once.

They equal ArviZ's, which takes a second to import and goes one quantity at a time. Arrays are by
quantity, chain and draw, with at least four draws, and every quantity is finite and varies.
"""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri

_FIRST_LAGS = 8


def _halves(draws: np.ndarray) -> np.ndarray:
    count, chains, length = draws.shape
    middle = np.delete(draws, length // 2, axis=2) if length % 2 else draws
    return middle.reshape(count, 2 * chains, length // 2)


def _autocovariances(centred: np.ndarray, lags: int) -> np.ndarray:
    """Return them by quantity and lag, averaged over the chains."""
    _, chains, length = centred.shape
    if lags <= _FIRST_LAGS:
        sums = [np.vecdot(centred[..., at:], centred[..., : length - at]) for at in range(lags)]
        return np.sum(sums, axis=2).T / (chains * length)
    spectrum = np.fft.rfft(centred, size := 2 ** (2 * length - 1).bit_length())
    power = (spectrum.real**2 + spectrum.imag**2).sum(axis=1)
    return np.fft.irfft(power, size)[:, :lags] / (chains * length)


def _ess(halves: np.ndarray) -> np.ndarray:
    """Geyer's initial monotone sequence. Most sequences end within the first few lags."""
    count, chains, length = halves.shape
    means = halves.mean(axis=2)
    centred, between = halves - means[..., None], means.var(axis=1, ddof=1)
    all_lags, times, rest = 2 * max(1, (length - 1) // 2), np.ones(count), np.arange(count)
    for lags in (min(_FIRST_LAGS, all_lags), all_lags):
        covariances = _autocovariances(centred if len(rest) == count else centred[rest], lags)
        within, total = covariances[:, :1], covariances[:, :1] + between[rest, None]
        rho = 1 - (within * length / (length - 1) - covariances) / np.where(total > 0, total, 1)
        rho[:, 0] = 1
        pairs, rows = rho[:, ::2] + rho[:, 1::2], np.arange(len(rest))
        has_ended = (pairs <= 0).any(axis=1)
        end = np.where(has_ended, (pairs <= 0).argmax(axis=1), lags // 2 - 1)
        summed = np.minimum.accumulate(pairs, axis=1) * (np.arange(lags // 2) < end[:, None])
        last = rho[rows, 2 * end] * ((rho[rows, 2 * end] > 0) | (pairs[rows, end] >= 0))
        found = np.maximum(2 * summed.sum(axis=1) - 1 + last, 1 / np.log10(chains * length))
        times[rest] = np.where(total[:, 0] > 0, found, 1)
        if not len(rest := rest[~has_ended]):
            break
    return chains * length / times


def _r_hat(halves: np.ndarray) -> np.ndarray:
    length, within = halves.shape[2], halves.var(axis=2, ddof=1).mean(axis=1)
    return np.sqrt(halves.mean(axis=2).var(axis=1, ddof=1) / within + (length - 1) / length)


@lru_cache(maxsize=1)
def _normal_scores(size: int) -> np.ndarray:
    """Return the score of each rank and half rank, from the lowest."""
    return ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))


def _rank_normalised(halves: np.ndarray) -> np.ndarray:
    """Equal values share their mean rank."""
    flat = halves.reshape(len(halves), -1)
    scores, found = _normal_scores(flat.shape[1]), np.empty(flat.shape)
    for values, own in zip(flat, found, strict=True):
        ordered = values[order := values.argsort()]
        if (is_step := ordered[1:] != ordered[:-1]).all():
            own[order] = scores[::2]
        else:
            edges = np.flatnonzero(np.concatenate([[True], is_step, [True]]))
            own[order] = np.repeat(scores[edges[:-1] + edges[1:] - 1], np.diff(edges))
    return found.reshape(halves.shape)


def quantiles(ordered: np.ndarray, levels: list[float]) -> np.ndarray:
    """Return NumPy's quantiles of rows that are sorted already, by level and row."""
    places = np.multiply(levels, ordered.shape[1] - 1)
    sides = [ordered[:, int(place) : int(place) + 2] for place in places]
    return np.array([np.quantile(s, p % 1, axis=1) for s, p in zip(sides, places, strict=True)])


def ess_of_mean(draws: np.ndarray) -> np.ndarray:
    """The draws are scaled first, since the squares of tiny probabilities underflow."""
    least, most = draws.min(axis=(1, 2), keepdims=True), draws.max(axis=(1, 2), keepdims=True)
    return _ess(_halves((draws - least) / np.where(most > least, most - least, 1)))


def by_ranks(draws: np.ndarray, ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return bulk ESS, tail ESS and R-hat. `ordered` holds each quantity's draws, sorted."""
    halves, size = _halves(draws), ordered.shape[1]
    tails = [_ess(halves <= edge[:, None, None]) for edge in quantiles(ordered, [0.05, 0.95])]
    normal, r_hat = _rank_normalised(halves), np.full(len(draws), np.nan)
    if draws.shape[1] > 1:
        middle = halves if draws.shape[2] % 2 else ordered[:, None, size // 2 - 1 : size // 2 + 1]
        folded = abs(halves - np.median(middle, axis=(1, 2), keepdims=True))
        r_hat = np.fmax(_r_hat(normal), _r_hat(_rank_normalised(folded)))
    return _ess(normal), np.minimum(*tails), r_hat
