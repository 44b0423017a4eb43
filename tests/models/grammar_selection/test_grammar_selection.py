import math
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import zoo
from tests.helpers import CASES, QUICK, assert_estimates, density
from zoo.checks import predictive
from zoo.families.grammars import inside, notation, variational
from zoo.families.grammars.corpus import Attempt
from zoo.families.grammars.coverage import extended, missed
from zoo.families.grammars.forest import Substrings, parse
from zoo.families.grammars.grammar import Grammar
from zoo.families.grammars.trees import generate
from zoo.models.grammar_selection import evidence, oracle, replicates, scoring
from zoo.models.grammar_selection.candidates import read_grammars
from zoo.models.grammar_selection.decision import Decision

NAME = "grammar-selection"
ATTACHMENT = CASES / "attachment.cfg"
TWINS = "S -> A A | A B | B A | B B\nA -> 'a' | 'b' | 'c'\nB -> 'a' | 'b' | 'c'"
TRIPLETS = "S -> A A | B B | C C | A B" + "".join(f"\n{x} -> 'a' | 'b' | 'c'" for x in "ABC")


def problem(grammar, sentences, **options):
    model = zoo.get(NAME, grammar=grammar, **options)
    return model.problem(model.search(model.prepare(sentences)))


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


symbols = st.sampled_from([0, 1, 2, "a", "b"])
rules = st.tuples(st.integers(0, 2), st.lists(symbols, min_size=1, max_size=3).map(tuple)).filter(
    lambda rule: len(rule[1]) > 1 or isinstance(rule[1][0], str) or rule[1][0] > rule[0]
)
sentences = st.lists(st.sampled_from("ab"), min_size=1, max_size=5).map(tuple)


@given(
    st.lists(rules, max_size=9), st.lists(sentences, min_size=1, max_size=4, unique=True), st.data()
)
def test_inside_and_outside_match_brute_force(rules, sentences, data):
    grammar = Grammar.of(dict.fromkeys([(0, ("a",)), (1, ("b",)), (2, ("a",)), *rules]), {})
    size = len(grammar.rules)
    logs = np.array(data.draw(st.lists(st.floats(-900, 0), min_size=size, max_size=size)))

    @cache
    def derivations(body, words):
        if len(body) > 1:
            cuts = range(1, len(words) - len(body) + 2)
            return [
                a + b
                for n in cuts
                for a in derivations(body[:1], words[:n])
                for b in derivations(body[1:], words[n:])
            ]
        if isinstance(body[0], str):
            return [()] * (body == words)
        own = [(at, rule[1]) for at, rule in enumerate(grammar.rules) if rule[0] == body[0]]
        return [(at, *rest) for at, right in own for rest in derivations(right, words)]

    forest, uses = parse(grammar, Substrings(sentences)), np.zeros(size)
    shares = np.empty(len(forest.edges))
    for sentence, found in zip(sentences, inside.inside(forest, logs, shares), strict=True):
        trees = derivations((0,), sentence)
        weights = [logs[list(tree)].sum() for tree in trees]
        assert found == pytest.approx(np.logaddexp.reduce([-np.inf, *weights]))
        for tree, weight in zip(trees, weights, strict=True):
            uses += np.bincount(tree, minlength=size) * np.exp(weight - found)
    assert inside.outside(forest, shares, np.ones(len(sentences)), size) == pytest.approx(
        uses, abs=1e-9
    )

    substrings = Substrings(sentences)
    assert not missed(extended(grammar, substrings), substrings)
    assert notation.parse(notation.write(grammar), "", []).rules == grammar.rules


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


ENUMERABLE = {
    "attachment": (ATTACHMENT, CASES / "attachment.txt", {}),
    "sparse prior": (ATTACHMENT, {"n v n prep n": 12, "n v": 2}, {"alpha": 0.1, "count": "tokens"}),
    "many modes": (TRIPLETS, {"a a": 6, "b b": 5, "c c": 4}, {"alpha": 0.2, "count": "tokens"}),
    "twin modes": (TWINS, {"a b": 6, "a c": 3, "c c": 1}, {"alpha": 0.3, "count": "tokens"}),
}


