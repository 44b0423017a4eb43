"""How often `check` and `calibrate` fail a right sampler, and how often `check` fails a wrong one.

With the argument `exact`, only the rows that need no Markov chain are run.
"""

import logging
import sys
from pathlib import Path

import numpy as np

import zoo
from zoo.checks.agreement import agreement

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.checks import samplers

logging.getLogger("zoo").setLevel(logging.ERROR)
rng = np.random.default_rng(0)
marbles = zoo.problem("marbles").exact.exact

# These skip the test of the support, which by itself catches the first three every time.
for name in ("normal", "independent_betas", "mirrored", "stronger_prior"):
    sampler = getattr(samplers, name)
    results = [agreement(samplers.as_quantities(sampler(rng)), marbles) for _ in range(100)]
    print(f"{name}: {sum(each.agrees is False for each in results)} of 100 rejected")

# At a rate of 5%, so that there are alarms to count.
for name in ("right", "sticky"):
    sampler = getattr(samplers, name)
    results = [agreement(samplers.as_quantities(sampler(rng)), marbles, 0.05) for _ in range(300)]
    print(f"{name}: {sum(not each.agrees for each in results)} of 300, where 15 are allowed")
for name in ("unseen-colours", "sparse-attachment"):
    answer = zoo.problem(name).exact
    draws = (answer.draws(seed=seed)["posterior"].to_dataset() for seed in range(150))
    alarms = sum(not agreement(each, answer.exact, 0.05).agrees for each in draws)
    print(f"{name}: {alarms} of 150, where 7.5 are allowed")

if sys.argv[1:] != ["exact"]:
    runs = [zoo.calibrate("dirichlet-multinomial", replicates=20, seed=n) for n in range(300)]
    print(f"calibrate: {sum(not each.calibrated for each in runs)} of {len(runs)}")
    checks = [zoo.fit("overhypotheses", seed=n, cores=1).check() for n in range(200)]
    print(f"check: {sum(not each.agrees for each in checks)} of {len(checks)}")
