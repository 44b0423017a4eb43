"""The space in which valleys are sought, and each component as a normal there.

A rating or a count is a coordinate, and so is the 0 or 1 that says whether a row has a category.
Each such value is spread over its step, so that two neighbouring values have no gap between them.

With many columns, a loose group's density is everywhere below a tight one's tail, and it has no
peak of its own. So the columns are projected on Fisher's discriminants of the pieces.
"""

from typing import NamedTuple

import numpy as np
import xarray as xr

from zoo.families.mixtures.cases import MixtureCases
from zoo.families.mixtures.components import DIMS, Components
from zoo.families.partitions.estimates import overlaps
from zoo.numerics.draws import pooled
from zoo.numerics.small_matrices import cholesky, lower_inverse

_FEWEST_DIRECTIONS = 2
_SDS_APART = 2.5
"""A direction is kept if two pieces lie this far apart along it, in sds within a component."""
_ROWS_THAT_COUNT_IN_FULL = 30


class Normals(NamedTuple):
    """The occupied components of all the draws, end to end.

    Attributes
    ----------
    starts : (draws + 1,) int
        Where each draw's components begin.
    sizes : (components,) int
        How many rows each holds.
    means : (components, directions)
    precisions : (components, directions, directions)
    log_heights : (components,)
        Each one's own density at its mean, times its size, up to a constant.
    """

    starts: np.ndarray
    sizes: np.ndarray
    means: np.ndarray
    precisions: np.ndarray
    log_heights: np.ndarray


def normals(data: MixtureCases, kept: xr.Dataset, sizes: np.ndarray) -> Normals:
    """Return the occupied components of a fit's whole draws, as normals.

    Parameters
    ----------
    data, kept
        The table, and its whole draws with each row's `piece`.
    sizes : (draws, components) int
        How many rows each component holds, with the chains end to end.
    """
    draws, places = np.nonzero(sizes)
    sizes = sizes[draws, places]
    components = _stacked(kept, draws, places)
    means, covariances, variances = _moments(data, components)

    pieces = kept["piece"].values
    z = pooled(kept["z"])
    shared = [overlaps(draw, pieces, kept.sizes["component"]) for draw in z]
    rows_in_pieces = np.concatenate([table[table.any(axis=1)] for table in shared])
    piece_means = (rows_in_pieces / rows_in_pieces.sum(axis=0)).T @ means
    directions = _discriminants(
        piece_means,
        np.bincount(pieces),
        np.average(covariances, axis=0, weights=sizes) if covariances.size else covariances[0],
        sizes @ variances / sizes.sum(),
    )

    of_measures, of_others = np.split(directions, [covariances.shape[1]])
    projected = of_measures.T @ covariances @ of_measures
    projected += np.einsum("kj,ja,jb->kab", variances, of_others, of_others)
    inverses = lower_inverse(cholesky(projected))
    return Normals(
        starts=np.searchsorted(draws, np.arange(len(z) + 1)),
        sizes=sizes,
        means=(means - means[0]) @ directions,
        precisions=inverses.mT @ inverses,
        log_heights=np.log(sizes) + np.log(np.diagonal(inverses, axis1=1, axis2=2)).sum(axis=1),
    )


def _stacked(kept: xr.Dataset, draws: np.ndarray, places: np.ndarray) -> Components:
    """Return those components of those draws as if they were one draw's, with no weights."""
    chains, draws = np.divmod(draws, kept.sizes["draw"])
    arrays = {"stick_log_odds": np.zeros(len(draws) - 1)}
    for name, dims in DIMS.items():
        index = (chains, draws, places) if "component" in dims else (chains, draws)
        if name not in arrays:
            arrays[name] = kept[name].values[index]
    return Components(arrays)


def _moments(
    data: MixtureCases, components: Components
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the means, the measurements' covariances, and the other coordinates' variances.

    Each has the components on its first axis, and the measurements come first among the means.
    """
    numeric = components.numeric_moments(data)
    measured = data.measurements.places
    stepped = np.setdiff1d(np.arange(len(data.numeric)), measured)
    is_category = np.array([each.column >= len(data.numeric) for each in data.outcomes], bool)
    shares = components.outcome_probabilities(data)[:, is_category]
    means = np.hstack([numeric.means[:, measured], numeric.means[:, stepped], shares])
    # A value that is spread evenly over a step gains a twelfth of its square in variance.
    of_steps = numeric.variances[:, stepped] + data.steps[stepped] ** 2 / 12
    variances = np.hstack([of_steps, shares * (1 - shares) + 1 / 12])
    return means, data.measurements.covariances(components.arrays), variances


def _discriminants(
    means: np.ndarray, sizes: np.ndarray, covariance: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """Return the directions along which pieces lie apart, of shape (coordinate, direction).

    Parameters
    ----------
    means : (pieces, coordinates)
    sizes : (pieces,)
    covariance, variances
        Of the measurements and of the other coordinates, within a typical row's component.
    """
    whitening = lower_inverse(cholesky(covariance[None]))[0].T
    sds = np.sqrt(variances)
    measures, others = np.split(means, [len(covariance)], axis=1)
    whitened = np.hstack([measures @ whitening, others / sds])
    # A small group matters as much as a large one, and only a few stray rows matter less.
    weights = np.minimum(sizes, _ROWS_THAT_COUNT_IN_FULL)
    whitened -= np.average(whitened, axis=0, weights=weights)
    axes = np.linalg.svd(whitened * np.sqrt(weights)[:, None], full_matrices=False).Vh.T
    is_kept = np.ptp(whitened @ axes, axis=0) > _SDS_APART
    is_kept[:_FEWEST_DIRECTIONS] = True
    of_measures, of_others = np.split(axes[:, is_kept], [len(covariance)])
    return np.vstack([whitening @ of_measures, of_others / sds[:, None]])
