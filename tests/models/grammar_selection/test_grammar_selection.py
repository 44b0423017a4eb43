"""Fits and exact answers for grammars that the user gives."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, stats

import zoo
from tests.families.grammars.examples import ATTACHMENT, NAME, problem
from tests.helpers import CASES, QUICK, assert_estimates, density
from zoo.families.grammars import enumeration, inside
from zoo.models.grammar_selection import candidates


def test_attachment():
    fit = zoo.fit(zoo.get(NAME, grammar=ATTACHMENT), CASES / "attachment.txt", seed=1, cores=1)
    forest = fit.model.problem(fit.data).forest
    assert np.exp(inside.log_probabilities(forest, np.zeros(8))) == pytest.approx([1, 1, 2, 5, 1])
    row = fit.findings()["candidates"].loc["attachment"]
    assert (row["log_evidence"], row["log_prior"]) == pytest.approx((-21.999922, -47.134008))
    assert fit.summary().loc["theta[NP -> NP PP]", "exact_mean"] == pytest.approx(
        0.199853, abs=1e-6
    )
    assert_estimates(fit, {"theta[NP -> NP PP]": 0.199853})
    assert fit.predict("det n v")["best_tree"].item() == "(S (NP det n) (VP v))"


@pytest.mark.parametrize(("length", "right"), [(3, -3.401197), (40, -8.751474)])
def test_catalan_many_trees(length, right):
    answer = zoo.exact(zoo.get(NAME, grammar="S -> S S | 'a'"), ["a " * length])
    assert answer.log_evidence.value == pytest.approx(right, abs=1e-6)


def test_a_probability_far_below_underflow():
    model = zoo.get(NAME, grammar="S -> 'a' S [1e-10] | 'b' [0.9999999999]")
    table = zoo.exact(model, ["a " * 40 + "b"]).findings()["likelihoods"]
    assert table["at_own_weights"].item() == pytest.approx(-921.034037, abs=1e-6)


def test_the_declared_density_and_its_gradient():
    model = zoo.get(NAME, grammar=ATTACHMENT, alpha=0.7)
    data = model.search(model.prepare(CASES / "attachment.txt"))
    built, grammar, forest = model.build(data), data.grammar, model.problem(data).forest
    logp, gradient = density(built), density(built, gradient=True)
    gaps = []
    for odds in np.random.default_rng(1).normal(size=(4, 4)):
        logs = np.insert(odds, [0, 2, 4, 4], 0)  # against each non-terminal's last rule
        logs -= np.log(grammar.totals(np.exp(logs)))
        kernels = 0.7 * logs.sum() + inside.log_probabilities(forest, logs).sum()
        gaps.append(logp({"theta_ratios__": odds}) - kernels)
    assert gaps == pytest.approx([2 * (math.lgamma(2.1) - 3 * math.lgamma(0.7))] * 4)
    steps = [[logp({"theta_ratios__": odds + h * e}) for h in (-1e-6, 1e-6)] for e in np.eye(4)]
    assert gradient({"theta_ratios__": odds}) == pytest.approx(
        np.diff(steps).ravel() / 2e-6, abs=1e-6
    )


def test_many_tokens_are_dealt_among_their_trees():
    model = zoo.get(NAME, grammar=ATTACHMENT, count="tokens")
    fit = zoo.fit(model, {"n v n prep n": 40, "n v n": 9, "n v prep n": 3}, seed=1, cores=1)
    assert fit.check().agrees


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("S -> 'a' B", "B on line 1 has no rules"),
        ("S -> 'a' [lots]", "line 1 has the weight"),
        ("S -> 'a'\nS = 'b'", "line 2 is not a rule"),
        ("S -> 'b'", "cannot parse 'a'"),
    ],
)
def test_refusals_name_the_cause(text, message):
    with pytest.raises(zoo.InputError, match=message):
        zoo.exact(zoo.get(NAME, grammar=text), ["a"])


def test_an_empty_rule():
    model = zoo.get(NAME, grammar="S -> 'a' B\nB -> 'b' |")
    assert zoo.exact(model, ["a", "a b"]).log_evidence.value == pytest.approx(math.log(1 / 6))
    fit = zoo.fit(model, ["a", "a b"], **QUICK)
    assert fit.predict("a")["best_tree"].item() == "(S a (B))"
    assert fit.plot("trees")


def test_a_cycle_of_unit_rules():
    model = zoo.get(NAME, grammar="S -> A [0.5] | 'a' [0.5]\nA -> S [0.5] | 'b' [0.5]", effort=0.1)
    with pytest.raises(zoo.NoExactAnswer, match="cycle S -> A -> S"):
        zoo.exact(model, ["a"])
    fit = zoo.fit(model, ["a"], seed=1, cores=1)
    assert fit.findings()["likelihoods"]["at_own_weights"].item() == pytest.approx(math.log(2 / 3))
    # With p for S -> A and q for A -> S, P(a) = (1 - p) / (1 - p q), whose integral is zeta(2) - 1.
    right = math.pi**2 / 6 - 1
    assert abs(fit.log_evidence.value - math.log(right)) < 4 * fit.log_evidence.se < 0.05
    moment = integrate.dblquad(lambda p, q: p * (1 - p) / (1 - p * q), 0, 1, 0, 1)[0]
    assert_estimates(fit, {"theta[S -> A]": moment / right})


def test_evidence_is_integrated_over_a_learned_alpha(monkeypatch):
    def scores(effort):
        model = zoo.get(NAME, grammar=ATTACHMENT, hyperprior="gamma(2, 8)", effort=effort)
        data = model.search(model.prepare(sentences))
        return candidates.weighed(model, data, np.random.default_rng(1)).isel(candidate=0)

    def density(alpha):
        evidence = enumeration.posterior(replace(found, alpha=alpha)).evidence.value
        return math.exp(evidence + 20) * stats.gamma(2, scale=1 / 8).pdf(alpha)

    sentences = ["n v", "n v n prep n", "det n v n prep n"]
    found = problem(ATTACHMENT, sentences)
    right = math.log(integrate.quad(density, 0, 10)[0]) - 20
    assert abs(right - enumeration.posterior(found).evidence.value) > 0.5
    assert scores(1)["evidence"] == pytest.approx(right, abs=1e-5) and scores(1)["se"] == 0
    monkeypatch.setattr(enumeration, "_MAX_WORK", 0)
    estimate = scores(0.1)
    assert 0 < abs(estimate["evidence"] - right) < 4 * estimate["se"] < 0.2


def test_types_priors_and_a_grammar_that_misses_a_sentence(cli, write):
    texts = {"list": "S -> 'a' 'b' | 'b'", "any": "S -> 'a' S | 'b' S | 'a' | 'b'"}
    texts |= {"chain": "S -> 'a' B | 'b'\nB -> 'b'", "short": "S -> 'b'"}
    flags = [f"--grammar={write(text, f'{name}.cfg')}" for name, text in texts.items()]
    outcome = cli("exact", NAME, write("a b\nb\n", "corpus.txt"), *flags, "--json")
    found = {row["name"]: row for row in outcome.json["candidates"]}
    assert [found[name]["type"] for name in texts] == ["flat", "one-state", "regular", "flat"]
    assert [found[name]["log_prior"] / -math.log(2) for name in texts] == pytest.approx(
        [8, 13, 12, 3]
    )
    assert (found["short"]["probability"], found["short"]["log_evidence"]["value"]) == (0, None)
    assert "short has zero evidence: it cannot parse 'a b'" in outcome.err


def test_only_the_context_free_grammar_generalises_rightly_to_complex_questions():
    corpus = ["n aux vi", "aux n vi", "n comp aux adj aux vi", "n aux adj", "aux n adj"]
    trimmed = zoo.fit(zoo.get(NAME, grammar="english-compact", trim=True), corpus, **QUICK)
    questions = ["aux n comp aux adj vi", "aux n comp adj aux vi"]
    assert list(trimmed.predict(questions)["accepts"]) == [True, False]
    assert trimmed.predict(questions).attrs["coverage"]["english-compact"]["types"] == 0.5
