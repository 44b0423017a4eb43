"""Ways to rewrite a grammar under which the corpus keeps its trees.

Each function returns an `Edit` and leaves the draft as it is. The edit is empty if the rewriting
does not apply, as when an earlier one has removed a non-terminal that it names.
"""

from collections import defaultdict
from itertools import islice, product
from math import prod

import numpy as np

from zoo.families.grammars.rules import Body, Rule, Symbol
from zoo.families.grammars.search.draft import Draft, Edit

type Frame = tuple[int, Body, Body]
"""A rule with a gap: its left side, and the symbols before and after the gap."""

_MAX_VARIANTS = 16
"""The most rules that one rule may turn into."""


def merge(draft: Draft, first: int, second: int) -> Edit:
    """Make two non-terminals one."""
    if first == second or first not in draft.totals or second not in draft.totals:
        return {}
    # Renaming the less used one is quicker, but the start symbol must stay.
    kept, gone = sorted((first, second), key=lambda left: (left != 0, -draft.totals[left]))

    def renamed(rule: Rule) -> Rule:
        left, body = rule
        body = tuple(kept if symbol == gone else symbol for symbol in body)
        return kept if left == gone else left, body

    return draft.rewritten(draft.rules_of[gone] | draft.rules_with[gone], renamed)


def split(draft: Draft, left: int, rng: np.random.Generator) -> Edit:
    """Give a non-terminal a twin, and share each rule's uses among its variants at random."""
    twin = draft.unused
    edit: Edit = defaultdict(float)
    for rule in draft.rules_of[left] | draft.rules_with[left]:
        head, body = rule
        choices = [(symbol, twin) if symbol == left else (symbol,) for symbol in (head, *body)]
        variants = list(islice(product(*choices), _MAX_VARIANTS))
        if head == left:
            variants.append((twin, *body))
        shares = rng.exponential(size=len(variants)) + 0.05
        edit[rule] -= draft.uses[rule]
        for variant, share in zip(variants, (shares / shares.sum()).tolist(), strict=True):
            if variant[1:] == body or len(body) > 1 or head != left:
                edit[int(variant[0]), variant[1:]] += draft.uses[rule] * share
    return edit


def fold(draft: Draft, chunks: tuple[Body, ...], left: int | None) -> Edit:
    """Let a non-terminal, new if `left` is None, stand for these sequences wherever they occur."""
    if left is not None and left not in draft.totals:
        return {}
    target = draft.unused if left is None else left
    chunk_uses: dict[Body, float] = defaultdict(float)

    def folded(rule: Rule) -> Rule:
        head, body = rule
        if head == target and body in chunks:
            return rule
        for chunk in chunks:
            body, occurrences = _replaced(body, chunk, target)
            chunk_uses[chunk] += draft.uses[rule] * occurrences
        return head, body

    hosts = dict.fromkeys(rule for chunk in chunks for rule in draft.containing(chunk))
    edit = draft.rewritten(hosts, folded)
    for chunk, count in chunk_uses.items():
        if count:
            edit[target, chunk] += count
    return edit


def _replaced(body: Body, chunk: Body, symbol: Symbol) -> tuple[Body, int]:
    """Return the body with the symbol in place of the chunk, and the number of replacements."""
    if chunk == (symbol,):
        return body, 0
    symbols = []
    replacements = 0
    position = 0
    while position < len(body):
        if body[position] == chunk[0] and body[position : position + len(chunk)] == chunk:
            symbols.append(symbol)
            replacements += 1
            position += len(chunk)
        else:
            symbols.append(body[position])
            position += 1
    return tuple(symbols), replacements


def wrap(draft: Draft, rule: Rule, start: int, stop: int) -> Edit:
    """Let a new non-terminal stand for the symbols from `start` to `stop`, in this rule alone."""
    left, body = rule
    count = draft.uses[rule]
    shortened = (*body[:start], draft.unused, *body[stop:])
    return {rule: -count, (left, shortened): count, (draft.unused, body[start:stop]): count}


def embed(draft: Draft, frame: Frame, inner: int) -> Edit:
    """Replace every rule A -> u X v, where B -> X is a rule too, by the one rule A -> u B v.

    The frame is A, u and v, and `inner` is B.
    """
    left, before, after = frame
    general = (left, (*before, inner, *after))
    inner_rule_of = {(left, before + rule[1] + after): rule for rule in draft.rules_of[inner]}
    replaced = [rule for rule in inner_rule_of if rule in draft.uses and rule != general]
    edit: Edit = defaultdict(float)
    # Longest first: a rule that is itself replaced passes on the uses that it has just gained.
    for rule in sorted(replaced, key=lambda rule: -len(rule[1])):
        count = draft.uses[rule] + edit[rule]
        edit[rule] -= count
        edit[general] += count
        edit[inner_rule_of[rule]] += count
    return edit


def inline(draft: Draft, left: int, hosts: list[Rule] | None = None) -> Edit:
    """Write out a non-terminal's rules where it is used: in the rules `hosts`, or everywhere."""
    probabilities = {
        rule[1]: draft.uses[rule] / draft.totals[left] for rule in draft.rules_of[left]
    }
    edit: Edit = defaultdict(float)
    for host in hosts or draft.rules_with[left]:
        head, host_body = host
        occurrences = host_body.count(left)
        if not 0 < len(probabilities) ** occurrences <= _MAX_VARIANTS:
            return {}
        count = draft.uses[host]
        edit[host] -= count
        choices = (
            probabilities.items() if symbol == left else [((symbol,), 1.0)] for symbol in host_body
        )
        for parts in product(*choices):
            body = tuple(symbol for part, _ in parts for symbol in part)
            edit[head, body] += count * prod(probability for _, probability in parts)
        for body, probability in probabilities.items():
            edit[left, body] -= count * occurrences * probability
    is_possible = all(draft.uses.get(rule, 0) + change > -1e-9 for rule, change in edit.items())
    return edit if is_possible else {}


def factor(draft: Draft, first: int, second: int) -> Edit:
    """Move the right sides that two non-terminals share to a new one, which both derive."""
    edit: Edit = defaultdict(float)
    for _, body in draft.rules_of[first]:
        if (second, body) in draft.uses:
            for left in (first, second):
                count = draft.uses[left, body]
                edit[left, body] -= count
                edit[left, (draft.unused,)] += count
                edit[draft.unused, body] += count
    return edit
