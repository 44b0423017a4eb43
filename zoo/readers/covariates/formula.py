"""Reads a formula such as `party * spline(year)`, without ever evaluating the user's text.

Each column, alone or in one of a fixed list of transforms, is replaced by a name of our own. Only
those names and the operators between them reach formulaic, which expands the operators.
"""

import math
import re
from collections.abc import Iterable
from functools import cache
from itertools import combinations
from typing import NamedTuple

from zoo.errors import InputError

TRANSFORMS = {"C": "C", "factor": "C", "relevel": "C", "log": "log", "sqrt": "sqrt"}
TRANSFORMS |= dict.fromkeys(["spline", "s", "bs", "ns", "cr"], "spline")
_DEFAULT_DF = 5
_MAX_DF = 30
_MAX_CROSSED = 3
_MAX_LENGTH = 2000
_MAX_EXPANSION = 200_000

_NAME = r"`[^`]+`|[^\W\d][\w.]*"
_QUOTED = r"'[^']+'|\"[^\"]+\""
_TOKEN = re.compile(
    rf"\s*(?:(?P<transform>\w+)\s*\(\s*(?P<inner>{_NAME})\s*"
    r"(?:,\s*(?:(?:df\s*=\s*)?(?P<df>[0-9]{1,4})"
    r"|(?:(?P<call>Treatment\s*\(\s*(?:reference\s*=\s*)?)|ref\s*=\s*)"
    rf"(?P<reference>{_QUOTED}|-?[0-9.]+)(?(call)\s*\)))\s*)?\)"
    rf"|(?P<column>{_NAME})(?![\w.]|\s*\()"
    r"|(?P<operator>(?:\*\*|\^)\s*[23](?![\w.])|[-+*:/()]|1(?![\w.])))\s*"
)
_GROUP_TERM = re.compile(
    rf"`[^`]+`|(?:^|\+)\s*\(\s*1\s*\|(?P<groups>\s*(?:{_NAME})(?:\s*[:/]\s*(?:{_NAME}))*)\s*\)"
    r"\s*(?=$|[-+])"
)
_HELP = (
    "A formula joins columns with +, : and *, and may use C(x), log(x), sqrt(x) and spline(x) or "
    "spline(x, 8). C(x, ref='control') chooses the level to compare with. Add (1 | subject) for "
    "rows in groups. Put a name with spaces in `backticks`."
)


class Factor(NamedTuple):
    """A column and its transform, which is C, log, sqrt, spline or none.

    A spline has `df` degrees of freedom, and categories may have a `reference` level.
    """

    column: str
    transform: str = ""
    df: int = 0
    reference: str = ""

    def __str__(self) -> str:
        return (
            f"{self.transform}({self.column})" if self.transform in ("log", "sqrt") else self.column
        )


type Term = tuple[Factor, ...]


def _factor(token: re.Match[str]) -> Factor:
    if token["column"]:
        return Factor(token["column"].strip("`"))
    transform = TRANSFORMS.get(token["transform"])
    if transform is None:
        raise InputError(f"--covariates has no transform {token['transform']!r}. {_HELP}")
    if transform != "spline" and token["df"]:
        raise InputError(f"In --covariates, {token['transform']}() takes one column and no more.")
    if reference := token["reference"]:
        if transform != "C":
            raise InputError("In --covariates, only C() takes a reference level.")
        if token["call"] and reference[0] not in "'\"":  # patsy would take it for a position
            raise InputError(f"In --covariates, name the level, as in C(x, ref='{reference}').")
        level = reference[1:-1] if reference[0] in "'\"" else reference
        return Factor(token["inner"].strip("`"), transform, reference=level)
    df = int(token["df"] or _DEFAULT_DF)
    if not 2 <= df <= _MAX_DF:
        raise InputError(f"A spline has from 2 to {_MAX_DF} degrees of freedom.")
    return Factor(token["inner"].strip("`"), transform, df if transform == "spline" else 0)


@cache
def terms_of(formula: str) -> tuple[Term, ...]:
    """Return the terms, main effects first. An interaction brings in its parts."""
    from formulaic import Formula
    from formulaic.errors import FormulaicError

    factors, tokens = _with_safe_names(formula)
    if _expands_too_far(tokens):
        raise InputError("--covariates has too many interactions.")
    expression = " ".join(tokens)
    if re.search(r"(x\d+|\)|\b\d) (\(|x|1)", expression):
        raise InputError(f"--covariates {formula!r} lacks an operator between two terms. {_HELP}")
    try:
        parsed = Formula(expression)
    except (FormulaicError, RecursionError):
        raise InputError(f"--covariates {formula!r} is not a whole formula. {_HELP}") from None
    terms: dict[tuple[int, ...], None] = {}
    for term in parsed:
        places = sorted(int(name.expr[1:]) for name in term.factors if name.expr != "1")
        if len(places) > _MAX_CROSSED:
            raise InputError(f"An interaction in --covariates has at most {_MAX_CROSSED} columns.")
        for size in range(1, len(places) + 1):
            terms |= dict.fromkeys(combinations(places, size))
    if not terms:
        raise InputError(f"--covariates names no column. {_HELP}")
    return tuple(tuple(factors[place] for place in term) for term in sorted(terms, key=len))


