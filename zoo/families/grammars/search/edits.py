"""The moves of the search, and which of them are worth scoring."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import combinations, islice, product
from math import prod

import numpy as np

from zoo.families.grammars.draft import Draft, Edit
from zoo.families.grammars.grammar import Body, Rule, Symbol

type Move = partial[Edit]
"""Worked out when called, since earlier moves may have changed the draft."""

_ALL_PAIRS_UP_TO = 7
_PROPOSALS = 24
_MAX_VARIANTS = 16
_LONGEST_CHUNK = 4
_LARGEST_GROUP = 24


def merge(draft: Draft, first: int, second: int) -> Edit:
    """Make two non-terminals one."""
    if first == second or first not in draft.totals or second not in draft.totals:
        return {}
    # Renaming the less used one is quicker, but the start symbol must stay.
    kept, gone = sorted((first, second), key=lambda left: (left != 0, -draft.totals[left]))

    def renamed(rule: Rule) -> Rule:
        return kept if rule[0] == gone else rule[0], tuple(
            kept if s == gone else s for s in rule[1]
        )

    return draft.rewritten(draft.rules_of[gone] | draft.rules_with[gone], renamed)


def _replaced(body: Body, chunk: Body, symbol: Symbol) -> Body:
    result, at = [], 0
    while at < len(body):
        matches = body[at] == chunk[0] and body[at : at + len(chunk)] == chunk
        result.append(symbol if matches else body[at])
        at += len(chunk) if matches else 1
    return tuple(result)


def fold(draft: Draft, chunks: tuple[Body, ...], left: int | None) -> Edit:
    """Let a non-terminal, new if None, stand for these sequences wherever they occur."""
    if left is not None and left not in draft.totals:
        return {}
    target = draft.unused if left is None else left
    uses: dict[Body, float] = defaultdict(float)

    def folded(rule: Rule) -> Rule:
        body = rule[1]
        for chunk in chunks if not (rule[0] == target and body in chunks) else ():
            before, body = body, _replaced(body, chunk, target)
            uses[chunk] += draft.counts[rule] * _occurrences(before, body, chunk, target)
        return rule[0], body

    edit = draft.rewritten(dict.fromkeys(r for c in chunks for r in draft.containing(c)), folded)
    for chunk, count in uses.items():
        if count:
            edit[target, chunk] += count
    return edit


def _occurrences(before: Body, after: Body, chunk: Body, target: int) -> int:
    if len(chunk) > 1:
        return (len(before) - len(after)) // (len(chunk) - 1)
    return after.count(target) - before.count(target)


def embed(draft: Draft, frame: tuple[int, Body, Body], inner: int) -> Edit:
    """Replace every rule A -> u X v, where B -> X is a rule too, by the one rule A -> u B v."""
    left, before, after = frame
    edit: Edit = defaultdict(float)
    general = (left, (*before, inner, *after))
    outer = {(left, before + rule[1] + after): rule for rule in draft.rules_of[inner]}
    # Longest first: a rule that is itself replaced passes on the uses that it has just gained.
    present = [rule for rule in outer if rule in draft.counts and rule != general]
    for rule in sorted(present, key=lambda rule: -len(rule[1])):
        count = draft.counts[rule] + edit[rule]
        edit[rule] -= count
        edit[general] += count
        edit[outer[rule]] += count
    return edit


def inline(draft: Draft, left: int, hosts: list[Rule] | None = None) -> Edit:
    """Write out a non-terminal's rules where it is used: in `hosts`, or everywhere."""
    own = {rule[1]: draft.counts[rule] / draft.totals[left] for rule in draft.rules_of[left]}
    edit: Edit = defaultdict(float)
    for host in hosts or draft.rules_with[left]:
        if not 0 < len(own) ** host[1].count(left) <= _MAX_VARIANTS:
            return {}
        edit[host] -= draft.counts[host]
        for parts in product(*(own.items() if s == left else [((s,), 1.0)] for s in host[1])):
            body = tuple(symbol for part, _ in parts for symbol in part)
            edit[host[0], body] += draft.counts[host] * prod(share for _, share in parts)
        for body, share in own.items():
            edit[left, body] -= draft.counts[host] * host[1].count(left) * share
    return edit if all(draft.counts.get(r, 0) + n > -1e-9 for r, n in edit.items()) else {}


def split(draft: Draft, left: int, rng: np.random.Generator) -> Edit:
    """Give a non-terminal a twin, and share each rule's uses among its variants at random."""
    edit: Edit = defaultdict(float)
    for rule in draft.rules_of[left] | draft.rules_with[left]:
        choices = [(s, draft.unused) if s == left else (s,) for s in (rule[0], *rule[1])]
        variants = list(islice(product(*choices), _MAX_VARIANTS))
        variants += [(draft.unused, *rule[1])] * (rule[0] == left)
        shares = rng.exponential(size=len(variants)) + 0.05
        edit[rule] -= draft.counts[rule]
        for variant, share in zip(variants, (shares / shares.sum()).tolist(), strict=True):
            if variant[1:] == rule[1] or len(rule[1]) > 1 or rule[0] != left:
                edit[int(variant[0]), variant[1:]] += draft.counts[rule] * share
    return edit


