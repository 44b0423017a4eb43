"""Has Numba turn a kernel into machine code once, and not again for each function in it.

Left alone, Numba treats every function that a kernel calls as a program of its own: it wraps it for
Python, optimises it and generates its machine code. Then it links the function into each caller,
and does all that again, so code that is four calls deep is compiled five times. Here a callee is
only translated to LLVM's language, and the function that Python called is optimised as a whole.
"""

from contextvars import ContextVar
from functools import cache
from typing import Any

import llvmlite.binding as llvm
from numba.core import codegen, event, typed_passes, types
from numba.core.registry import CPUDispatcher

from zoo.runtime.caching import is_ours

_NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_kernel: ContextVar[CPUDispatcher | None] = ContextVar("kernel", default=None)
"""The cached function of ours that Python called, while it is being compiled."""


class _Watcher(event.Listener):
    def on_start(self, started: Any) -> None:
        if _kernel.get() is None and is_ours(started.data["dispatcher"]):
            _kernel.set(started.data["dispatcher"])

    def on_end(self, ended: Any) -> None:
        if _kernel.get() is ended.data["dispatcher"]:
            _kernel.set(None)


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
    is_callee = _kernel.get() is not None and is_ours(function)
    return types.Dispatcher(_as_callee(function) if is_callee else function)


@cache
def install() -> None:
    """Take over the compiling of our cached functions. Other packages' is left as it is."""
    numbas_lowering = typed_passes.NativeLowering.run_pass

    def lower(self: Any, state: Any) -> bool:
        if _kernel.get() is not None:
            is_callee = all(getattr(state.flags, option) for option in _NO_WRAPPERS)
            code = _CalleeCode if is_callee else _KernelCode
            state.library = code(state.targetctx.codegen(), state.func_id.func_qualname)
            state.library.enable_object_caching()
        return numbas_lowering(self, state)

    typed_passes.NativeLowering.run_pass = lower
    CPUDispatcher._numba_type_ = property(_type_of)
    event.register("numba:compile", _Watcher())
