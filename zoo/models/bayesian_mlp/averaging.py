"""Averaging over weights and architectures, and the tables that report it."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp, softmax

from zoo.blocks.draws import batch_error, batches, evenly_spaced, pooled
from zoo.contract import Evidence, Table
from zoo.data.records.records import Records
from zoo.models.bayesian_mlp.network import Examples, log_probabilities, of_own_class

_ROWS_WATCHED = 6
_DRAWS_AVERAGED = 1000


def target(data: Records) -> tuple[str, tuple[str, ...]]:
    """Its name and its classes."""
    return list(data.levels.items())[-1]


def summarise(examples: Examples, logs: np.ndarray) -> np.ndarray:
    """The log likelihood, then the chance that a few rows get their own class."""
    own = of_own_class(examples, logs)
    watched = np.exp(own[..., evenly_spaced(own.shape[-1], _ROWS_WATCHED)])
    return np.concatenate([own.sum(axis=-1, keepdims=True), watched], axis=-1)


def labelled(
    data: Records, figures: dict[int, np.ndarray], first: tuple[str, ...] = ()
) -> xr.Dataset:
    """Each architecture's summary as named quantities."""
    stacked = np.stack(list(figures.values()), axis=-2)
    rows = [data.rows[row] for row in evenly_spaced(len(data.rows), _ROWS_WATCHED)]
    return xr.Dataset(
        {
            "log_likelihood": ((*first, "hidden"), stacked[..., 0]),
            "own_class": ((*first, "hidden", "row"), stacked[..., 1:]),
        },
        coords={"hidden": list(figures), "row": rows},
    )


def shares(evidences: dict[int, Evidence]) -> np.ndarray:
    return softmax([each.value for each in evidences.values()])


def overall(evidences: dict[int, Evidence]) -> Evidence:
    """With every architecture equally likely beforehand."""
    each = list(evidences.values())
    value = logsumexp([one.value for one in each]) - np.log(len(each))
    se = np.linalg.norm(shares(evidences) * [one.se for one in each])
    return Evidence(float(value), float(se), each[0].method, each[0].of)


def architectures(evidences: dict[int, Evidence]) -> Table:
    weights, errors = shares(evidences), np.array([each.se for each in evidences.values()])
    slopes = np.diag(weights) - np.outer(weights, weights)
    columns = {"log_evidence": list(evidences.values()), "probability": weights}
    frame = pd.DataFrame(columns, pd.Index(evidences, name="hidden"))
    frame["se"] = np.linalg.norm(slopes * errors, axis=1)
    note = "Estimates with standard errors; the architectures are equally likely beforehand."
    return Table("architectures", "Architectures, by hidden units", frame, note)


def class_probabilities(
    examples: Examples, posterior: xr.Dataset, evidences: dict[int, Evidence]
) -> tuple[np.ndarray, np.ndarray]:
    """By row and class, with the Monte Carlo error of the weights and of the evidences together."""
    means, errors = [], []
    for hidden in evidences:
        weights = pooled(posterior[f"weights_{hidden}"])
        weights = weights[evenly_spaced(len(weights), _DRAWS_AVERAGED)]
        runs = [
            np.mean([np.exp(log_probabilities(examples, hidden, w)) for w in weights[run]], axis=0)
            for run in batches(len(weights))
        ]
        means.append(np.mean(runs, axis=0))
        errors.append(batch_error(run - means[-1] for run in runs))
    weights = shares(evidences)[:, None, None]
    mean = (weights * means).sum(axis=0)
    from_evidence = (means - mean) * np.array([e.se for e in evidences.values()])[:, None, None]
    return mean, np.sqrt((weights**2 * (np.square(errors) + from_evidence**2)).sum(axis=0))
