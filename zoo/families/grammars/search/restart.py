"""One seeded restart of the search for the best grammar of each type.

Three families of grammars go through one procedure, with the same work. Several climbs begin on a
few common, short sentences, where trials are cheap and a pattern is easy to see. The better half
go on to more sentences, and so on until one has them all. Each family then tries the others' best.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from zoo.families.grammars import variational
from zoo.families.grammars.climb import Climb, Corpus, Family, Scored
from zoo.families.grammars.coverage import extended, extended_automaton, missed, proper
from zoo.families.grammars.draft import Uses
from zoo.families.grammars.forest import parse
from zoo.families.grammars.grammar import (
    Body,
    Grammar,
    Rule,
    Symbol,
    defined,
    descendants,
    flat,
    self_embeds,
)
from zoo.families.grammars.inside import best_trees, outside
from zoo.families.grammars.problem import Problem
from zoo.readers.sentences.reader import Sentence

PHRASE_STRUCTURE = EMBEDDING, NO_EMBEDDING = "with-embedding", "without-embedding"
UNROLLED_START = "start-without-embedding"
AUTOMATA = {"regular-middle": 1.0, "regular-narrow": 1 / 3, "regular-broad": 3.0}
"""The weight that each gives to the log prior."""

_FIRST_STAGE, _GROWTH = 12, 3.0
_CLIMBS, _TRIMMING_STEPS = 4, 50
_WORK_PER_WORD, _POWER, _WORK = 6000, 1.3, (5e7, 1.5e9)
_PATIENCE = 2.0
_MOST_PATCHED = {"phrases": 8, "any": 400}  # missed sentences that each get a rule of their own


class Found(NamedTuple):
    grammar: Grammar
    score: float
    """The log prior plus a lower bound on the log evidence."""


def weighted(uses: Uses, names: Mapping[int, str]) -> Grammar:
    """Return the grammar with its rules' relative frequencies, the commonest first."""
    rules = sorted(uses, key=lambda rule: (rule[0], -uses[rule]))
    grammar, counts = Grammar.of(rules, names), np.array([uses[rule] for rule in rules])
    return replace(grammar, weights=tuple((counts / grammar.totals(counts)).tolist()))


def _by_last_word(sentences: Sequence[Sentence]) -> Uses:
    """Return the automaton whose state is the word before."""
    states: dict[str, int] = {}
    uses: Uses = {}
    for sentence in sentences:
        state = 0
        for word in sentence[:-1]:
            following = states.setdefault(word, len(states) + 1)
            uses[state, (word, following)], state = 1.0, following
        uses[state, sentence[-1:]] = 1.0
    return uses


def _catch_all(grammar: Grammar, terminals: list[str], gaps: list[Sentence]) -> Uses:
    """Return rules by which a sentence can be any row of words and of the grammar's phrases."""
    row, item, below = len(grammar.names), len(grammar.names) + 1, descendants(grammar.rules)
    phrases = [left for left in below if left and not below[left] & 1]
    symbols: list[Symbol] = [*phrases, *terminals]
    uses: Uses = {(item, (symbol,)): 1.0 for symbol in symbols}
    return uses | {(0, (row,)): len(gaps), (row, (item, row)): 2.0, (row, (item,)): 1.0}


def _covering(uses: Uses, climb: Climb) -> Uses:
    """Return the grammar with the rules added that the climb's sentences need."""
    rules, substrings = sorted(uses, key=lambda rule: rule[0]), climb.corpus.substrings
    grammar = Grammar.of(rules, {})
    counts = dict(zip(grammar.rules, map(uses.__getitem__, rules), strict=True))
    if climb.family == "automata":
        grammar = extended_automaton(grammar, substrings)
    elif len(gaps := missed(grammar, substrings)) > _MOST_PATCHED[climb.family]:
        return counts | _catch_all(grammar, climb.corpus.terminals, gaps)
    else:
        grammar = extended(grammar, substrings, recursive=climb.family == "any")
    return {rule: counts.get(rule, 1.0) for rule in grammar.rules}


def _unrolled(uses: Uses) -> Uses:
    """Return a like grammar with no self-embedding.

    The rare rules that would make some lead instead to a copy of the grammar without them.
    """
    kept: list[Rule] = []
    for rule in sorted(uses, key=lambda rule: -uses[rule]):
        kept += [rule] * (not self_embeds([*kept, rule]))
    offset = max(left for left, _ in uses) + 1

    def copied(body: Body) -> Body:
        return tuple(s + offset if isinstance(s, int) else s for s in body)

    found = {(a, body if (a, body) in kept else copied(body)): n for (a, body), n in uses.items()}
    found |= {(left + offset, copied(body)): uses[left, body] for left, body in kept}
    found[0, ("",)] = 1.0  # no sentence uses it, but the start must stay
    return {rule: found[rule] for rule in defined(found)}


