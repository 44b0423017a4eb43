"""Reads a formula such as `party * spline(year)`, without ever evaluating the user's text.

Each column, alone or in one of a fixed list of transforms, is replaced by a name of our own. Only
those names and the operators between them reach formulaic, which expands the operators.
"""

import math
import re
from functools import cache
from itertools import combinations
from typing import NamedTuple

from zoo.errors import InputError

TRANSFORMS = {"C": "C", "factor": "C", "log": "log", "sqrt": "sqrt"}
TRANSFORMS |= dict.fromkeys(["spline", "s", "bs", "ns", "cr"], "spline")
_DEFAULT_DF, _MAX_DF = 5, 30
_MAX_CROSSED, _MAX_LENGTH, _MAX_EXPANSION = 3, 2000, 200_000

_NAME = r"`[^`]+`|[^\W\d][\w.]*"
_TOKEN = re.compile(
    rf"\s*(?:(?P<transform>\w+)\s*\(\s*(?P<inner>{_NAME})\s*"
    r"(?:,\s*(?:df\s*=\s*)?(?P<df>[0-9]{1,4})\s*)?\)"
    rf"|(?P<column>{_NAME})(?![\w.]|\s*\()"
    r"|(?P<operator>(?:\*\*|\^)\s*[23](?![\w.])|[-+*:/()]|1(?![\w.])))\s*"
)
_HELP = (
    "A formula joins columns with +, : and *, and may use C(x), log(x), sqrt(x) and spline(x) or "
    "spline(x, 8). Put a name with spaces in `backticks`."
)


class Factor(NamedTuple):
    column: str
    transform: str = ""
    df: int = 0
    """A spline's degrees of freedom."""

    def __str__(self) -> str:
        return (
            f"{self.transform}({self.column})" if self.transform in ("log", "sqrt") else self.column
        )


type Term = tuple[Factor, ...]


def _factor(token: re.Match[str]) -> Factor:
    if token["column"]:
        return Factor(token["column"].strip("`"))
    if (transform := TRANSFORMS.get(token["transform"])) is None:
        raise InputError(f"--covariates has no transform {token['transform']!r}. {_HELP}")
    if transform != "spline" and token["df"]:
        raise InputError(f"In --covariates, {token['transform']}() takes one column and no more.")
    if not 2 <= (df := int(token["df"] or _DEFAULT_DF)) <= _MAX_DF:
        raise InputError(f"A spline has from 2 to {_MAX_DF} degrees of freedom.")
    return Factor(token["inner"].strip("`"), transform, df * (transform == "spline"))


@cache
def terms_of(formula: str) -> tuple[Term, ...]:
    """Return the terms, main effects first. An interaction brings in its parts."""
    from formulaic import Formula
    from formulaic.errors import FormulaicError

    text, factors, safe, at = formula.strip().removeprefix("~"), list[Factor](), [], 0
    while at < len(text):
        if at > _MAX_LENGTH or not (token := _TOKEN.match(text, at)):
            raise InputError(f"--covariates cannot be read from {text[at:][:30]!r} on. {_HELP}")
        if not token["operator"]:
            factors += [] if (factor := _factor(token)) in factors else [factor]
        safe.append(token["operator"] or f"x{factors.index(factor)}")
        at = token.end()
    # The expansion is exponential in the products, so they are counted before it is made.
    names, products = sum(x[0] == "x" for x in safe), sum(x in "*:/" for x in safe)
    power = math.prod(int(x[-1]) for x in safe if x.startswith(("**", "^")))
    if power * (products + 1) * math.log1p(names / (products + 1)) > math.log(_MAX_EXPANSION):
        raise InputError("--covariates has too many interactions.")
    if re.search(r"(x\d+|\)|\b\d) (\(|x|1)", expression := " ".join(safe)):
        raise InputError(f"--covariates {formula!r} lacks an operator between two terms. {_HELP}")
    try:
        parsed = Formula(expression)
    except (FormulaicError, RecursionError):
        raise InputError(f"--covariates {formula!r} is not a whole formula. {_HELP}") from None
    found: dict[tuple[int, ...], None] = {}
    for term in parsed:
        places = sorted(int(each.expr[1:]) for each in term.factors if each.expr != "1")
        if len(places) > _MAX_CROSSED:
            raise InputError(f"An interaction in --covariates has at most {_MAX_CROSSED} columns.")
        for size in range(1, len(places) + 1):
            found |= dict.fromkeys(combinations(places, size))
    if not found:
        raise InputError(f"--covariates names no column. {_HELP}")
    return tuple(tuple(factors[at] for at in term) for term in sorted(found, key=len))


def factors_of(formula: str) -> list[Factor]:
    return [term[0] for term in terms_of(formula) if len(term) == 1]