@pytest.mark.parametrize("name", ENUMERABLE)
def test_estimated_evidence_is_right_and_so_is_its_error(name, monkeypatch):
    monkeypatch.setattr(oracle, "_MAX_WORK", 10**9)
    grammar, corpus, options = ENUMERABLE[name]
    found = problem(grammar, corpus, **options)
    right, estimates = oracle.posterior(found).evidence.value, []
    for seed, effort in enumerate([1] + [0.1] * 30):
        optima = variational.optima(found, rng := np.random.default_rng(seed))
        estimates.append(evidence.annealed(found, optima, effort, rng)[0])
    assert optima[0].value <= right
    assert abs(estimates[0].value - right) < 0.1
    assert abs(evidence.bridged(found, optima, 1, rng).value - right) < 0.1
    squares = sum(((each.value - right) / each.se) ** 2 for each in estimates[1:])
    assert 0.001 < stats.chi2(30).cdf(squares) < 0.999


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


def test_a_declared_start_symbol():
    for text in ("% start S", "%start S"):
        assert notation.parse(f"{text}\nN -> 'n'\nS -> N N", "", []).labels[0] == "S -> N N"


def test_evidence_is_integrated_over_a_learned_alpha(monkeypatch):
    def scores(effort):
        model = zoo.get(NAME, grammar=ATTACHMENT, hyperprior="gamma(2, 8)")
        data = model.search(model.prepare(sentences))
        return model.scores(data, effort, 1).isel(candidate=0)

    def density(alpha):
        evidence = oracle.posterior(replace(found, alpha=alpha)).evidence.value
        return math.exp(evidence + 20) * stats.gamma(2, scale=1 / 8).pdf(alpha)

    sentences = ["n v", "n v n prep n", "det n v n prep n"]
    found = problem(ATTACHMENT, sentences)
    right = math.log(integrate.quad(density, 0, 10)[0]) - 20
    assert abs(right - oracle.posterior(found).evidence.value) > 0.5
    assert scores(None)["evidence"] == pytest.approx(right, abs=1e-5)
    monkeypatch.setattr(oracle, "_MAX_WORK", 0)
    estimate = scores(0.1)
    assert 0 < abs(estimate["evidence"] - right) < 4 * estimate["se"] < 0.2


def test_grammars_as_people_write_them():
    notes = []
    text = "# pets\nS -> PRP$ 'dog' [0.5] \\\n | \"it's\" [0.49]"
    text += "\nPRP$->'my'\n  | '#'\nX -> 'x' # unused"
    grammar = notation.parse(text, "pets", notes)
    assert grammar.labels[:4] == ["S -> PRP$ 'dog'", 'S -> "it\'s"', "PRP$ -> 'my'", "PRP$ -> '#'"]
    assert grammar.weights == pytest.approx([50 / 99, 49 / 99, 0.5, 0.5, 1])
    assert "never reaches X" in notes[0] and "renormalised the weights of S" in notes[-1]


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


def sampled(text, size):
    grammar, rng = notation.parse(text, "", []), np.random.default_rng(1)
    weights = np.array(grammar.weights or 1 / grammar.totals(np.ones(len(grammar.rules))))
    return Counter(filter(None, (generate(grammar, weights, 24, rng) for _ in range(size))))


PALINDROMES = "S -> 'a' S 'a' [0.4] | 'b' S 'b' [0.4] | 'c' [0.2]"
PLANTED = {
    "palindromes": ("context-free", PALINDROMES),
    "independent words": ("regular", "S -> W S | W\nW -> 'a' | 'b' | 'c' | 'd' | 'e' | 'f' | 'g'"),
    "repeated pairs": ("regular", "S -> P S [0.7] | P [0.3]\nP -> 'a' 'a' | 'b' 'b' | 'c' 'c'"),
    "Reber": (
        "regular",
        "S -> 't' A | 'p' B\nA -> 's' A | 'x' C\n"
        "B -> 't' B | 'v' D\nC -> 'x' B | 's'\nD -> 'p' C | 'v'",
    ),
    "a list": ("flat", "S -> 'the' 'dog' 'barks' | 'rain' 'fell' 'all' 'night' | 'who' 'knows'"),
}


@pytest.mark.parametrize("name", PLANTED)
def test_the_search_finds_the_type_and_the_grammar(name, tmp_path):
    kind, text = PLANTED[name]
    corpus = dict(sampled(text, 60))
    fit = zoo.fit(zoo.get(NAME, restarts=2, effort=0.5), corpus, **QUICK)
    best = fit.findings()["candidates"].iloc[0]
    true = zoo.exact(zoo.get(NAME, grammar=text), corpus).findings()["candidates"].iloc[0]
    assert best["type"] == kind
    assert best["log_prior"] + best["log_evidence"] > true["log_prior"] + true["log_evidence"] - 2
    assert "context-free" in fit.data.candidates
    assert np.isfinite(fit.findings()["candidates"]["log_evidence"]).all()
    fit.export(tmp_path)
    assert (
        read_grammars([tmp_path / f"{best.name}.cfg"], [])[best.name].rules
        == fit.data.candidates[best.name].rules
    )


