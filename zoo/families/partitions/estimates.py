"""What many draws of a partition come to: one best partition, and who is with whom.

Throughout, `z` is (draws, rows) unless it is said to be one draw, and holds each row's component.
A partition, `labels` or `best`, is (rows,), and numbers its clusters from 0 with no gaps.
"""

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
_LEAST_SHARE = 0.01
_LEAST_ROWS = 3
_ENOUGH_ROWS = 5
"""So many are needed, unless the table or its typical cluster is small."""
_MAX_LABELS_COMPARED = 4_000_000
_MIN_DRAWS = 32
_MAX_DRAWS = 250
_STARTS = 6
_MAX_PASSES = 10


def overlaps(z: np.ndarray, best: np.ndarray, components: int) -> np.ndarray:
    """Return how many rows each component of one draw shares with each cluster of `best`.

    The table is (components, clusters).
    """
    clusters = best.max() + 1
    counts = np.bincount(z.astype(int) * clusters + best, minlength=components * clusters)
    return counts.reshape(-1, clusters)


@njit(cache=True, error_model="numpy")
def _place_of_least(values: np.ndarray) -> int:
    """NumPy's `argmin` is slow to compile."""
    least = 0
    for place in range(len(values)):
        if values[place] < values[least]:
            least = place
    return least


@njit(cache=True, error_model="numpy")
def _move_rows(  # noqa: C901
    labels: np.ndarray, by_row: np.ndarray, growth: np.ndarray, shared: np.ndarray
) -> None:
    """Move rows one by one, in place, while that lowers the loss.

    `by_row` is the transpose of z, and `growth[n]` is (n + 1) log(n + 1) - n log n. `shared`
    holds zeros, in which the `overlaps` of each draw are counted.
    """
    draws, _, clusters = shared.shape
    sizes = np.zeros(clusters, np.int64)
    costs = np.empty(clusters)
    for row in range(len(labels)):
        sizes[labels[row]] += 1
        for draw in range(draws):
            shared[draw, by_row[row, draw], labels[row]] += 1
    for _ in range(_MAX_PASSES):
        moved = False
        for row in range(len(labels)):
            old = labels[row]
            sizes[old] -= 1
            for k in range(clusters):
                costs[k] = growth[sizes[k]] * (draws / 2)
            for draw in range(draws):
                shared[draw, by_row[row, draw], old] -= 1
                for k in range(clusters):
                    costs[k] -= growth[shared[draw, by_row[row, draw], k]]
            cheapest = _place_of_least(costs)
            if costs[cheapest] < costs[old] - 1e-9:
                labels[row] = cheapest
                moved = True
            sizes[labels[row]] += 1
            for draw in range(draws):
                shared[draw, by_row[row, draw], labels[row]] += 1
        if not moved:
            return


def _improve(labels: np.ndarray, by_row: np.ndarray, growth: np.ndarray) -> None:
    clusters = labels.max() + 4  # with room for a few new ones
    shared = np.zeros((by_row.shape[1], int(by_row.max()) + 1, clusters), np.int32)
    _move_rows(labels, by_row, growth, shared)


def _without_gaps(labels: np.ndarray) -> np.ndarray:
    return np.unique(labels, return_inverse=True)[1]


