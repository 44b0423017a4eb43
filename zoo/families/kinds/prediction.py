"""Predictions for new groups, each apart from the others: its kind, and its next observation."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp, softmax

from zoo.contract import State
from zoo.contract.unconverted import wrapped
from zoo.data.counts import Counts
from zoo.families.partitions.estimates import overlaps
from zoo.models.kinds.cells import Cells
from zoo.models.kinds.kernel import log_concentrations, log_weights
from zoo.models.kinds.proposals import Base, weigh
from zoo.numerics.dirichlet import log_multichoose_each
from zoo.numerics.draws import batch_error, batches, pooled
from zoo.priors import Prior

_MIN_WEIGHTED_DRAWS = 25


class Predictor:
    """Holds every occupied kind of every draw; each draw may also give a new group a new kind."""

    def __init__(self, data: Counts, kept: xr.Dataset, alpha_prior: Prior):
        z, best, self.starts = pooled(kept["z"]), kept["kind"].values, data.starts
        alpha, weights = pooled(kept["alpha"]), log_weights(pooled(kept["v"]))
        tables = np.array([overlaps(each, best, weights.shape[1]) for each in z])
        used = tables.any(axis=2)
        self.draws = np.r_[used.nonzero()[0], range(len(z))]
        self.log_weights = np.r_[weights[used], logsumexp(weights, axis=1, b=~used)]
        self.log_a = log_concentrations(alpha[used], pooled(kept["beta"])[used], self.starts)
        # A draw's kind stands for those of the best partition in proportion to its groups.
        self.stands_for = tables[used] / tables[used].sum(axis=1, keepdims=True)

        # An alpha whose prior the kernel cannot compile is that of an empty kind, a prior draw.
        empty = np.log(alpha[range(len(z)), used.argmin(axis=1)]).reshape(len(z), 1, -1)
        prior = wrapped(alpha_prior if alpha_prior.in_kernels else empty).compiled
        self.bases = [
            Base(prior, np.full(self.starts[-1], counts), start * (not prior.is_learned))
            for counts, start in zip(pooled(kept["beta_prior"]), empty, strict=True)
        ]

    def _by_feature(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts[:-1], axis=-1)

    def _one(self, counts: np.ndarray, rng: np.random.Generator) -> tuple[State, float]:
        """Return a group's columns, and how many draws in effect bear on them."""
        seen, log_alpha = counts > 0, np.logaddexp.reduceat(self.log_a, self.starts[:-1], axis=1)
        logs = log_multichoose_each(self.log_a[:, seen], counts[seen].astype(float)).sum(axis=1)
        logs -= log_multichoose_each(log_alpha, self._by_feature(counts).astype(float)).sum(axis=1)
        # Draws from the prior would seldom suit the group, so a new kind is importance-sampled.
        cells, row = Cells.of(counts[None], self.starts), np.zeros(1, np.int64)
        new = np.zeros((len(self.bases), len(counts)))
        alone = [
            weigh(cells, b, row, 0, a, True, rng) for b, a in zip(self.bases, new, strict=True)
        ]
        chances = softmax(self.log_weights + np.r_[logs, alone])

        shapes = np.exp(np.vstack([self.log_a, new]).clip(-700, 600)) + counts
        totals = np.repeat(self._by_feature(shapes), np.diff(self.starts), axis=1)
        theta = shapes / totals
        mean = chances @ theta
        variance = chances @ (theta * (1 - theta) / (totals + 1) + (theta - mean) ** 2)
        runs = [(run.start <= self.draws) & (self.draws < run.stop) for run in batches(len(new))]
        error = batch_error(len(runs) * chances[run] @ (theta[run] - mean) for run in runs)
        found = {"seen": counts, "probability": mean, "sd": np.sqrt(variance), "mcse": error}
        found |= {f"kind_{k}": x for k, x in enumerate(chances[: len(logs)] @ self.stands_for, 1)}
        found["new_kind"] = chances[len(logs) :].sum()
        return found, 1 / (np.bincount(self.draws, chances) ** 2).sum()

    def predict(self, new: Counts, rng: np.random.Generator) -> pd.DataFrame:
        columns, effective = zip(*(self._one(row, rng) for row in new.dense()), strict=True)
        frames = [pd.DataFrame(each, new.categories) for each in columns]
        frame = pd.concat(frames, keys=new.groups, names=["group", "category"])
        frame.attrs["note"] = (
            "Estimates: the chance that the group's next observation is in each category, with "
            "theta's sd and the Monte Carlo error, then the group's chance of each kind."
        )
        if min(effective) < _MIN_WEIGHTED_DRAWS:
            frame.attrs["note"] += (
                f" ROUGH: only {min(effective):.0f} draws in effect bear on the group "
                f"{new.groups[np.argmin(effective)]!r}. Add it to the data and fit again."
            )
        return frame
