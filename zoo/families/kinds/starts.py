"""Starting points for a chain, and a way to choose between them.

The arguments are named and shaped as in `moves.sweep`.
"""

import numpy as np
from scipy import sparse
from scipy.special import entr, softmax

from zoo.families.kinds.cells import Cells, log_likelihoods
from zoo.families.kinds.proposals import Base, likeliest, weigh
from zoo.families.partitions import sticks


def around_seeds(counts: sparse.csr_array, kinds: int, rng: np.random.Generator) -> np.ndarray:
    """Return z for up to that many kinds, seeded as by k-means++ in Hellinger distance."""
    groups = counts.shape[0]
    roots = (counts / np.maximum(counts.sum(axis=1), 1)[:, None]).tocsr().sqrt()
    z = np.zeros(groups, np.int64)
    nearest = np.full(groups, np.inf)
    for kind in range(min(kinds, groups)):
        # Dividing by exponential draws picks a group in proportion to the numerator.
        seed = np.argmax(nearest.clip(0, 1) ** 2 / rng.standard_exponential(groups))
        distances = 1 - roots @ roots[[seed]].toarray()[0]
        z[distances < nearest] = kind
        nearest = np.minimum(distances, nearest)
    return z


def force_merge(cells: Cells, base: Base, z: np.ndarray, log_a: np.ndarray) -> None:
    """Join, in place, the kind whose groups lose least by it to another."""
    rows = np.arange(len(z))
    kinds = np.unique(z)
    logs = np.array([log_likelihoods(cells, rows, log_a[kind]) for kind in kinds])
    totals = logs @ (z[:, None] == kinds)  # under one kind's parameters, of another's groups
    losses = totals.diagonal() - totals
    np.fill_diagonal(losses, np.inf)
    host, guest = kinds[list(np.unravel_index(losses.argmin(), losses.shape))]
    z[z == guest] = host
    log_a[host] = likeliest(cells, base, rows[z == host], host)


def force_split(
    cells: Cells,
    base: Base,
    counts: sparse.csr_array,
    z: np.ndarray,
    log_a: np.ndarray,
    kind: int,
    rng: np.random.Generator,
) -> None:
    """Cut a kind in two around seeds, in place. Some kind must be empty, to take one part."""
    rows = np.flatnonzero(z == kind)
    empty = np.bincount(z, minlength=len(log_a)).argmin()
    z[rows[around_seeds(counts[rows], 2, rng) == 1]] = empty
    for part in np.unique(z[rows]):
        log_a[part] = likeliest(cells, base, np.flatnonzero(z == part), part)


def log_mass(
    cells: Cells,
    base: Base,
    z: np.ndarray,
    order: np.ndarray,
    log_a: np.ndarray,
    gamma: float,
    rng: np.random.Generator,
) -> float:
    """Return a rough log probability of the mode that a state is in, up to a constant.

    It is the log joint density of z and the counts, plus the entropy of z within the mode.
    """
    rows = np.arange(len(z))
    kinds = np.unique(z)
    sizes = np.bincount(z, minlength=len(order))
    total = sticks.log_prior(sizes, order, gamma, finite=False)
    for kind in kinds:
        total += weigh(cells, base, rows[z == kind], kind, log_a[kind], fresh=False, rng=rng)
    logs = [log_likelihoods(cells, rows, log_a[kind]) for kind in kinds]
    return total + entr(softmax(np.log(sizes[kinds, None]) + logs, axis=0)).sum()
