"""Posterior predictive checks."""

import numpy as np
import pytest

from tests.families.grammars.examples import PLANTED, problem, sampled
from zoo.checks import predictive
from zoo.families.grammars import enumeration, replicates


@pytest.mark.parametrize("count", ["types", "tokens"])
def test_predictive_checks_pass_the_true_grammar_and_fail_a_loose_one(count):
    text, loose = PLANTED["Reber"][1], "S -> W S | W\nW -> 't' | 'p' | 's' | 'x' | 'v'"
    for grammar, fails in ((text, False), (loose, True)):
        found = problem(grammar, dict(sampled(text, 150)), count=count)
        sentences = [words for words, _ in sampled(text, 150).most_common()]
        thetas, rng = enumeration.posterior(found).mean[None], np.random.default_rng(1)
        checks = replicates.checks(
            found.grammar, thetas, sentences, found.counts, rng, distinct=count == "types"
        )
        concerns = predictive.concerns(checks, misfit=lambda departure: "Any misfit counts.")
        assert concerns[0].fails is fails
