"""For a sampler's own test suite."""

from zoo.api import problems
from zoo.checks.agreement import Agreement
from zoo.checks.calibration import OwnSampler


def assert_agrees(
    sampler: OwnSampler, problem: problems.Problem | str, *, seed: int = 0
) -> Agreement:
    """Fail unless a sampler's draws agree with the exact posterior. Too few draws fail too.

    Parameters
    ----------
    sampler
        A function of `(pm_model, seed)` that returns a DataTree of draws.
    problem
        One of `zoo.problems()`, or its name.
    seed
        Given to the sampler. A right sampler fails on at most about 1 seed in 1,000.

    Returns
    -------
    Agreement
        Its `detectable` says how small an error the test would have seen.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    chosen = problems.problem(problem) if isinstance(problem, str) else problem
    result = chosen.check(sampler=sampler, seed=seed)
    if not result.agrees:
        raise AssertionError(repr(result))
    return result.runs[0].agreement
