"""One seeded restart of the search for the best grammar of each type.

Three families of grammars go through one procedure, with the same work. Several climbs begin on a
few common, short sentences, where trials are cheap and a pattern is easy to see. The better half
go on to more sentences, and so on until one has them all. Each family then tries the others' best.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from zoo.families.grammars.coverage import extended
from zoo.families.grammars.grammar import Grammar, flat
from zoo.families.grammars.rules import Uses, self_embeds
from zoo.families.grammars.search import starts
from zoo.families.grammars.search.climb import Climb, Family, Scored
from zoo.families.grammars.search.training import TrainingSet
from zoo.readers.sentences.reader import Sentence

# The names under which a restart returns its grammars.
EMBEDDING = "with-embedding"
NO_EMBEDDING = "without-embedding"
PHRASE_STRUCTURE = (EMBEDDING, NO_EMBEDDING)
UNROLLED_START = "start-without-embedding"
AUTOMATA = {"regular-middle": 1.0, "regular-narrow": 1 / 3, "regular-broad": 3.0}
"""Each is the best in regular notation when the log prior has this weight."""

_FIRST_STAGE_SENTENCES = 12
_GROWTH_OF_STAGES = 3.0
_FIRST_CLIMBS = 4
_PRIOR_WEIGHT_BETWEEN_STAGES = 0.6  # by which the climbs that go on are chosen
_PATIENCE = 2.0
# A family's work, in visits to an edge, is a power of the number of words, within limits.
_WORK_FOR_ONE_WORD = 6000
_WORK_EXPONENT = 1.3
_LEAST_WORK = 5e7
_MOST_WORK = 1.5e9


class Found(NamedTuple):
    """A weighted grammar, and its log prior plus a lower bound on its log evidence."""

    grammar: Grammar
    score: float


def restart(
    sentences: Sequence[Sentence],
    counts: np.ndarray,
    alpha: float,
    given_starts: Mapping[str, Grammar],
    effort: float,
    seed: Sequence[int],
) -> dict[str, Found]:
    """Return the best grammars by name: from the sentences alone, and from each given start.

    Parameters
    ----------
    sentences
        The types, with the commonest first.
    counts : (sentences,)
        How many times each counts.
    alpha
        The prior count of each rule.
    given_starts
        Further grammars to climb from, by the names that their results get.
    effort
        Multiplies the work.
    seed
        Fixes the result.
    """
    search = _Restart(TrainingSet(sentences, counts, alpha), effort, np.random.default_rng(seed))
    automaton = search.from_scratch("automata")
    phrases = search.from_scratch("phrases")
    unrestricted = search.from_scratch("any")
    offers = [automaton.uses, starts.unrolled(unrestricted.uses)]
    phrases = search.exchange("phrases", phrases, offers)
    search.exchange("any", unrestricted, [automaton.uses, phrases.uses])
    for prior_weight in AUTOMATA.values():
        search.climb("automata", automaton.uses, share=0.08, prior_weight=prior_weight)
    search.add_idle_embedding()
    from_corpus = {name: search.result(best, {0: "S"}) for name, best in search.best.items()}
    return from_corpus | search.from_given(given_starts)


class _Restart:
    """The steps of a restart. Each takes a `share` of the work that one family is allowed.

    Attributes
    ----------
    stages
        Ever larger parts of the corpus, short of the whole.
    best
        The best grammar of the whole corpus so far, under each name.
    """

    def __init__(self, corpus: TrainingSet, effort: float, rng: np.random.Generator):
        self.corpus = corpus
        self.rng = rng
        work = _WORK_FOR_ONE_WORD * int(corpus.lengths.sum()) ** _WORK_EXPONENT
        self.work = effort * float(np.clip(work, _LEAST_WORK, _MOST_WORK))
        self.patience = _PATIENCE * effort**0.5
        self.best: dict[str, Scored] = {}

        # Common, short sentences come first, with noise so that restarts differ.
        types = len(corpus.sentences)
        ranks = np.arange(types) + 10.0
        order = np.argsort(ranks * corpus.lengths * rng.lognormal(0, 0.4, types))
        stages = int(np.ceil(np.log(types / _FIRST_STAGE_SENTENCES) / np.log(_GROWTH_OF_STAGES)))
        sizes = np.geomspace(_FIRST_STAGE_SENTENCES, types, max(stages, 0) + 1)[:-1].astype(int)
        self.stages = [corpus.subset(order[:size]) for size in sizes]

    def _keep_if_best(self, family: Family, scored: Scored) -> None:
        if family == "automata":
            notation = "regular"
            prior_weights = AUTOMATA
        else:
            notation = "context-free"
            prior_weights = {EMBEDDING if self_embeds(scored.uses) else NO_EMBEDDING: 1.0}
        for name, weight in prior_weights.items():
            if name in self.best and scored.score(weight) <= self.best[name].score(weight) + 1e-6:
                continue
            # One that fits a narrower notation has another prior than it was scored under.
            if Grammar.of(scored.uses, {}).notation(len(self.corpus.terminals)) == notation:
                self.best[name] = scored

    def climb(self, family: Family, uses: Uses, share: float, prior_weight: float = 1.0) -> Scored:
        """Climb on the whole corpus, keeping in `best` whatever is met on the way."""
        keep = partial(self._keep_if_best, family)
        climb = Climb(self.corpus, family, prior_weight, self.rng, keep)
        start = starts.covering(uses, self.corpus, family)
        return climb.run(start, share * self.work, self.patience)

    def from_scratch(self, family: Family) -> Scored:
        """Return the family's best grammar from the sentences alone, climbing stage by stage."""
        first_sentences = (self.stages[0] if self.stages else self.corpus).sentences
        listing = dict.fromkeys(flat(first_sentences).rules, 1.0)
        bigram = starts.bigram(first_sentences)
        grammars = [bigram if family == "automata" else listing] * (_FIRST_CLIMBS - 1) + [bigram]
        # A light prior keeps a few sentences from being explained as anything-goes.
        prior_weights = self.rng.permutation(np.geomspace(0.25, 1, _FIRST_CLIMBS))
        climbers = list(zip(grammars, prior_weights, strict=True))

        for number, stage in enumerate(self.stages):
            work = 0.5 * self.work / len(self.stages) / len(climbers)
            ends = []
            for uses, weight in climbers:
                climb = Climb(stage, family, weight, self.rng)
                end = climb.run(starts.covering(uses, stage, family), work, self.patience / 2)
                ends.append((end, weight))
            ends.sort(key=lambda ending: -ending[0].score(_PRIOR_WEIGHT_BETWEEN_STAGES))
            survivors = ends if number == 0 else ends[: max(1, len(ends) // 2)]
            climbers = [(end.uses, weight**0.5) for end, weight in survivors]

        tried = [self.climb(family, uses, share=0.1 / len(climbers)) for uses, _ in climbers]
        return self.climb(family, max(tried, key=Scored.score).uses, share=0.4)

    def exchange(self, family: Family, best: Scored, offers: list[Uses]) -> Scored:
        """Try each of the other families' grammars briefly, then go on from the best of all."""
        tried = [self.climb(family, uses, share=0.05) for uses in offers]
        return self.climb(family, max([best, *tried], key=Scored.score).uses, share=0.15)

    def add_idle_embedding(self) -> None:
        """One idle rule makes any grammar self-embedding, so that type is never far behind."""
        climb = Climb(self.corpus, "any", 1.0, self.rng)
        for name in (NO_EMBEDDING, "regular-middle"):
            if name in self.best:
                self._keep_if_best("any", climb.with_idle_rule(self.best[name]))

    def from_given(self, given_starts: Mapping[str, Grammar]) -> dict[str, Found]:
        """Return where a climb from each start ends. These never enter `best`."""

        def climbed(family: Family, uses: Uses) -> Scored:
            climb = Climb(self.corpus, family, 1.0, self.rng)
            return climb.run(uses, 0.4 * self.work, self.patience)

        results = {}
        ends = []
        for name, given in given_starts.items():
            start = extended(starts.proper(given), self.corpus.substrings)
            end = climbed("any", dict.fromkeys(start.rules, 1.0))
            if end.bound > -np.inf:
                results[name] = self.result(end, dict(enumerate(start.names)))
                ends.append(end)

        # What the starts know is offered to the regular type too, or they would favour their own.
        best = max(ends, key=Scored.score, default=None)
        if best and self_embeds(best.uses):
            unrolled = starts.covering(starts.unrolled(best.uses), self.corpus, "phrases")
            end = climbed("phrases", unrolled)
            if end.bound > -np.inf:
                results[UNROLLED_START] = self.result(end, {0: "S"})
        return results

    def result(self, scored: Scored, names: Mapping[int, str]) -> Found:
        """Return the grammar with these names for its non-terminals, under its own prior."""
        grammar = Grammar.from_uses(scored.uses, names)
        return Found(grammar, scored.bound + grammar.log_prior(len(self.corpus.terminals)))