def test_the_verdict_is_in_the_json_and_survives_saving(cli, write, tmp_path):
    corpus = write("\n".join(map(" ".join, sampled(PALINDROMES, 60))), "corpus.txt")
    flags = "--seed=1", "--cores=1", "--draws=200", "--effort=0.3", "--json"
    found = cli("fit", NAME, corpus, *flags, "--restarts=2", "--out", tmp_path / "fit.nc").json
    assert found["decided"] is True and found["answer"].startswith("The best grammar is context-f")
    assert [row["pays"] for row in found["questions"]] == ["yes", "yes"]
    assert cli("diagnose", tmp_path / "fit.nc", "--json").json["answer"] == found["answer"]
    once = cli("fit", NAME, corpus, *flags, "--restarts=1").json
    assert once["decided"] is False and "one restart" in once["answer"]


@pytest.mark.parametrize(
    ("lead", "winners", "losers", "decided"),
    [
        (50, [0, -10], [-50, -60], True),
        (50, [0, -10], [-50, -110], False),
        (50, [0, -60], [-50, -60], False),
        (50, [0, 0, -1, -2, -90], [-50] * 5, True),
        (2, [0, 0], [-2, -2], False),
        (50, [], [], True),
    ],
)
def test_a_lead_within_the_spread_of_restarts_decides_nothing(lead, winners, losers, decided):
    kinds = ["context-free", "regular"]
    scores = pd.DataFrame({"name": kinds, "type": kinds, "notation": kinds, "se": 0.0})
    attempts = [
        Attempt(at, kind, kind, score)
        for kind, ends in zip(kinds, (winners, losers), strict=True)
        for at, score in enumerate(ends)
    ]
    decision = Decision(scores.assign(posterior=[0.0, -lead]), attempts)
    assert decision.decided is decided
    assert decision.answer().startswith("Undecided") is not decided


@pytest.mark.parametrize(
    ("behind", "searched", "fails"), [(10, True, True), (400, True, False), (400, False, True)]
)
def test_a_doubtful_evidence_fails_unless_a_search_left_it_far_behind(behind, searched, fails):
    logs = np.array([0.0, -behind])
    columns = {
        "evidence": logs,
        "posterior": logs,
        "bound": logs - 9,
        "check": np.add(logs, [0, 6]),
    }
    frame = pd.DataFrame(columns).assign(
        name=["a", "b"], types=9, log_prior=0, se=0.2, check_se=0.2
    )
    [concern] = scoring.concerns(frame, searched)
    assert "Bridge sampling finds more evidence for b" in concern.message and concern.fails is fails


@pytest.mark.parametrize("count", ["types", "tokens"])
def test_predictive_checks_pass_the_true_grammar_and_fail_a_loose_one(count):
    text, loose = PLANTED["Reber"][1], "S -> W S | W\nW -> 't' | 'p' | 's' | 'x' | 'v'"
    for grammar, fails in ((text, False), (loose, True)):
        found = problem(grammar, dict(sampled(text, 150)), count=count)
        sentences = [words for words, _ in sampled(text, 150).most_common()]
        thetas, rng = oracle.posterior(found).mean[None], np.random.default_rng(1)
        checks = replicates.checks(
            found.grammar, thetas, sentences, found.counts, count == "types", rng
        )
        assert predictive.concerns(checks)[0].fails is fails


def test_only_the_context_free_grammar_generalises_rightly_to_complex_questions():
    corpus = ["n aux vi", "aux n vi", "n comp aux adj aux vi", "n aux adj", "aux n adj"]
    trimmed = zoo.fit(zoo.get(NAME, grammar="english-compact", trim=True), corpus, **QUICK)
    questions = ["aux n comp aux adj vi", "aux n comp adj aux vi"]
    assert list(trimmed.predict(questions)["accepts"]) == [True, False]
    assert trimmed.predict(questions).attrs["coverage"]["english-compact"]["types"] == 0.5


def test_levels_and_the_flat_grammars_fitted_likelihood():
    fit = zoo.fit(zoo.get(NAME, levels="8,37", effort=0.05, restarts=2), **QUICK)
    flat = fit.findings()["levels"].query("name == 'flat'")
    assert list(flat["fitted"].round()) == [-17, -134]
    assert "synthetic" in fit.data.describe()
    assert fit.predict().attrs["coverage"]["flat"]["types"] == 0
