"""The moves of the search, and which of them are worth scoring."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations

from zoo.blocks.grammars.draft import Draft, Edit
from zoo.blocks.grammars.grammar import Body, Rule, Symbol

type Move = Callable[[], Edit]
"""Worked out when called, since earlier moves may have changed the draft."""

_ALL_PAIRS_UP_TO = 40
_PROPOSALS = 40
_LONGEST_CHUNK = 4
_LARGEST_GROUP = 24


def merge(draft: Draft, first: int, second: int) -> Edit:
    """Make two non-terminals one."""
    if first not in draft.totals or second not in draft.totals:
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
    uses: Counter[Body] = Counter()

    def folded(rule: Rule) -> Rule:
        body = rule[1]
        for chunk in chunks if not (rule[0] == target and body in chunks) else ():
            before, body = body, _replaced(body, chunk, target)
            uses[chunk] += draft.counts[rule] * _occurrences(before, body, chunk, target)
        return rule[0], body

    edit = draft.rewritten(dict.fromkeys(r for c in chunks for r in draft.containing(c)), folded)
    for chunk, count in (+uses).items():
        edit[target, chunk] += count
    return edit


def _occurrences(before: Body, after: Body, chunk: Body, target: int) -> int:
    if len(chunk) > 1:
        return (len(before) - len(after)) // (len(chunk) - 1)
    return after.count(target) - before.count(target)


def embed(draft: Draft, frame: tuple[int, Body, Body], inner: int) -> Edit:
    """Replace every rule A -> u X v, where B -> X is a rule too, by the one rule A -> u B v."""
    left, before, after = frame
    edit: Edit = defaultdict(int)
    general = (left, (*before, inner, *after))
    outer = {(left, before + rule[1] + after): rule for rule in draft.rules_of[inner]}
    # Longest first: a rule that is itself replaced passes on the uses that it has just gained.
    for rule in sorted(
        outer.keys() & draft.counts.keys() - {general}, key=lambda r: (-len(r[1]), str(r))
    ):
        count = draft.counts[rule] + edit[rule]
        edit[rule] -= count
        edit[general] += count
        edit[outer[rule]] += count
    return edit


def inline(draft: Draft, left: int) -> Edit:
    """Do away with a non-terminal that has a single rule."""
    if len(draft.rules_of[left]) != 1:
        return {}
    [only] = draft.rules_of[left]

    def expanded(rule: Rule) -> Rule | None:
        body = tuple(t for s in rule[1] for t in (only[1] if s == left else (s,)))
        return None if rule == only else (rule[0], body)

    return draft.rewritten([only, *draft.rules_with[left]], expanded)


def merges(draft: Draft) -> Iterator[Move]:
    """Every pair of a few non-terminals; of many, the pairs that share the most rules."""
    if len(draft.totals) <= _ALL_PAIRS_UP_TO and draft.kind == "regular":
        pairs = list(combinations(draft.totals, 2))
    else:
        owners = defaultdict(list)
        for left, body in draft.counts:
            owners[body].append(left)
        shared: Counter[tuple[int, int]] = Counter()
        for lefts in owners.values():
            lefts.sort(key=lambda left: (len(draft.rules_of[left]), left))
            for at, first in enumerate(lefts):
                shared.update((first, second) for second in lefts[at + 1 : at + _LARGEST_GROUP])
        likeness = {
            pair: n * n / (len(draft.rules_of[pair[0]]) * len(draft.rules_of[pair[1]]))
            for pair, n in shared.items()
        }
        pairs = heapq.nlargest(
            _PROPOSALS + 3 * len(draft.totals), likeness, key=likeness.__getitem__
        )
        pairs += [
            (left, body[0])
            for left, body in draft.counts
            if len(body) == 1 and isinstance(body[0], int)
        ]
    return (partial(merge, draft, *pair) for pair in pairs)


def context_free_moves(draft: Draft) -> Iterator[Move]:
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
            if len(part) < len(body):
                if len(part) <= 2:
                    fillers[frame].append(part)
                for inner in owners.get(part, ()):
                    frames[frame, inner] += len(body)
    pairs: Counter[tuple[Body, Body]] = Counter()
    for (_, before, after), parts in fillers.items():
        if 1 < len(parts) <= _LARGEST_GROUP:
            for pair in combinations(sorted(parts, key=lambda part: (-len(part), str(part))), 2):
                pairs[pair] += len(before) + len(after)

    yield from merges(draft)
    yield from (
        partial(inline, draft, k) for k in draft.totals if k and len(draft.rules_of[k]) == 1
    )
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
