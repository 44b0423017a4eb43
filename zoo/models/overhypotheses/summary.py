"""What follows from draws of alpha and beta: theta, predictive checks and predictions."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.special import softmax

from zoo import datasets
from zoo.contract import Plots, State, Summary
from zoo.data.counts import Counts, batch_size
from zoo.families import predictive
from zoo.findings import Averages, Concern
from zoo.models.overhypotheses.shrinkage import labelled, theta_mean, theta_sd
from zoo.numerics.dirichlet import log_multichoose_each
from zoo.numerics.draws import batch_error, batches, evenly_spaced, pooled
from zoo.numerics.variates import dirichlet_draws

_MIN_WEIGHTED_DRAWS = 100
_FEATURES_ANSWERED = 4
MAX_CELLS_SUMMARISED = 200_000
_BATCH_DRAWS, _BATCH_VALUES = 20_000, 2e7
_WEIGHTS_AT_ONCE = 1_000_000


class FeatureDraws(NamedTuple):
    """One feature's columns, and its draws with the chains end to end."""

    columns: slice
    alpha: np.ndarray
    beta: np.ndarray


class GroupSummary(Summary[Any, Counts]):
    @cached_property
    def features(self) -> list[FeatureDraws]:
        posterior = self.idata["posterior"].dataset
        alpha, beta = pooled(posterior["alpha"]), pooled(posterior["beta"])
        return [
            FeatureDraws(columns, alpha.reshape(len(beta), -1)[:, at], beta[:, columns])
            for at, columns in enumerate(self.data.blocks.values())
        ]

    def groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        """Replicates get new thetas, so that the checks test what is shared between groups."""

        def check(draws: FeatureDraws) -> xr.Dataset:
            def theta(at: int, rows: np.ndarray) -> np.ndarray:
                return dirichlet_draws(
                    rng, np.tile(draws.alpha[at] * draws.beta[at], (len(rows), 1))
                )

            counts = self.data.matrix[:, draws.columns]
            advice = "The groups may be of several kinds, or more alike than chance allows."
            return predictive.of_counts(counts, len(draws.alpha), theta, rng, advice)

        checks = [check(draws) for draws in self.features]
        features = xr.DataArray(list(self.data.blocks), dims="feature", name="feature")
        return {
            "predictive_checks": xr.concat(checks, features) if self.data.features else checks[0]
        }

    def answer(self) -> str:
        sentences = []
        for name, draws in zip(self.data.blocks, self.features, strict=True):
            low, middle, high = np.quantile(draws.alpha, [0.025, 0.5, 0.975])
            # Given one observation in a category, the next is in it too with this chance.
            same = np.mean((1 + draws.alpha * (draws.beta**2).sum(axis=1)) / (1 + draws.alpha))
            apart = np.mean((draws.beta**2).sum(axis=1))
            sentences.append(
                f"{f'In {name}, two' if name else 'Two'} observations match with chance {same:.2f} "
                f"within a group and {apart:.2f} between groups; alpha's median is {middle:.3g} "
                f"(95% interval: {low:.3g} to {high:.3g})."
            )
        return " ".join([*sentences[:_FEATURES_ANSWERED], self._least_known_group()]).strip()

    def _least_known_group(self) -> str:
        sizes = self.data.matrix.sum(axis=1)
        if self.data.features or not 0 < sizes[row := sizes.argmin()] < np.median(sizes):
            return ""
        [(_, alpha, beta)], counts = self.features, self.data.matrix[[row]].toarray()
        [chances] = theta_mean(counts, alpha, np.full(len(alpha), 1 / len(alpha)), beta)
        return (
            f"The smallest group, {self.data.groups[row]}, next gives "
            f"{self.data.categories[chances.argmax()]} with chance {chances.max():.3f}."
        )

    def _average_theta(self) -> Averages:
        """Return theta's moments, to which each draw contributes its conditional ones."""
        parts = [
            _weighted_theta(
                self.data.matrix[:, at].toarray(), alpha, beta, np.full(len(alpha), 1 / len(alpha))
            )
            for at, alpha, beta in self.features
        ]
        return Averages(
            *(labelled(self.data, theta=list(each)) for each in zip(*parts, strict=True))
        )

    def averages(self) -> Averages | None:
        is_needed = "theta" not in self.idata["posterior"]
        return (
            self._average_theta() if is_needed and self.data.cells <= MAX_CELLS_SUMMARISED else None
        )

    def concerns(self) -> list[Concern]:
        return notes_on_fit(self, [draws.alpha for draws in self.features])

    def plots(self) -> Plots:
        from zoo.models.overhypotheses import plots

        shown = self.data, self.features, self.model.shown(self.data)
        return {"shrinkage": lambda: plots.shrinkage(*shown), "joint": lambda: plots.joint(*shown)}

    def exports(self) -> dict[str, pd.DataFrame | str]:
        averages = self._average_theta()._asdict()
        found = {f"theta_{name}.csv": one["theta"].to_pandas() for name, one in averages.items()}
        return found | self.data.exports()

    def predict(self, new: Any, rng: np.random.Generator) -> pd.DataFrame:
        """For each row of a table; for an unseen group; or, with a number, for its counts."""
        if size := batch_size(new):
            return self._new_counts(size, rng)
        if new is not None:
            return _predict_groups(
                self.features, self.model.reader.read_new(datasets.resolve(new), self.data)
            )
        nothing = sparse.csr_array((1, len(self.data.categories)), dtype=np.int64)
        return _predict_groups(self.features, replace(self.data, matrix=nothing, groups=("new",)))

    def _new_counts(self, size: int, rng: np.random.Generator) -> pd.DataFrame:
        parts = []
        for _, alpha, beta in self.features:
            count = int(np.clip(_BATCH_VALUES / beta.shape[1], 1000, _BATCH_DRAWS))
            picks = np.resize(evenly_spaced(len(alpha), count), count)
            counts = rng.multinomial(size, dirichlet_draws(rng, alpha[picks, None] * beta[picks]))
            lower, upper = np.quantile(counts, [0.025, 0.975], axis=0, method="inverted_cdf")
            columns = {"expected": size * beta.mean(axis=0), "sd": counts.std(axis=0)}
            parts.append(pd.DataFrame(columns | {"lower": lower, "upper": upper}))
        frame = pd.concat(parts).set_axis(pd.Index(self.data.categories, name="category"))
        frame.attrs["note"] = (
            f"The estimated mean, sd and central 95% interval of each count among {size:,} "
            "observations of a new group."
        )
        return frame