class _Restart:
    def __init__(self, corpus: Corpus, effort: float, seed: Any):
        self.corpus, self.rng = corpus, np.random.default_rng(seed)
        words, sentences = int(corpus.lengths.sum()), corpus.substrings.sentences
        self.work = effort * float(np.clip(_WORK_PER_WORD * words**_POWER, *_WORK))
        self.patience = _PATIENCE * effort**0.5
        self.best: dict[str, tuple[float, Scored]] = {}

        ranks = np.arange(len(sentences)) + 10.0
        order = np.argsort(ranks * corpus.lengths * self.rng.lognormal(0, 0.4, len(ranks)))
        stages = int(np.ceil(np.log(len(order) / _FIRST_STAGE) / np.log(_GROWTH)))
        sizes = np.geomspace(_FIRST_STAGE, len(order), max(stages, 0) + 1)[:-1].astype(int)
        self.stages = [
            Corpus(
                [sentences[at] for at in order[:size]], corpus.counts[order[:size]], corpus.alpha
            )
            for size in sizes
        ]

    def _note(self, found: Scored, family: Family) -> None:
        """Keep a grammar if it is the best so far under some name."""
        if family == "automata":
            names, notation = AUTOMATA, "regular"
        else:
            names = {EMBEDDING if self_embeds(found.uses) else NO_EMBEDDING: 1.0}
            notation = "context-free"
        for name, weight in names.items():
            score = found.bound + weight * found.log_prior
            if name not in self.best or score > self.best[name][0] + 1e-6:
                grammar = Grammar.of(found.uses, {})
                if grammar.notation(len(self.corpus.terminals)) == notation:
                    self.best[name] = score, found

    def climb(self, family: Family, uses: Uses, share: float, weight: float = 1.0) -> Scored:
        """Climb on the whole corpus, with this share of a family's work."""
        climb = Climb(self.corpus, family, weight, self.rng, lambda s: self._note(s, family))
        return climb.run(_covering(uses, climb), share * self.work, self.patience)

    def from_scratch(self, family: Family) -> Scored:
        first = [*self.stages, self.corpus][0].substrings.sentences
        listed = dict.fromkeys(flat(first).rules, 1.0)
        starts = [
            _by_last_word(first) if family == "automata" or at % 4 == 3 else listed
            for at in range(_CLIMBS)
        ]
        # A light prior keeps a few sentences from being explained as anything-goes.
        climbs = list(
            zip(starts, self.rng.permutation(np.geomspace(0.25, 1, _CLIMBS)), strict=True)
        )
        for at, corpus in enumerate(self.stages):
            work, ends = 0.5 * self.work / len(self.stages) / len(climbs), []
            for uses, weight in climbs:
                climb = Climb(corpus, family, weight, self.rng)
                end = climb.run(_covering(uses, climb), work, self.patience / 2)
                ends.append((end.bound + 0.6 * end.log_prior, end.uses, weight**0.5))
            ends.sort(key=lambda end: -end[0])
            climbs = [end[1:] for end in ends[: max(1, len(ends) // 2) if at else len(ends)]]
        tried = [self.climb(family, uses, 0.1 / len(climbs)) for uses, _ in climbs]
        return self.climb(family, max(tried, key=_posterior).uses, 0.4)

    def exchange(self, family: Family, own: Scored, offers: list[Uses]) -> Scored:
        """Try each of the other families' grammars briefly, then go on from the best."""
        tried = [self.climb(family, uses, 0.05) for uses in offers]
        return self.climb(family, max([own, *tried], key=_posterior).uses, 0.15)

    def found(self, scored: Scored, names: Mapping[int, str]) -> Found:
        grammar = weighted(scored.uses, names)
        return Found(grammar, scored.bound + grammar.log_prior(len(self.corpus.terminals)))

    def barely_embedding(self) -> None:
        """One idle rule makes any grammar self-embedding, so that type is never far behind."""
        climb = Climb(self.corpus, "any", 1.0, self.rng)
        for name in (NO_EMBEDDING, "regular-middle"):
            if name in self.best:
                self._note(climb.with_idle_rule(self.best[name][1]), "any")


def trimmed(grammar: Grammar, corpus: Corpus) -> Grammar:
    """Return only the rules that the sentences' best trees use. The grammar must cover them."""
    forest = parse(grammar, corpus.substrings)
    problem = Problem(grammar, forest, corpus.counts, corpus.alpha)
    logs = variational.bound(problem, np.ones(len(grammar.rules)), _TRIMMING_STEPS).log_weights
    best_trees(forest, logs, shares := np.empty(len(forest.edges)))
    counts = outside(forest, shares, corpus.counts, len(logs)).tolist()
    uses = {rule: count for rule, count in zip(grammar.rules, counts, strict=True) if count}
    return weighted(uses, dict(enumerate(grammar.names)))


def _posterior(found: Scored) -> float:
    return found.bound + found.log_prior


def restart(
    sentences: Sequence[Sentence],
    counts: np.ndarray,
    alpha: float,
    starts: Mapping[str, Grammar],
    effort: float,
    seed: Any,
) -> dict[str, Found]:
    """Return the best grammars by name: from the sentences alone, and from each of `starts`.

    The sentences come with the commonest first.
    """
    search = _Restart(Corpus(sentences, counts, alpha), effort, seed)
    families: list[Family] = ["automata", "phrases", "any"]
    automaton, phrases, free = map(search.from_scratch, families)
    phrases = search.exchange("phrases", phrases, [automaton.uses, _unrolled(free.uses)])
    search.exchange("any", free, [automaton.uses, phrases.uses])
    for weight in AUTOMATA.values():
        search.climb("automata", automaton.uses, 0.08, weight)
    search.barely_embedding()
    found = {name: search.found(scored, {0: "S"}) for name, (_, scored) in search.best.items()}

    ends = []
    for name, start in starts.items():
        climb = Climb(search.corpus, "any", 1.0, search.rng)
        start = extended(proper(start), search.corpus.substrings)
        end = climb.run(dict.fromkeys(start.rules, 1.0), 0.4 * search.work, search.patience)
        if end.bound > -np.inf:
            found[name] = search.found(end, dict(enumerate(start.names)))
            ends.append(end)
    # What the starts know is offered to the regular type too, or they would favour their own.
    if ends and self_embeds(best := max(ends, key=_posterior).uses):
        climb = Climb(search.corpus, "phrases", 1.0, search.rng)
        uses = _covering(_unrolled(best), climb)
        if (end := climb.run(uses, 0.4 * search.work, search.patience)).bound > -np.inf:
            found[UNROLLED_START] = search.found(end, {0: "S"})
    return found
