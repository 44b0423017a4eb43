"""Every combination of the kernel's parts samples the declared posterior."""

import itertools
import os
import subprocess
import sys

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse, stats
from scipy.special import logsumexp

import zoo
from tests.helpers import CASES, QUICK, assert_estimates, density, to_simplex_scale
from zoo.families.topics.counts import cells_of, document_counts
from zoo.families.topics.sampling import tally
from zoo.families.topics.sampling.eta import JumpingEtaUpdate
from zoo.families.topics.sampling.log_joint import log_joint
from zoo.models.lda import kernel as lda_kernel

TINY = CASES / "tiny.ldac"
MANY_WORDS = CASES / "many-words.ldac"
SAMPLERS = {"abreast": {}, "sparse": {}, "parallel": {"threads": 1}}


@pytest.fixture(params=SAMPLERS)
def sampler(request, monkeypatch):
    monkeypatch.setattr(
        lda_kernel, "_SPARSE_FROM_TOPICS", 1 if request.param == "sparse" else 10**6
    )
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
        # Many topics fill several rows, with some to spare. Uneven priors expose a wrong index.
        ([list("ab"), list("a")], {"topics": 19, "alpha": np.arange(1, 20) ** 2 / 900, "eta": 0.2}),
    ],
)
def test_seeds_learned_priors_and_many_topics(sampler, documents, options):
    fit = zoo.fit(zoo.get("lda", **options, **sampler), documents, seed=1, cores=1, chains=2)
    assert fit.check().agrees, fit.check()


def test_the_kernels_log_joint_sums_to_the_declared_density():
    """For any theta and phi, p(w, theta, phi) is the sum over z of p(w, z) p(theta, phi | z)."""
    model = zoo.get("lda", topics=2, seed_words=["b"], seed_weight=3)
    corpus = model.prepare([list("aab"), list("bc")])
    tokens, rng = model.kernel_for(corpus).tokens, np.random.default_rng(1)
    alpha, eta = np.array([0.3, 1.4]), 0.7
    theta, phi = rng.dirichlet([1, 1], 2), rng.dirichlet([1, 1, 1], 2)
    terms = []
    for z in map(tokens.with_seeds, np.array(list(itertools.product(range(2), repeat=5)))):
        in_documents = document_counts(tokens.starts, z, 2)
        in_topics = np.zeros((2, 3))
        np.add.at(in_topics, (z, tokens.words), 1)
        rows = zip([*theta, *phi], [*(in_documents + alpha), *(in_topics + eta)], strict=True)
        cells = cells_of(tokens, z)
        terms.append(
            log_joint(tokens, cells, in_documents, alpha, eta)
            + sum(stats.dirichlet.logpdf(*row) for row in rows)
        )
    point = {"alpha_log__": np.log(alpha), "eta_log__": np.log(eta)} | {
        f"{name}_simplex__": to_simplex_scale(np.log(value))
        for name, value in {"theta": theta, "phi": phi}.items()
    }
    declared = density(model.build(corpus), jacobian=False)(point)
    assert declared == pytest.approx(logsumexp(terms) - alpha.sum() - eta)


def test_a_few_tokens_of_many_words_mix_and_match_the_oracle():
    model, sampling = zoo.get("lda", topics=3, alpha=0.5), {"seed": 1, "cores": 1, "draws": 1000}
    assert zoo.fit(model, MANY_WORDS, **sampling).check().agrees
    wide = sparse.csr_array(([2, 1, 2, 1], [0, 1, 1, 99_999], [0, 2, 4]))
    assert zoo.fit("lda", wide, **sampling).summary()["ess"].min() > 1000


@pytest.mark.parametrize("sampler", ["sparse", "parallel"], indirect=True)
def test_the_jump_matches_the_oracle_under_the_other_sweepers(sampler):
    model = zoo.get("lda", topics=3, alpha=0.5, **sampler)
    assert isinstance(model.kernel_for(model.prepare(MANY_WORDS)).eta_update, JumpingEtaUpdate)
    check = zoo.fit(model, MANY_WORDS, seed=1, cores=1, chains=2, tune=200).check()
    assert check.agrees, check