def notes_on_fit(summary: Summary[Any, Counts], alphas: list[np.ndarray]) -> list[Concern]:
    notes = []
    if not summary.model.bare_priors(summary.data)["alpha"].has_moments:
        notes.append("Under this hyperprior alpha has no finite mean, so its log is reported.")
    elif any(draws.std() > 2 * draws.mean() for draws in alphas):
        notes.append(
            "Rare large values make up the mean of alpha, so read its interval or its log."
        )
    if "theta" not in summary.idata["posterior"]:
        notes.append(
            "Theta is averaged over the draws of alpha and beta, and has none of its own; "
            "`zoo export` writes it as a table."
        )
    return [Concern(note, fails=False) for note in notes]


def _weighted_theta(
    counts: np.ndarray, alpha: np.ndarray, beta: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    mean = theta_mean(counts, alpha, weights, beta)
    runs = batches(len(alpha))
    deviations = (
        len(runs)
        * (
            theta_mean(counts, alpha[run], weights[..., run], beta[run])
            - mean * weights[..., run].sum(axis=-1, keepdims=True)
        )
        for run in runs
    )
    return mean, theta_sd(counts, alpha, weights, beta, beta**2), batch_error(deviations)


def _weights(counts: np.ndarray, alpha: np.ndarray, beta: np.ndarray) -> np.ndarray:
    """Return each group's likelihood by draw, summing to 1. Equal cells are worked out once."""
    rows, columns = counts.nonzero()
    cells, cell_of = np.unique([columns, counts[rows, columns]], axis=1, return_inverse=True)
    holds = sparse.csr_array((np.ones(len(rows)), (rows, cell_of)), (len(counts), cells.shape[1]))
    sizes, size_of = np.unique(counts.sum(axis=1).astype(float), return_inverse=True)
    logs = -log_multichoose_each(np.log(alpha), sizes[:, None])[size_of]
    for run in batches(len(alpha)):
        log_a = (np.log(alpha[run]) + np.log(beta[run].T))[cells[0]]
        logs[:, run] += holds @ log_multichoose_each(log_a, cells[1, :, None].astype(float))
    return softmax(logs, axis=1)


def _predict_groups(features: list[FeatureDraws], new: Counts) -> pd.DataFrame:
    """Return each new group's theta. Weighting the draws lets it inform alpha and beta too."""
    figures, fewest, table = np.empty((*new.matrix.shape, 3)), np.inf, new.dense()
    for columns, alpha, beta in features:
        by_size = np.argsort(table[:, columns].sum(axis=1))  # neighbours then have equal cells
        parts = min(len(table), -(-len(table) * len(alpha) // _WEIGHTS_AT_ONCE))
        for rows in np.array_split(by_size, parts):
            weights = _weights(counts := table[rows, columns], alpha, beta)
            fewest = min(fewest, 1 / np.vecdot(weights, weights).max())
            found = _weighted_theta(counts.astype(float), alpha, beta, weights)
            figures[rows, columns] = np.stack(found, axis=-1)
    return theta_table(new, figures, fewest)


def theta_table(new: Counts, figures: np.ndarray, fewest: float) -> pd.DataFrame:
    """Return new groups' thetas; `fewest` is the least effective number of draws behind one."""
    index = pd.MultiIndex.from_product([new.groups, new.categories], names=["group", "category"])
    frame = pd.DataFrame(figures.reshape(-1, 3), index, ["probability", "sd", "mcse"])
    frame.insert(0, "seen", new.dense().ravel())
    frame.attrs["note"] = (
        "The estimated chance that the group's next observation is in each category, which is "
        "the mean of its theta, with theta's sd and the Monte Carlo error."
    )
    if fewest < _MIN_WEIGHTED_DRAWS:
        frame.attrs["note"] += (
            f" UNRELIABLE: a group is so unlike the fitted ones that only {fewest:.0f} draws bear "
            "on it. Add it to the data and fit again."
        )
    return frame
