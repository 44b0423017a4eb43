"""LDA's token updates for each CPU second on the AP corpus, beside tomotopy and MALLET.

    benchmarks/topic_speed.py [peers] [avx2] [chains] [default]

Each tool runs in a process of its own, on one core, with alpha 0.1 and eta 0.01. `default` times
the whole default fit instead, beside 1,000 of tomotopy's sweeps.
"""

import json
import logging
import os
import sys
import time
from functools import partial

import numpy as np
import topic_peers
from measure import ZOO, real_data, run

import zoo
from zoo.families.topics.counts import cells_of, document_counts
from zoo.families.topics.sampling.log_joint import log_joint
from zoo.families.topics.tokens import Tokens
from zoo.models.lda.kernel import TopicKernel
from zoo.runtime import tasks
from zoo.storage.saved_fit import chains_of

SWEEPS = 300
CHAINS = {20: 16, 50: 16, 100: 16, 500: 4}
"""By the number of topics. At 500, chains are swept in turn, so their number does not matter."""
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
    chains = CHAINS[topics]
    fit = partial(zoo.fit, model(topics), data, seed=1, cores=1, chains=chains)
    fit(tune=1, draws=4, thin=1)  # compiles
    sweeping, sweep = [], TopicKernel.sweep_abreast

    def timed(*arguments, **keywords):
        start = time.process_time()
        sweep(*arguments, **keywords)
        sweeping.append(time.process_time() - start)

    TopicKernel.sweep_abreast, start = timed, time.process_time()
    fitted = fit(tune=SWEEPS // 2, draws=SWEEPS // 20, thin=10)
    seconds = [sum(sweeping) / chains, (time.process_time() - start) / chains]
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
    for topics in CHAINS:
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


@tasks.placed(cores=1)
def chains():
    """Print the cost of a sweep for each number of chains that are swept abreast."""
    data = corpus()
    for topics in (20, 100):
        kernel = model(topics).kernel_for(data)
        rngs = np.random.default_rng(1).spawn(16)
        states = kernel.start_abreast(rngs, range(16))
        kernel.sweep_abreast(states, rngs, 60, tuning=True)
        for count in (1, 4, 8, 16):
            kernel.sweep_abreast(states[:count], rngs[:count], 1, tuning=True)  # compiles
            for state in states:  # so that they stay abreast
                state["sweeps"][()] = 0
            start = time.process_time()
            kernel.sweep_abreast(states[:count], rngs[:count], 20, tuning=True)
            nanoseconds = 1e9 * (time.process_time() - start) / (20 * count * data.size)
            print(f"{topics} topics, {count} chains: {nanoseconds:.1f} ns a token and chain")


def default():
    """Print the cost of the whole command, beside that of tomotopy's sweeps alone."""
    command = [*ZOO, "fit", "lda", real_data() / "topics/ap", "--seed=1"]
    peer = topic_peers.sweep_tomotopy(corpus(), 20, 1000)[0]
    print(f"tomotopy: {peer:.1f} CPU seconds")
    for cores in ("--cores=1", "--cores=2"):
        megabytes = run(*command, cores, memory=True).megabytes  # this also compiles
        waited, _, _, spent = run(*command, cores)
        print(
            f"{cores}: {waited:.1f} s, {waited / peer:.2f} times the peer; {spent:.1f} CPU "
            f"seconds, {spent / peer:.2f} times; {megabytes:.0f} MB"
        )


if __name__ == "__main__":
    logging.getLogger("zoo").setLevel(logging.ERROR)
    if sys.argv[1:2] == ["one"]:
        one(*sys.argv[2:])
    else:
        for part in sys.argv[1:] or ["peers", "avx2", "chains", "default"]:
            globals()[part]()
