"""Finds a good grammar of each type. The search is greedy and deterministic.

Regular and context-free grammars go through the same procedure, each with the moves of its type:
apply the best moves, parse again, drop rules that do not pay for themselves, and repeat. The prior
is given its full weight only gradually, or the first moves would generalise too far to recover.
"""

import copy
import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product
from typing import Any

import numpy as np

from zoo.blocks.grammars import edits, variational
from zoo.blocks.grammars.draft import Draft
from zoo.blocks.grammars.forest import Substrings, TooAmbiguous, parse
from zoo.blocks.grammars.grammar import Grammar, Kind, Rule, flat
from zoo.blocks.grammars.inside import best_trees, outside
from zoo.blocks.grammars.problem import Problem

_PRIOR_WEIGHTS = (0.1, 0.15, 0.22, 0.33, 0.5, 0.7, 1.0)
_NARROW, _BROAD = 0.33, 3.0
_CONTEXTS = (1, 2, 3)
_MAX_STATES = 1500
_MAX_ROUNDS, _ROUNDS_BETWEEN_PARSES = 60, 6
_MAX_SPLITS, _MAX_VARIANTS, _FITTING_STEPS = 60, 16, 50
_DELETION_EDGE_VISITS = 3e8


class Search:
    def __init__(self, substrings: Substrings, counts: np.ndarray, alpha: float):
        self.substrings, self.counts, self.alpha = substrings, counts, alpha
        self.terminals = len(substrings.terminals)

    def problem(self, grammar: Grammar) -> Problem:
        return Problem(grammar, parse(grammar, self.substrings), self.counts, self.alpha)

    def _uses(self, problem: Problem, log_weights: np.ndarray) -> np.ndarray | None:
        """In the best trees; None if some sentence has none."""
        shares = np.empty(len(problem.forest.edges))
        if not np.isfinite(best_trees(problem.forest, log_weights, shares)).all():
            return None
        return outside(problem.forest, shares, self.counts.astype(float), len(log_weights))

    def _start(self, grammar: Grammar, kind: Kind, uses: np.ndarray | None = None) -> Draft:
        problem = self.problem(grammar)
        uses = np.ones(len(grammar.rules)) if uses is None else uses
        uses = self._uses(problem, variational.bound(problem, uses, _FITTING_STEPS).log_weights)
        assert uses is not None, "a starting grammar covers the corpus"
        return Draft(kind, self.terminals, self.alpha, {0: "S"}).holding(grammar, uses)

    def _apply_best_moves(self, draft: Draft, weight: float) -> bool:
        moves = edits.merges(draft) if draft.kind == "regular" else edits.context_free_moves(draft)
        scored = sorted(((draft.gain(move(), weight), move) for move in moves), key=lambda m: -m[0])
        best = None
        for gain, move in scored:
            # Moves far behind the best wait for the next round, which may have better ones.
            enough = 1e-6 if best is None else best / 3
            if gain < enough:
                break
            if draft.gain(edit := move(), weight) >= enough and not draft.makes_a_cycle(edit):
                draft.apply(edit)
                best = best or gain
        return best is not None

    def _reparsed(self, draft: Draft, weight: float, thoroughly: bool) -> Draft:
        grammar, uses = draft.grammar()
        problem = self.problem(grammar)
        lengths = np.array([len(body) for _, body in grammar.rules])

        def score(uses: np.ndarray) -> float:
            used = uses > 0
            totals = np.add.reduceat(np.array([used, uses]), grammar.starts[:-1], axis=1)
            return draft.score_of(uses[used], totals[:, totals[0] > 0], lengths[used].sum(), weight)

        def log_weights(uses: np.ndarray, cost: float = 0) -> np.ndarray:
            """Each use of a rule bears its share of the rule's cost in the prior."""
            with np.errstate(divide="ignore"):
                logs = np.log(uses / np.maximum(grammar.totals(uses), 1))
            return logs - cost * lengths / np.maximum(uses, 1)

        best = score(uses)
        for cost in (weight * math.log(2 * self.terminals), 0):
            while (new := self._uses(problem, log_weights(uses, cost))) is not None:
                if score(new) <= best + 1e-6:
                    break
                uses, best = new, score(new)
        tries = int(_DELETION_EDGE_VISITS / (len(problem.forest.edges) + 20 * len(uses)))
        for rule in np.argsort(uses, kind="stable")[: tries * thoroughly * problem.is_ambiguous]:
            if uses[rule]:
                new = self._uses(
                    problem, log_weights(np.where(np.arange(len(uses)) == rule, 0, uses))
                )
                if new is not None and score(new) > best:
                    uses, best = new, score(new)
        return draft.holding(grammar, uses)

    def _improved(self, draft: Draft, weight: float) -> Draft:
        for _ in range(_MAX_ROUNDS // _ROUNDS_BETWEEN_PARSES):
            before = draft.score(weight)
            settled = not all(
                self._apply_best_moves(draft, weight) for _ in range(_ROUNDS_BETWEEN_PARSES)
            )
            draft = self._reparsed(draft, weight, thoroughly=settled)
            if settled and draft.score(weight) < before + 1:
                break
        return draft

    def _annealed(self, start: Grammar, kind: Kind, weights: Iterable[float]) -> dict[float, Draft]:
        draft, found = self._start(start, kind), {}
        for weight in weights:
            draft = self._improved(draft, weight)
            found[weight] = draft.holding(*draft.grammar())
        return found

    def _refined(self, draft: Draft) -> Draft:
        """Undo merges that went too far: split a non-terminal, refit, and keep it if it pays."""
        rng, kind = np.random.default_rng(0), draft.grammar()[0].kind(self.terminals)
        failures = 0
        for attempt in range(_MAX_SPLITS):
            grammar, uses = draft.grammar()
            if failures == 2 * len(grammar.names):
                break
            split, shares = _split(grammar, uses, attempt % len(grammar.names))
            failures += 1
            with suppress(TooAmbiguous):
                trial = self._start(split, draft.kind, shares * rng.gamma(3, 1 / 3, len(shares)))
                trial = self._improved(self._reparsed(trial, 1.0, thoroughly=False), 1.0)
                keeps_type = (
                    draft.kind == "regular" or trial.grammar()[0].kind(self.terminals) == kind
                )
                if keeps_type and trial.score(1.0) > draft.score(1.0) + 1e-6:
                    draft, failures = trial, 0
        return draft

    def _by_context(self, length: int) -> Grammar:
        """The automaton whose state is the last few words."""
        states: dict[tuple[str, ...], int] = {(): 0}
        rules: dict[Rule, None] = {}
        for sentence in self.substrings.sentences:
            state = 0
            for at, word in enumerate(sentence[:-1]):
                context = ("", *sentence[: at + 1])[-length:]
                following = states.setdefault(context, len(states))
                rules[state, (word, following)], state = None, following
            rules[state, sentence[-1:]] = None
        return Grammar.of(rules, {0: "S"})

    def regular(self) -> dict[str, Grammar]:
        """The best, and the best with a third and with three times the weight on the prior."""
        starts = [self._by_context(length) for length in _CONTEXTS]
        starts = [starts[0], *(start for start in starts[1:] if len(start.names) <= _MAX_STATES)]
        drafts = [
            draft
            for start in starts
            for draft in self._annealed(start, "regular", [*_PRIOR_WEIGHTS, 2, _BROAD]).values()
        ]
        drafts.append(self._refined(_best(drafts, 1.0)))
        weights = {"regular-middle": 1.0, "regular-narrow": _NARROW, "regular-broad": _BROAD}
        drafts += [self._improved(copy.deepcopy(drafts[-1]), _BROAD)]
        return {name: _weighted(_best(drafts, weight)) for name, weight in weights.items()}

    def context_free(self, start: Grammar | None) -> Grammar | None:
        """From a covering grammar, or from the corpus's list of sentences and its bigrams.

        None if nothing beyond regular turns up.
        """
        starts = [start] if start else [flat(self.substrings.sentences), self._by_context(1)]
        drafts = [self._start(grammar, "context-free") for grammar in starts]
        for grammar, weights in product(starts, (_PRIOR_WEIGHTS, _PRIOR_WEIGHTS[-2:])):
            with suppress(TooAmbiguous):
                drafts += self._annealed(grammar, "context-free", weights).values()
        drafts = [d for d in drafts if d.grammar()[0].kind(self.terminals) == "context-free"]
        return _weighted(self._refined(_best(drafts, 1.0))) if drafts else None

    def trimmed(self, grammar: Grammar) -> Grammar:
        """Only the rules that the sentences' best trees use."""
        return _weighted(self._start(grammar, "context-free"))


def _best(drafts: list[Draft], weight: float) -> Draft:
    return max(drafts, key=lambda draft: draft.score(weight))


def _weighted(draft: Draft) -> Grammar:
    grammar, uses = draft.grammar()
    return replace(grammar, weights=tuple((uses / grammar.totals(uses)).tolist()))


def _split(grammar: Grammar, uses: np.ndarray, left: int) -> tuple[Grammar, np.ndarray]:
    """Give a non-terminal a twin, and share each rule's uses among its variants."""
    twin, variants = len(grammar.names), dict[Any, float]()
    for (own, body), count in zip(grammar.rules, uses, strict=True):
        choices = [(s, twin) if s == left else (s,) for s in (own, *body)]
        made = list(islice(product(*choices), _MAX_VARIANTS))
        made += [(twin, *body)] * (own == left)
        variants |= {(rule[0], rule[1:]): count / len(made) for rule in made}
    rules = sorted(variants, key=lambda rule: rule[0])
    return Grammar.of(rules, dict(enumerate(grammar.names))), np.array([variants[r] for r in rules])
