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
from zoo.families.lexicons import likelihood, packed, scoring, statistics
from zoo.families.lexicons.simulator import simulate_utterances
from zoo.findings import Concern, Departure, Table
from zoo.models.word_learning import curve, forced_choice, prediction
from zoo.numerics.draws import evenly_spaced, pooled

# With more possible links than the first, the table leaves out those less probable than the second.
_MAX_LINKS_ALL_LISTED = 200
_MIN_PROBABILITY_LISTED = 0.01
_DRAWS_FOR_REFERENTS = 1000
# A link whose probability is outside these is settled, whatever its rare flips do to its R-hat.
_IN_DOUBT = (0.1, 0.95)
_REPEATS = "repeats in an utterance"
_MAX_LINKS_OVER_EXPECTED = 4


class LexiconSummary(Summary[Any, Situations]):
    """It reads the lexicon from `packed_link`, which a fit keeps however many links there are."""

    @cached_property
    def _pooled(self) -> State:
        variables = self.idata["posterior"].data_vars
        return {str(name): pooled(draws) for name, draws in variables.items()}

    @property
    def _n_draws(self) -> int:
        return len(self._pooled["packed_link"])

    def _whole_draws(self, indices: np.ndarray) -> Iterator[State]:
        """Yield those of the pooled draws, with the lexicon, fillers and every hyperparameter."""
        fixed = self.model.priors(self.data).fixed
        for index in indices:
            draw = fixed | {name: values[index] for name, values in self._pooled.items()}
            draw["link"] = packed.unpacked(draw["packed_link"], self.data.shape)
            if self.model.has_uniform_fillers:
                draw["filler"] = likelihood.uniform_fillers(draw["link"], draw["kappa"])
            yield draw

    @property
    def _curve(self) -> xr.Dataset:
        return self.idata["learning_curve"].to_dataset()

    # Just after sampling.

    def data_groups(self, rng: np.random.Generator) -> dict[str, xr.Dataset]:
        if not self.model.curve:
            return {}
        return {"learning_curve": curve.estimated(self.model, self.data, rng)}

    def last_groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        posterior = self.idata["posterior"].dataset
        estimates = packed.link_estimates(posterior["packed_link"].data, self.data.shape)
        intended, log_likelihood = self._over_intentions()
        lexicon = xr.Dataset(
            {name: (("word", "object"), values) for name, values in estimates.items()},
            {"word": list(self.data.words), "object": list(self.data.objects)},
        )
        is_filler = estimates["probability"].sum(axis=1) < 0.5
        groups = {
            "lexicon": lexicon.assign(intended=(("situation", "place"), intended)),
            "predictive_checks": self._predictive_checks(is_filler, rng),
        }
        if "link" not in posterior:  # otherwise the graph has given the log likelihood already
            groups["log_likelihood"] = log_likelihood
        return groups

    def _over_intentions(self) -> tuple[np.ndarray, xr.Dataset]:
        """Return how probably each object in view was meant, and thinned log likelihoods."""
        data = self.data
        n_chains = self.idata["posterior"].sizes["chain"]
        per_chain = self.idata["posterior"].sizes["draw"]
        thinned = np.arange(0, per_chain, math.ceil(self._n_draws / _DRAWS_FOR_REFERENTS))
        indices = np.add.outer(np.arange(n_chains) * per_chain, thinned).ravel()

        intended = np.zeros(data.scenes.shape)
        rows = []
        for draw in self._whole_draws(indices):
            terms = likelihood.over_intentions(*_parameters(draw), data.scenes, data.utterances)
            rows.append(terms.log_likelihood)
            intended += terms.intended / len(indices)
        coords = {"chain": range(n_chains), "draw": thinned, "situation": list(data.rows)}
        by_draw = np.reshape(rows, (n_chains, len(thinned), -1))
        return intended, xr.Dataset({"utterances": (tuple(coords), by_draw)}, coords)

    def _predictive_checks(self, is_filler: np.ndarray, rng: np.random.Generator) -> xr.Dataset:
        data = self.data

        def statistics_of(utterances: np.ndarray) -> dict[str, float]:
            situations = replace(data, utterances=utterances)
            values = {
                "fillers' ties to objects": statistics.dependence_on_scene(situations, is_filler),
                _REPEATS: statistics.repeats(situations),
            }
            if self.model.has_uniform_fillers:
                values["commonest word"] = int(np.bincount(situations.tokens).max())
            return values

        is_said = data.utterances >= 0
        replicates = [
            statistics_of(simulate_utterances(*_parameters(draw), data.scenes, is_said, rng))
            for draw in self._whole_draws(evenly_spaced(self._n_draws, predictive.REPLICATES))
        ]
        observed = statistics_of(data.utterances)
        return predictive.checks(observed, replicates, upper_only="; ".join(observed))

    # The answer.

    @cached_property
    def probability(self) -> np.ndarray:
        """The probability of each link, in the shape (words, objects)."""
        return self.idata["lexicon"]["probability"].data

    @cached_property
    def links(self) -> pd.DataFrame:
        """Every possible link, the likeliest first."""
        frame = self.idata["lexicon"].to_dataset().drop_vars("intended").to_dataframe()
        frame["together"] = self.data.together().ravel()
        return frame.sort_values(["probability", "together"], ascending=False, kind="stable")

    def answer(self) -> str:
        probability = self.links["probability"]
        likely = probability[probability > 0.5]
        shown = [
            f"{word} = {obj} ({value:.2f})"
            for (word, obj), value in probability.head(max(1, len(likely))).items()
        ]
        if likely.empty:
            return f"No link is more likely than not; the best is {shown[0]}."
        answer = (
            f"{len(likely):,} link(s) are more likely than not, and "
            f"{(likely > 0.95).sum():,} of them are above 0.95: {listed(shown, 4)}."
        )
        if self.data.gold:
            f_score = scoring.scores(self.data, self.probability)["F"].iloc[0]
            answer += f" Against the gold lexicon their F is {f_score:.2f}."
        return answer

    def tables(self) -> list[Table]:
        gold = [self._gold_table()] if self.data.gold else []
        along_curve = curve.tables(self._curve) if self.model.curve else []
        return [*along_curve, self._lexicon_table(), *gold, self._referents_table()]

    def _lexicon_table(self) -> Table:
        links = self.links[["probability", "mcse", "together"]]
        note = "The estimated probability of each link, and how often the word met the object."
        if len(links) > _MAX_LINKS_ALL_LISTED:
            threshold = min(_MIN_PROBABILITY_LISTED, links["probability"].iloc[0])
            links = links[links["probability"] >= threshold]
            note += f" Those below {_MIN_PROBABILITY_LISTED} are only in `zoo export`."
        return Table("lexicon", "Lexicon", links, note, rows_shown=20)

    def _gold_table(self) -> Table:
        scores = scoring.scores(self.data, self.probability)
        note = "A best threshold is chosen with the gold lexicon, so its F is an upper bound."
        return Table("gold", "Against the gold lexicon", scores, note)

    def _referents_table(self) -> Table:
        data = self.data
        situations, places = np.nonzero(data.scenes >= 0)
        probability = self.idata["lexicon"]["intended"].data[situations, places]
        utterances = [" ".join(words) for words in data.as_lists()[0]]
        columns = {
            "situation": np.array(data.rows, dtype=object)[situations],
            "object": np.array(data.objects, dtype=object)[data.scenes[situations, places]],
            "probability": probability,
            "excerpt": np.array(utterances, dtype=object)[situations],
        }
        frame = pd.DataFrame(columns).iloc[np.lexsort((-probability, situations))]
        frame = frame.set_index(["situation", "object"])
        note = (
            "The estimated probability that the speaker meant each object in view; its prior "
            "is 0.5."
        )
        return Table("referents", "Referents", frame, note, rows_shown=8)

    def plots(self) -> Plots:
        from zoo.families.lexicons import plots

        pictures: Plots = {"lexicon": lambda: plots.lexicon(self.data, self.probability)}
        if self.model.curve:
            pictures["learning_curve"] = lambda: plots.learning_curve(self._curve)
        return pictures

    def exports(self) -> dict[str, pd.DataFrame | str]:
        return {"link_probability.csv": self.idata["lexicon"]["probability"].to_pandas()}

    # The verdict.

    def reported(self, quantities: xr.Dataset) -> xr.Dataset:
        """Return the number of links, and each link that is in doubt."""
        chains = self.idata["posterior"]["packed_link"].data
        probability = packed.frequencies(pooled(self.idata["posterior"].dataset["packed_link"]))
        places = np.flatnonzero((_IN_DOUBT[0] < probability) & (probability < _IN_DOUBT[1]))
        if "link" in quantities or not len(places):
            return quantities[[name for name in ("n_links", "link") if name in quantities]]
        words, objects = np.unravel_index(places, self.data.shape)
        pairs = zip(words, objects, strict=True)
        names = [f"{self.data.words[word]}, {self.data.objects[obj]}" for word, obj in pairs]
        links = (("chain", "draw", "pair"), packed.at(chains, places))
        return quantities[["n_links"]].assign(link=links).assign_coords(pair=names)

    def misfit(self, departure: Departure) -> str:
        """Ties that can be seen at all among so many fillers have already made false links."""
        if departure.statistic == _REPEATS:
            return ""
        if self.model.has_uniform_fillers:
            return "Uniform fillers make common words look like names. Give --fillers learned."
        cost = np.median(next(self._whole_draws(np.zeros(1, int)))["link_cost"]) + 5
        return (
            "Words that merely go with an object, as in stock phrases, then pass for its names, so "
            f"many links are only associations. --link-cost {cost:.0f} keeps the strongest."
        )

    def last_concerns(self) -> list[Concern]:
        of_curve = curve.concerns(self._curve) if self.model.curve else []
        return [*self._cost_concerns(), *of_curve]

    def _cost_concerns(self) -> list[Concern]:
        """Say whether the data call for far more links than a fixed cost expects."""
        cost = self.model.priors(self.data)["link_cost"]
        if cost.is_learned:
            return []
        prior_mean = len(self.links) / (1 + np.exp(cost.value))
        posterior_mean = self.links["probability"].sum()
        # Twice the sd keeps small counts from failing by chance.
        limit = _MAX_LINKS_OVER_EXPECTED * prior_mean + 2 * np.sqrt(posterior_mean)
        if posterior_mean <= limit:
            return [Concern("", fails=False, question="prior")]
        message = (
            f"The data call for {posterior_mean:,.0f} links where the prior expects "
            f"{prior_mean:.2g}, so the lexicon may lack some. Let the data choose: give "
            '--hyperprior "link_cost=gamma(4, 1)", and no --link-cost.'
        )
        return [Concern(message, fails=True, question="prior")]

    # Later questions.

    def draws(self, count: int, rng: np.random.Generator) -> State:
        draws = list(self._whole_draws(np.linspace(0, self._n_draws - 1, count, dtype=int)))
        return {name: np.array([draw[name] for draw in draws]) for name in draws[0]}

    def predict(self, new: Any, rng: np.random.Generator) -> pd.DataFrame:
        """Return what each word of new situations names; without any, of the fitted ones."""
        if new is None:
            situations = self.data
            first_new = 0
        else:
            situations = self.model.reader.read_new(datasets.resolve(new), self.data)
            first_new = len(self.data.rows)
        starts = list(self._whole_draws(evenly_spaced(self._n_draws, prediction.CHAINS)))
        priors = self.model.priors(self.data)
        return prediction.predicted(self.model, situations, first_new, priors, starts, rng)

    def forced_choice(self, new: Any) -> pd.DataFrame:
        """Score test trials; without any, ask for each fitted word among all the objects."""
        data = self.data
        draws = self._pooled["packed_link"]
        if new is None:
            trials = [forced_choice.Trial("", word, data.objects) for word in data.words]
            return forced_choice.scored(trials, data, draws).droplevel("situation")
        trials = forced_choice.read_trials(self.model.reader, datasets.resolve(new), data)
        return forced_choice.scored(trials, data, draws)


def _parameters(draw: State) -> tuple[np.ndarray, float, np.ndarray]:
    """Return what the likelihood and the simulator take first."""
    return draw["filler"], float(draw["referential"]), draw["link"]
