"""What follows from draws of the lexicon: links, referents, scores, checks and predictions."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from zoo import datasets
from zoo.contract import Plots, State, Summary
from zoo.data.situations import Situations
from zoo.errors import listed
from zoo.families import predictive
from zoo.findings import Concern, Table
from zoo.models.word_learning import prediction, scoring
from zoo.models.word_learning.utterances import over_intentions, simulated
from zoo.numerics.draws import batch_error, batches, evenly_spaced, pooled
from zoo.priors import Prior

_LEAST_LISTED, _ALL_LISTED = 0.01, 200
_DRAWS_AVERAGED = 1000
_MAX_R_HAT, _LEAST_GAP = 1.05, 0.1
_TOO_MANY_LINKS = 4


class LexiconSummary(Summary[Any, Situations]):
    def _unpacked(self, packed: np.ndarray) -> np.ndarray:
        bits = np.unpackbits(packed.astype(np.uint8), count=math.prod(self.data.shape))
        return bits.reshape(self.data.shape).view(np.int8)

    @cached_property
    def _pooled(self) -> State:
        return {str(k): pooled(v) for k, v in self.idata["posterior"].data_vars.items()}

    def _each(self, picks: np.ndarray) -> Iterator[State]:
        """Yield those draws whole: the lexicon, the fillers and every hyperparameter."""
        fixed = {
            k: v for k, v in self.model.bare_priors(self.data).items() if not isinstance(v, Prior)
        }
        for at in picks:
            draw = fixed | {name: values[at] for name, values in self._pooled.items()}
            draw["link"] = self._unpacked(draw["packed_link"])
            if "kappa" in draw:
                weights = draw["kappa"] ** draw["link"].any(axis=1)
                draw["filler"] = weights / weights.sum()
            yield draw

    def _spread(self, most: int) -> np.ndarray:
        return evenly_spaced(len(self._pooled["packed_link"]), most)

    def groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        data, posterior = self.data, self.idata["posterior"].dataset
        chains, draws = posterior.sizes["chain"], posterior.sizes["draw"]
        some = np.arange(0, draws, -(-chains * draws // _DRAWS_AVERAGED))
        logs, intended = [], np.zeros(data.scenes.shape)
        for draw in self._each(np.add.outer(np.arange(chains) * draws, some).ravel()):
            given = draw["filler"], float(draw["referential"]), draw["link"]
            found = over_intentions(*given, data.scenes, data.utterances)
            logs.append(found[0])
            intended += found[1] / (chains * len(some))
        lexicon = self._lexicon()
        groups = {
            "lexicon": lexicon.assign(intended=(("situation", "place"), intended)),
            "predictive_checks": self._checks(lexicon["probability"].data.sum(axis=1) < 0.5, rng),
        }
        if "link" not in posterior:  # or the graph has given it already
            coords = {"chain": range(chains), "draw": some, "situation": list(data.rows)}
            by_draw = np.reshape(logs, (chains, len(some), -1))
            groups["log_likelihood"] = xr.Dataset({"utterances": (tuple(coords), by_draw)}, coords)
        return groups

    def _lexicon(self) -> xr.Dataset:
        """Return each link's probability, its error, and its probability by half of a chain."""

        def mean(draws: np.ndarray) -> np.ndarray:
            return sum(map(self._unpacked, draws), np.zeros(self.data.shape)) / max(1, len(draws))

        chains, every = self.idata["posterior"]["packed_link"].data, self._pooled["packed_link"]
        probability = mean(every)
        halves = np.array([mean(half) for chain in chains for half in np.array_split(chain, 2)])
        figures = {
            "probability": probability,
            "mcse": batch_error(mean(every[run]) - probability for run in batches(len(every))),
            "gap": np.ptp(halves, axis=0),
        }
        # Split R-hat, which for a binary variable follows from the means.
        within = np.maximum((halves * (1 - halves)).mean(axis=0), 1 / len(every))
        figures["r_hat"] = np.sqrt(1 + halves.var(axis=0, ddof=1) / within)
        coords = {"word": list(self.data.words), "object": list(self.data.objects)}
        return xr.Dataset({k: (tuple(coords), v) for k, v in figures.items()}, coords)

    def _checks(self, is_filler: np.ndarray, rng: np.random.Generator) -> xr.Dataset:
        """Words that are not names should be independent of the scene, and of each other."""
        data, is_said = self.data, self.data.utterances >= 0

        def statistics(utterances: np.ndarray) -> dict[str, float]:
            said, ordered = replace(data, utterances=utterances), np.sort(utterances, axis=1)
            together = said.together()[is_filler]
            together = together[together.any(axis=1)][:, together.any(axis=0)]
            expected = np.outer(together.sum(axis=1), together.sum(axis=0)) / max(1, together.sum())
            chi_square = np.sum((together - expected) ** 2 / expected)
            found = {
                "fillers' ties to objects": chi_square / max(1, together.size),
                "repeats in an utterance": np.sum((np.diff(ordered) == 0) & (ordered[:, 1:] >= 0)),
            }
            if self.model.is_uniform:
                found["commonest word"] = np.bincount(said.tokens).max()
            return found

        replicates = [
            statistics(
                simulated(
                    d["filler"], float(d["referential"]), d["link"], data.scenes, is_said, rng
                )
            )
            for d in self._each(self._spread(predictive.REPLICATES))
        ]
        advice = (
            "Uniform fillers make common words look like names: try --fillers learned."
            if self.model.is_uniform
            else "A word that merely goes with an object, or that is repeated, may pass for a name."
        )
        observed = statistics(data.utterances)
        return predictive.checks(
            observed, replicates, advice=advice, upper_only="; ".join(observed)
        )

    @cached_property
    def probability(self) -> np.ndarray:
        return self.idata["lexicon"]["probability"].data

    @cached_property
    def links(self) -> pd.DataFrame:
        """Every possible link, the likeliest first."""
        frame = self.idata["lexicon"].to_dataset().drop_vars("intended").to_dataframe()
        frame["together"] = self.data.together().ravel()
        return frame.sort_values(["probability", "together"], ascending=False, kind="stable")

    def answer(self) -> str:
        likely = self.links[self.links["probability"] > 0.5]
        if likely.empty:
            (word, thing), best = self.links.index[0], self.links["probability"].iloc[0]
            return f"No link is more likely than not; the best is {word} = {thing} ({best:.2f})."
        best = [f"{word} = {thing} ({p:.2f})" for (word, thing), p in likely["probability"].items()]
        answer = (
            f"{len(likely):,} link(s) are more likely than not, and "
            f"{(likely['probability'] > 0.95).sum():,} of them are above 0.95: {listed(best, 4)}."
        )
        if self.data.gold:
            score = scoring.scores(self.data, self.probability)["F"].iloc[0]
            answer += f" Against the gold lexicon their F is {score:.2f}."
        return answer

    def tables(self) -> list[Table]:
        data, links = self.data, self.links[["probability", "mcse", "together"]]
        note = "The estimated chance of each link, and how often the word met the object."
        if len(links) > _ALL_LISTED:
            links = links[links["probability"] >= min(_LEAST_LISTED, links["probability"].iloc[0])]
            note += f" Those below {_LEAST_LISTED} are only in `zoo export`."
        tables = [Table("lexicon", "Lexicon", links, note, rows_shown=20)]
        if data.gold:
            note = "A best threshold is chosen with the gold lexicon, so its F is an upper bound."
            found = scoring.scores(data, self.probability)
            tables.append(Table("gold", "Against the gold lexicon", found, note))
        rows, places = np.nonzero(data.scenes >= 0)
        chances = self.idata["lexicon"]["intended"].data[rows, places]
        columns = {
            "situation": np.array(data.rows, dtype=object)[rows],
            "object": np.array(data.objects, dtype=object)[data.scenes[rows, places]],
            "probability": chances,
            "excerpt": np.array([" ".join(x) for x in data.as_lists()[0]], dtype=object)[rows],
        }
        frame = pd.DataFrame(columns).iloc[np.lexsort((-chances, rows))]
        note = "The estimated chance that the speaker meant each object in view; its prior is 0.5."
        frame = frame.set_index(["situation", "object"])
        return [*tables, Table("referents", "Referents", frame, note, rows_shown=8)]

    def concerns(self) -> list[Concern]:
        found, links = [], self.links
        apart = links[(links["r_hat"] > _MAX_R_HAT) & (links["gap"] > _LEAST_GAP)]
        if len(apart):
            pairs = apart.sort_values("gap", ascending=False).index
            message = (
                f"The chains disagree on {listed((f'{w} = {o}' for w, o in pairs), 3)}: a link's "
                f"probability differs between them by up to {apart['gap'].max():.2f}. Raise --thin."
            )
            found.append(Concern(message, fails=True, longer_helps=True))
        if not isinstance(cost := self.model.bare_priors(self.data)["link_cost"], Prior):
            # Twice the sd keeps small counts from failing by chance.
            expected, mean = len(links) / (1 + np.exp(cost)), links["probability"].sum()
            fails = mean > _TOO_MANY_LINKS * expected + 2 * np.sqrt(mean)
            message = (
                f"The data call for {mean:,.0f} links where the prior expects {expected:.2g}. "
                'Lower --link-cost, or learn it with --hyperprior "link_cost=gamma(4, 1)".'
            )
            found.append(Concern(message if fails else "", bool(fails), "prior"))
        return found

    def plots(self) -> Plots:
        from zoo.models.word_learning import plots

        return {"lexicon": lambda: plots.lexicon(self.data, self.probability)}

    def exports(self) -> dict[str, pd.DataFrame | str]:
        return {"link_probability.csv": self.idata["lexicon"]["probability"].to_pandas()}

    def draws(self, count: int, rng: np.random.Generator) -> State:
        draws = list(
            self._each(np.linspace(0, len(self._pooled["packed_link"]) - 1, count, dtype=int))
        )
        return {name: np.array([draw[name] for draw in draws]) for name in draws[0]}

    def predict(self, new: Any, rng: np.random.Generator) -> pd.DataFrame:
        """For each word of new situations; without any, for each word of the fitted ones."""
        data, first = self.data, 0
        if new is not None:
            data, first = self.model.reader.read_new(datasets.resolve(new), data), len(data.rows)
        starts = list(self._each(self._spread(prediction.CHAINS)))
        return prediction.predicted(data, first, self.model.bare_priors(self.data), starts, rng)
