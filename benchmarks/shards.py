"""One simulated corpus on a local Dask cluster: memory, bytes a sweep, and time against --threads.

    benchmarks/shards.py [MILLIONS OF TOKENS] [SHARDS]

Every fit is a process of its own, so that its peak memory is its own. Linux only.
"""

import hashlib
import json
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import run
from scipy import sparse

WORDS = 50_000
TOPICS = 100
LENGTH = 250
# Learned priors would add 120 sweeps to the start, and a few bytes a topic to every fifth sweep.
MODEL = {"topics": TOPICS, "alpha": 0.1, "eta": 0.01}
SAMPLING = {"seed": 1, "chains": 1, "tune": 4, "draws": 2, "thin": 2}


def simulate(path: str, tokens: int) -> None:
    """Write documents that mix topics, each of which reweighs one Zipf distribution of words."""
    rng = np.random.default_rng(1)
    Path(path).write_text("")
    phi = rng.gamma(0.05, size=(TOPICS, WORDS)) / np.arange(10, WORDS + 10)
    running = np.cumsum(phi / phi.sum(axis=1, keepdims=True), axis=1)
    for first in range(0, tokens // LENGTH, 10_000):
        size = min(10_000, tokens // LENGTH - first)
        counts = rng.multinomial(LENGTH, rng.dirichlet(np.full(TOPICS, 0.1), size))
        rows = np.concatenate([np.repeat(np.arange(size), own) for own in counts.T])
        totals = zip(running, counts.sum(axis=0), strict=True)
        words = np.concatenate([np.searchsorted(own[:-1], rng.random(n)) for own, n in totals])
        cells = np.ones(len(rows), np.int32), (rows.astype(np.int32), words.astype(np.int32))
        with Path(path).open("a") as file:
            part = sparse.coo_array(cells, (size, WORDS)).tolil()
            for ids, own in zip(part.rows, part.data, strict=True):
                print(len(ids), *map("{}:{}".format, ids, own), file=file)


def peak() -> float:
    """Return the most megabytes that this process has had resident."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024e-6


def idle() -> float:
    import zoo.families.topics.sampling.shard  # noqa: F401

    return peak()


def fit(path: str, option: str, count: int) -> dict:
    """Fit and save with that many shards or threads, and return what was measured."""
    from contextlib import ExitStack

    import zoo
    from zoo.inference import gibbs
    from zoo.models.lda.kernel import TopicKernel
    from zoo.runtime import cluster
    from zoo.runtime.team import Team

    measured = {}
    traffic = []
    sweeps = []
    client = None
    exchange, sweep, run_chains = Team._exchange, TopicKernel.sweep_abreast, gibbs.run

    def counted(team, message, only=None):
        replies = exchange(team, message, only)
        traffic.append((len(message) * len(replies), sum(map(len, replies))))
        return replies

    def timed(kernel, states, rngs, count, tuning):
        start = time.perf_counter()
        sweep(kernel, states, rngs, count, tuning=tuning)
        sweeps.append((time.perf_counter() - start) / count)
        measured["sweep bytes"] = traffic[-1:]

    def sampled(*arguments):
        chains = run_chains(*arguments)
        measured.update(
            {"sampling": peak(), "checkpoint bytes": sum(up for _, up in traffic[-count:])}
        )
        return chains

    Team._exchange, TopicKernel.sweep_abreast, gibbs.run = counted, timed, sampled
    with ExitStack() as stack:
        if option == "shards":
            client = stack.enter_context(cluster.local(count))
            measured["idle"] = max(client.run(idle).values())
        start, model = time.perf_counter(), zoo.get("lda", **MODEL, **{option: count})
        data = model.prepare(path)
        measured |= {"reading": peak(), "reading seconds": time.perf_counter() - start}
        out = Path(path).with_suffix(".nc")
        done = zoo.fit(model, data, out=out, scheduler=client, **SAMPLING)
        measured["seconds"] = time.perf_counter() - start
        measured["workers"] = list(client.run(peak).values()) if client else []
    measured["file"] = out.stat().st_size / 1e6
    out.unlink()
    measured |= {"client": peak(), "sweep": np.median(sweeps)}
    return measured | {"draws": hashlib.sha256(done.idata["topics"]["sample_z"].values).hexdigest()}


def stages(measured: dict) -> str:
    return (
        "{reading:,.0f} after reading, {sampling:,.0f} after sampling, {client:,.0f} in all".format(
            **measured
        )
    )


def compared(tokens: int, shards: int, folder: str) -> dict:
    simulate(path := f"{folder}/corpus.ldac", tokens)
    ours, threads = (
        json.loads(run(sys.executable, __file__, "--fit", path, option, shards).output)
        for option in ("shards", "threads")
    )
    if ours["draws"] != threads["draws"]:
        sys.exit("The draws differ from those of --threads.")
    [(down, up)], state = ours["sweep bytes"], ours["checkpoint bytes"]
    each = ", ".join(f"{megabytes:,.0f}" for megabytes in ours["workers"])
    print(
        f"{tokens:,} tokens in {shards} shards; the draws equal those of --threads {shards}\n"
        f"  Peak of each worker: {each} MB, of which {ours['idle']:,.0f} is libraries\n"
        f"  Peak of the client, in MB: {stages(ours)}. With --threads: {stages(threads)}\n"
        f"  Reading takes {ours['reading seconds']:.0f} s of {ours['seconds']:.0f}, and the saved "
        f"fit is {ours['file']:,.0f} MB\n"
        f"  The last sweep: {down / shards / 1e6:.1f} MB to each shard, {up / shards / 1e6:.1f} "
        f"back, {(down + up) / 1e6:.0f} in all. A checkpoint: {state / 1e6:.0f} MB\n"
        f"  Time over that of --threads: {ours['sweep'] / threads['sweep']:.2f} for a sweep, and "
        f"{ours['seconds'] / threads['seconds']:.2f} for the fit"
    )
    return ours | {"worker": max(ours["workers"]), "bytes": down + up}


def main(millions: float = 50, shards: float = 4) -> None:
    with tempfile.TemporaryDirectory() as folder:
        simulate(path := f"{folder}/corpus.ldac", 10_000)
        for option in ("shards", "threads"):  # to fill the compile caches
            run(sys.executable, __file__, "--fit", path, option, 1)
        small, large = (compared(int(millions * n), int(shards), folder) for n in (1e5, 1e6))
    names = {
        "worker": "a worker's memory",
        "client": "the client's memory",
        "bytes": "bytes a sweep",
        "sweep": "time a sweep",
        "seconds": "time of the fit",
    }
    growth = {name: large[key] / small[key] for key, name in names.items()}
    print("Growth at ten times the size:", ", ".join(f"{k} {v:.1f}" for k, v in growth.items()))
    if max(growth.values()) > 12:
        sys.exit("That is more than twelvefold.")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--fit"]:
        print(json.dumps(fit(sys.argv[2], sys.argv[3], int(sys.argv[4]))))
    else:
        main(*map(float, sys.argv[1:]))
