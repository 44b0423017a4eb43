"""Rules, and what can be told of a set of them without any sentences."""

from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter

type Symbol = int | str
"""A non-terminal's number, the start symbol being 0, or a terminal."""
type Body = tuple[Symbol, ...]
"""The right side of a rule."""
type Rule = tuple[int, Body]
"""A left side and a body. A *unit rule* is one whose body is a single non-terminal."""
type Uses = dict[Rule, float]
"""Rules, each with the expected number of times that the corpus's trees use it."""

UNUSABLE_START_RULE: Rule = (0, ("",))
"""A rule that no sentence can use. It keeps the start symbol defined while others are dropped."""


def is_regular(body: Body) -> bool:
    """Say whether the body is a terminal, followed by at most one non-terminal."""
    return [isinstance(symbol, str) for symbol in body] in ([True], [True, False])


def shifted(body: Body, offset: int) -> Body:
    """Return the body with `offset` added to the number of each non-terminal."""
    return tuple(symbol + offset if isinstance(symbol, int) else symbol for symbol in body)


def descendants(rules: Collection[Rule]) -> dict[int, int]:
    """Return a bit mask for each non-terminal, in which bit B is set if B can occur below it."""
    below = dict.fromkeys((left for left, _ in rules), 0)
    for left, body in rules:
        for symbol in body:
            if isinstance(symbol, int):
                below[left] |= 1 << symbol
    for middle in below:  # Warshall's transitive closure
        for left, mask in below.items():
            if mask >> middle & 1:
                below[left] = mask | below[middle]
    return below


def never_leading_to_start(rules: Collection[Rule]) -> list[int]:
    """Return the non-terminals, other than the start symbol, below which it cannot occur."""
    return [left for left, below in descendants(rules).items() if left and not below & 1]


def self_embeds(rules: Collection[Rule]) -> bool:
    """Say whether a non-terminal derives itself with symbols on both sides."""
    below = descendants(rules)
    # Non-terminals on a cycle have equal masks exactly when they derive each other, so a mask
    # stands for a set of mutually recursive ones.
    with_symbols_before = set()
    with_symbols_after = set()
    for left, body in rules:
        for position, symbol in enumerate(body):
            if isinstance(symbol, int) and below.get(symbol, 0) >> left & 1:
                if position > 0:
                    with_symbols_before.add(below[left])
                if position < len(body) - 1:
                    with_symbols_after.add(below[left])
    return bool(with_symbols_before & with_symbols_after)


def _yielding(rules: Collection[Rule], quantifier: Callable[[Iterable[bool]], bool]) -> set[int]:
    """Return the least set of left sides with `all` or `any` of a body in it or terminal."""
    members: set[int] = set()
    while new := {
        left
        for left, body in rules
        if left not in members
        and quantifier(isinstance(symbol, str) or symbol in members for symbol in body)
    }:
        members |= new
    return members


def _within(rules: Collection[Rule], nonterminals: Collection[int]) -> list[Rule]:
    return [
        rule
        for rule in rules
        if all(isinstance(symbol, str) or symbol in nonterminals for symbol in rule[1])
    ]


def useful(rules: Collection[Rule]) -> list[Rule]:
    """Return the rules that some sentence can use, less the symbols that never yield a word."""
    rules = _within(rules, _yielding(rules, all))
    with_words = _yielding(rules, any)
    reachable = descendants(rules).get(0, 0) | 1
    return [
        (left, tuple(symbol for symbol in body if isinstance(symbol, str) or symbol in with_words))
        for left, body in rules
        if reachable >> left & 1
    ]


def defined(rules: Collection[Rule]) -> list[Rule]:
    """Return the rules less those that depend on a non-terminal that has none."""
    lefts = {left for left, _ in rules}
    unexpanded = {symbol for _, body in rules for symbol in body} - lefts
    if all(isinstance(symbol, str) for symbol in unexpanded):
        return list(rules)
    return defined(_within(rules, lefts))


def unit_order(rules: Collection[Rule]) -> list[int]:
    """Return the non-terminals, with B before A wherever A -> B is a rule.

    Raises
    ------
    graphlib.CycleError
        If the unit rules form a cycle.
    """
    order = _below_first(_units(rules))
    return list(dict.fromkeys([*order, *[left for left, _ in rules]]))


def _units(rules: Iterable[Rule]) -> tuple[tuple[int, int], ...]:
    return tuple(
        [(left, body[0]) for left, body in rules if len(body) == 1 and isinstance(body[0], int)]
    )


@lru_cache(256)  # a search meets the same unit rules in grammar after grammar
def _below_first(units: tuple[tuple[int, int], ...]) -> tuple[int, ...]:
    sorter: TopologicalSorter[int] = TopologicalSorter()
    for left, below in units:
        sorter.add(left, below)
    return tuple(sorter.static_order())


def is_proper(rules: Collection[Rule]) -> bool:
    """Say whether there is no empty rule and no cycle of unit rules."""
    try:
        _below_first(_units(rules))
    except CycleError:
        return False
    return all(body for _, body in rules)


def nullable(rules: Collection[Rule]) -> set[Symbol]:
    """Return the non-terminals that can derive the empty string."""
    members: set[Symbol] = set()
    while new := {left for left, body in rules if members >= set(body)} - members:
        members |= new
    return members


def cycle(rules: Collection[Rule]) -> list[int]:
    """Return a path on which a non-terminal derives itself and no word, or [] if there is none."""
    may_be_empty = nullable(rules)
    try:
        unit_order(
            [
                (left, (symbol,))
                for left, body in rules
                for position, symbol in enumerate(body)
                if may_be_empty.issuperset(body[:position] + body[position + 1 :])
            ]
        )
    except CycleError as error:
        return error.args[1][::-1]
    return []