def _without_group_terms(formula: str) -> tuple[str, list[tuple[str, ...]]]:
    """Return the rest of the formula, and the columns of each group-level term."""
    groupings: list[tuple[str, ...]] = []

    def taken_out(match: re.Match[str]) -> str:
        if not match["groups"]:  # a name in backticks, which may hold anything
            return match[0]
        columns: list[str] = []
        for name, operator in re.findall(rf"({_NAME})\s*([:/]?)", match["groups"]):
            columns.append(name.strip("`"))
            if operator != ":":
                groupings.append(tuple(dict.fromkeys(columns)))
        return ""

    text = formula.strip().removeprefix("~")
    if len(text) <= _MAX_LENGTH:
        text = _GROUP_TERM.sub(taken_out, text)
    return text.strip(), list(dict.fromkeys(groupings))


def groupings_of(formula: str) -> list[tuple[str, ...]]:
    """Return the columns of each group-level term. `(1 | a/b)` is `(1 | a) + (1 | a:b)`."""
    return _without_group_terms(formula)[1]


def _with_safe_names(formula: str) -> tuple[list[Factor], list[str]]:
    """Return the distinct factors, and the formula's tokens with x0, x1, ... in their places."""
    text, groupings = _without_group_terms(formula)
    if groupings and not text:
        raise InputError("--covariates needs a covariate too, as in 'treatment + (1 | subject)'.")
    if "|" in re.sub(f"`[^`]+`|{_QUOTED}", "", text):
        raise InputError(
            "In --covariates, a group-level term is added to the others, and is written "
            "(1 | subject), or (1 | site/plot) for plots within sites. Slopes cannot vary by group."
        )
    factors: list[Factor] = []
    tokens = []
    position = 0
    while position < len(text):
        token = _TOKEN.match(text, position) if position <= _MAX_LENGTH else None
        if token is None:
            rest = text[position:][:30]
            raise InputError(f"--covariates cannot be read from {rest!r} on. {_HELP}")
        if token["operator"]:
            tokens.append(token["operator"])
        else:
            factor = _factor(token)
            if factor not in factors:
                factors.append(factor)
            tokens.append(f"x{factors.index(factor)}")
        position = token.end()
    return factors, tokens


def _expands_too_far(tokens: list[str]) -> bool:
    """The expansion is exponential in the products, so its size is bounded before it is made."""
    names = sum(token.startswith("x") for token in tokens)
    operands = 1 + sum(token in "*:/" for token in tokens)
    power = math.prod(int(token[-1]) for token in tokens if token.startswith(("**", "^")))
    return power * operands * math.log1p(names / operands) > math.log(_MAX_EXPANSION)


def factors_of(formula: str) -> list[Factor]:
    """Return the factors of the main effects, which are all the factors that there are."""
    return [term[0] for term in terms_of(formula) if len(term) == 1]


def refuse_split_names(formula: str, columns: Iterable[str]) -> None:
    """Refuse a formula in which a column's name, such as site-status, reads as an operation."""
    bare = re.sub(f"`[^`]+`|{_QUOTED}", " ", formula)
    for name in columns:
        has_operator = re.search(r"\w\s*[-+*:/^]\s*\w", name)
        if has_operator and re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", bare, re.I):
            raise InputError(
                f"--covariates would read the column {name!r} as an operation on other columns. "
                f"Put it in backticks, within single quotes in a shell: '`{name}`'."
            )


def refuse_idle_parts(formula: str) -> None:
    """Refuse a formula that names more than it fits, as `x + x^2` does.

    This is apart from `terms_of`, since a saved fit keeps the meaning that its formula had.
    """
    factors, tokens = _with_safe_names(formula)
    squared = re.search(r"x(\d+)(?: [*:] x\1\b| (?:\^|\*\*))", " ".join(tokens))
    if squared := squared or re.search(r"\( x(\d+) \) (?:\^|\*\*)", " ".join(tokens)):
        name = factors[int(squared[1])].column
        raise InputError(
            f"In --covariates, a power or a product crosses different columns, so {name!r} would "
            f"not be squared. For a curve, write spline({name}), or spline({name}, 2) for one bend."
        )
    if dropped := [factor for factor in factors if factor not in factors_of(formula)]:
        raise InputError(
            f"--covariates subtracts {dropped[0].column!r}, which would not be fitted. If the "
            "hyphen is part of a column's name, put that name in `backticks`."
        )
