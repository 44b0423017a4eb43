"""Averaging over architectures by their evidence. They are equally likely beforehand."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp, softmax

from zoo.families.networks.examples import Examples
from zoo.families.networks.network import log_probabilities
from zoo.findings import Evidence, Table
from zoo.numerics.draws import batch_error, batches, evenly_spaced, pooled

type Evidences = dict[int, Evidence]
"""The log evidence of each architecture, by its number of hidden units."""

_DRAWS_AVERAGED = 1000


def architecture_probabilities(evidences: Evidences) -> np.ndarray:
    """Return the posterior probability of each architecture."""
    return softmax([evidence.value for evidence in evidences.values()])


def _standard_errors(evidences: Evidences) -> np.ndarray:
    return np.array([evidence.se for evidence in evidences.values()])


def overall_evidence(evidences: Evidences) -> Evidence:
    """Return the log of the architectures' mean evidence, with its error by the delta method."""
    estimates = list(evidences.values())
    value = logsumexp([estimate.value for estimate in estimates]) - np.log(len(estimates))
    se = np.linalg.norm(architecture_probabilities(evidences) * _standard_errors(evidences))
    return Evidence(float(value), float(se), estimates[0].method, estimates[0].of)


def architecture_table(evidences: Evidences) -> Table:
    """Return each architecture's evidence and probability, with errors by the delta method."""
    probabilities = architecture_probabilities(evidences)
    jacobian = np.diag(probabilities) - np.outer(probabilities, probabilities)
    columns = {
        "log_evidence": list(evidences.values()),
        "probability": probabilities,
        "se": np.linalg.norm(jacobian * _standard_errors(evidences), axis=1),
    }
    frame = pd.DataFrame(columns, pd.Index(evidences, name="hidden"))
    note = "Estimates with standard errors; the architectures are equally likely beforehand."
    return Table("architectures", "Architectures, by hidden units", frame, note)


def class_probabilities(
    examples: Examples, posterior: xr.Dataset, evidences: Evidences
) -> tuple[np.ndarray, np.ndarray]:
    """Return the posterior predictive probabilities, averaged over weights and architectures.

    Parameters
    ----------
    examples
        The rows to classify.
    posterior
        Holds `weights_H` for each architecture H.
    evidences
        Each architecture's log evidence.

    Returns
    -------
    probabilities, errors : (rows, classes)
        The errors are Monte Carlo errors, of the weights and of the evidences together.
    """
    estimates = [
        _averaged_over_weights(examples, hidden, pooled(posterior[f"weights_{hidden}"]))
        for hidden in evidences
    ]
    means = np.array([mean for mean, _ in estimates])
    from_weights = np.array([error for _, error in estimates])
    shares = architecture_probabilities(evidences)[:, None, None]
    average = (shares * means).sum(axis=0)
    from_evidence = (means - average) * _standard_errors(evidences)[:, None, None]
    return average, np.sqrt((shares**2 * (from_weights**2 + from_evidence**2)).sum(axis=0))


def _averaged_over_weights(
    examples: Examples, hidden: int, draws: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return one architecture's class probabilities, and their Monte Carlo errors."""
    draws = draws[evenly_spaced(len(draws), _DRAWS_AVERAGED)]
    batch_means = []
    for batch in batches(len(draws)):
        by_draw = [np.exp(log_probabilities(examples, hidden, weights)) for weights in draws[batch]]
        batch_means.append(np.mean(by_draw, axis=0))
    mean = np.mean(batch_means, axis=0)
    return mean, batch_error(batch_mean - mean for batch_mean in batch_means)
