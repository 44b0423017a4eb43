import math
from collections import Counter
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import zoo
from tests.helpers import CASES, QUICK, assert_estimates, density
from zoo.blocks.grammars import inside, notation, variational
from zoo.blocks.grammars.coverage import extended, missed
from zoo.blocks.grammars.forest import Substrings, parse
from zoo.blocks.grammars.grammar import Grammar
from zoo.blocks.grammars.trees import generate
from zoo.contract import staged
from zoo.models.grammar_selection import evidence, exact
from zoo.models.grammar_selection.candidates import read_grammars

NAME = "grammar-selection"
ATTACHMENT = CASES / "attachment.cfg"
TWINS = "S -> A A | A B | B A | B B\nA -> 'a' | 'b' | 'c'\nB -> 'a' | 'b' | 'c'"
TRIPLETS = "S -> A A | B B | C C | A B" + "".join(f"\n{x} -> 'a' | 'b' | 'c'" for x in "ABC")


def problem(grammar, sentences, **options):
    model = zoo.get(NAME, grammar=grammar, **options)
    return model.problem(staged(model, model.prepare(sentences)))


def test_attachment():
    fit = zoo.fit(zoo.get(NAME, grammar=ATTACHMENT), CASES / "attachment.txt", seed=1, cores=1)
    forest = fit.model.problem(fit.data).forest
    assert np.exp(inside.log_probabilities(forest, np.zeros(8))) == pytest.approx([1, 1, 2, 5, 1])
    row = fit.findings()["candidates"].loc["attachment"]
    assert (row["log_evidence"].value, row["log_prior"]) == pytest.approx((-21.999922, -47.134008))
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
    data = staged(model, model.prepare(CASES / "attachment.txt"))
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
    monkeypatch.setattr(exact, "_MAX_WORK", 10**9)
    grammar, corpus, options = ENUMERABLE[name]
    found = problem(grammar, corpus, **options)
    right, estimates = exact.posterior(found).evidence.value, []
    for seed, effort in enumerate([1] + [0.1] * 30):
        optima = variational.optima(found, rng := np.random.default_rng(seed))
        estimates.append(evidence.annealed(found, optima, effort, rng)[0])
    assert optima[0].value <= right
    assert abs(estimates[0].value - right) < 0.1
    # The cross-check sees only the modes that one Gibbs chain visits.
    missed_by_check = right - evidence.bridged(found, optima[0].uses, 1, rng).value
    assert missed_by_check > -0.1 and (missed_by_check < 0.1 or "modes" in name)
    squares = sum(((each.value - right) / each.se) ** 2 for each in estimates[1:])
    assert 0.001 < stats.chi2(30).cdf(squares) < 0.999


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("S -> A [0.5] | 'a' [0.5]\nA -> S [0.5] | 'b' [0.5]", "cycle S -> A -> S"),
        ("S -> 'a' B\nB -> 'b' |", "line 2 has the empty rule 'B ->'"),
        ("S -> 'a' B", "B on line 1 has no rules"),
        ("S -> 'a' [lots]", "line 1 has the weight"),
        ("S -> 'a'\nS = 'b'", "line 2 is not a rule"),
        ("S -> 'b'", "cannot parse 'a'"),
    ],
)
def test_refusals_name_the_cause(text, message):
    with pytest.raises(zoo.InputError, match=message):
        zoo.exact(zoo.get(NAME, grammar=text), ["a"])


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


@pytest.mark.parametrize(
    ("corpus", "types"),
    [
        (sampled("S -> 'a' S 'a' [0.4] | 'b' S 'b' [0.4] | 'c' [0.2]", 300), {"context-free"}),
        (
            sampled("S -> NP 'v'\nNP -> 'n' | 'det' 'n' | 'n' NP 'v' | 'det' 'n' NP 'v'", 300),
            {"context-free"},
        ),
        (
            sampled(
                "S -> 't' A | 'p' B\nA -> 's' A | 'x' C\n"
                "B -> 't' B | 'v' D\nC -> 'x' B | 's'\nD -> 'p' C | 'v'",
                300,
            ),
            {"regular"},
        ),
        (["the dog barks", "rain fell all night", "who knows", "up we go"], {"flat", "one-state"}),
    ],
)
def test_the_search_finds_the_type_of_a_language(corpus, types, tmp_path):
    fit = zoo.fit(
        zoo.get(NAME, effort=0.1), dict(corpus) if isinstance(corpus, Counter) else corpus, **QUICK
    )
    best = fit.findings()["candidates"].iloc[0]
    assert best["type"] in types
    assert np.isfinite([each.value for each in fit.findings()["candidates"]["log_evidence"]]).all()
    fit.export(tmp_path)
    assert (
        read_grammars([tmp_path / f"{best.name}.cfg"], [])[best.name].rules
        == fit.data.candidates[best.name].rules
    )


def test_only_the_context_free_grammar_generalises_rightly_to_complex_questions():
    corpus = ["n aux vi", "aux n vi", "n comp aux adj aux vi", "n aux adj", "aux n adj"]
    trimmed = zoo.fit(zoo.get(NAME, grammar="english-compact", trim=True), corpus, **QUICK)
    questions = ["aux n comp aux adj vi", "aux n comp adj aux vi"]
    assert list(trimmed.predict(questions)["accepts"]) == [True, False]
    assert trimmed.predict(questions).attrs["coverage"]["english-compact"]["types"] == 0.5


def test_levels_and_the_flat_grammars_fitted_likelihood():
    fit = zoo.fit(zoo.get(NAME, levels="8,37", effort=0.05), **QUICK)
    flat = fit.findings()["levels"].query("name == 'flat'")
    assert list(flat["fitted"].round()) == [-17, -134]
    assert "synthetic" in fit.data.describe()
    assert fit.predict().attrs["coverage"]["flat"]["types"] == 0