def factor(draft: Draft, first: int, second: int) -> Edit:
    """Move the right sides that two non-terminals share to a new one, which both derive."""
    edit: Edit = defaultdict(float)
    for _, body in draft.rules_of[first]:
        for left in (first, second) if (second, body) in draft.counts else ():
            edit[left, body] -= draft.counts[left, body]
            edit[left, (draft.unused,)] += draft.counts[left, body]
            edit[draft.unused, body] += draft.counts[left, body]
    return edit


def alike(draft: Draft) -> list[tuple[int, int]]:
    """Return every pair of a few non-terminals; of many, those most alike in rules or in uses."""
    if len(draft.totals) <= _ALL_PAIRS_UP_TO:
        return list(combinations(draft.totals, 2))
    groups: dict[object, list[int]] = defaultdict(list)
    for left, body in draft.counts:
        groups[body].append(left)
        for at, symbol in enumerate(body):
            if isinstance(symbol, int):
                groups[left, body[:at], body[at + 1 :]].append(symbol)
    shared: Counter[tuple[int, int]] = Counter()
    for group in groups.values():
        if len(group) > 1:
            shared.update(combinations(sorted(group[:_LARGEST_GROUP]), 2))
    sizes = {left: len(draft.rules_of[left]) + len(draft.rules_with[left]) for left in draft.totals}
    likeness = {(a, b): n * n / (sizes[a] * sizes[b]) for (a, b), n in shared.items()}
    return heapq.nlargest(_PROPOSALS, likeness, key=likeness.__getitem__)


def moves(draft: Draft) -> Iterator[Move]:
    """Yield the moves that are worth scoring, and that keep to the draft's notation."""
    pairs = alike(draft)
    yield from (partial(merge, draft, *pair) for pair in pairs)
    if draft.notation != "regular":
        yield from (partial(factor, draft, *pair) for pair in pairs)
        yield from _phrase_moves(draft)


def _phrase_moves(draft: Draft) -> Iterator[Move]:
    """Chunks that recur, sequences that fill the same frames, and rules found inside others."""
    owners = defaultdict(list)
    for left, body in draft.counts:
        owners[body].append(left)
    chunks: Counter[Body] = Counter()
    fillers: dict[tuple[int, Body, Body], list[Body]] = defaultdict(list)
    frames: Counter[tuple[tuple[int, Body, Body], int]] = Counter()
    for left, body in draft.counts:
        for start, stop in combinations(range(len(body) + 1), 2):
            part, frame = body[start:stop], (left, body[:start], body[stop:])
            if len(part) <= _LONGEST_CHUNK:
                chunks[part] += len(part) - 1
            if len(part) < min(3, len(body)):
                fillers[frame].append(part)
            for inner in owners.get(part, ()):
                if inner != left or len(part) < len(body):
                    frames[frame, inner] += len(body)
    pairs: Counter[tuple[Body, Body]] = Counter()
    for (_, before, after), parts in fillers.items():
        if 1 < len(parts) <= _LARGEST_GROUP:
            for pair in combinations(sorted(parts, key=lambda part: (-len(part), str(part))), 2):
                pairs[pair] += len(before) + len(after)

    for left, body in draft.counts:
        if len(body) == 1 and isinstance(body[0], int):
            yield partial(merge, draft, left, body[0])
    for left in list(draft.totals):
        if left and (len(draft.rules_of[left]) - 1) * (len(draft.rules_with[left]) - 1) <= 2:
            yield partial(inline, draft, left)
    yield from (partial(embed, draft, *found) for found, _ in frames.most_common(_PROPOSALS))
    for chunk, _ in chunks.most_common(_PROPOSALS // 3):
        yield partial(fold, draft, (chunk,), None)
    inside_others = Counter({body: chunks[body] + 1 for body in owners})
    for body, _ in inside_others.most_common(_PROPOSALS // 2):
        yield from (partial(fold, draft, (body,), left) for left in owners[body])
    for pair, _ in pairs.most_common(_PROPOSALS):
        lone = [part[0] for part in pair if len(part) == 1 and isinstance(part[0], int)]
        if len(lone) == 2:
            yield partial(merge, draft, *lone)
        elif lone:
            yield partial(fold, draft, tuple(p for p in pair if p != (lone[0],)), lone[0])
        if len(lone) < 2:
            yield partial(fold, draft, pair, None)
