"""Each fault is written into a copy of the source, and the real command must catch it."""

import json
import shutil
import subprocess
import sys
from typing import NamedTuple

import pytest

from tests.helpers import CASES, ROOT

MARBLES = ["check", "dirichlet-multinomial", "marbles", "--alpha=3", "--draws=10000"]
BAGS = ["check", "overhypotheses", CASES / "mixed-bags.csv", "--draws=3000"]
TINY = ["check", "lda", CASES / "tiny.ldac", "--topics=2", "--draws=4000", "--thin=2"]
FIXED = [*TINY, "--alpha=0.5", "--eta=0.3"]
THREADS = [*FIXED, "--threads=1"]
POINTS = ["check", "dp-mixture", CASES / "eight-points.csv", "--draws=3000", "--thin=2"]
TREES = [
    "check",
    "grammar-selection",
    CASES / "attachment.txt",
    "--grammar",
    CASES / "attachment.cfg",
    "--draws=10000",
]


class Fault(NamedTuple):
    name: str
    file: str
    right: str
    wrong: str
    command: list


# fmt: off
FAULTS = {
    "dirichlet_multinomial": [
        Fault("prior 20% off", "kernel", "self.prior +", "1.2 * self.prior +", MARBLES),
        Fault("a count left out", "kernel",
              "+ self.totals", "+ self.totals - (self.totals == 5)", MARBLES),
        Fault("shapes off by one", "kernel", "+ self.totals", "+ self.totals - 1",
              ["calibrate", "dirichlet-multinomial", "--alpha=2", "--replicates=100"]),
    ],
    "overhypotheses": [
        Fault("prior 20% off", "kernel",
              "power=1.0, rate=rate", "power=1.0, rate=1.2 * rate", BAGS),
        Fault("no Jacobian", "kernel", " - prior_total * log_alpha", "", BAGS),
        Fault("stale totals", "kernel", "log_after += log_alpha - old", "pass",
              ["check", "overhypotheses", "shape-bias"]),
    ],
    "lda": [
        Fault("prior 20% off", "kernel", "totals, alpha, eta,", "totals, alpha, 1.2 * eta,", FIXED),
        Fault("a count not removed", "sweeps",
              "float32(word_counts[word, old] - 1)", "float32(word_counts[word, old])", FIXED),
        Fault("no Jacobian", "assignments", "return log_eta - eta +", "return -eta +", TINY),
        Fault("stale totals", "sweeps",
              "totals[old] -= 1\n            factors[old] = factor\n            word_counts",
              "factors[old] = factor\n            word_counts", FIXED),
        Fault("threads: prior 20% off", "parallel", "scales, alpha, token_seed",
              "scales, 1.2 * alpha, token_seed", [*THREADS, "--draws=10000"]),
        Fault("threads: a count not removed", "sweeps",
              "(in_document[old] - 1) + prior[old]) * scales",
              "(in_document[old]) + prior[old]) * scales", THREADS),
        Fault("threads: topics not normalised", "parallel", "(1 / sums)", "(sums**0)", THREADS),
    ],
    "dp_mixture": [
        Fault("prior 20% off", "kernel",
              "float(alpha), learn", "1.2 * float(alpha), learn", [*POINTS, "--alpha=1"]),
        Fault("no proposal ratio", "moves", "return log_chance", "return 0.0", POINTS),
        Fault("a row not removed", "moves", "= 0, len(z) - 1,", "= 0, len(z),", POINTS),
    ],
    "grammar_selection": [
        Fault("prior 20% off", "kernel",
              "self.problem.alpha + state", "1.2 * self.problem.alpha + state", TREES),
        Fault("trees never redrawn", "kernel", "if problem.is_ambiguous:", "if False:", TREES),
        Fault("stale counts", "kernel",
              "alpha + uses, rng), sh", "alpha + 0 * uses, rng), sh", TREES),
    ],
}
# fmt: on


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        # Most need the kernels compiled afresh, so only each model's first is a quick test.
        pytest.param(model, fault, id=f"{model}: {fault.name}", marks=[pytest.mark.slow] * (at > 0))
        for model, faults in FAULTS.items()
        for at, fault in enumerate(faults)
    ],
)
def test_the_fault_is_caught(model, fault, tmp_path):
    for folder in ("zoo", "data"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    path = tmp_path / f"zoo/models/{model}/{fault.file}.py"
    path = path if path.exists() else tmp_path / f"zoo/blocks/topics/{fault.file}.py"
    source = path.read_text(encoding="utf-8")
    assert source.count(fault.right) == 1
    path.write_text(source.replace(fault.right, fault.wrong), encoding="utf-8")
    if fault.file != "kernel":  # a caller's cache does not notice an edit in another file
        shutil.rmtree(path.parent / "__pycache__", ignore_errors=True)

    flags = [*map(str, fault.command), "--sampler=gibbs", "--seed=1", "--cores=1", "--json"]
    done = subprocess.run(
        [sys.executable, "-m", "zoo", *flags],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 1, done.stderr
    verdict = json.loads(done.stdout)
    problems = " ".join(verdict.get("problems") or verdict["runs"][0]["problems"])
    assert any(sign in problems for sign in ("is off", "not uniform", "joint distribution"))
