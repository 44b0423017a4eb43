"""Iterated local search over grammars, on one set of sentences.

A trial changes the grammar at random, adds the rules that then look best, makes the edits that
pay, refits and prunes. It is kept if it scores better, or by chance if a little worse.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import Literal, NamedTuple

import numpy as np

from zoo.families.grammars import edits
from zoo.families.grammars.draft import Draft, Edit, Uses
from zoo.families.grammars.forest import Substrings, TooAmbiguous, parse
from zoo.families.grammars.grammar import (
    Grammar,
    Kind,
    Rule,
    defined,
    is_proper,
    log_structure_prior,
    self_embeds,
)
from zoo.families.grammars.growth import promising
from zoo.families.grammars.pruning import pruned
from zoo.readers.sentences.reader import Sentence

type Family = Literal["automata", "phrases", "any"]
"""Grammars in regular notation; those with no self-embedding; all context-free grammars."""

_MOVES = ("grow", "grow", "split", "split", "edit", "merge")
_PHRASE_MOVES = (*_MOVES, "fold", "wrap", "inline")
_TEMPERATURE = 0.0005  # at the start of a climb, as a share of the score
_HOPELESS = 30.0  # nats behind, at which a trial is given up
_MORE_RULES, _STEPS = 14, 16
_IDLE = 1e-6
# Work is counted in visits to an edge of a forest, and not in seconds, so that a seed fixes the
# result. These are the costs of other steps in that unit.
_CALL, _RULE, _MOVE, _PRICING = 20_000, 1000, 4000, 3e6


class Scored(NamedTuple):
    uses: Uses
    bound: float
    """A lower bound on the log evidence."""
    log_prior: float


class Corpus:
    """Sentences, with the tables that every grammar tried on them shares."""

    def __init__(self, sentences: Sequence[Sentence], counts: np.ndarray, alpha: float):
        self.substrings, self.counts, self.alpha = Substrings(sentences), counts * 1.0, alpha
        self.terminals = list(self.substrings.terminals)
        self.coded = [np.array([self.substrings.terminals[w] for w in s]) for s in sentences]
        self.lengths = np.array([len(sentence) for sentence in sentences])


class Climb:
    def __init__(
        self,
        corpus: Corpus,
        family: Family,
        weight: float,
        rng: np.random.Generator,
        seen: Callable[[Scored], None] = lambda _: None,
    ):
        """`weight` multiplies the log prior, and `seen` is shown every grammar that is scored."""
        self.corpus, self.family, self.weight, self.rng = corpus, family, weight, rng
        self.notation: Kind = "regular" if family == "automata" else "context-free"
        self.seen, self.work, self.allowed = seen, 0.0, np.inf
        self.foreseen: dict[object, float] = {}

    def score(self, found: Scored) -> float:
        return found.bound + self.weight * found.log_prior

    def allows(self, rules: Collection[Rule]) -> bool:
        return self.family == "automata" or (
            is_proper(rules) and (self.family == "any" or not self_embeds(rules))
        )

    def _symbol_cost(self, nonterminals: int) -> float:
        """Return about what one more symbol in a rule costs in the weighted prior."""
        terminals = len(self.corpus.terminals)
        if self.family == "automata":
            return self.weight * math.log(2 * terminals * nonterminals) / 2
        return self.weight * math.log(2 * (terminals + nonterminals))

    def fitted(self, uses: Uses, known: Uses | None = None, steps: int = _STEPS) -> Scored:
        """Refit and prune. Rules that are used as much as in `known` are not tested again."""
        corpus, rules = self.corpus, sorted(defined(uses), key=lambda rule: rule[0])
        failed = Scored(uses, -np.inf, 0.0)
        lefts = {left for left, _ in rules}
        if 0 not in lefts:
            return failed
        grammar = Grammar.of(rules, {})
        try:
            forest = parse(grammar, corpus.substrings)
        except TooAmbiguous:
            self.work += 5000 * _CALL
            return failed
        lengths = np.array([len(body) for _, body in rules])
        costs = self.weight * math.log(2) + self._symbol_cost(len(lefts)) * lengths
        trusted = np.array([0.75 * (known or {}).get(rule, np.inf) for rule in rules])
        start = np.array([uses[rule] for rule in rules], float)
        bound, found, visits = pruned(
            forest, corpus.counts, grammar.lefts, corpus.alpha, start, costs, trusted, steps
        )
        self.work += visits + 5 * len(forest.edges) + 20 * len(corpus.substrings.table)
        self.work += _CALL + _RULE * len(rules)
        if bound == -np.inf:
            return failed
        uses = {rule: n for rule, n in zip(rules, found.tolist(), strict=True) if n}
        if len(defined(uses)) < len(uses):
            return self.fitted(uses, known)
        lefts = {left for left, _ in uses}
        sizes = len(lefts), len(uses), int(lengths[found > 0].sum()), len(corpus.terminals)
        self.seen(scored := Scored(uses, bound, log_structure_prior(self.notation, *sizes)))
        return scored

    def with_idle_rule(self, found: Scored) -> Scored:
        """Return the grammar with a rule A -> A A that no tree uses, where that costs least."""
        draft = self._draft(found.uses)
        sizes = len(draft.totals), len(draft.counts) + 1, draft.symbols + 2
        log_prior = log_structure_prior("context-free", *sizes, len(self.corpus.terminals))
        choices: list[Edit] = [{(left, (left, left)): _IDLE} for left in draft.totals]
        edit = max(choices, key=lambda edit: draft.gain(edit, 0))
        return Scored(found.uses | edit, found.bound + draft.gain(edit, 0), log_prior)

    def _draft(self, uses: Uses) -> Draft:
        return Draft(uses, self.notation, len(self.corpus.terminals), self.corpus.alpha)

    def _grown(self, uses: Uses, around: int | None = None) -> Uses:
        """Add promising rules, by preference those that mention the non-terminal `around`."""
        corpus, rng = self.corpus, self.rng
        totals: dict[int, float] = defaultdict(float)
        for (left, _), count in uses.items():
            totals[left] += count
        # Each use of a rule bears a share of its cost, so that rare rules invite replacements.
        cost = self._symbol_cost(len(totals))
        share = cost * rng.random()
        weights = {
            rule: count / totals[rule[0]] * math.exp(-share * len(rule[1]) / max(count, 1))
            for rule, count in uses.items()
        }
        order = rng.permutation(len(corpus.lengths))
        spent = np.cumsum((corpus.lengths[order] + 3.0) ** 3) * (len(uses) + 30) / 6
        chosen = order[: np.searchsorted(spent, _PRICING)]
        if not len(chosen):
            return uses
        self.work += spent[len(chosen) - 1] / 2 + 2 * _CALL
        scale = corpus.counts @ corpus.lengths / (corpus.counts[chosen] @ corpus.lengths[chosen])
        most = 2 + int(rng.integers(_MORE_RULES + len(uses) // 8))
        found = promising(
            weights,
            totals,
            [corpus.coded[at] for at in chosen],
            scale * corpus.counts[chosen],
            corpus.terminals,
            self.family == "automata",
            cost,
            8 * most,
        )
        keys = [
            (around != rule[0] and around not in rule[1], at * rng.exponential())
            for at, (rule, _, _) in enumerate(found, 1)
        ]
        grown = dict(uses)
        for at in sorted(range(len(found)), key=keys.__getitem__)[: 3 * most]:
            rule, _, count = found[at]
            is_safe = len(rule[1]) > 1 and self.family != "phrases"
            if is_safe or self.allows([*grown, rule]):
                grown[rule] = max(count / 2, 0.5)
            if len(grown) == len(uses) + most:
                break
        return grown

    def _edited(self, uses: Uses, noise: float) -> Uses:
        """Make the edits whose foreseen gains, blurred by `noise` nats, are best."""
        draft, best = self._draft(uses), None
        # A move that looked bad before is seldom worked out again.
        every = {(move.func, move.args[1:]): move for move in edits.moves(draft)}
        limits = (-3 * self.rng.exponential(size=len(every)) ** 2).tolist()
        keys = [
            k for k, limit in zip(every, limits, strict=True) if self.foreseen.get(k, 0) > limit
        ]
        moves = [every[key] for key in keys]
        gains = [
            draft.gain(edit, self.weight) if (edit := move()) else -_HOPELESS for move in moves
        ]
        self.foreseen.update(zip(keys, gains, strict=True))
        self.work += _MOVE * len(moves) + 2 * _RULE * len(uses)
        blurs = noise * self.rng.gumbel(size=len(moves))
        for at in np.argsort(-np.add(gains, blurs), kind="stable").tolist():
            # Moves far behind the best wait for the next round, which may have better ones.
            enough = (-np.inf if noise else 1e-6) if best is None else max(best / 3, 1e-6)
            if gains[at] <= enough:
                break
            edit = moves[at]()
            if edit and draft.gain(edit, self.weight) > enough and self.allows(draft.after(edit)):
                draft.apply(edit)
                best = gains[at] if best is None else best
                if noise:
                    break
        return uses if best is None else draft.counts

    def _tidied(self, found: Scored) -> Scored:
        """Make edits for as long as they pay."""
        while found.bound > -np.inf and (uses := self._edited(found.uses, 0)) is not found.uses:
            if self.score(new := self.fitted(uses, found.uses, 4)) <= self.score(found) + 1e-6:
                break
            found = new
            if self.work > 2 * self.allowed:
                break
        return found

    def _pick[T](self, weights: dict[T, float]) -> T:
        running = np.cumsum(np.sqrt(list(weights.values())))
        return list(weights)[np.searchsorted(running, running[-1] * self.rng.random())]

    def _kick(self, move: str, draft: Draft) -> Edit:
        """Return a random edit of this kind, good or bad."""
        rng, rule = self.rng, self._pick(draft.counts)
        inner = [symbol for symbol in rule[1] if isinstance(symbol, int)]
        if move == "split":
            return edits.split(draft, self._pick(draft.totals), rng)
        if move == "merge":
            pairs = edits.alike(draft)
            return edits.merge(draft, *pairs[rng.integers(len(pairs))]) if pairs else {}
        if move == "inline":
            hosts = [rule] if rng.random() < 0.5 else None
            return edits.inline(draft, inner[rng.integers(len(inner))], hosts) if inner else {}
        start = int(rng.integers(len(rule[1])))
        stop = start + 1 + int(rng.integers(2))
        part = rule[1][start:stop]
        if move == "fold":
            return edits.fold(draft, (part,), None)
        count, host = draft.counts[rule], (*rule[1][:start], draft.unused, *rule[1][stop:])
        return {rule: -count, (rule[0], host): count, (draft.unused, part): count}

    def _trial(self, current: Scored, move: str) -> Scored:
        uses, new, start, floor = current.uses, None, current, self.score(current) - _HOPELESS
        if move == "edit":
            uses = self._edited(uses, 1 + 6 * self.rng.random())
        elif move != "grow":
            draft = self._draft(uses)
            new, edit = draft.unused, self._kick(move, draft)
            if not edit or not self.allows(draft.after(edit)):
                return current
            draft.apply(edit)
            uses = draft.counts
        if move == "split":  # the twins must differ before either can use new rules
            start = self.fitted(uses, current.uses)
            if self.score(start) < floor:
                return current
            uses = start.uses
        found = self.fitted(self._grown(uses, new), start.uses)
        if found.uses.keys() != current.uses.keys() and self.score(found) > floor:
            found = self._tidied(found)
        return max(found, start, key=self.score) if move == "split" else found

    def run(self, uses: Uses, work: float, patience: float) -> Scored:
        """Return the best grammar met, once the work is spent or trials keep failing."""
        self.work, self.allowed = 0.0, work
        best = current = self._tidied(self.fitted(uses))
        moves = _MOVES if self.family == "automata" else _PHRASE_MOVES
        failures, move = 0, "grow"
        if best.bound == -np.inf:
            return best
        while self.work < work and failures < patience * (8 + len(best.uses)):
            found = self._trial(current, move)
            gain = self.score(found) - self.score(current)
            heat = (1 - _TEMPERATURE * self.score(best)) * max(0, 1 - self.work / work)
            if gain > -heat * self.rng.exponential():
                current = found
            failures = 0 if self.score(found) > self.score(best) + 0.3 else failures + 1
            best = max(best, found, key=self.score)
            move = "grow" if gain > 10 else moves[self.rng.integers(len(moves))]
        return max(best, self.fitted(best.uses), key=self.score)
