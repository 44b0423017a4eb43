"""Whole-process time and memory, shared by the benchmarks."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ZOO = [sys.executable, "-m", "zoo"]
IMPORT = [sys.executable, "-c", "import pymc, arviz"]


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of the process and its children together, shared pages counted once."""
    output: str
    cpu_seconds: float
    """Of the process and its children."""


def real_data() -> Path:
    if "ZOO_TEST_DATA" not in os.environ:
        sys.exit("Set ZOO_TEST_DATA; see docs/development.md.")
    return Path(os.environ["ZOO_TEST_DATA"])


def run(*command: object, memory: bool = False) -> Measured:
    """Watching memory takes CPU time, so it is off unless asked for."""
    import psutil

    peak = 0
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        cpu_before = sum(os.times()[2:4])
        process = psutil.Popen(list(map(str, command)), stdout=output)
        while memory and process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
            except psutil.Error:  # a chain ended while it was being measured
                continue
            time.sleep(0.1)
        if status := process.wait():
            raise subprocess.CalledProcessError(status, process.args)
        seconds = time.perf_counter() - start
        output.seek(0)
        return Measured(seconds, peak / 1e6, output.read(), sum(os.times()[2:4]) - cpu_before)


def warm(*command: object, repeats: int = 3) -> Measured:
    """The median of several runs, after one that fills the compile caches."""
    runs = [run(*command) for _ in range(repeats + 1)][1:]
    return runs[-1]._replace(
        seconds=statistics.median(each.seconds for each in runs),
        cpu_seconds=statistics.median(each.cpu_seconds for each in runs),
    )
