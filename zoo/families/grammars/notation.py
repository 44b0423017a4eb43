"""Reads and writes grammars in NLTK's notation.

NLTK's own reader will not do, since it rejects names like PRP$ and weights like 1e-10.
"""

import re
import unicodedata
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from zoo.errors import InputError, listed
from zoo.families.grammars.grammar import Grammar
from zoo.families.grammars.rules import Body, Rule

_TOKEN = re.compile(
    r"""(?P<comment>\#.*) | (?P<arrow>-->|->|→) | (?P<bar>\|) | \[(?P<weight>[^\]]*)\]
    | (?P<terminal>'(?:[^']|'')+'|"(?:[^"]|"")+"|\u2018[^\u2019]+\u2019|\u201c[^\u201d]+\u201d)
    | (?P<nothing>''|"{2})
    | (?P<name>(?:(?!-?->)[^\s|\['"→])(?:(?!-?->)[^\s|\["→])*) | (?P<stray>\S)""",
    re.VERBOSE,
)
_ROUNDING = 1e-4
"""Weights whose sum is this close to 1 are renormalised without a note."""


class _Token(NamedTuple):
    kind: str  # the name of a group of `_TOKEN`
    text: str


class _Alternative(NamedTuple):
    """One rule as it is written, between bars."""

    line: int
    left: str
    tokens: list[_Token]


def parse(text: str, name: str, notes: list[str]) -> Grammar:
    """Return the grammar that a text states.

    Parameters
    ----------
    text
        Lines such as `NP -> 'det' N [0.7] | 'pro' [0.3]`. The weights are optional.
    name
        What errors and notes call the grammar.
    notes
        Whatever had to be assumed is appended to this.
    """
    remarks: list[str] = []
    try:
        grammar = _parse(text, remarks)
    except InputError as error:
        raise InputError(f"Cannot read the grammar {name}: {error}.") from None
    notes += [f"{name}: {remark}." for remark in remarks]
    return grammar


def write(grammar: Grammar) -> str:
    """Return the grammar as text, one rule a line, that both `parse` and NLTK read."""
    if grammar.weights is None:
        return "".join(f"{label}\n" for label in grammar.labels)
    return "".join(
        f"{label} [{np.format_float_positional(weight, trim='0')}]\n"
        for label, weight in zip(grammar.labels, grammar.weights, strict=True)
    )


def _parse(text: str, notes: list[str]) -> Grammar:
    start, alternatives = _alternatives(text)
    lefts = [alternative.left for alternative in alternatives]
    if start is not None and start not in lefts:
        raise InputError(f"the start symbol {start} has no rules")
    names = tuple(dict.fromkeys([start or lefts[0], *lefts]))
    numbers = {name: number for number, name in enumerate(names)}

    weights: dict[Rule, float] = {}
    for alternative in sorted(alternatives, key=lambda alternative: numbers[alternative.left]):
        line, left, _ = alternative
        body = _body(alternative, numbers)
        rule = numbers[left], body
        if not body:
            notes.append(f"line {line} has an empty rule, so {left} may yield no word")
        if rule in weights:
            notes.append(f"line {line} repeats a rule, which counts once")
        weights[rule] = weights.get(rule, 0) + _weight(alternative)

    grammar = Grammar(names, tuple(weights))
    if unreachable := _unreachable(grammar):
        notes.append(
            f"the start symbol never reaches {listed(unreachable)}, whose rules still count"
        )
    return replace(grammar, weights=_normalised(grammar, list(weights.values()), notes))


def _tokens(line: str) -> list[_Token]:
    matches = [(str(match.lastgroup), match) for match in _TOKEN.finditer(line)]
    return [_Token(kind, match[kind]) for kind, match in matches if kind != "comment"]


def _alternatives(text: str) -> tuple[str | None, list[_Alternative]]:
    """Return the start symbol, if a line declares one, and every rule as it is written."""
    start = None
    left = None
    alternatives: list[_Alternative] = []
    # A backslash joins two lines. A vertical tab marks the place, so that they are still counted.
    text = re.sub(r"\\[ \t]*\n", "\v", unicodedata.normalize("NFC", text))
    number = 0
    for line in text.split("\n"):
        number += 1 + line.count("\v")
        tokens = _tokens(line)
        if not tokens:
            continue
        if [token.text for token in tokens[:-1]] in (["%start"], ["%", "start"]):
            start = tokens[-1].text
            continue
        if [token.kind for token in tokens[:2]] == ["name", "arrow"]:
            left = tokens[0].text
            tokens = [_Token("bar", "|"), *tokens[2:]]
        kinds = [token.kind for token in tokens]
        if left is None or kinds[0] != "bar" or "arrow" in kinds or "stray" in kinds:
            raise InputError(f"line {number} is not a rule like NP -> 'det' N | 'pro'")
        for token in tokens:
            if token.kind == "bar":
                alternatives.append(_Alternative(number, left, []))
            else:
                alternatives[-1].tokens.append(token)
    if not alternatives:
        raise InputError("it has no rules")
    return start, alternatives


def _body(alternative: _Alternative, numbers: dict[str, int]) -> Body:
    symbols: list[int | str] = []
    for kind, text in alternative.tokens:
        if kind == "terminal":
            quote = text[0]
            symbols.append(text[1:-1].replace(2 * quote, quote))
        elif kind == "name":
            if text not in numbers:
                raise InputError(
                    f"{text} on line {alternative.line} has no rules; quote it if it is a word"
                )
            symbols.append(numbers[text])
    return tuple(symbols)


def _weight(alternative: _Alternative) -> float:
    """Return the rule's weight, or NaN if it has none."""
    texts = [text for kind, text in alternative.tokens if kind == "weight"]
    if not texts:
        return np.nan
    try:
        weight = float(texts[0].replace(",", "."))
    except ValueError:
        weight = np.nan
    if len(texts) > 1 or not 0 <= weight < np.inf:
        raise InputError(
            f"line {alternative.line} has the weight [{texts[-1]}], where one number belongs"
        )
    return weight


def _unreachable(grammar: Grammar) -> list[str]:
    reached = [0]
    for left in reached:  # it grows as it is read
        rules = grammar.rules[grammar.starts[left] : grammar.starts[left + 1]]
        below = {symbol for _, body in rules for symbol in body if isinstance(symbol, int)}
        reached += below.difference(reached)
    return [grammar.names[left] for left in sorted(set(range(len(grammar.names))) - set(reached))]


def _normalised(grammar: Grammar, given: list[float], notes: list[str]) -> tuple[float, ...] | None:
    """Return the rules' probabilities from their weights, of which those not given are NaN."""
    weights = np.array(given)
    missing = np.isnan(weights)
    if missing.all():
        return None
    left_over = np.maximum(0, 1 - grammar.totals(np.nan_to_num(weights)))
    weights[missing] = left_over[missing] / grammar.totals(missing.astype(int))[missing]
    if missing.any():
        notes.append("rules without a weight share what the others leave")
    totals = grammar.totals(weights)
    if not totals.all():
        name = grammar.names[grammar.lefts[totals.argmin()]]
        raise InputError(f"every rule for {name} has weight 0")
    unnormalised = np.unique(grammar.lefts[abs(totals - 1) > _ROUNDING])
    if len(unnormalised):
        names = listed(grammar.names[left] for left in unnormalised)
        notes.append(f"renormalised the weights of {names}")
    return tuple((weights / totals).tolist())
