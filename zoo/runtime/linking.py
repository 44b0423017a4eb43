"""Has Numba turn a kernel into machine code once, and not again for each function in it.

Left alone, Numba treats every function that a kernel calls as a program of its own: it wraps it for
Python, optimises it and generates its machine code. Then it links the function into each caller,
and does all that again, so code that is four calls deep is compiled five times. Here a callee is
only translated to LLVM's language, and the function that Python called is optimised as a whole.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core import codegen, typed_passes, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from zoo.runtime import waiting
from zoo.runtime.caching import is_ours, taking_turns

LINKS_CALLEES = numba.version_info.short == (0, 68)
"""This rests on Numba's private methods. A release that it is not tested with compiles as usual."""
_NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_is_in_kernel = ContextVar("is_in_kernel", default=False)
"""True while a cached function of ours is being compiled, and whatever that calls."""


@contextmanager
def _in_kernel() -> Iterator[None]:
    """The compiler makes millions of objects, so the search for cycles waits until it is done."""
    was_collecting = gc.isenabled()
    gc.disable()
    token = _is_in_kernel.set(True)
    try:
        yield
    finally:
        _is_in_kernel.reset(token)
        if was_collecting:
            gc.enable()


class _KernelCode(codegen.JITCodeLibrary):
    """The code of a function that Python calls."""

    def _optimize_functions(self, module: Any) -> None:
        """Numba also builds an optimiser for each function that is merely declared."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)


class _CalleeCode(_KernelCode):
    """The code of a function that is only ever linked into others."""

    _final_module: Any

    def _optimize_final_module(self) -> None:
        """Set the code aside for callers, and leave only the variable that Numba will look up."""
        self._finalized = True
        self._get_module_for_linking()
        self._finalized = False
        variables = self._final_module.global_variables
        environments = [str(each) for each in variables if each.name.startswith("_ZN08NumbaEnv")]
        self._final_module = llvm.parse_assembly("\n".join(environments))


@cache
def _as_callee(function: CPUDispatcher) -> CPUDispatcher:
    """Return the twin that compiled code calls. Python could not, as it has no machine code."""
    return CPUDispatcher(function.py_func, function.locals, function.targetoptions | _NO_WRAPPERS)


def _type_of(function: CPUDispatcher) -> types.Dispatcher:
    is_callee = _is_in_kernel.get() and is_ours(function)
    return types.Dispatcher(_as_callee(function) if is_callee else function)


@cache
def install() -> None:
    """Take over the compiling of our cached functions. Other packages' is left as it is."""
    numbas_compile = CPUDispatcher.compile
    numbas_lowering = typed_passes.NativeLowering.run_pass

    def load_or_compile(self: CPUDispatcher, signature: Any) -> Any:
        if _is_in_kernel.get() or not is_ours(self):
            return numbas_compile(self, signature)
        with global_compiler_lock, taking_turns(self), waiting.explained(), _in_kernel():
            return numbas_compile(self, signature)

    def lower(self: Any, state: Any) -> bool:
        if _is_in_kernel.get():
            is_callee = all(getattr(state.flags, option) for option in _NO_WRAPPERS)
            code = _CalleeCode if is_callee else _KernelCode
            state.library = code(state.targetctx.codegen(), state.func_id.func_qualname)
            state.library.enable_object_caching()
        return numbas_lowering(self, state)

    CPUDispatcher.compile = load_or_compile
    if LINKS_CALLEES:
        typed_passes.NativeLowering.run_pass = lower
        CPUDispatcher._numba_type_ = property(_type_of)
