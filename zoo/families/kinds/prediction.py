"""Predictions for new groups, each apart from the others: its kind, and its next observation."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp, softmax

from zoo.data.counts import Counts
from zoo.families.kinds.cells import Cells
from zoo.families.kinds.parameters import by_category, log_alphas, log_concentrations, log_weights
from zoo.families.kinds.proposals import Base, weigh
from zoo.families.partitions.estimates import overlaps
from zoo.numerics.dirichlet import log_multichoose_each
from zoo.numerics.draws import batch_error, batches, pooled
from zoo.priors import Fixed, Prior

_MIN_EFFECTIVE_DRAWS = 25


class Predictor:
    """Weighs every kind that a new group could be in, over all of a fit's whole draws.

    The *candidates* are the occupied kinds of every draw, followed by one new kind for each draw.

    Parameters
    ----------
    data, whole
        What was fitted, and the whole draws with their best partition.
    alpha_prior
        The prior of a new kind's alpha.

    Attributes
    ----------
    draws, log_weights : (candidates,)
        The draw that each candidate belongs to, and its log weight in that draw's mixture.
    log_a : (occupied, categories)
        The occupied kinds' log(alpha * beta).
    stands_for : (occupied, kinds)
        The share of an occupied kind's groups that is in each kind of the best partition.
    bases
        For each draw, the prior of its new kind.
    """

    def __init__(self, data: Counts, whole: xr.Dataset, alpha_prior: Prior):
        self.starts = data.starts
        z = pooled(whole["z"])
        alpha = pooled(whole["alpha"])
        beta = pooled(whole["beta"])
        logs = log_weights(pooled(whole["v"]))
        tables = np.array([overlaps(labels, whole["kind"].values, logs.shape[1]) for labels in z])
        occupied = tables.any(axis=2)
        self.draws = np.r_[occupied.nonzero()[0], range(len(z))]
        self.log_weights = np.r_[logs[occupied], logsumexp(logs, axis=1, b=~occupied)]
        self.log_a = log_concentrations(alpha[occupied], beta[occupied], self.starts)
        self.stands_for = tables[occupied] / tables[occupied].sum(axis=1, keepdims=True)

        # Under a prior that kernels do not take, a new kind has the alpha of the draw's first
        # empty kind, which is a draw from that prior.
        log_alpha = np.log(alpha[range(len(z)), occupied.argmin(axis=1)]).reshape(len(z), 1, -1)
        if alpha_prior.in_kernels:
            prior = alpha_prior.compiled
            log_alpha = np.zeros_like(log_alpha)
        else:
            prior = Fixed.compiled
        self.bases = [
            Base(prior, np.full(self.starts[-1], beta_prior), start)
            for beta_prior, start in zip(pooled(whole["beta_prior"]), log_alpha, strict=True)
        ]

    def _by_feature(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts[:-1], axis=-1)

    def _weighed(
        self, counts: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each candidate's probability given a group's counts, and its log(alpha * beta)."""
        seen = counts > 0
        totals = self._by_feature(counts).astype(float)
        if_old = log_multichoose_each(self.log_a[:, seen], counts[seen].astype(float)).sum(axis=1)
        if_old -= log_multichoose_each(log_alphas(self.log_a, self.starts), totals).sum(axis=1)

        # Draws from the prior would seldom suit the group, so a new kind is importance-sampled.
        cells = Cells.of(counts[None], self.starts)
        rows = np.zeros(1, np.int64)
        new_log_a = np.zeros((len(self.bases), len(counts)))
        if_new = [
            weigh(cells, base, rows, 0, log_a, fresh=True, rng=rng)
            for base, log_a in zip(self.bases, new_log_a, strict=True)
        ]
        return softmax(self.log_weights + np.r_[if_old, if_new]), np.vstack([self.log_a, new_log_a])

    def _columns(
        self, counts: np.ndarray, probabilities: np.ndarray, log_a: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Return one group's part of the table, given what `_weighed` returned."""
        shapes = np.exp(log_a.clip(-700, 600)) + counts
        totals = by_category(self._by_feature(shapes), self.starts)
        theta = shapes / totals
        mean = probabilities @ theta
        variance = probabilities @ (theta * (1 - theta) / (totals + 1) + (theta - mean) ** 2)
        runs = [
            (run.start <= self.draws) & (self.draws < run.stop) for run in batches(len(self.bases))
        ]
        mcse = batch_error(len(runs) * probabilities[run] @ (theta[run] - mean) for run in runs)
        of_old, of_new = np.split(probabilities, [len(self.log_a)])
        return {
            "seen": counts,
            "probability": mean,
            "sd": np.sqrt(variance),
            "mcse": mcse,
            **{f"kind_{kind}": share for kind, share in enumerate(of_old @ self.stands_for, 1)},
            "new_kind": of_new.sum(),
        }

    def predict(self, new: Counts, rng: np.random.Generator) -> pd.DataFrame:
        """Return a row for each group and category of `new`, which has the fit's categories."""
        frames = []
        effective_draws = []
        for counts in new.dense():
            probabilities, log_a = self._weighed(counts, rng)
            frames.append(pd.DataFrame(self._columns(counts, probabilities, log_a), new.categories))
            effective_draws.append(1 / (np.bincount(self.draws, probabilities) ** 2).sum())
        frame = pd.concat(frames, keys=new.groups, names=["group", "category"])
        frame.attrs["note"] = (
            "Estimates: the probability that the group's next observation is in each category, "
            "with theta's sd and the Monte Carlo error, then the group's probability of each kind."
        )
        if min(effective_draws) < _MIN_EFFECTIVE_DRAWS:
            frame.attrs["note"] += (
                f" ROUGH: only {min(effective_draws):.0f} draws in effect bear on the group "
                f"{new.groups[np.argmin(effective_draws)]!r}. Add it to the data and fit again."
            )
        return frame
