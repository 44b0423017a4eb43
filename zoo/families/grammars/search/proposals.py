"""Which edits to try: those that look worth scoring, and random ones to leave a local optimum."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from zoo.families.grammars.rules import Body
from zoo.families.grammars.search import edits
from zoo.families.grammars.search.draft import Draft, Edit
from zoo.families.grammars.search.edits import Frame

type Proposal = partial[Edit]
"""An edit that is worked out when it is called, since earlier ones may have changed the draft."""

_ALL_PAIRS_UP_TO = 7  # non-terminals
_MOST_OF_A_KIND = 24
_LONGEST_CHUNK = 4
_LARGEST_GROUP = 24


def worth_scoring(draft: Draft) -> Iterator[Proposal]:
    """Yield the edits that may well pay, and that keep to the draft's notation."""
    pairs = _similar_pairs(draft)
    yield from (partial(edits.merge, draft, *pair) for pair in pairs)
    if draft.notation != "regular":
        yield from (partial(edits.factor, draft, *pair) for pair in pairs)
        yield from _simplifications(draft)
        yield from _new_phrases(draft)


def random_edit(move: str, draft: Draft, rng: np.random.Generator) -> Edit:
    """Return a random edit, good or bad. The move is split, merge, inline, fold or wrap."""
    rule = _pick(draft.uses, rng)
    body = rule[1]
    if move == "split":
        return edits.split(draft, _pick(draft.totals, rng), rng)
    if move == "merge":
        pairs = _similar_pairs(draft)
        return edits.merge(draft, *pairs[rng.integers(len(pairs))]) if pairs else {}
    if move == "inline":
        hosts = [rule] if rng.random() < 0.5 else None
        inner = [symbol for symbol in body if isinstance(symbol, int)]
        return edits.inline(draft, inner[rng.integers(len(inner))], hosts) if inner else {}
    start = int(rng.integers(len(body)))
    stop = start + 1 + int(rng.integers(2))
    if move == "fold":
        return edits.fold(draft, (body[start:stop],), None)
    return edits.wrap(draft, rule, start, stop)


def _pick[T](uses: dict[T, float], rng: np.random.Generator) -> T:
    """Return a key, with probability in proportion to the square root of its uses."""
    cumulative = np.cumsum(np.sqrt(list(uses.values())))
    return list(uses)[np.searchsorted(cumulative, cumulative[-1] * rng.random())]


def _similar_pairs(draft: Draft) -> list[tuple[int, int]]:
    """Return every pair of a few non-terminals; of many, those most alike in bodies or frames."""
    if len(draft.totals) <= _ALL_PAIRS_UP_TO:
        return list(combinations(draft.totals, 2))
    groups: dict[Body | Frame, list[int]] = defaultdict(list)
    for left, body in draft.uses:
        groups[body].append(left)
        for position, symbol in enumerate(body):
            if isinstance(symbol, int):
                groups[left, body[:position], body[position + 1 :]].append(symbol)
    in_common: Counter[tuple[int, int]] = Counter()
    for group in groups.values():
        if len(group) > 1:
            in_common.update(combinations(sorted(group[:_LARGEST_GROUP]), 2))
    sizes = {left: len(draft.rules_of[left]) + len(draft.rules_with[left]) for left in draft.totals}
    similarity = {
        (first, second): count * count / (sizes[first] * sizes[second])
        for (first, second), count in in_common.items()
    }
    return heapq.nlargest(_MOST_OF_A_KIND, similarity, key=similarity.__getitem__)


def _simplifications(draft: Draft) -> Iterator[Proposal]:
    """Merge the two sides of a unit rule, and inline a non-terminal that saves little."""
    for left, body in draft.uses:
        if len(body) == 1 and isinstance(body[0], int):
            yield partial(edits.merge, draft, left, body[0])
    for left in list(draft.totals):
        if left and (len(draft.rules_of[left]) - 1) * (len(draft.rules_with[left]) - 1) <= 2:
            yield partial(edits.inline, draft, left)


class _Patterns(NamedTuple):
    """What recurs in a draft's rules, each counted by roughly the symbols that it could save.

    Attributes
    ----------
    owners
        The left sides that have each body.
    chunks
        Short sequences of symbols.
    embeddings
        A frame, and a non-terminal one of whose bodies fills it.
    alternatives
        Two short sequences that fill the same frames.
    """

    owners: dict[Body, list[int]]
    chunks: Counter[Body]
    embeddings: Counter[tuple[Frame, int]]
    alternatives: Counter[tuple[Body, Body]]


def _patterns(draft: Draft) -> _Patterns:
    owners = defaultdict(list)
    for left, body in draft.uses:
        owners[body].append(left)
    chunks: Counter[Body] = Counter()
    fillers: dict[Frame, list[Body]] = defaultdict(list)
    embeddings: Counter[tuple[Frame, int]] = Counter()
    for left, body in draft.uses:
        for start, stop in combinations(range(len(body) + 1), 2):
            part = body[start:stop]
            frame = (left, body[:start], body[stop:])
            if len(part) <= _LONGEST_CHUNK:
                chunks[part] += len(part) - 1
            if len(part) < min(3, len(body)):
                fillers[frame].append(part)
            for inner in owners.get(part, ()):
                if inner != left or len(part) < len(body):
                    embeddings[frame, inner] += len(body)
    return _Patterns(owners, chunks, embeddings, _alternatives(fillers))


def _alternatives(fillers: dict[Frame, list[Body]]) -> Counter[tuple[Body, Body]]:
    pairs: Counter[tuple[Body, Body]] = Counter()
    for (_, before, after), parts in fillers.items():
        if 1 < len(parts) <= _LARGEST_GROUP:
            for pair in combinations(sorted(parts, key=lambda part: (-len(part), str(part))), 2):
                pairs[pair] += len(before) + len(after)
    return pairs


def _new_phrases(draft: Draft) -> Iterator[Proposal]:
    """Put a non-terminal, old or new, in place of each of the commonest patterns."""
    owners, chunks, embeddings, alternatives = _patterns(draft)
    for (frame, inner), _ in embeddings.most_common(_MOST_OF_A_KIND):
        yield partial(edits.embed, draft, frame, inner)
    for chunk, _ in chunks.most_common(_MOST_OF_A_KIND // 3):
        yield partial(edits.fold, draft, (chunk,), None)
    whole_bodies = Counter({body: chunks[body] + 1 for body in owners})
    for body, _ in whole_bodies.most_common(_MOST_OF_A_KIND // 2):
        yield from (partial(edits.fold, draft, (body,), left) for left in owners[body])
    for pair, _ in alternatives.most_common(_MOST_OF_A_KIND):
        nonterminals = [part[0] for part in pair if len(part) == 1 and isinstance(part[0], int)]
        if len(nonterminals) == 2:
            yield partial(edits.merge, draft, *nonterminals)
            continue
        for left in nonterminals:
            yield partial(edits.fold, draft, tuple(part for part in pair if part != (left,)), left)
        yield partial(edits.fold, draft, pair, None)
