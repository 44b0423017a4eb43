"""What covariates add to a topic model's answers: effects, trends and which terms matter."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from zoo import datasets
from zoo.contract import Plots, State
from zoo.contract.unconverted import wrapped
from zoo.data.corpus import Corpus
from zoo.families.regression import evidence
from zoo.families.regression.effects import Effects, terms_table, verdict_on_terms
from zoo.families.regression.scales import Shrinkage
from zoo.findings import Concern, Table
from zoo.models.lda import agreement, tables
from zoo.models.lda.summary import TopicSummary
from zoo.numerics.dirichlet import above_zero
from zoo.readers.covariates.design import Design

_MOST_TRIPS, _WORDS_OF_A_NAME = 3, 3
_UNIT = "change in the topic's expected share"


class RegressionSummary(TopicSummary):
    @cached_property
    def design(self) -> Design:
        return self.model.reader.design(self.data)

    def groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        found = super().groups(states, rng)
        return found | evidence.group(self, states, rng, _MOST_TRIPS)

    def _of_samples(self, topics: xr.Dataset, posterior: xr.Dataset, name: str) -> np.ndarray:
        return posterior[name].values[topics["sample_chain"].values, topics["sample_draw"].values]

    def alphas(
        self, corpus: Corpus, topics: xr.Dataset, posterior: xr.Dataset
    ) -> Iterator[np.ndarray]:
        matrix = self.design.matrix_at(self.design.values(corpus.others, corpus.documents))
        slopes = self._of_samples(topics, posterior, "coefficient")
        for alpha, own in zip(topics["sample_alpha"].values, slopes, strict=True):
            yield above_zero(alpha * np.exp(np.clip(matrix @ own, -50, 50)))

    def sampled_state(self, at: int) -> State:
        posterior, model = self.idata["posterior"].dataset, self.model
        variables = {
            name: self._of_samples(self.topics, posterior, name)[at]
            for name in ("effect_scale", "local_variance", "coefficient")
            if name in posterior
        }
        prior = wrapped(model.bare_priors(self.data)["effect_scale"]).compiled
        shrinkage = Shrinkage(self.design.term_of, prior, model.freedom)
        return super().sampled_state(at) | shrinkage.state_of(variables)

    @cached_property
    def effects(self) -> Effects:
        """Each chain's shares are taken to the consensus topics, as its documents' are."""
        posterior, topics = self.idata["posterior"].dataset, self.topics
        slopes = posterior["coefficient"].values
        alpha = (
            posterior["alpha"].values if "alpha" in posterior else topics["sample_alpha"].values[0]
        )
        intercepts = np.broadcast_to(np.log(alpha), slopes[:, :, 0].shape)
        chains = zip(topics["parts"].values, topics["part_weights"].values, strict=True)
        mixings = [agreement.mixing(*chain) for chain in chains]
        return Effects(self.design, intercepts, slopes, topics["topic"].to_index(), mixings)

    def _marked(self, frame: pd.DataFrame) -> pd.DataFrame:
        topic = frame["topic"] if "topic" in frame else frame.index.get_level_values("topic")
        return frame.assign(status=self.topics["status"].values[np.asarray(topic) - 1])

    @cached_property
    def _effects(self) -> pd.DataFrame:
        """Those on reliable topics come first."""
        frame = self._marked(self.effects.on_shares())
        return frame.iloc[np.argsort(frame["status"] != "reliable", kind="stable")]

    @cached_property
    def _names(self) -> dict[int, str]:
        words, status = tables.top_words(self.data, self.topics), self.topics["status"].values
        return {
            k: f"{k}{'' if own == 'reliable' else f' ({own})'}: {' '.join(top[:_WORDS_OF_A_NAME])}"
            for k, own, top in zip(self.topics["topic"].values.tolist(), status, words, strict=True)
        }

    def tables(self) -> list[Table]:
        note = (
            f"The estimated {_UNIT}, averaged over the documents: for one unit of a number, or for "
            "a level against the first. Intervals include the chains' disagreement. An effect on "
            "a topic that is not reliable may not come back in another run."
        )
        first, *rest = super().tables()
        effects = Table("effects", "Effects", self._effects, note)
        shares = self.effects.shares_table(self._marked(self.effects.expected_shares))
        return [first, terms_table(self.idata), effects, shares, *rest]

    def answer(self) -> str:
        return f"{super().answer()} {verdict_on_terms(terms_table(self.idata).frame)}".strip()

    def concerns(self) -> list[Concern]:
        message = (
            "The pieces of a document count as independent evidence on its covariates, so the "
            "effects describe these documents, and are too sure as claims about others."
        )
        return super().concerns() + [Concern(message, fails=False)] * bool(self.data.pieces)

    def plots(self) -> Plots:
        from zoo.families.regression.plots import pictures

        return super().plots() | pictures(lambda: self._effects, self.effects, self._names, _UNIT)

    def predict(self, new: Any, rng: np.random.Generator) -> pd.DataFrame:
        """As without covariates; or, for a table of covariates alone, the expected shares."""
        source = None if new is None else datasets.resolve_or_text(new)
        if (
            found := self.model.reader.covariates_alone(source, self.design, self.data.words)
        ) is None:
            return super().predict(new, rng)
        return self._marked(self.effects.predicted(found[0], found[1], "document"))
