"""Dirichlet-family Bayesian models in PyMC: fast, diagnosed, and checked against exact answers."""

from zoo.runtime import startup  # noqa: F401 (before any function is compiled or decorated)

# isort: split
from zoo import testing
from zoo.api.basics import exact, load, simulate, step
from zoo.api.checking import calibrate, check
from zoo.api.comparing import compare, plot_comparison
from zoo.api.fitting import fit, resume
from zoo.api.problems import problem, problems
from zoo.errors import InputError, NoExactAnswer
from zoo.registry import get, names
from zoo.results.fit import Fit

__all__ = [
    "Fit",
    "InputError",
    "NoExactAnswer",
    "calibrate",
    "check",
    "compare",
    "exact",
    "fit",
    "get",
    "load",
    "names",
    "plot_comparison",
    "problem",
    "problems",
    "resume",
    "simulate",
    "step",
    "testing",
]


def __getattr__(name: str) -> object:
    """Import `zoo.sklearn` when it is first used, since scikit-learn is optional."""
    if name != "sklearn":
        raise AttributeError(f"module 'zoo' has no attribute {name!r}")
    from importlib import import_module

    return import_module("zoo.sklearn")
