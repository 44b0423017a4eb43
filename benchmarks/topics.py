"""LDA on the AP corpus: threads, scaling, and perplexity beside four other tools."""

import logging
import sys
import tempfile
import time
from dataclasses import replace

import numpy as np
import topic_peers as peers
from measure import ZOO, real_data, run
from threadpoolctl import threadpool_limits

import zoo
from zoo.families.topics import heldout
from zoo.families.topics.sampling.sweeps import aligned_zeros, padded

PATH = real_data() / "topics/ap"
AP = zoo.get("lda").prepare(PATH)
SWEEPS = 200


def sweep_zoo(corpus, topics, sweeps, **options):
    """In calls of five sweeps, as a fit makes them."""
    model = zoo.get("lda", topics=topics, **{"alpha": 0.1, "eta": 0.01} | options)
    kernel = model.kernel_for(corpus)
    rng = np.random.default_rng(1)
    kernel.sweep(kernel.start(rng, 0), rng, 5)  # compiles
    state, start = kernel.start(rng, 0), time.perf_counter()
    for _ in range(sweeps // 5):
        kernel.sweep(state, rng, 5)
    return time.perf_counter() - start


def threads():
    one, two = (sweep_zoo(AP, 100, SWEEPS, threads=n) for n in (1, 2))
    rate = SWEEPS * AP.size / two / 1e6
    print(f"100 topics: two threads give {one / two:.2f} times one, {rate:.1f} M tokens/s")


def perplexity():
    rows = np.random.default_rng(1).permutation(len(AP.documents))
    test, training = AP.select(np.sort(rows[:225])), AP.select(np.sort(rows[225:]))

    def score(draws):
        return heldout.completed(test, draws, np.random.default_rng(1)).perplexity()

    for topics in (20, 100):
        model = zoo.get("lda", topics=topics)
        zoo.fit(model, training, chains=1, tune=5, draws=4)  # compiles
        start = peers.cpu_seconds()
        fit = zoo.fit(model, training, cores=1, chains=4, tune=130, draws=50, seed=1)
        budget = peers.cpu_seconds() - start
        draws = list(fit.summarised.sampled_topics(fit.data))
        ours = score(draws)
        print(
            f"{topics} topics, {budget:.0f} s: zoo {ours.value:.0f} ± {ours.se:.0f}; one chain "
            f"{score(draws[: len(draws) // 4] * 4).value:.0f}; one draw "
            f"{score(draws[-1:] * len(draws)).value:.0f}"
        )
        for peer in (
            peers.fit_tomotopy,
            peers.fit_mallet,
            peers.fit_gensim,
            peers.fit_scikit_learn,
        ):
            phi, alpha = peer(training, topics, budget)
            weights = aligned_zeros(len(AP.words), padded(topics), np.float32)
            weights[:, :topics] = (phi / phi.sum(axis=1, keepdims=True)).T
            draw = heldout.Topics(weights, np.ones(topics, np.float32), np.array(alpha, float))
            theirs = score([draw] * len(draws)).value
            print(
                f"  {peer.__name__[4:]}: {theirs:.0f}; zoo is {1 - ours.value / theirs:.1%} lower"
            )


def overhead():
    """A default fit, against its own sweeps timed inside it."""
    with tempfile.TemporaryDirectory() as folder:
        arguments = "fit", "lda", PATH, "--topics=100", "--seed=1", "--out", f"{folder}/fit.nc"
        run(*ZOO, *arguments, "--tune=5", "--draws=4")
        whole = run(sys.executable, "-c", TIMED_SWEEPS, f"{folder}/log", *arguments, "--cores=2")
        sweeping = np.loadtxt(f"{folder}/log").sum()
        peak = run(*ZOO, *arguments, "--tune=5", "--thin=1", memory=True).megabytes
    extra = whole.seconds / sweeping - 1
    print(f"default fit: {whole.seconds:.0f} s, {extra:.0%} beyond its sweeps; peak {peak:.0f} MB")


TIMED_SWEEPS = """
import sys, time
from zoo.__main__ import run
from zoo.models.lda.kernel import TopicKernel

log = open(sys.argv.pop(1), "a", buffering=1)
def timed(method):
    def run(*args, **keywords):
        start, result = time.perf_counter(), method(*args, **keywords)
        print(time.perf_counter() - start, file=log)
        return result
    return run
for name in ("start_abreast", "sweep_abreast"):
    setattr(TopicKernel, name, timed(getattr(TopicKernel, name)))
run()
"""


def scaling():
    tenfold = AP.select(np.tile(np.arange(len(AP.documents)), 10))
    tenfold = replace(tenfold, documents=tuple(map(str, range(len(tenfold.documents)))))
    seconds = []
    for corpus in (AP, AP, tenfold):
        start = time.perf_counter()
        zoo.fit(zoo.get("lda", topics=100), corpus, chains=2, tune=100, draws=20, seed=1)
        seconds.append(time.perf_counter() - start)
    print(f"ten times the corpus: {seconds[2] / seconds[1]:.1f} times the time")


if __name__ == "__main__":
    logging.getLogger("zoo.verdict").disabled = True
    with threadpool_limits(1):
        for part in sys.argv[1:] or ["threads", "perplexity", "overhead", "scaling"]:
            globals()[part]()
