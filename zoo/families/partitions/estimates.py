"""What many draws of a partition come to: one best partition, and who is with whom."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numba import njit
from scipy.optimize import linear_sum_assignment
from scipy.special import comb, entr, xlogy

from zoo.numerics.draws import evenly_spaced

MAX_ROWS_IN_PAIRS = 15
"""The reach of the sums over partitions, within which a fit records who is together."""
MIN_SUPPORT = 0.9
"""How probable it must be that a cluster stands apart, for it to be reported as one."""
_LEAST_SHARE = 0.02
_LEAST_ROWS = 3
_MAX_LABELS_COMPARED = 4_000_000
_MIN_DRAWS, _MAX_DRAWS, _STARTS, _MAX_PASSES = 32, 500, 6, 10


def overlaps(z: np.ndarray, best: np.ndarray, components: int) -> np.ndarray:
    """Return how many rows each component of one draw shares with each cluster of `best`."""
    width = best.max() + 1
    return np.bincount(z.astype(int) * width + best, minlength=components * width).reshape(
        -1, width
    )


@njit(cache=True)
def _improve(labels: np.ndarray, draws: np.ndarray, growth: np.ndarray) -> None:
    """Move rows one by one while that lowers the loss. `draws` is by row and draw."""
    count, room = draws.shape[1], labels.max() + 4
    shared, sizes = np.zeros((count, draws.max() + 1, room), np.int32), np.zeros(room, np.int64)
    for row in range(len(labels)):
        sizes[labels[row]] += 1
        for draw in range(count):
            shared[draw, draws[row, draw], labels[row]] += 1
    for _ in range(_MAX_PASSES):
        moved = False
        for row in range(len(labels)):
            old = labels[row]
            sizes[old] -= 1
            costs = growth[sizes] * (count / 2)
            for draw in range(count):
                shared[draw, draws[row, draw], old] -= 1
                for k in range(room):
                    costs[k] -= growth[shared[draw, draws[row, draw], k]]
            if costs.min() < costs[old] - 1e-9:
                labels[row], moved = costs.argmin(), True
            sizes[labels[row]] += 1
            for draw in range(count):
                shared[draw, draws[row, draw], labels[row]] += 1
        if not moved:
            return


def _tables(labels: np.ndarray, draws: np.ndarray) -> np.ndarray:
    components = int(draws.max()) + 1
    return np.array([overlaps(z, labels, components) for z in draws])


def _loss(tables: np.ndarray) -> float:
    """Return rows times the expected VI, less a term that is the same for every candidate."""
    sizes = tables[0].sum(axis=0)
    return xlogy(sizes, sizes).sum() - 2 * xlogy(tables, tables).sum() / len(tables)


def _merged(labels: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Join clusters while that lowers the loss, which moving single rows cannot always do."""
    labels = np.unique(labels, return_inverse=True)[1]
    tables = _tables(labels, draws)

    def gain(a: int, b: int) -> float:
        return _loss(tables[..., [a, b]]) - _loss(tables[..., [a]] + tables[..., [b]])

    gains = {pair: gain(*pair) for pair in combinations(range(tables.shape[2]), 2)}
    while gains and max(gains.values()) > 1e-9:
        kept, gone = max(gains, key=gains.__getitem__)
        tables[..., kept] += tables[..., gone]
        labels[labels == gone] = kept
        gains = {p: gain(*p) if kept in p else old for p, old in gains.items() if gone not in p}
    return labels