def test_draws_do_not_depend_on_the_number_of_threads():
    corpus, results = zoo.get("lda").prepare(), []
    for threads in (1, 3):
        kernel = zoo.get("lda", threads=threads).kernel_for(corpus)
        rng = np.random.default_rng(1)
        results.append(kernel.start(rng, 0))
        kernel.sweep(results[-1], rng, 5)
    np.testing.assert_equal(*results)


@pytest.mark.parametrize(
    "options",
    [{}, {"seed_words": ["w0,w1"]}, {"covariates": "year"}],
    ids=["learned priors", "seed words", "covariates"],
)
def test_a_chains_draws_do_not_depend_on_its_lane_or_on_the_chains_beside_it(options):
    rng = np.random.default_rng(1)
    texts = [[f"w{word}" for word in rng.integers(40, size=30)] for _ in range(50)]
    model = zoo.get("lda", topics=7, **options)
    kernel = model.kernel_for(model.prepare(pd.DataFrame({"year": range(50), "text": texts})))

    def states(chains):
        rngs = [np.random.default_rng(chain) for chain in chains]
        started = kernel.start_abreast(rngs, chains)
        kernel.sweep_abreast(started, rngs, 11, tuning=False)
        return dict(zip(chains, started, strict=True))

    together = states(range(16))
    assert len({state["z"].tobytes() for state in together.values()}) == 16
    for chains in ([9], [7, 2], [15, 3, 0], [4, 12, 8, 1, 6, 11]):
        np.testing.assert_equal(states(chains), {chain: together[chain] for chain in chains})


@pytest.mark.parametrize("spread_from_tokens", [0, 50_000], ids=["threads", "processes"])
def test_a_fit_does_not_depend_on_how_its_chains_are_grouped(spread_from_tokens, monkeypatch):
    monkeypatch.setattr(lda_kernel, "_TOKENS_THAT_OUTWEIGH_PYTHON", spread_from_tokens)
    model = zoo.get("lda", topics=3)

    def draws(chains, cores):
        fit = zoo.fit(model, TINY, chains=chains, cores=cores, tune=10, draws=8, thin=25, seed=1)
        return fit.idata["posterior"]["log_joint"].values

    together = draws(chains=18, cores=1)
    np.testing.assert_array_equal(draws(chains=7, cores=2), together[:7])
    np.testing.assert_array_equal(draws(chains=1, cores=1), together[:1])


@pytest.mark.slow
def test_draws_do_not_depend_on_the_processors_vectors():
    script = (
        "import hashlib, numpy as np, zoo\n"
        "model = zoo.get('lda', topics=21, alpha=0.1, eta=0.01)\n"
        "kernel = model.kernel_for(model.prepare())\n"
        "rngs = np.random.default_rng(1).spawn(16)\n"
        "states = kernel.start_abreast(rngs, range(16))\n"
        "kernel.sweep_abreast(states, rngs, 10, tuning=False)\n"
        "print(hashlib.sha256(np.array([state['z'] for state in states])).hexdigest())"
    )
    digests = {
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | processor)
        for processor in ({}, {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""})
    }
    assert len(digests) == 1


def test_topics_with_different_priors_keep_their_labels():
    model = zoo.get("lda", topics=2, alpha=(0.1, 5), eta=1)
    fit = zoo.fit(model, [["a"], ["b"], []], seed=1, cores=1, chains=2, thin=1)
    # The words say nothing of the topics here, so the empty document keeps the prior's mean.
    theta = fit.idata["posterior"]["theta"].sel(document="3", topic=1)
    assert az.ess(theta.values) > 400
    assert abs(theta.mean() - 0.1 / 5.1) < 4 * az.mcse(theta.values)
    assert fit.predict().loc["3", "topic_1"] == pytest.approx(0.1 / 5.1, rel=1e-3)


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
