"""Runs a `zoo` command with one named part of a sampler swapped for a slightly wrong one.

Each model lists its faults in tests/models/NAME/faults.py, and tests/test_planted_faults.py runs
them. A run is a process of its own: `python -m tests.faults NAME NUMBER planted|control`.
"""

import importlib
import pkgutil
import sys
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import NamedTuple

from numba.core import caching
from numba.core.dispatcher import Dispatcher

import zoo
from zoo.__main__ import run


class Fault(NamedTuple):
    name: str
    part: str
    """A function, method or constant, as "module:name" or "module:Class.name"."""
    wrong: Callable
    """Given the right part, returns the wrong one. If compiled code calls it, use `njit`."""
    command: tuple
    """The arguments of `zoo`, which must fail with the fault and pass without it."""
    setting: tuple = ()
    """Pairs of a constant's name and a value, which the control has too."""
    missed: str = ""
    """If the command is known to miss it: which other test catches it."""


def faults_of(model):
    return importlib.import_module(f"tests.models.{model.replace('-', '_')}.faults").FAULTS


def _our_modules():
    return [module for name, module in sys.modules.items() if name.startswith("zoo.")]


def _names_in(code):
    inner = (_names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def _used_by(compiled):
    """The ids of the globals that a compiled function uses, by name or through a module."""
    names, scope = _names_in(compiled.py_func.__code__), compiled.py_func.__globals__
    used = [scope[name] for name in names if name in scope]
    modules = [vars(value) for value in used if isinstance(value, ModuleType)]
    used += [module[name] for module in modules for name in names if name in module]
    return set(map(id, used))


def _compile_callers_afresh(part):
    """Or they would be loaded from the cache, with the right part compiled into them."""
    values = (value for module in _our_modules() for value in vars(module).values())
    uses = {value: _used_by(value) for value in values if isinstance(value, Dispatcher)}
    changed = {id(part)}
    while callers := [compiled for compiled, used in uses.items() if used & changed]:
        for compiled in callers:
            compiled._cache = caching.NullCache()
            changed.add(id(compiled))
            del uses[compiled]


def swap(part, wrong):
    """Replace the part where it is defined, and wherever it has been imported by that name."""
    module, _, path = part.partition(":")
    within, _, name = path.rpartition(".")
    owner = pkgutil.resolve_name(f"{module}:{within}")
    right = getattr(owner, name)
    replacement = wrong(right)
    for holder in [owner, *(m for m in _our_modules() if vars(m).get(name) is right)]:
        setattr(holder, name, replacement)
    _compile_callers_afresh(replacement)


def main(model, number, role):
    zoo.get(model)
    fault = faults_of(model)[int(number)]
    if role == "planted" or fault.setting:
        caching.Cache.save_overload = lambda *_: None  # no wrong code may outlive this process
    for part, value in fault.setting:
        swap(part, lambda _, value=value: value)
    if role == "planted":
        swap(fault.part, fault.wrong)
    sys.argv[1:] = [*map(str, fault.command), "--sampler=gibbs", "--seed=1", "--cores=1", "--json"]
    run()


if __name__ == "__main__":
    main(*sys.argv[1:])
