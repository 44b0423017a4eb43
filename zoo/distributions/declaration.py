"""Adds a model to a PyMC graph. This is the one place where a hyperparameter gets its prior."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile import Mode
from pytensor.graph import Variable

from zoo.contract import Model, hyperparameter_named
from zoo.distributions.compiled import distribution, interpreting
from zoo.errors import InputError, unknown
from zoo.priors import Prior, Priors


@dataclass(eq=False)
class Declaration:
    """The part of a `pm.Model` that `Model.build` added, as against a user's own variables."""

    model: Model[Any]
    data: Any
    hyperparameters: dict[str, Any] = field(default_factory=dict)
    """The tensor of each, be it a constant, a variable or a user's expression."""
    priors: dict[str, Prior] = field(default_factory=dict)
    """The priors of those hyperparameters that are variables of our making."""
    variables: dict[str, Any] = field(default_factory=dict)
    """Every other random variable and potential, by its name without any prefix."""


def _power_law(name: str, dims: Any) -> Any:
    """Return alpha under (a + b)^(-5/2), with the Jacobian of (a, b) in alpha and beta."""

    def random(*_: Any, **__: Any) -> np.ndarray:
        raise InputError("The textbook hyperprior is improper, so nothing can be drawn from it.")

    return distribution(
        "PowerLaw",
        name,
        -1.5,
        logp=lambda value, power: power * pt.log(value),
        random=random,
        support_point=lambda variable, *_: pt.ones(variable.shape),
        signature="()->()",
        default_transform=pm.distributions.transforms.log,
        dims=dims,
    )


_FAMILIES = {
    "exponential": pm.Exponential,
    "gamma": pm.Gamma,
    "lognormal": pm.LogNormal,
    "half-cauchy": pm.HalfCauchy,
    "half-normal": pm.HalfNormal,
    "inverse-gamma": pm.InverseGamma,
    "normal": pm.Normal,
    "beta": pm.Beta,
    "textbook": _power_law,
}


def _variable(name: str, prior: Prior, dims: Any) -> Any:
    family = _FAMILIES[prior.family]
    if not np.any(prior.lower):
        return family(name, *prior.parameters, dims=dims)
    return pm.Truncated(name, family.dist(*prior.parameters), np.asarray(prior.lower), dims=dims)


def _tensor(name: str, value: Any, positive: bool) -> Any:
    if isinstance(value, Variable):
        return pt.as_tensor(value, allow_xtensor_conversion=True).astype("float64")
    try:
        values = np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a number, an array or a PyMC expression.") from None
    if not np.isfinite(values).all() or (positive and (values <= 0).any()):
        raise InputError(f"{name} must be finite{' and positive' * positive}.")
    return pt.constant(values, name=name)


def build(model: Model[Any], data: Any, given: Mapping[str, Any]) -> pm.Model:
    """Return the open `pm.Model`, or a new one, with the model's variables added."""
    priors: Priors = model.priors(data)
    given = {f"prior_{k}" if f"prior_{k}" in priors else k: value for k, value in given.items()}
    for written in model.hyperprior_names:
        if (name := hyperparameter_named(written, priors)) in given:
            raise InputError(f"{name} has both a hyperprior and an expression; give one.")
    declaration = Declaration(model, data)

    def hyper(
        name: str,
        dims: str | tuple[str, ...] = (),
        positive: bool = True,
        default: Callable[[], Any] | None = None,
    ) -> Any:
        if default and name not in given:
            return default()
        if name in given or not isinstance(prior := priors[name], Prior):
            tensor = _tensor(name, given[name] if name in given else priors[name], positive)
        elif positive and prior.family == "normal":
            raise InputError(f"{name} is positive, so its prior cannot be {prior}.")
        else:
            tensor = _variable(name, prior, dims or None)
            declaration.priors[name] = prior
        declaration.hyperparameters[name] = tensor
        return tensor

    built = pm.Model.get_context(error_if_none=False) or pm.Model()
    before = {*built.basic_RVs, *built.potentials}
    with built:
        model.declare(data, hyper)
    for name in given.keys() - declaration.hyperparameters.keys():
        raise unknown("hyperparameter", name, declaration.hyperparameters)
    before |= set(declaration.hyperparameters.values())
    for variable in (*built.basic_RVs, *built.potentials):
        if variable not in before:
            declaration.variables[built.name_of(variable.name)] = variable
    built.root.zoo_declarations = [*getattr(built.root, "zoo_declarations", []), declaration]
    return built


def shape_of(tensor: Any) -> tuple[int, ...]:
    """Return a tensor's shape, worked out without drawing any variable in it."""
    if None not in tensor.type.shape:
        return tensor.type.shape
    with interpreting():
        return tuple(tensor.shape.eval(mode=Mode("py", "fast_run")).tolist())


def fitting(name: str, tensor: Any, dims: tuple[str, ...]) -> Any:
    """Return a hyperparameter, having checked that it broadcasts to these dimensions."""
    own, shape = shape_of(tensor), tuple(len(pm.modelcontext(None).coords[dim]) for dim in dims)
    pairs = zip(own[::-1], shape[::-1], strict=False)
    if len(own) > len(shape) or any(length not in (1, wanted) for length, wanted in pairs):
        wanted = f"{' by '.join(dims)}, {shape}" if dims else "one number"
        raise InputError(f"{name} has the shape {own}, which does not fit {wanted}.")
    return pt.specify_shape(tensor, own) if own else tensor
