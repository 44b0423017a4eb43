import itertools
import json
import pickle
import sys
from functools import partial

import arviz as az
import numpy as np
import pytest
import xarray as xr
from pytensor.graph.traversal import ancestors
from scipy import sparse, stats
from scipy.optimize import linear_sum_assignment
from scipy.special import gammaln, logsumexp

import zoo
from tests.helpers import CASES, QUICK, assert_estimates, density, to_simplex_scale
from zoo.checks.agreement import mean_ess
from zoo.families.topics import assignments, interleaved, parallel, sweeps
from zoo.families.topics.sweeps import aligned_zeros
from zoo.models.lda import model as lda
from zoo.models.lda import oracle, quality, starting, tally
from zoo.numerics.hashed import new_seed
from zoo.runtime import team

TINY = CASES / "tiny.ldac"
TWO_KINDS = [list("ab" * 5)] * 10 + [list("cd" * 5)] * 10
SAMPLERS = {"dense": {}, "sparse": {}, "parallel": {"threads": 1}}


def kernel_of(model, corpus):
    return model.kernel_for(corpus)


@pytest.fixture(params=SAMPLERS)
def sampler(request, monkeypatch):
    monkeypatch.setattr(lda, "_SPARSE_FROM_TOPICS", 1 if request.param == "sparse" else 10**6)
    return SAMPLERS[request.param]


def test_the_tiny_corpus(sampler):
    model = zoo.get("lda", topics=2, alpha=0.5, eta=0.1, **sampler)
    means = {"next_word[1, cat]": 0.472572, "next_word[2, tax]": 0.535158}
    means["next_word[3, vote]"] = 0.105851
    fit = zoo.fit(model, TINY, seed=1, cores=1)
    assert fit.summary()["exact_mean"][list(means)].to_dict() == pytest.approx(means, abs=1e-6)
    assert fit.log_evidence.value == pytest.approx(-15.663641, abs=1e-6)
    assert_estimates(fit, means)
    assert fit.check().agrees and fit.diagnose().converged


@pytest.mark.parametrize(
    ("documents", "options"),
    [
        ([list("aab"), [], list("bcc")], {"topics": 3, "seed_words": ["c"], "seed_weight": 2}),
        # Past sixteen topics a draw spans several vectors; uneven priors expose a wrong index.
        ([list("ab"), list("a")], {"topics": 19, "alpha": np.arange(1, 20) ** 2 / 900, "eta": 0.2}),
    ],
)
def test_seeds_learned_priors_and_many_topics(sampler, documents, options):
    fit = zoo.fit(zoo.get("lda", **options, **sampler), documents, seed=1, cores=1, chains=2)
    assert fit.check().agrees, fit.check()


@pytest.fixture(scope="module")
def many_documents():
    """They outnumber the slots, share words, and have totals large enough for tight bounds."""
    rng = np.random.default_rng(1)
    counts = rng.multinomial(rng.integers(0, 12, 60), rng.dirichlet(np.full(30, 0.5), 60))
    model = zoo.get("lda", topics=3)
    return kernel_of(model, model.prepare(counts)).tokens


def test_the_interleaved_sweep_matches_the_plain_one_beyond_the_oracles_reach(many_documents):
    tokens, rng = many_documents, np.random.default_rng(1)
    alpha, z = np.array([0.2, 0.5, 1.5]), rng.integers(3, size=len(tokens.words), dtype=np.uint16)

    def means_and_errors(sweep):
        draws = np.empty((30_000, len(z)), np.uint16)
        for draw in draws:
            sweep(new_seed(rng))
            draw[:] = z
        pairs = (draws[:, 1:] == draws[:, :-1], np.diff(draws[:, tokens.by_word]) == 0)
        chains = np.array([x[500:].sum(axis=1) for x in (draws == 0, draws == 1, *pairs)], float)
        ess = np.array([mean_ess(chain[None]) for chain in chains])
        assert ess.min() > 400
        return chains.mean(axis=1), chains.std(axis=1) / np.sqrt(ess)

    counts, totals = np.zeros((len(tokens.word_starts) - 1, 3), np.int32), np.zeros(3, np.int32)
    sweeps.count_words(tokens.words, z, counts, totals)
    given = tokens.starts, tokens.words, z, counts, totals, alpha, np.full(counts.T.shape, 0.7)
    plain, plain_errors = means_and_errors(partial(sweeps.general_sweep, *given))
    sweeper = interleaved.Interleaved(tokens, z, 3)
    for eta, agrees in ((0.7, True), (0.77, False)):
        ours, errors = means_and_errors(partial(sweeper.sweep, alpha, eta))
        assert (abs(ours - plain) < 4 * np.hypot(errors, plain_errors)).all() == agrees


