"""What covariates add to a topic model's answers: effects, trends and which terms matter."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from zoo import datasets
from zoo.contract import Plots, State
from zoo.data.corpus import Corpus
from zoo.errors import listed
from zoo.families.regression import evidence
from zoo.families.regression.effects import shares_table, terms_table, verdict_on_terms
from zoo.families.regression.levels import effects_of_new_rows, grouped_by
from zoo.families.regression.observed import observed_means
from zoo.families.regression.scales import Shrinkage
from zoo.families.topics.summaries import families
from zoo.families.topics.summaries.intervals import theta_in_a_draw
from zoo.families.topics.summaries.labels import captions
from zoo.families.topics.summaries.scatter import Proportions
from zoo.families.topics.summaries.share_effects import ShareEffects
from zoo.families.topics.summaries.share_regression import ShareRegression
from zoo.findings import Table
from zoo.models.lda.summary import TopicSummary
from zoo.numerics.dirichlet import above_zero
from zoo.priors import Priors
from zoo.readers.covariates.design import Design

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_TRIPS = 3  # along the path that gives a term's Bayes factor
_LARGEST_SHIFT = 50  # of log alpha, however far a new document's covariates lie from the fitted
_UNIT = "change in the topic's share of a document"


class RegressionSummary(TopicSummary):
    @cached_property
    def design(self) -> Design:
        """The fitted documents' covariates."""
        return self.model.reader.design(self.data)

    def last_groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        factors = evidence.term_evidence(self, states, rng, _MOST_TRIPS)
        return super().last_groups(states, rng) | factors

    def answer_draws(self) -> xr.Dataset:
        """Add the effects on reliable topics.

        A fit keeps too few draws of the proportions to judge their effects by. So these are the
        effects on the prior's mean, to first order, which each draw fits to its own proportions.
        """
        is_reliable = self.topics["status"].values == "reliable"
        if not is_reliable.any():
            return super().answer_draws()
        coefficients = self.idata["posterior"].dataset["coefficient"]
        contrasts = self.design.linear_contrasts
        on_logs = np.array(list(contrasts.values())) @ coefficients.values
        shares = self.topics["theta"].values.mean(axis=0)
        on_shares = shares * (on_logs - (on_logs @ shares)[..., None])
        by_chain = zip(on_shares, self.mixings(), strict=True)
        effects = xr.DataArray(
            [of_chain @ mixing.toarray() for of_chain, mixing in by_chain],
            coords={"contrast": list(contrasts), "topic": self.topics["topic"]},
            dims=("chain", "draw", "contrast", "topic"),
        )
        return super().answer_draws().assign(prior_effect=effects.isel(topic=is_reliable))

    def alphas(
        self, corpus: Corpus, topics: xr.Dataset, posterior: xr.Dataset
    ) -> Iterator[np.ndarray]:
        x = self.design.matrix_given(corpus.others, corpus.documents)
        rng = np.random.default_rng(0)
        for sample, alpha in enumerate(topics["sample_alpha"].values):
            draw = _in_sample(posterior, topics, sample)
            shifts = x @ draw["coefficient"].values
            if self.design.groupings:
                shifts += effects_of_new_rows(self.design, draw, corpus.others, len(x), rng)
            yield above_zero(alpha * np.exp(np.clip(shifts, -_LARGEST_SHIFT, _LARGEST_SHIFT)))

    def assumed(self, corpus: Corpus) -> str:
        columns = (variable.factor.column for variable in self.design.variables)
        absent = [column for column in dict.fromkeys(columns) if not corpus.others.find(column)]
        return f" Not given, and so taken as average: {listed(absent)}." if absent else ""

    def sampled_state(self, sample: int) -> State:
        draw = _in_sample(self.idata["posterior"].dataset, self.topics, sample)
        variables = {str(name): values.values for name, values in draw.items()}
        shrinkage = Shrinkage.of(self.design, Priors(), self.model.degrees_of_freedom)
        return super().sampled_state(sample) | shrinkage.state_of(variables)

    @cached_property
    def effects(self) -> ShareEffects:
        """The regression of the documents' proportions, in the consensus topics."""
        identity = sparse.eye_array(self.model.topics, dtype=np.float32, format="csr")
        return self._effects_on_sums(identity, self.topics["topic"].to_index())

    @cached_property
    def _effects_on_families(self) -> pd.DataFrame:
        """They come from a regression in which each family is one topic, and so is the rest."""
        members = families.membership(self.topics)
        parts = members.assign(rest=~members.any(axis=1))
        effects = self._effects_on_sums(sparse.csr_array(parts.to_numpy(float)), parts.columns)
        frame = effects.on_shares().rename(columns={"topic": "family"})
        return frame[frame["family"] != "rest"]

    def _effects_on_sums(self, sums: sparse.csr_array, names: pd.Index) -> ShareEffects:
        """Return the regression of sums of proportions. `sums` has the shape (topics, names)."""
        groupings = [grouping.codes for grouping in self.design.groupings]
        if self.data.pieces and not groupings:  # a saved fit may lack the term for its documents
            groupings = [self.data.pieces.whole_of]
        regression = ShareRegression(
            self.design.matrix[self.design.row_of],
            self.topics["theta"].values @ sums,
            self._sampled_proportions(sums),
            groupings,
        )
        return ShareEffects(self.design, regression, names)

    def _sampled_proportions(self, sums: sparse.csr_array) -> Iterator[Proportions]:
        topics = self.topics
        mixings = [mixing @ sums for mixing in self.mixings()]
        everyone = slice(0, len(self.data.documents))
        alphas = self.alphas(self.data, topics, self.idata["posterior"].dataset)
        samples = zip(topics["sample_chain"].values, topics["sample_z"].values, alphas, strict=True)
        for chain, z, alpha in samples:
            mean, variance = theta_in_a_draw(self.tokens, z, alpha, everyone)
            yield Proportions(chain, mean @ mixings[chain], variance @ mixings[chain].power(2))

    def _with_status(self, frame: pd.DataFrame) -> pd.DataFrame:
        topic = frame["topic"] if "topic" in frame else frame.index.get_level_values("topic")
        return frame.assign(status=self.topics["status"].values[np.asarray(topic) - 1])

    @cached_property
    def _effects_on_shares(self) -> pd.DataFrame:
        """Those on reliable topics come first."""
        frame = self._with_status(self.effects.on_shares())
        return frame.iloc[np.argsort(frame["status"] != "reliable", kind="stable")]

    @cached_property
    def _terms(self) -> Table:
        """A Bayes factor is of the prior's mean, and must not deny what the documents show."""
        table = terms_table(self.idata)
        if "no" not in list(table.frame.get("matters", [])):
            return table
        reliable = self.topics["topic"].values[self.topics["status"].values == "reliable"]
        is_denied = table.frame.index.isin(self.effects.terms_that_show(reliable))
        is_denied &= table.frame["matters"] == "no"
        if not is_denied.any():
            return table
        frame = table.frame.assign(matters=table.frame["matters"].mask(is_denied, "unclear"))
        note = f"{table.note} Nor is it no where the documents' proportions show an effect."
        return replace(table, frame=frame, note=note)

    def effect_tables(self) -> list[Table]:
        note = (
            f"The estimated {_UNIT}, averaged over the documents: for one unit of a number, or for "
            "a level against the first. Intervals include the uncertainty of the topics. An effect "
            "on a topic that is not reliable may not come back in another run."
        )
        if "peak" in self._effects_on_shares:
            note += (
                " A spline's range is the rise from its trough to its peak. Noise alone gives "
                "some, so a curve whose interval starts at 0 may be flat."
            )
        effects = Table("effects", "Effects", self._effects_on_shares, note)
        shares = shares_table(self._with_status(self.effects.expected_shares))
        if "family" not in self.topics:
            return [self._terms, effects, shares]
        on_families = Table("family_effects", "Effects on families", self._effects_on_families)
        return [self._terms, effects, on_families, shares]

    def answer(self) -> str:
        sentences = [super().answer(), verdict_on_terms(self._terms.frame)]
        term, row = next(self._effects_on_shares.iterrows())
        is_clear = row["status"] == "reliable" and row["lower"] * row["upper"] > 0
        if is_clear and "yes" in list(self._terms.frame.get("matters", [])):
            label = self.labelled["label"].values[row["topic"] - 1]
            sentences.append(_clearest(str(term), row, label))
        sentences.append(grouped_by(self.design))
        return " ".join(filter(None, sentences))

    def plots(self) -> Plots:
        from zoo.families.regression.plots import forest, pictures

        def observed() -> pd.DataFrame:
            return observed_means(self.design, self.topics["theta"].to_pandas())

        def on_families() -> "Figure":
            labels = families.labels(self.labelled)
            names = {name: f"{name}: {label}" for name, label in labels.items()}
            return forest(self._effects_on_families, names, _UNIT.replace("topic", "family"))

        drawn = super().plots() | pictures(
            lambda: self._effects_on_shares, self.effects, captions(self.labelled), _UNIT, observed
        )
        return drawn | ({"family_effects": on_families} if "family" in self.topics else {})

    def predict(self, new: Any, rng: np.random.Generator) -> pd.DataFrame:
        """As without covariates; or, for a table of covariates alone, the expected shares."""
        source = None if new is None else datasets.resolve_or_text(new)
        alone = self.model.reader.covariates_alone(source, self.design, self.data.words)
        if alone is None:
            return super().predict(new, rng)
        values, labels = alone
        return self._with_status(self.effects.predicted(values, labels))


def _clearest(term: str, effect: pd.Series, words: str) -> str:
    """Return a sentence on one row of the table of effects."""
    topic = f"topic {effect['topic']} ({words})"
    interval = f"(95% interval: {effect['lower']:.3g} to {effect['upper']:.3g})"
    if np.isnan(effect.get("peak", np.nan)):
        size = f"{effect['mean']:+.3g} in its share {interval}"
        return f"The clearest effect is of {term} on {topic}: {size}."
    size = f"{effect['mean']:.3g} in its share {interval}"
    peak = f"with the peak at {effect['peak']:.10g}"
    return f"The clearest effect is the {term} of {topic}: {size}, {peak}."


def _in_sample(posterior: xr.Dataset, topics: xr.Dataset, sample: int) -> xr.Dataset:
    chain = topics["sample_chain"].values[sample]
    return posterior.isel(chain=chain, draw=topics["sample_draw"].values[sample])
