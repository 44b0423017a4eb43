"""Iterated local search over one family of grammars, on one set of sentences.

A trial changes the grammar at random, adds the rules that then look best, makes the edits that
pay, refits and prunes. It is kept if it scores better, and sometimes if it is a little worse.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection
from typing import Literal, NamedTuple

import numpy as np

from zoo.families.grammars.grammar import Grammar, Kind, log_structure_prior
from zoo.families.grammars.parsing import TooAmbiguous, parse
from zoo.families.grammars.problem import Problem
from zoo.families.grammars.rules import Rule, Uses, defined, is_proper, self_embeds
from zoo.families.grammars.search import proposals
from zoo.families.grammars.search.draft import Draft, Edit
from zoo.families.grammars.search.growth import NewRule, promising
from zoo.families.grammars.search.pruning import pruned
from zoo.families.grammars.search.training import TrainingSet

type Family = Literal["automata", "phrases", "any"]
"""Grammars in regular notation; those with no self-embedding; all context-free grammars."""

# How a trial begins. A move that is listed twice is made twice as often.
_MOVES = ("grow", "grow", "split", "split", "edit", "merge")
_PHRASE_MOVES = (*_MOVES, "fold", "wrap", "inline")

_TEMPERATURE = 0.0005  # at the start of a climb, as a share of the score
_HOPELESS = 30.0  # nats behind, at which a trial is given up
_PROGRESS = 0.3  # nats ahead of the best, below which a trial counts as a failure
_BREAKTHROUGH = 10  # nats gained, after which the next trial only adds rules
_LEAST_GAIN = 1e-6
_MORE_RULES = 14  # a small grammar grows by up to about this many at once
_EM_STEPS = 16
_EM_STEPS_AFTER_EDITS = 4
_TRUSTED_SHARE = 0.75  # a rule that keeps this much of its uses is not tested again
_IDLE_USES = 1e-6

# Work is counted in visits to an edge of a forest, and not in seconds, so that a seed fixes the
# result. These are the costs of other steps in that unit.
_WORK_OF_A_CALL = 20_000
_WORK_OF_A_RULE = 1000
_WORK_OF_A_PROPOSAL = 4000
_WORK_FOR_PRICING = 3e6


class Scored(NamedTuple):
    """A fitted grammar, with a lower bound on its log evidence and its log prior."""

    uses: Uses
    bound: float
    log_prior: float

    def score(self, prior_weight: float = 1.0) -> float:
        """Return the bound plus the weighted log prior."""
        return self.bound + prior_weight * self.log_prior


class Climb:
    """One local search.

    Parameters
    ----------
    corpus
        The sentences that every grammar must cover.
    family
        The grammars that it keeps to.
    prior_weight
        Multiplies the log prior in the score, so that a larger one favours smaller grammars.
    rng
        The source of randomness.
    on_scored
        Is shown every grammar that is scored, even if the climb does not keep it.
    """

    def __init__(
        self,
        corpus: TrainingSet,
        family: Family,
        prior_weight: float,
        rng: np.random.Generator,
        on_scored: Callable[[Scored], None] = lambda _: None,
    ):
        self.corpus = corpus
        self.family = family
        self.prior_weight = prior_weight
        self.rng = rng
        self.on_scored = on_scored
        self.notation: Kind = "regular" if family == "automata" else "context-free"
        self._work_done = 0.0
        self._work_allowed = np.inf
        self._last_gains: dict[object, float] = {}

    def run(self, uses: Uses, work: float, patience: float) -> Scored:
        """Return the best grammar that is met. Its bound is -inf if the start cannot be fitted.

        Parameters
        ----------
        uses
            The grammar to start from, which must cover the sentences.
        work
            It stops after about this many visits to an edge.
        patience
            It stops sooner once about this many trials for each rule have failed in a row.
        """
        self._work_done = 0.0
        self._work_allowed = work
        best = current = self._tidied(self.fitted(uses))
        if best.bound == -np.inf:
            return best
        moves = _MOVES if self.family == "automata" else _PHRASE_MOVES
        move = "grow"
        failures = 0
        while self._work_done < work and failures < patience * (8 + len(best.uses)):
            tried = self._trial(current, move)
            gain = self.score(tried) - self.score(current)
            work_left = max(0, 1 - self._work_done / work)
            temperature = (1 - _TEMPERATURE * self.score(best)) * work_left
            if gain > -temperature * self.rng.exponential():
                current = tried
            failures = 0 if self.score(tried) > self.score(best) + _PROGRESS else failures + 1
            best = max(best, tried, key=self.score)
            move = "grow" if gain > _BREAKTHROUGH else moves[self.rng.integers(len(moves))]
        return max(best, self.fitted(best.uses), key=self.score)

    def score(self, grammar: Scored) -> float:
        """Return what this climb maximises."""
        return grammar.score(self.prior_weight)

    def fitted(self, uses: Uses, tested: Uses | None = None, steps: int = _EM_STEPS) -> Scored:
        """Return the grammar refitted and pruned, with a bound of -inf if it misses a sentence.

        Parameters
        ----------
        uses
            The rules, and the uses to start from.
        tested
            An earlier fit. Rules that are used about as much as there are not tested again.
        steps
            The most steps of EM.
        """
        corpus = self.corpus
        failed = Scored(uses, -np.inf, 0.0)
        rules = sorted(defined(uses), key=lambda rule: rule[0])
        lefts = {left for left, _ in rules}
        if 0 not in lefts:
            return failed
        grammar = Grammar.of(rules, {})
        try:
            forest = parse(grammar, corpus.substrings)
        except TooAmbiguous:
            self._work_done += 5000 * _WORK_OF_A_CALL
            return failed

        lengths = np.array([len(body) for _, body in rules])
        fit = pruned(
            Problem(grammar, forest, corpus.counts, corpus.alpha),
            np.array([uses[rule] for rule in rules], float),
            costs=self.prior_weight * math.log(2) + self._symbol_cost(len(lefts)) * lengths,
            trusted=np.array([_TRUSTED_SHARE * (tested or {}).get(rule, np.inf) for rule in rules]),
            steps=steps,
        )
        self._work_done += fit.visits + 5 * len(forest.edges) + 20 * len(corpus.substrings.table)
        self._work_done += _WORK_OF_A_CALL + _WORK_OF_A_RULE * len(rules)
        if fit.bound == -np.inf:
            return failed

        uses = {rule: count for rule, count in zip(rules, fit.uses.tolist(), strict=True) if count}
        if len(defined(uses)) < len(uses):
            return self.fitted(uses, tested)
        log_prior = log_structure_prior(
            self.notation,
            nonterminals=len({left for left, _ in uses}),
            rules=len(uses),
            symbols=int(lengths[fit.uses > 0].sum()),
            terminals=len(corpus.terminals),
        )
        scored = Scored(uses, fit.bound, log_prior)
        self.on_scored(scored)
        return scored

    def with_idle_rule(self, grammar: Scored) -> Scored:
        """Return the grammar with a rule A -> A A that no tree uses, where that costs least."""
        draft = self._draft(grammar.uses)
        log_prior = log_structure_prior(
            "context-free",
            nonterminals=len(draft.totals),
            rules=len(draft.uses) + 1,
            symbols=draft.symbols + 2,
            terminals=len(self.corpus.terminals),
        )
        choices: list[Edit] = [{(left, (left, left)): _IDLE_USES} for left in draft.totals]
        edit = max(choices, key=lambda edit: draft.gain(edit, prior_weight=0))
        bound = grammar.bound + draft.gain(edit, prior_weight=0)
        return Scored(grammar.uses | edit, bound, log_prior)

    def _trial(self, current: Scored, move: str) -> Scored:
        floor = self.score(current) - _HOPELESS
        uses = current.uses
        new_nonterminal = None
        if move == "edit":
            uses = self._edited(uses, noise=1 + 6 * self.rng.random())
        elif move != "grow":
            draft = self._draft(uses)
            new_nonterminal = draft.unused
            edit = proposals.random_edit(move, draft, self.rng)
            if not edit or not self._allows(draft.after(edit)):
                return current
            draft.apply(edit)
            uses = draft.uses

        last_fit = current
        if move == "split":  # the twins must differ before either can use new rules
            last_fit = self.fitted(uses, current.uses)
            if self.score(last_fit) < floor:
                return current
            uses = last_fit.uses
        grown = self.fitted(self._grown(uses, new_nonterminal), last_fit.uses)
        if grown.uses.keys() != current.uses.keys() and self.score(grown) > floor:
            grown = self._tidied(grown)
        return max(grown, last_fit, key=self.score) if move == "split" else grown

    def _allows(self, rules: Collection[Rule]) -> bool:
        """Say whether the rules are in the family. No move takes an automaton out of its own."""
        return self.family == "automata" or (
            is_proper(rules) and (self.family == "any" or not self_embeds(rules))
        )

    def _symbol_cost(self, nonterminals: int) -> float:
        """Return about what one more symbol in a rule costs in the weighted prior."""
        terminals = len(self.corpus.terminals)
        if self.family == "automata":
            return self.prior_weight * math.log(2 * terminals * nonterminals) / 2
        return self.prior_weight * math.log(2 * (terminals + nonterminals))

    def _draft(self, uses: Uses) -> Draft:
        return Draft(uses, self.notation, len(self.corpus.terminals), self.corpus.alpha)

    def _grown(self, uses: Uses, favoured: int | None) -> Uses:
        """Add promising rules, by preference those that mention the favoured non-terminal."""
        priced, most = self._priced(uses)
        # The order of merit is blurred, so that a trial that failed is not simply repeated.
        priorities = [
            (favoured != left and favoured not in body, rank * self.rng.exponential())
            for rank, ((left, body), _) in enumerate(priced, 1)
        ]
        grown = dict(uses)
        for place in sorted(range(len(priced)), key=priorities.__getitem__)[: 3 * most]:
            rule, count = priced[place]
            is_of_words = all(isinstance(symbol, str) for symbol in rule[1])
            needs_no_test = is_of_words or (len(rule[1]) > 1 and self.family != "phrases")
            if needs_no_test or self._allows([*grown, rule]):
                grown[rule] = max(count / 2, 0.5)
            if len(grown) == len(uses) + most:
                break
        return grown

    def _priced(self, uses: Uses) -> tuple[list[NewRule], int]:
        """Return the best new rules on a sample of the sentences, and how many of them to add."""
        corpus = self.corpus
        totals: dict[int, float] = defaultdict(float)
        for (left, _), count in uses.items():
            totals[left] += count
        # Each use of a rule bears a share of its cost, so that rare rules invite replacements.
        symbol_cost = self._symbol_cost(len(totals))
        penalty = symbol_cost * self.rng.random()
        weights = {
            (left, body): count / totals[left] * math.exp(-penalty * len(body) / max(count, 1))
            for (left, body), count in uses.items()
        }

        shuffled = self.rng.permutation(len(corpus.lengths))
        cumulative_work = np.cumsum((corpus.lengths[shuffled] + 3.0) ** 3) * (len(uses) + 30) / 6
        sample = shuffled[: np.searchsorted(cumulative_work, _WORK_FOR_PRICING)]
        if not len(sample):
            return [], 0
        self._work_done += cumulative_work[len(sample) - 1] / 2 + 2 * _WORK_OF_A_CALL
        scale = corpus.counts @ corpus.lengths / (corpus.counts[sample] @ corpus.lengths[sample])
        most = 2 + int(self.rng.integers(_MORE_RULES + len(uses) // 8))
        priced = promising(
            weights,
            totals,
            [corpus.coded[row] for row in sample],
            scale * corpus.counts[sample],
            corpus.terminals,
            regular=self.family == "automata",
            symbol_cost=symbol_cost,
            most=8 * most,
        )
        return priced, most

    def _tidied(self, grammar: Scored) -> Scored:
        """Make edits for as long as they pay."""
        while grammar.bound > -np.inf:
            uses = self._edited(grammar.uses, noise=0)
            if uses is grammar.uses:
                break
            edited = self.fitted(uses, grammar.uses, _EM_STEPS_AFTER_EDITS)
            if self.score(edited) <= self.score(grammar) + _LEAST_GAIN:
                break
            grammar = edited
            if self._work_done > 2 * self._work_allowed:
                break
        return grammar

    def _edited(self, uses: Uses, *, noise: float) -> Uses:
        """Return the grammar after its best edits, or `uses` itself if none is made.

        With no noise, those are the edits that pay. Otherwise it is the one edit, paying or not,
        whose forecast is best once it is blurred by that many nats.
        """
        draft = self._draft(uses)
        proposed, gains = self._forecasts(draft)
        self._work_done += _WORK_OF_A_PROPOSAL * len(proposed) + 2 * _WORK_OF_A_RULE * len(uses)
        blurs = noise * self.rng.gumbel(size=len(proposed))
        threshold = -np.inf if noise else _LEAST_GAIN
        has_changed = False
        for place in np.argsort(-np.add(gains, blurs), kind="stable").tolist():
            if gains[place] <= threshold:
                break
            edit = proposed[place]()
            still_gains = edit and draft.gain(edit, self.prior_weight) > threshold
            if still_gains and self._allows(draft.after(edit)):
                draft.apply(edit)
                if noise:
                    return draft.uses
                if not has_changed:
                    # Edits far behind the best wait for the next round, which may have better.
                    threshold = max(gains[place] / 3, _LEAST_GAIN)
                has_changed = True
        return draft.uses if has_changed else uses

    def _forecasts(self, draft: Draft) -> tuple[list[proposals.Proposal], list[float]]:
        """Return proposals and their gains. One that looked bad before is seldom among them."""
        by_key = {
            (proposal.func, proposal.args[1:]): proposal
            for proposal in proposals.worth_scoring(draft)
        }
        limits = (-3 * self.rng.exponential(size=len(by_key)) ** 2).tolist()
        proposed = []
        gains = []
        for (key, proposal), limit in zip(by_key.items(), limits, strict=True):
            if self._last_gains.get(key, 0) > limit:
                edit = proposal()
                gain = draft.gain(edit, self.prior_weight) if edit else -_HOPELESS
                self._last_gains[key] = gain
                proposed.append(proposal)
                gains.append(gain)
        return proposed, gains