def test_wide_counts_give_the_draws_of_narrow_ones(many_documents):
    tokens, results = many_documents, []
    common = tokens._replace(word_starts=tokens.word_starts * 2**16)
    for own, kind in ((tokens, np.uint16), (common, np.int32)):
        results.append(np.arange(len(tokens.words), dtype=np.uint16) % 3)
        sweeper = interleaved.Interleaved(own, results[-1], 3)
        sweeper.sweep(np.ones(3), 0.1, np.uint64(1))
        assert sweeper.counts.dtype == kind
    np.testing.assert_array_equal(*results)


def test_the_kernels_log_joint_sums_to_the_declared_density():
    """For any theta and phi, p(w, theta, phi) is the sum over z of p(w, z) p(theta, phi | z)."""
    model = zoo.get("lda", topics=2, seed_words=["b"], seed_weight=3)
    corpus = model.prepare([list("aab"), list("bc")])
    tokens, rng = kernel_of(model, corpus).tokens, np.random.default_rng(1)
    alpha, eta = np.array([0.3, 1.4]), 0.7
    theta, phi = rng.dirichlet([1, 1], 2), rng.dirichlet([1, 1, 1], 2)
    terms = []
    for z in map(tokens.with_seeds, np.array(list(itertools.product(range(2), repeat=5)))):
        in_documents = assignments.document_counts(tokens.starts, z, 2)
        in_topics = np.zeros((2, 3))
        np.add.at(in_topics, (z, tokens.words), 1)
        rows = zip([*theta, *phi], [*(in_documents + alpha), *(in_topics + eta)], strict=True)
        cells = assignments.cells_of(tokens, z)
        terms.append(
            assignments.log_joint(tokens, cells, in_documents, alpha, eta)
            + sum(stats.dirichlet.logpdf(*row) for row in rows)
        )
    point = {"alpha_log__": np.log(alpha), "eta_log__": np.log(eta)} | {
        f"{name}_simplex__": to_simplex_scale(np.log(value))
        for name, value in {"theta": theta, "phi": phi}.items()
    }
    declared = density(model.build(corpus), jacobian=False)(point)
    assert declared == pytest.approx(logsumexp(terms) - alpha.sum() - eta)


def test_the_oracles_quadrature_is_within_its_stated_error(monkeypatch):
    usual = zoo.exact(zoo.get("lda", topics=2), TINY)
    monkeypatch.setattr(oracle, "_spacing", lambda corpus: 0.1)
    fine = zoo.exact(zoo.get("lda", topics=2), TINY)
    assert abs(usual.log_evidence.value - fine.log_evidence.value) < usual.log_evidence.se
    gaps = (usual.summary() - fine.summary()).div(fine.summary()["sd"], axis=0)
    assert gaps.abs().max().max() < usual.exact.error


def test_the_oracle_follows_a_large_learned_eta():
    counts = np.full((1, 200), 300)
    etas = np.linspace(1, 400, 2000)
    logs = stats.dirichlet_multinomial.logpmf(counts, np.outer(etas, np.ones(200)), 60_000) - etas
    found = zoo.exact(zoo.get("lda", topics=1), counts).summary().loc["eta", "mean"]
    assert found == pytest.approx(np.average(etas, weights=np.exp(logs - logs.max())))


