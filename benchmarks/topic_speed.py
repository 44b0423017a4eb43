"""LDA's token updates for each CPU second on the AP corpus, beside tomotopy and MALLET.

    benchmarks/topic_speed.py [peers] [avx2] [limits]

Each tool runs in a process of its own, on one core, with alpha 0.1 and eta 0.01.
"""

import json
import logging
import os
import sys
import time
from functools import partial

import numpy as np
import topic_peers
from measure import real_data, run
from numba import njit, uint64

import zoo
from zoo.families.topics.counts import cells_of, document_counts
from zoo.families.topics.sampling.log_joint import log_joint
from zoo.families.topics.sampling.sweepers import SparseSweeper
from zoo.families.topics.sampling.sweeps import aligned_zeros, padded
from zoo.families.topics.tokens import Tokens
from zoo.models.lda.kernel import TopicKernel
from zoo.numerics import lanes
from zoo.storage.saved_fit import chains_of

TOPICS, CHAINS, SWEEPS = (20, 100, 500), 4, 300
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",
    "TOMOTOPY_ISA": "avx2",
    "JAVA_TOOL_OPTIONS": "-XX:UseAVX=2",
}


def corpus():
    return zoo.get("lda").prepare(real_data() / "topics/ap")


def model(topics):
    return zoo.get("lda", topics=topics, alpha=0.1, eta=0.01)


def fit_zoo(data, topics):
    """Return CPU seconds for each chain, of the sweeps and of the whole fit, and one chain's z."""
    fit = partial(zoo.fit, model(topics), data, seed=1, cores=1, thin=10)
    fit(chains=2, tune=1, draws=4, thin=1)  # compiles
    sweeping, sweep = [], TopicKernel.sweep

    def timed(*arguments):
        start = time.process_time()
        sweep(*arguments)
        sweeping.append(time.process_time() - start)

    TopicKernel.sweep, start = timed, time.process_time()
    fitted = fit(chains=CHAINS, tune=SWEEPS // 2, draws=SWEEPS // 20)
    seconds = [sum(sweeping) / CHAINS, (time.process_time() - start) / CHAINS]
    return seconds, chains_of(fitted.idata)[0].state["z"]


def one(tool, topics):
    data, topics = corpus(), int(topics)
    if tool == "zoo":
        seconds, z = fit_zoo(data, topics)
    else:
        *seconds, z = getattr(topic_peers, f"sweep_{tool}")(data, topics, SWEEPS)
    tokens, z = Tokens.of(data, model(topics).topic_priors(data)), z.astype(np.uint16)
    counts = cells_of(tokens, z), document_counts(tokens.starts, z, topics)
    joint = log_joint(tokens, *counts, np.full(topics, 0.1), 0.01) / data.size
    print(json.dumps([joint, *(SWEEPS * data.size / spent / 1e6 for spent in seconds)]))


def peers():
    for topics in TOPICS:
        rates = {}
        for tool in ("zoo", "tomotopy", "mallet"):
            measured = run(sys.executable, __file__, "one", tool, topics, memory=True)
            joint, *rates[tool] = json.loads(measured.output)
            print(
                f"{topics} topics, {tool}: {np.round(rates[tool], 1)} M tokens/s, log joint "
                f"{joint:.3f}, {measured.megabytes:.0f} MB"
            )
        sweeps, whole = np.divide(rates.pop("zoo"), max(rates.values()))
        print(f"  times the faster peer: sweeps {sweeps:.1f}, whole fit {whole:.1f}", flush=True)


def avx2():
    os.environ.update(AVX2)
    peers()


@njit
def _read_rows(words, table, waits):
    """Read every token's row and do no more. If it `waits`, a row's address needs the last row."""
    size, total, offset = table.shape[1], lanes.repeat(0), uint64(0)
    for token in range(len(words)):
        word = words[uint64(token)] + offset
        for first in range(0, size, lanes.WIDTH):
            total = lanes.add(total, lanes.load(table, word * uint64(size) + uint64(first)))
        if waits:
            offset = uint64(table[word, 0])
    return lanes.last(total)


def limits():
    """A sweep beside loops that only read its counts. A list is taken as 16 topics and counts."""

    def nanoseconds(call):
        times = []
        for _ in range(15):
            start = time.process_time()
            call()
            times.append(time.process_time() - start)
        return 1e9 * np.median(times) / data.size

    data, rng = corpus(), np.random.default_rng(1)
    for topics in TOPICS:
        kernel = model(topics).kernel_for(data)
        kernel.sweep(state := kernel.start(rng, 0), rng, 50)
        width = 48 if isinstance(kernel.sweeper, SparseSweeper) else padded(topics)
        table = aligned_zeros(len(data.words), width, np.uint16)
        table[:, 1] = 1  # or every row would be the system's one page of zeros
        sweep = nanoseconds(partial(kernel.sweep, state, rng, 5)) / 5
        memory, latency = (
            nanoseconds(partial(_read_rows, kernel.tokens.words, table, waits))
            for waits in (False, True)
        )
        print(
            f"{topics} topics: {sweep:.1f} ns a token; reading its counts {memory:.1f}, and "
            f"waiting for each row {latency:.1f}"
        )


if __name__ == "__main__":
    logging.getLogger("zoo").setLevel(logging.ERROR)
    if sys.argv[1:2] == ["one"]:
        one(*sys.argv[2:])
    else:
        for part in sys.argv[1:] or ["peers", "limits", "avx2"]:
            globals()[part]()
