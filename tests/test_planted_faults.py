"""Each fault is written into a copy of the source, and the real command must catch it.

The same command must pass without the fault, or catching it would show nothing.
"""

import json
import shutil
import subprocess
import sys
from typing import NamedTuple

import pytest

from tests.helpers import CASES, ROOT

MARBLES = "check", "dirichlet-multinomial", "marbles", "--alpha=3", "--draws=10000"
BAGS = "check", "overhypotheses", CASES / "mixed-bags.csv", "--alpha-rate=1", "--draws=3000"
SHAPES = "check", "overhypotheses", "shape-bias", "--alpha-rate=1"
KINDS = "check", "kinds", CASES / "two-kinds.csv", "--alpha-rate=1", "--truncation=6"
TINY = "check", "lda", CASES / "tiny.ldac", "--topics=2", "--chains=4", "--draws=4000", "--thin=2"
FIXED = *TINY, "--alpha=0.5", "--eta=0.3"
SHARED = "check", "lda", CASES / "shared-words.ldac", *TINY[3:], "--alpha=1", "--eta=0.5"
MANY_WORDS = "check", "lda", CASES / "many-words.ldac", *TINY[3:], "--alpha=1"
MANY_WORDS += "--thin=5", "--draws=15000"  # each draw follows a jump, before sweeps can mend it
THREADS = *FIXED, "--threads=1"
STICKY = *TINY, "--alpha=0.1", "--eta=0.5", "--threads=1", "--thin=5"
PLOTS = "check", "overhypotheses", CASES / "plots.csv", "--covariates=site+depth", "--alpha-rate=.2"
# A scale and its coefficients move together mostly where the scale is small.
SMALL_SCALES = *PLOTS, "--hyperprior=effect_scale=exponential(1)"
DATED = "check", "lda", CASES / "dated.csv", "--topics=2", "--covariates=year", "--stop-words=none"
DATED += ("--draws=2000",)
POINTS = "check", "dp-mixture", CASES / "eight-points.csv", "--draws=3000", "--thin=2"
# Under a learned base measure the oracle is an estimate, whose error hides a small fault.
STATED = *POINTS, "--prior-kappa=0.25", "--prior-scale=0.7"
FIVE = "check", "bayesian-mlp", CASES / "five-points.csv", "--hidden=0,2", "--thin=3"
LONG_FIVE = *FIVE, "--draws=12000"
ATTACHMENT = "grammar-selection", CASES / "attachment.txt", "--grammar", CASES / "attachment.cfg"
TREES = "check", *ATTACHMENT, "--draws=10000"
SCENES = "check", "word-learning", CASES / "six-scenes.csv", "--draws=3000"
PAPER = *SCENES, "--link-cost=1", "--referential=0.6", "--kappa=0.2"
# The oracle cannot reach the number of topics from which the sparse sweep is used.
SPARSE = "models/lda/model", "_SPARSE_FROM_TOPICS = 193", "_SPARSE_FROM_TOPICS = 1"


class Fault(NamedTuple):
    name: str
    file: str
    right: str
    wrong: str
    command: tuple
    setting: tuple = ()
    """Another edit, which the control has too."""