@pytest.mark.parametrize("eta", [0.01, 0.6, 2.0])
def test_the_parallel_samplers_gamma_draws(eta):
    weights, rng = aligned_zeros(9000, 16, np.float32), np.random.default_rng(1)
    parallel._draw_weights(np.zeros((8998, 16), np.int32), eta, 2, weights, np.uint64(1), rng)
    edges = np.r_[0, stats.gamma(eta).ppf([0.7, 0.8, 0.9, 0.97, 0.99, 0.999]), np.inf]
    expected = np.diff(stats.gamma(eta).cdf(edges)) * weights[2:].size
    assert stats.chisquare(np.histogram(weights[2:], edges)[0], expected).pvalue > 0.001


def test_draws_do_not_depend_on_the_number_of_threads():
    corpus, results = zoo.get("lda").prepare(), []
    for threads in (1, 3):
        kernel, rng = kernel_of(zoo.get("lda", threads=threads), corpus), np.random.default_rng(1)
        results.append(kernel.start(rng, 0))
        kernel.sweep(results[-1], rng, 5)
    np.testing.assert_equal(*results)


def test_shards_draw_what_threads_do(monkeypatch):
    """The shards are in this process here, and on workers in the tests of clusters."""
    corpus, results = zoo.get("lda").prepare(), []
    monkeypatch.setattr(starting, "LONGEST", 2)
    threaded, sharded = (kernel_of(zoo.get("lda", **{n: 3}), corpus) for n in ("threads", "shards"))
    hosts = [team._Host() for _ in range(3)]
    for number, host in enumerate(hosts):
        host.hold(pickle.dumps(sharded.team.member(number)))
        assert len(host.member.documents.words) == pytest.approx(corpus.size / 3, rel=0.01)
    assert not sharded.tokens.by_word.size
    sharded.team._exchange = lambda message, only=None: [
        host.call(message) for number, host in enumerate(hosts) if only in (None, number)
    ]
    for kernel in (threaded, sharded):
        state = kernel.start(rng := np.random.default_rng(1), 0)
        kernel.sweep(state, rng, 6)
        results.append([state, kernel.record(state, rng), rng.random()])
    sharded.gather(state)
    np.testing.assert_equal(*results)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["fit", "--covariates=year"], "--covariates cannot be sharded"),
        (["fit", "--sampler=nuts"], "NUTS cannot be sharded"),
        (["fit", "--hyperprior=eta=half-normal(1)"], "half-normal(1) cannot be sharded"),
        (["calibrate", "--cores=1"], "Calibration cannot be sharded"),
        (["fit"], "--shards needs Dask"),
    ],
)
def test_what_cannot_be_sharded_is_refused(flags, message, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    status, _, err = cli(flags[0], "lda", TINY, "--topics=2", "--shards=2", *flags[1:])
    assert status == 2 and message in " ".join(err.split())


def test_a_users_own_sampling_cannot_be_sharded():
    model = zoo.get("lda", topics=2, shards=2)
    with pytest.raises(zoo.InputError, match="use threads"):
        kernel_of(model, model.prepare(TINY)).start(np.random.default_rng(1), 0)


@pytest.fixture(scope="module")
def bars():
    grid, rng = np.arange(25).reshape(5, 5), np.random.default_rng(1)
    phi = np.array([np.isin(np.arange(25), bar) / 5 for bar in [*grid, *grid.T]])
    theta = rng.dirichlet(np.full(10, 0.2), 400)
    return phi, theta, rng.multinomial(60, theta @ phi)


def test_the_bars_are_recovered_and_aligned(bars):
    phi, theta, counts = bars
    fit = zoo.fit(zoo.get("lda", topics=10), counts, seed=1, cores=1, chains=4, tune=300, draws=100)
    overlap = np.minimum(phi[:, None], fit.idata["topics"]["phi"].values).sum(axis=2)
    assert overlap[linear_sum_assignment(-overlap)].min() > 0.9
    assert (fit.findings()["topics"]["status"] == "reliable").all()
    top = fit.findings()["top_words"].groupby("topic").head(5)
    covered = ((top["lower"] < 0.2) & (top["upper"] > 0.2)).sum()
    assert stats.binomtest(covered, len(top), 0.95, "less").pvalue > 0.01
    files, truth = fit.summarised.exports(), theta[:, overlap.argmax(axis=0)]
    lower, upper = (files[f"document_topics_{end}.csv"].to_numpy() for end in ("lower", "upper"))
    covered = ((lower <= truth) & (truth <= upper)).sum()
    assert stats.binomtest(covered, truth.size, 0.95, "less").pvalue > 0.01
    assert (upper - lower).mean() < 0.2


def test_topics_with_different_priors_keep_their_labels():
    model = zoo.get("lda", topics=2, alpha=(0.1, 5), eta=1)
    fit = zoo.fit(model, [["a"], ["b"], []], seed=1, cores=1, chains=2, thin=1)
    # The words say nothing of the topics here, so the empty document keeps the prior's mean.
    theta = fit.idata["posterior"]["theta"].sel(document="3", topic=1)
    assert az.ess(theta.values) > 400
    assert abs(theta.mean() - 0.1 / 5.1) < 4 * az.mcse(theta.values)
    assert fit.predict().loc["3", "topic_1"] == pytest.approx(0.1 / 5.1, rel=1e-3)


def test_a_short_run_is_still_climbing():
    fit = zoo.fit(zoo.get("lda", alpha=0.1, eta=0.01), **QUICK | {"tune": 0, "thin": 1})
    assert any("still climbing" in problem for problem in fit.diagnose().problems)


def test_perplexity_and_new_documents():
    one = zoo.fit(zoo.get("lda", topics=1, eta=0.01), TWO_KINDS, **QUICK)
    assert one.predict(TWO_KINDS[:1]).attrs["perplexity"] == pytest.approx(4)
    two = zoo.fit(zoo.get("lda", topics=2, alpha=0.01, eta=0.01), [*TWO_KINDS, []], **QUICK)
    alone = two.predict(TWO_KINDS[:1]).attrs["perplexity"]
    assert 2 < alone < 2.05
    assert two.predict(TWO_KINDS[:1] * 100).attrs["perplexity"] == pytest.approx(alone)

    new = two.predict(["a b zebra zebra"]).iloc[0]
    assert (new["tokens"], new["unseen"]) == (2, 2)
    assert new["topic_1"] + new["topic_2"] == pytest.approx(1)
    empty = two.predict().loc["21"]
    assert empty["empty"] and empty["topic_1"] == pytest.approx(0.5)


def test_words_that_are_in_every_document_are_not_coherent():
    everywhere = sparse.csr_array([[1, 1, 1, 1], [1, 1, 0, 0]])
    assert list(quality.coherence(np.array([[0, 1], [2, 3]]), everywhere, 2)[0]) == [0, 1]


def test_coherence_leaves_out_pairs_with_a_missing_word(write):
    reference = write("a b\na b\nc\na c\n", "reference.txt")
    model = zoo.get("lda", topics=1, reference=reference)
    zoo.fit(model, [["a", "b", "zebra"]], out=(path := reference.with_name("fit.nc")), **QUICK)
    reference.unlink()
    row = zoo.resume(path, draws=50, cores=1).findings()["topic_quality"].loc[1]
    assert (row["coherence"], row["pairs_left_out"]) == (pytest.approx(np.log2(4 / 3)), 2)


def test_seed_words_anchor_topics_and_exports_are_whole(tmp_path):
    model = zoo.get("lda", seed_words=["Health,care", "soviet"])
    fit = zoo.fit(model, **QUICK | {"draws": 10})
    assert "insurance" in fit.findings()["topics"].loc[1, "words"]
    fit.export(tmp_path)
    inputs = json.loads((tmp_path / "pyldavis.json").read_text())
    assert np.sum(inputs["topic_term_dists"], axis=1) == pytest.approx(1)
    assert len(inputs["doc_topic_dists"]) == len(inputs["doc_lengths"]) == 1700
    assert inputs["sort_topics"] is False


def test_what_is_too_large_is_refused_before_sampling():
    wide = np.eye(3, 50_000)
    with pytest.raises(zoo.InputError, match=r"80\.\d GB"):
        zoo.fit(zoo.get("lda", topics=50, keep_draws=True), wide, draws=1000)
    with pytest.raises(zoo.InputError, match=r"limited.*--sampler gibbs"):
        zoo.fit("lda", sampler="nuts")
    with pytest.raises(zoo.NoExactAnswer):
        zoo.exact("lda")


def test_the_graph_does_not_grow_with_the_corpus():
    small, large = (zoo.get("lda").build(data) for data in (TINY, None))
    assert len(list(ancestors([large.logp()]))) <= len(list(ancestors([small.logp()])))


@pytest.mark.parametrize("words", [3, 4, 12, 100, 1000, 20_000])
def test_the_oracle_integrates_eta_over_any_number_of_words(words):
    """Against every z and a fine, even grid. Eta's posterior lies near one over the words."""
    etas, logs = np.exp(np.arange(-40, 5, 0.01)), []
    for z in itertools.product((0, 1), repeat=6):
        in_topics, in_documents = np.zeros((2, 3, 1)), np.zeros((2, 2))
        np.add.at(in_topics, (z, [0, 0, 1, 1, 1, 2]), 1)
        np.add.at(in_documents, ([0, 0, 0, 1, 1, 1], z), 1)
        own = (gammaln(in_topics + etas) - gammaln(etas)).sum(axis=1)
        own -= gammaln(in_topics.sum(axis=1) + words * etas) - gammaln(words * etas)
        logs.append(own.sum(axis=0) + gammaln(in_documents + 1).sum() - 2 * gammaln(5))
    weights = 0.01 * np.exp(np.array(logs) - etas) * etas
    counts = sparse.csr_array(([2, 1, 2, 1], [0, 1, 1, words - 1], [0, 2, 4]))
    model = zoo.get("lda", topics=2, alpha=1)
    found = model.exact(model.prepare(counts))
    assert found.evidence.value == pytest.approx(np.log(weights.sum()), abs=1e-5)
    mean = (weights * logs).sum() / weights.sum()
    assert float(found.mean["log_joint"]) == pytest.approx(mean, abs=1e-4)


def test_a_few_tokens_of_many_words_mix_and_match_the_oracle():
    model, sampling = zoo.get("lda", topics=3, alpha=0.5), {"seed": 1, "cores": 1, "draws": 1000}
    assert zoo.fit(model, CASES / "many-words.ldac", **sampling).check().agrees
    wide = sparse.csr_array(([2, 1, 2, 1], [0, 1, 1, 99_999], [0, 2, 4]))
    assert zoo.fit("lda", wide, **sampling).summary()["ess"].min() > 1000


def test_words_that_never_occur_are_not_tallied_and_change_no_answer(monkeypatch):
    counts = np.zeros((20, 300), int)
    counts[:10, [7, 150]], counts[10:, [90, 299]] = 5, 5
    model = zoo.get("lda", topics=2)
    short = zoo.fit(model, counts, **QUICK)
    monkeypatch.setattr(tally.Tally, "_words", np.arange(300, dtype=np.uint32))
    whole = zoo.fit(model, counts, **QUICK)
    assert [len(fit.idata["zoo_chains/0/state_word_sums"]) for fit in (short, whole)] == [24, 300]
    xr.testing.assert_identical(short.idata["posterior"], whole.idata["posterior"])
    # No topic is split, so the words of its parts are chosen among ties.
    topics = [fit.idata["topics"].to_dataset().drop_vars("split_words") for fit in (short, whole)]
    assert not topics[0]["is_split"].any()
    xr.testing.assert_allclose(*topics, rtol=1e-4)
    assert short.idata["topics"]["phi"].sum("word").values == pytest.approx(1, abs=1e-5)
