"""What a fit comes to: the best partition into kinds, its tables and pictures, and predictions."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.special import logsumexp

from zoo import datasets
from zoo.contract import Plots, State, Summary
from zoo.data.counts import Counts
from zoo.families import kept, predictive
from zoo.families.partitions.estimates import best_partition
from zoo.families.partitions.sticks import MAX_TRUNCATION
from zoo.findings import Concern, Table
from zoo.models.kinds import profiles
from zoo.models.kinds.cells import Cells, log_likelihoods
from zoo.models.kinds.kernel import log_concentrations, log_weights
from zoo.models.kinds.prediction import Predictor
from zoo.numerics.draws import batch_error, batches, evenly_spaced, pooled
from zoo.numerics.variates import dirichlet_draws

_TRUNCATION_THAT_MATTERS, _KINDS_ANSWERED = 0.01, 6
_POINTWISE_WORK, _FEWEST_POINTWISE_DRAWS = 2e8, 25


class KindsSummary(Summary[Any, Counts]):
    @cached_property
    def _posterior(self) -> xr.Dataset:
        return self.idata["posterior"].to_dataset()

    @cached_property
    def _kept(self) -> xr.Dataset:
        """Some whole draws, z included, and the best partition."""
        return self.idata["kinds"].to_dataset()

    @cached_property
    def _profiles(self) -> profiles.Profiles:
        return profiles.Profiles.of(self._kept)

    def groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        chains, data = [kept.kept(state) for state in states], self.data
        dims = {"z": ("group",), "v": ("stick",), "alpha": ("component", "feature")}
        dims |= {"beta": ("component", "category"), "gamma": (), "beta_prior": ("category",)}
        whole = xr.Dataset(
            coords={"draw": int(states[0]["stride"]) * np.arange(len(chains[0]["z"]))}
        )
        for name, own in dims.items():
            values = np.array([chain[name] for chain in chains])
            whole[name] = ("chain", "draw", *own)[: values.ndim], values
        best, certainty = best_partition(pooled(whole["z"]))
        whole = whole.assign(kind=("group", best), certainty=("group", certainty))
        whole = whole.assign_coords(group=list(data.groups), category=list(data.categories))
        found = {"kinds": whole, "predictive_checks": self._checks(whole, rng)}
        if "log_likelihood" not in self.idata:
            found["log_likelihood"] = self._log_likelihood(whole)
        return found

    def _checks(self, whole: xr.Dataset, rng: np.random.Generator) -> xr.Dataset:
        """Return checks in which each group keeps its kind, and gets a new theta."""
        z, alpha, beta = (pooled(whole[name]) for name in ("z", "alpha", "beta"))

        def theta(columns: slice, draw: int, rows: np.ndarray) -> np.ndarray:
            kinds = z[draw, rows]
            log_a = log_concentrations(alpha[draw, kinds], beta[draw, kinds], self.data.starts)
            return dirichlet_draws(rng, np.exp(log_a[:, columns]))

        advice = (
            "Within a kind, categories may vary together or by more than one alpha allows, and "
            "then kinds can stand for stretches of a gradient."
        )
        checks = [
            predictive.of_counts(self.data.matrix[:, at], len(z), partial(theta, at), rng, advice)
            for at in self.data.blocks.values()
        ]
        if not self.data.features:
            return checks[0]
        return xr.concat(checks, pd.Index(list(self.data.blocks), name="feature", dtype=object))

    def _log_likelihood(self, whole: xr.Dataset) -> xr.Dataset:
        """Return it for some whole draws, where the posterior leaves beta out."""
        cells, rows = Cells.of(self.data.dense(), self.data.starts), np.arange(whole.sizes["group"])
        chains, draws, kinds, _ = whole["beta"].shape
        work = chains * kinds * (3 * len(cells.counts) + len(cells.of_rows) / 10)
        some = evenly_spaced(draws, max(_FEWEST_POINTWISE_DRAWS, int(_POINTWISE_WORK / (1 + work))))
        logs = np.empty((chains, len(some), len(rows)))
        for chain, at in np.ndindex(logs.shape[:2]):
            draw = self._variables(whole, chain * draws + some[at])
            log_a = log_concentrations(draw["alpha"], draw["beta"], self.data.starts)
            by_kind = [log_likelihoods(cells, rows, each) for each in log_a]
            logs[chain, at] = logsumexp(log_weights(draw["v"])[:, None] + by_kind, axis=0)
        coords = {"chain": range(len(logs)), "draw": whole["draw"][some], "group": whole["group"]}
        return xr.Dataset({"counts": (tuple(coords), logs)}, coords)

    def _variables(self, whole: xr.Dataset, at: int) -> State:
        """Return one whole draw. Its empty kinds get betas from the prior, the same every time."""
        names = "v", "alpha", "beta", "gamma", "beta_prior"
        draw = {name: np.array(pooled(whole[name])[at]) for name in names}
        empty, rng = ~draw["beta"].any(axis=1), np.random.default_rng(draw["v"].view(np.uint64))
        for columns in self.data.blocks.values():
            prior = np.tile(draw["beta_prior"][columns], (int(empty.sum()), 1))
            draw["beta"][empty, columns] = dirichlet_draws(rng, prior)
        return draw

    def draws(self, count: int, rng: np.random.Generator) -> State:
        picks = np.resize(evenly_spaced(len(pooled(self._kept["z"])), count), count)
        drawn = [self._variables(self._kept, at) for at in picks]
        return {name: np.array([each[name] for each in drawn]) for name in drawn[0]}

    @property
    def _is_truncated(self) -> bool:
        return bool(self._posterior["last_used"].mean() > _TRUNCATION_THAT_MATTERS)

    def refit(self) -> Any:
        now = self.model.components(self.data)
        if self._is_truncated and not self.model.truncation and now < MAX_TRUNCATION:
            return replace(self.model, min_truncation=min(2 * now, MAX_TRUNCATION))
        return None

    def concerns(self) -> list[Concern]:
        if not self._is_truncated:
            return []
        message = (
            f"The last of {self.model.components(self.data)} kinds holds groups in "
            f"{self._posterior['last_used'].values.mean():.0%} of draws, so there may be more "
            "kinds than the truncation allows. Raise --truncation, or leave it out."
        )
        return [Concern(message, True, longer_helps=False)]

    @cached_property
    def _number_of_kinds(self) -> pd.DataFrame:
        hits = pd.get_dummies(pooled(self._posterior["n_kinds"]), dtype=float)
        runs = (hits[run].mean() - hits.mean() for run in batches(len(hits)))
        frame = pd.DataFrame({"probability": hits.mean(), "mcse": batch_error(runs)})
        return frame.rename_axis("kinds")

    @cached_property
    def _telling(self) -> pd.DataFrame:
        return profiles.telling_categories(self.data, self._profiles)

    def answer(self) -> str:
        sizes, chances = self._profiles.sizes, self._number_of_kinds["probability"]
        likeliest, chance = chances.idxmax(), min(chances.max(), 0.99)
        text = f"The likeliest number of kinds is {likeliest} (probability {chance:.2f}"
        text += " or more)." if chances.max() > chance else ")."
        if len(sizes) == 1:
            return f"{text} The best single partition keeps all the groups together."
        spread = f"{sizes[-1]:,} to {sizes[0]:,}"
        if len(sizes) <= _KINDS_ANSWERED:
            spread = f"{', '.join(f'{size:,}' for size in sizes[:-1])} and {sizes[-1]:,}"
        return (
            f"{text} The best single partition has kinds of {spread} groups, and a group's mean "
            f"certainty is {self._kept['certainty'].values.mean():.2f}."
        )

    def tables(self) -> list[Table]:
        groups = self._kept[["kind", "certainty"]].to_dataframe().eval("kind = kind + 1")
        kinds = groups.groupby("kind")["certainty"].agg(groups="size", certainty="mean")
        intervals = "with central 95% intervals, estimated from the draws"
        return [
            Table(
                "kinds",
                "The best single partition",
                kinds,
                "Of the partitions that a greedy search found, it is nearest to the draws in "
                "expected variation of information.",
            ),
            Table(
                "n_kinds",
                "Number of kinds",
                self._number_of_kinds,
                "Estimates. A kind counts even if it has only one group.",
            ),
            Table(
                "concentrations",
                "Each kind's concentration, alpha",
                profiles.concentrations(self.data, self._profiles),
                f"Medians {intervals}. With a small alpha, each group is nearly all one category; "
                "with a large one, each is like the kind's profile.",
            ),
            Table(
                "telling_categories",
                "The categories that tell kinds apart",
                self._telling,
                f"A kind's share, the other kinds', and the excess {intervals}. They were chosen "
                "for being large, and in the data that formed the kinds, so they are no test.",
                rows_shown=20 * bool(len(self._telling)),
            ),
            Table(
                "profiles",
                "Each kind's profile, beta",
                profiles.shares(self.data, self._profiles),
                f"Means {intervals}.",
                rows_shown=6,
            ),
            Table(
                "groups",
                "Each group's kind",
                groups,
                "Certainty is the share of its companions in a draw that share its kind here.",
                rows_shown=6,
            ),
        ]

    def plots(self) -> Plots:
        from zoo.models.kinds import plots

        shown, fitted = self.model.show_category, (self.data, self._profiles)
        column = None if shown is None else self.data.place_of(shown)
        return {
            "heat_map": lambda: plots.heat_map(*fitted, self._kept),
            "n_kinds": lambda: plots.number_of_kinds(self._number_of_kinds),
            "concentrations": lambda: plots.concentrations(*fitted),
            "profiles": lambda: plots.profiles(*fitted),
            "joint": lambda: plots.joint(*fitted, column),
        }

    def predict(self, new: Any, rng: np.random.Generator) -> pd.DataFrame:
        """Return predictions for each row of a table, or else for a group not yet seen."""
        if new is None:
            nothing = sparse.csr_array((1, len(self.data.categories)), dtype=np.int64)
            rows = replace(self.data, matrix=nothing, groups=("new",))
        else:
            rows = self.model.reader.read_new(datasets.resolve(new), self.data)
        prior = self.model.bare_priors(self.data)["alpha"]
        return Predictor(self.data, self._kept, prior).predict(rows, rng)