# fmt: off
FAULTS = {
    "dirichlet-multinomial": [
        Fault("prior 20% off", "models/dirichlet_multinomial/kernel",
              "state[self.name] * self.base +", "1.2 * state[self.name] * self.base +", MARBLES),
        Fault("a count left out", "models/dirichlet_multinomial/kernel",
              "+ self.totals", "+ self.totals - (self.totals == 5)", MARBLES),
        Fault("shapes off by one", "models/dirichlet_multinomial/kernel",
              "+ self.totals", "+ self.totals - 1",
              ("calibrate", "dirichlet-multinomial", "--alpha=2", "--replicates=100")),
    ],
    "overhypotheses": [
        Fault("a scale's move uncorrected", "blocks/regression/sampler",
              "proposed - density - expected", "proposed - density", SMALL_SCALES),
        Fault("shifts too small", "models/overhypotheses/regression_kernel",
              "totals**-0.5", "(self.categories * totals) ** -0.5", PLOTS),
        Fault("local variances given too few coefficients", "blocks/regression/scales",
              "self.freedom + len(own),", "self.freedom + len(own) - 1,", PLOTS),
        Fault("shifts that ignore the local variances", "models/overhypotheses/regression_kernel",
              "rng.normal(centres,", "rng.normal(0 * centres,", PLOTS),
        Fault("prior 20% off", "blocks/hyperprior",
              "power=1.0, rate=rate", "power=1.0, rate=1.2 * rate", BAGS),
        Fault("no Jacobian", "blocks/concentration", " - prior_total * log_alpha", "", BAGS),
        Fault("stale totals", "blocks/concentration",
              "log_after += log_alpha - old", "pass", SHAPES),
    ],
    "word-learning": [
        Fault("prior 20% off", "models/word_learning/kernel",
              'np.array(state["link_cost"],', 'np.array(1.2 * state["link_cost"],', PAPER),
        Fault("no Hastings ratio for a swap", "models/word_learning/moves",
              "math.log(appeal / data.appeal[word, thing])", "0.0", PAPER),
        Fault("a new name dilutes no other", "models/word_learning/sources",
              "if chain.times_named[thing]:", "if False:", SCENES),
    ],
    "kinds": [
        Fault("gamma 20% off", "models/kinds/kernel",
              'gamma = float(state["gamma"]),', 'gamma = 1.2 * self.priors["gamma"],', KINDS),
        Fault("no proposal ratio", "models/kinds/moves",
              "ratio -= math.log(chances[at] if", "ratio -= 0 * math.log(chances[at] if", KINDS),
        Fault("proposal's density misstated", "models/kinds/proposals",
              "rng.standard_t(_FREEDOM)", "rng.standard_normal()", KINDS),
    ],
    "lda": [
        Fault("exposures 20% off", "models/lda/regression_kernel",
              "= matrix, exposures, prior", "= matrix, 1.2 * exposures, prior", DATED),
        Fault("a scale given too few coefficients", "blocks/regression/scales",
              "squares, own.size,", "squares, own.size - 1,", DATED),
        Fault("a jump's prior 20% off", "models/lda/jumping_kernel",
              "(len(tokens.word_starts) - 1))", "(len(tokens.word_starts) - 1) * 1.2)", MANY_WORDS),
        Fault("prior 20% off", "models/lda/kernel",
              "interleaved.sweep(alpha, eta,", "interleaved.sweep(alpha, 1.2 * eta,", FIXED),
        Fault("a count not removed", "blocks/topics/interleaved",
              "float32(counts[cells + old] - 1)", "float32(counts[cells + old])", FIXED),
        Fault("no Jacobian", "blocks/topics/assignments",
              "return log_hyperprior(log_eta, context[0])",
              "return log_hyperprior(log_eta, context[0]) - log_eta", TINY),
        Fault("stale totals", "blocks/topics/interleaved", "(float32(totals[old]) + mass)",
              "(float32(totals[old] + 1) + mass)", FIXED),
        Fault("no move rejected", "blocks/topics/interleaved",
              "bounds.highs[new] < 1", "bounds.highs[new] < 1e9", FIXED),
        Fault("a shared word not drawn afresh", "blocks/topics/interleaved",
              "(stale >> slot) & 1", "(stale >> slot) & 0", SHARED),
        Fault("sparse: smoothing counted twice", "blocks/topics/sweeps",
              "eta * (factor_sum - held)", "2 * eta * (factor_sum - held)", FIXED, SPARSE),
        Fault("sparse: a count not removed", "blocks/topics/sweeps",
              "float32(counts[first + own] - 1)", "float32(counts[first + own])", FIXED, SPARSE),
        Fault("threads: prior 20% off", "blocks/topics/parallel", "scales, own, token_seed",
              "scales, 1.2 * own, token_seed", (*THREADS, "--draws=10000")),
        Fault("threads: a count not removed", "blocks/topics/sweeps",
              "(in_document[old] - 1) + prior[old]) * scales",
              "(in_document[old]) + prior[old]) * scales", THREADS),
        Fault("threads: topics not normalised", "blocks/topics/parallel",
              "(1 / sums)", "(sums**0)", THREADS),
        Fault("threads: stale phi", "blocks/topics/parallel", "self.tokens, z)",
              "self.tokens, vars(self).setdefault('z', z.copy()))", STICKY),
    ],
    "dp-mixture": [
        Fault("prior 20% off", "models/dp_mixture/kernel", '["order"], float(state["alpha"])',
              '["order"], 1.2 * float(state["alpha"])', (*POINTS, "--alpha=1")),
        Fault("no proposal ratio", "blocks/partitions/split_merge",
              "log_chance += log_left if goes_left[at] else log_left + odds", "pass", STATED),
        Fault("a row not removed", "blocks/partitions/sticks",
              "min(position, last), others,", "min(position, last), others + 1,", STATED),
        Fault("the scale's df off by one", "models/dp_mixture/base_measure",
              "total += df / 2 * step", "total += (df + 1) / 2 * step", POINTS),
    ],
    "bayesian-mlp": [
        Fault("a weight left out", "models/bayesian_mlp/moves",
              "position[at], len(own), squares", "position[at], len(own) - 1, squares", FIVE),
        Fault("weights not rescaled", "models/bayesian_mlp/moves",
              "own[each] *= math.exp(-shift)", "own[each] *= 1.0", LONG_FIVE),
        Fault("a term of the energy left out", "models/bayesian_mlp/moves",
              "energy += ((moved[at] - anchor[at]) / _TETHER) ** 2 / 2", "pass", LONG_FIVE),
    ],
    "grammar-selection": [
        Fault("prior 20% off", "models/grammar_selection/kernel",
              'starts, state["alpha"] + state', 'starts, 1.2 * state["alpha"] + state', TREES),
        Fault("trees never redrawn", "models/grammar_selection/kernel",
              "if self.problem.is_ambiguous:", "if False:", TREES),
        Fault("stale counts", "models/grammar_selection/kernel",
              "alpha + uses, rng), sh", "alpha + 0 * uses, rng), sh", TREES),
        Fault("shapes off by one", "models/grammar_selection/kernel",
              "standard_gamma(shapes[rule] + 1)", "standard_gamma(shapes[rule] + 2)",
              ("calibrate", *ATTACHMENT, "--replicates=40")),
    ],
}
# fmt: on
EVERY = [(model, fault) for model, own in FAULTS.items() for fault in own]
MISSED = {"a term of the energy left out": "Only the test of the Hamiltonian move catches it."}
CONTROLS = {(f.command, f.setting): f"{model}: {f.name}" for model, f in reversed(EVERY)}