def best_partition(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, from draws by row, each row's cluster, largest first from 0, and its certainty.

    The search for the least expected variation of information (VI) is greedy, from several of the
    draws. A row's certainty is the average share of its companions in a draw that are its
    companions in the best partition too.
    """
    rows = z.shape[1]
    draws = np.array([np.unique(z[at], return_inverse=True)[1] for at in _compared(z)])
    by_row, growth = draws.T.copy(), np.diff(xlogy(*[np.arange(rows + 2.0)] * 2))
    candidates = []
    for start in evenly_spaced(len(draws), _STARTS):
        labels = draws[start].copy()
        _improve(labels, by_row, growth)
        labels = _merged(labels, draws)
        _improve(labels, by_row, growth)
        candidates.append(labels)
    best = min(candidates, key=lambda labels: _loss(_tables(labels, draws)))
    return _with_certainty(best, draws)


def _shared_homes(labels: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Say, by draw and two clusters, if the second is larger and mostly in the same component."""
    homes = _tables(labels, draws).argmax(axis=1)
    return np.tril(homes[:, :, None] == homes[:, None], -1)


def support(labels: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Return the chance that each cluster, largest first, stands apart from all larger ones."""
    return 1 - _shared_homes(labels, z[_compared(z)]).any(axis=2).mean(axis=0)


def supported_partition(labels: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return what `best_partition` did, having joined each doubtful cluster to its usual partner.

    A split that is barely more probable than not lowers the expected loss, but on one normal
    group of a few dozen rows chance alone gives such a split once in ten or twenty data sets.
    """
    draws = z[_compared(z)]
    while (chances := support(labels, draws)).min() < MIN_SUPPORT:
        weakest = chances.argmin()
        partner = _shared_homes(labels, draws)[:, weakest].sum(axis=0).argmax()
        labels = _by_size(np.where(labels == weakest, partner, labels))
    return _with_certainty(labels, draws)


def _compared(z: np.ndarray) -> np.ndarray:
    most = np.clip(_MAX_LABELS_COMPARED / z.shape[1], _MIN_DRAWS, _MAX_DRAWS)
    return evenly_spaced(len(z), int(most))


def _by_size(labels: np.ndarray) -> np.ndarray:
    _, first, labels, sizes = np.unique(
        labels, return_index=True, return_inverse=True, return_counts=True
    )
    return np.argsort(np.lexsort((first, -sizes)))[labels]


def _with_certainty(best: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    best = _by_size(best)
    certainty, alone = np.zeros(len(best)), np.bincount(best)[best] == 1
    for draw, table in zip(draws, _tables(best, draws), strict=True):
        companions = table.sum(axis=1)[draw] - 1
        certainty += np.where(
            companions, (table[draw, best] - 1) / np.maximum(companions, 1), alone
        )
    return best, certainty / len(draws)


def is_sizeable(sizes: np.ndarray) -> np.ndarray:
    """Say which of the clusters of these sizes are more than a few stray rows."""
    typical = (sizes**2).sum() / sizes.sum()
    return sizes >= min(max(_LEAST_ROWS, _LEAST_SHARE * typical), sizes.max())


def pair_labels(rows: Sequence[str]) -> list[str]:
    """Return the coordinate of `together`. It is empty beyond `MAX_ROWS_IN_PAIRS` rows."""
    if len(rows) > MAX_ROWS_IN_PAIRS:
        return []
    return [f"{first}, {second}" for first, second in combinations(rows, 2)]


def label_free(z: np.ndarray, components: int, count_name: str) -> dict[str, np.ndarray]:
    """Return what a kernel records of one draw of a partition.

    Parameters
    ----------
    z : (rows,) int
        Each row's component, by its position along the stick.
    components
        The truncation.
    count_name
        The name for the number of occupied components, such as `n_clusters`.

    Returns
    -------
    dict
        That number, the `entropy` of the sizes, and `last_used`: 1 if the last component holds
        rows. With few rows there is also `together`, which is 1 for each pair in one component,
        in the order of `pair_labels`.
    """
    sizes = np.bincount(z)
    record = {
        count_name: np.count_nonzero(sizes),
        "entropy": entr(np.sort(sizes[sizes > 0]) / len(z)).sum(),
        "last_used": np.int8(len(sizes) == components),
    }
    if 1 < len(z) <= MAX_ROWS_IN_PAIRS:
        record["together"] = np.equal.outer(z, z)[np.triu_indices(len(z), 1)].astype(np.int8)
    return {name: np.asarray(value) for name, value in record.items()}


def co_clustering(z: np.ndarray) -> np.ndarray:
    """Return, for every two rows, the share of draws that put them together."""
    times = np.zeros((z.shape[1], z.shape[1]), np.float32)
    for draw in z:
        times += draw[:, None] == draw
    return times / len(z)


def matched(table: np.ndarray) -> np.ndarray:
    """Return what share of each component of a draw stands for each cluster, given `overlaps`.

    They are paired off, and a component that is left over joins the cluster that holds most of
    its rows. A cluster that is left over takes its part of the component that holds most of it.
    """
    shares, used = np.zeros(table.shape), np.flatnonzero(table.any(axis=1))
    owners = table[used].argmax(axis=1)
    components, clusters = linear_sum_assignment(table[used], maximize=True)
    sharing = table[used[components], clusters] > 0
    owners[components[sharing]] = clusters[sharing]
    shares[used, owners] = 1
    for cluster in np.flatnonzero(~shares.any(axis=0)):
        k = table[:, cluster].argmax()
        shares[k, cluster] = table[k, cluster] / table[k].sum()
        shares[k, owners[np.searchsorted(used, k)]] -= shares[k, cluster]
    return shares


def modal_partition(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return what `best_partition` does, for a finite mixture: each row's likeliest component.

    The variation of information would join components that overlap, though they were asked for.
    """
    draws = z[_compared(z)].astype(int)
    best = np.unique(max(draws, key=lambda each: len(np.unique(each))), return_inverse=True)[1]
    for _ in range(_MAX_PASSES):
        votes = sum(
            (matched(overlaps(each, best, each.max() + 1))[each] for each in draws), np.zeros(())
        )
        best, before = np.unique(votes.argmax(axis=1), return_inverse=True)[1], best
        if np.array_equal(best, before):
            break
    return _with_certainty(best, draws)


def adjusted_rand_index(table: np.ndarray) -> float:
    """Return it from the cross-table of two partitions: 1 if they are the same, 0 by chance."""
    both, first, second = (comb(x, 2).sum() for x in (table, table.sum(axis=0), table.sum(axis=1)))
    if both == first == second:
        return 1.0
    chance = first * second / comb(table.sum(), 2)
    return float((both - chance) / ((first + second) / 2 - chance))
