"""Dirichlet-family Bayesian models in PyMC: fast, diagnosed, and checked against exact answers."""

from zoo.api import check, compare, exact, fit, load, simulate, step
from zoo.errors import InputError, NoExactAnswer
from zoo.registry import get, names
from zoo.results.fit import Fit

__all__ = [
    "Fit",
    "InputError",
    "NoExactAnswer",
    "check",
    "compare",
    "exact",
    "fit",
    "get",
    "load",
    "names",
    "simulate",
    "step",
]