def run(folder, command, *edits):
    for name in ("zoo", "data"):
        shutil.copytree(ROOT / name, folder / name)
    for file, right, wrong in filter(None, edits):
        source = (path := folder / f"zoo/{file}.py").read_text(encoding="utf-8")
        assert source.count(right) == 1
        path.write_text(source.replace(right, wrong), encoding="utf-8")
    flags = [*map(str, command), "--sampler=gibbs", "--seed=1", "--cores=1", "--json"]
    program = [sys.executable, "-m", "zoo", *flags]
    return subprocess.run(program, cwd=folder, capture_output=True, text=True, timeout=600)


@pytest.mark.parametrize(
    "fault",
    [
        # Most need a kernel compiled afresh, so only the very first is a quick test.
        pytest.param(fault, id=f"{model}: {fault.name}", marks=[pytest.mark.slow] * (place > 0))
        for place, (model, fault) in enumerate(EVERY)
    ],
)
def test_the_fault_is_caught(fault, tmp_path, request):
    if reason := MISSED.get(fault.name):
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    done = run(tmp_path, fault.command, fault.setting, (fault.file, fault.right, fault.wrong))
    assert done.returncode == 1, done.stderr
    verdict = json.loads(done.stdout)
    problems = " ".join(verdict.get("problems") or verdict["runs"][0]["problems"])
    assert any(sign in problems for sign in ("is off", "not uniform", "joint distribution"))


@pytest.mark.slow
@pytest.mark.parametrize(("command", "setting"), CONTROLS, ids=CONTROLS.values())
def test_the_command_passes_without_the_fault(command, setting, tmp_path):
    done = run(tmp_path, command, setting)
    assert done.returncode == 0, done.stdout[:2000] + done.stderr


def test_every_fault_still_fits_the_source():
    for _, fault in EVERY:
        source = (ROOT / f"zoo/{fault.file}.py").read_text(encoding="utf-8")
        assert source.count(fault.right) == 1, fault
