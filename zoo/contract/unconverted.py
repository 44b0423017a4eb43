"""Scaffolding: lets a model that does not yet name its parts run. It goes once none is left."""

from typing import Any

from zoo.contract.kernel import Kernel
from zoo.contract.model import Model
from zoo.contract.oracle import Oracle
from zoo.priors import Fixed, Priors


def bare(priors: Priors) -> Any:
    return {name: prior if prior.is_learned else prior.value for name, prior in priors.items()}


def wrapped(prior: Any) -> Any:
    return prior if hasattr(prior, "is_learned") else Fixed(prior)


class _Oracle(Oracle[Any, Any]):
    def exact(self) -> Any:
        return self.model.exact(self.data)

    def is_quick(self) -> bool:
        return self.model.exact_is_quick(self.data)


class _Kernel:
    applies = staticmethod(lambda data, priors: True)

    def __new__(cls, model: Any, data: Any, priors: Priors) -> Any:
        kernel = model.make_kernel(data, bare(priors))
        if kernel is not None and type(kernel).snapshot is Kernel.snapshot:
            type(kernel).snapshot = _snapshot
        return kernel


def _snapshot(self: Any, state: Any) -> Any:
    getattr(self, "gather", len)(state)
    return state


class Unconverted(Model[Any]):
    kernel: Any = _Kernel
    oracle = _Oracle

    def bare_priors(self, data: Any) -> Any:
        return bare(self.priors(data))