def _tables(labels: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Return `overlaps` for every draw: (draws, components, clusters)."""
    components = int(z.max()) + 1
    return np.array([overlaps(draw, labels, components) for draw in z])


def _loss(tables: np.ndarray) -> float:
    """Return rows times the expected VI, less a term that is the same for every candidate."""
    sizes = tables[0].sum(axis=0)
    return xlogy(sizes, sizes).sum() - 2 * xlogy(tables, tables).sum() / len(tables)


def _merged(labels: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Join clusters while that lowers the loss, which moving single rows cannot always do."""
    labels = _without_gaps(labels)
    tables = _tables(labels, z)

    def gain(first: int, second: int) -> float:
        joined = tables[..., [first]] + tables[..., [second]]
        return _loss(tables[..., [first, second]]) - _loss(joined)

    gains = {pair: gain(*pair) for pair in combinations(range(tables.shape[2]), 2)}
    while gains and max(gains.values()) > 1e-9:
        host, guest = max(gains, key=gains.__getitem__)
        tables[..., host] += tables[..., guest]
        labels[labels == guest] = host
        gains = {
            pair: gain(*pair) if host in pair else before
            for pair, before in gains.items()
            if guest not in pair
        }
    return labels


def best_partition(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the partition with the least expected variation of information (VI) from the draws.

    The search is greedy, and starts from several of the draws.

    Returns
    -------
    best : (rows,) int
        Each row's cluster, the largest first.
    certainty : (rows,)
        The average share of a row's companions in a draw that are its companions in `best` too.
    """
    z = np.array([_without_gaps(draw) for draw in _thinned(z)])
    by_row = z.T.copy()
    sizes = np.arange(z.shape[1] + 2.0)
    growth = np.diff(xlogy(sizes, sizes))
    candidates = []
    for start in evenly_spaced(len(z), _STARTS):
        labels = z[start].copy()
        _improve(labels, by_row, growth)
        labels = _merged(labels, z)
        _improve(labels, by_row, growth)
        candidates.append(labels)
    best = min(candidates, key=lambda labels: _loss(_tables(labels, z)))
    return _with_certainty(best, z)


def _shared_homes(labels: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Say, by draw and two clusters, if the second is larger and mostly in the same component."""
    homes = _tables(labels, z).argmax(axis=1)
    return np.tril(homes[:, :, None] == homes[:, None], -1)


def support(labels: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Return each cluster's probability of standing apart from all the larger ones before it."""
    return 1 - _shared_homes(labels, _thinned(z)).any(axis=2).mean(axis=0)


def supported_partition(
    labels: np.ndarray, z: np.ndarray, least: float = MIN_SUPPORT
) -> tuple[np.ndarray, np.ndarray]:
    """Return what `best_partition` did, having joined each doubtful cluster to its usual partner.

    A split that is barely more probable than not lowers the expected loss, but on one normal
    group of a few dozen rows, noise alone gives such a split once in ten or twenty data sets.
    """
    z = _thinned(z)
    while (probabilities := support(labels, z)).min() < least:
        weakest = probabilities.argmin()
        partner = _shared_homes(labels, z)[:, weakest].sum(axis=0).argmax()
        labels = _by_size(np.where(labels == weakest, partner, labels))
    return _with_certainty(labels, z)


def _thinned(z: np.ndarray) -> np.ndarray:
    """Return as many of the draws as it is quick to compare a partition with."""
    most = np.clip(_MAX_LABELS_COMPARED / z.shape[1], _MIN_DRAWS, _MAX_DRAWS)
    return z[evenly_spaced(len(z), int(most))]


def _by_size(labels: np.ndarray) -> np.ndarray:
    """Renumber the clusters, the largest first, and equal ones by their first rows."""
    _, first_rows, labels, sizes = np.unique(
        labels, return_index=True, return_inverse=True, return_counts=True
    )
    return np.argsort(np.lexsort((first_rows, -sizes)))[labels]


def _with_certainty(best: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    best = _by_size(best)
    is_alone = np.bincount(best)[best] == 1
    certainty = np.zeros(len(best))
    for draw, table in zip(z, _tables(best, z), strict=True):
        companions = table.sum(axis=1)[draw] - 1
        share = (table[draw, best] - 1) / np.maximum(companions, 1)
        # A row with no companions in the draw agrees with `best` only if it has none there.
        certainty += np.where(companions, share, is_alone)
    return best, certainty / len(z)


def is_sizeable(sizes: np.ndarray) -> np.ndarray:
    """Say which of the clusters of these sizes are more than a few stray rows."""
    typical = (sizes**2).sum() / sizes.sum()
    least_rows = max(min(sizes.sum() / 30, typical / 2, _ENOUGH_ROWS), _LEAST_ROWS)
    return sizes >= min(max(least_rows, _LEAST_SHARE * typical), sizes.max())


def sizeable_counts(z: np.ndarray) -> np.ndarray:
    """Return how many sizeable clusters each draw has."""
    return np.array([np.count_nonzero(is_sizeable(np.bincount(draw))) for draw in z])


def likeliest_partition(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return what `best_partition` does, keeping every split that is more probable than not.

    The variation of information alone would drop a probable split if many rows are near its edge.
    So the search is among the draws that have the likeliest number of sizeable clusters.
    """
    counts = sizeable_counts(z)
    labels, _ = best_partition(z[counts == np.bincount(counts).argmax()])
    return supported_partition(labels, z, 0.5)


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
    """Return what share of each component of a draw stands for each cluster.

    They are paired off, and a component that is left over joins the cluster that holds most of
    its rows. A cluster that is left over takes its part of the component that holds most of it.

    Parameters
    ----------
    table : (components, clusters) int
        What `overlaps` returns.

    Returns
    -------
    (components, clusters)
        An occupied component's shares sum to 1, and an empty one's are 0.
    """
    occupied = np.flatnonzero(table.any(axis=1))
    owners = table[occupied].argmax(axis=1)
    components, clusters = linear_sum_assignment(table[occupied], maximize=True)
    share_rows = table[occupied[components], clusters] > 0
    owners[components[share_rows]] = clusters[share_rows]
    shares = np.zeros(table.shape)
    shares[occupied, owners] = 1
    for cluster in np.flatnonzero(~shares.any(axis=0)):
        home = table[:, cluster].argmax()
        shares[home, cluster] = table[home, cluster] / table[home].sum()
        shares[home, owners[np.searchsorted(occupied, home)]] -= shares[home, cluster]
    return shares


def modal_partition(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return what `best_partition` does, for a finite mixture: each row's likeliest component.

    The variation of information would join components that overlap, though they were asked for.
    """
    z = _thinned(z).astype(int)
    best = _without_gaps(max(z, key=lambda draw: len(np.unique(draw))))
    for _ in range(_MAX_PASSES):
        votes = np.zeros((len(best), best.max() + 1))
        for draw in z:
            votes += matched(overlaps(draw, best, draw.max() + 1))[draw]
        before = best
        best = _without_gaps(votes.argmax(axis=1))
        if np.array_equal(best, before):
            break
    return _with_certainty(best, z)


def adjusted_rand_index(table: np.ndarray) -> float:
    """Return the agreement in two partitions' cross-table: 1 if the same, about 0 if unrelated."""
    # How many pairs of rows are together in both partitions, and in each.
    both = comb(table, 2).sum()
    first = comb(table.sum(axis=0), 2).sum()
    second = comb(table.sum(axis=1), 2).sum()
    if both == first == second:
        return 1.0
    expected = first * second / comb(table.sum(), 2)
    return float((both - expected) / ((first + second) / 2 - expected))
