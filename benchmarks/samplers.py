"""PyMC's samplers, nutpie and our kernels on the catalogue: `samplers.py [PROBLEM|SAMPLER ...]`.

Each makes 4,000 draws at its own defaults, on one core. nutpie is left out unless it is installed.
The time is CPU time, with warm-up and any compiling that is not in a cache.
"""

import logging
import sys
import time
import warnings
from importlib.util import find_spec

import pymc as pm

import zoo
from zoo.api.sampling import sample_quantities
from zoo.checks.agreement import agreement
from zoo.inference.settings import Settings
from zoo.runtime import tasks

SEED = 1
QUIET = {"progressbar": False, "compute_convergence_checks": False}
OUTCOMES = {True: "agrees", False: "disagrees", None: "too few"}


def nuts(model, seed):
    """With discrete variables, PyMC adds its Gibbs-Metropolis step."""
    return pm.sample(chains=4, cores=1, nuts_sampler="pymc", random_seed=seed, **QUIET)


def nutpie(model, seed):
    return pm.sample(chains=4, cores=1, nuts_sampler="nutpie", random_seed=seed, **QUIET)


def advi(model, seed):
    return pm.fit(30_000, random_seed=seed, progressbar=False).sample(4000, random_seed=seed)


def smc(model, seed):
    return pm.sample_smc(1000, chains=4, cores=1, random_seed=seed, **QUIET)


def by_kernel(problem):
    settings = Settings(sampler="gibbs", chains=4, draws=1000, cores=1, seed=SEED)
    with tasks.placed(1, None):  # in this process, whose time is what is measured
        start = time.process_time()
        quantities = sample_quantities(problem.model, problem.data, settings)
        seconds = time.process_time() - start
    return agreement(quantities, problem.exact.exact), seconds


def by_function(sampler, problem):
    with problem.build() as model:
        start = time.process_time()
        draws = sampler(model, SEED)
        seconds = time.process_time() - start
    return problem.check(posterior=draws, seed=SEED).runs[0].agreement, seconds


def row(problem, name, sampler):
    try:
        result, seconds = by_function(sampler, problem) if sampler else by_kernel(problem)
    except zoo.InputError:
        raise
    except Exception as error:  # a sampler that cannot run is a result too
        return f"{problem.name} | {name} | fails: {str(error).strip().splitlines()[0][:70]}"
    table = result.table
    varying = table[table["exact_sd"] > 1e-12]
    error = abs(varying["mean"] - varying["exact_mean"]) / varying["exact_sd"]
    ess = table["ess"].min()
    off = result.comparisons.query("is_off")["statistic"].unique()
    return (
        f"{problem.name} | {name} | {OUTCOMES[result.agrees]} | {', '.join(off)} | "
        f"{result.largest_gap:.1f} | {error.max():.2f} | {ess:.0f} | {ess / seconds:.0f}"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for library in ("zoo", "pymc"):
        logging.getLogger(library).setLevel(logging.ERROR)
    samplers = {"kernel": None, "nuts": nuts, "nutpie": nutpie, "advi": advi, "smc": smc}
    named = [name for name in sys.argv[1:] if name in samplers]
    problems = [zoo.problem(name) for name in sys.argv[1:] if name not in samplers]
    if not find_spec("nutpie"):
        del samplers["nutpie"]
    by_kernel(zoo.problem("marbles"))  # so that no row pays for imports
    print("Problem | Sampler | Outcome | Off | Gap | Worst mean, in sds | Least ESS | ESS a second")
    for problem in problems or zoo.problems():
        for name, sampler in samplers.items():
            if name in (named or samplers):
                print(row(problem, name, sampler), flush=True)
