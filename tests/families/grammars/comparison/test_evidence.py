"""Estimates of the evidence, against enumeration."""

import numpy as np
import pytest
from scipy import stats

from tests.families.grammars.examples import ATTACHMENT, problem
from tests.helpers import CASES
from zoo.families.grammars import enumeration, variational
from zoo.families.grammars.comparison import evidence

TWINS = "S -> A A | A B | B A | B B\nA -> 'a' | 'b' | 'c'\nB -> 'a' | 'b' | 'c'"
TRIPLETS = "S -> A A | B B | C C | A B" + "".join(f"\n{x} -> 'a' | 'b' | 'c'" for x in "ABC")
ENUMERABLE = {
    "attachment": (ATTACHMENT, CASES / "attachment.txt", {}),
    "sparse prior": (ATTACHMENT, {"n v n prep n": 12, "n v": 2}, {"alpha": 0.1, "count": "tokens"}),
    "many modes": (TRIPLETS, {"a a": 6, "b b": 5, "c c": 4}, {"alpha": 0.2, "count": "tokens"}),
    "twin modes": (TWINS, {"a b": 6, "a c": 3, "c c": 1}, {"alpha": 0.3, "count": "tokens"}),
}


@pytest.mark.parametrize("name", ENUMERABLE)
def test_estimated_evidence_is_right_and_so_is_its_error(name, monkeypatch):
    monkeypatch.setattr(enumeration, "_MAX_WORK", 10**9)
    grammar, corpus, options = ENUMERABLE[name]
    found = problem(grammar, corpus, **options)
    right, runs = enumeration.posterior(found).evidence.value, []
    for seed, effort in enumerate([1] + [0.1] * 30):
        optima = variational.optima(found, rng := np.random.default_rng(seed))
        runs.append(evidence.annealed(found, optima, effort, rng)[0])
    assert optima[0].bound <= right
    assert abs(runs[0].value - right) < 0.1
    assert abs(evidence.bridged(found, optima, 1, rng).value - right) < 0.1
    squares = sum(((each.value - right) / each.se) ** 2 for each in runs[1:])
    assert 0.001 < stats.chi2(30).cdf(squares) < 0.999
