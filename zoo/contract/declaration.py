"""Adds a model to a PyMC graph, doing for `declare` all that is not its story.

That is the coordinates, and for each hyperparameter its prior, value or expression, and its shape.
Listing models and exact answers do not import PyMC, so it is imported here only when it is needed.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from zoo.contract.hyperparameter import Hyperparameter, hyperparameter_named
from zoo.errors import InputError, unknown
from zoo.priors import Prior, Priors
from zoo.runtime.interpreting import shape_of

if TYPE_CHECKING:
    import pymc as pm


@dataclass(eq=False)
class Hyperparameters:
    """What `declare` asks for its hyperparameters, as in `alpha = hyper("alpha")`.

    Attributes
    ----------
    records, priors
        What the model says of each hyperparameter, and its prior after `--hyperprior`.
    given
        The numbers, arrays and PyMC expressions that a user passed to `build`.
    tensors
        Each hyperparameter that has been asked for, be it a constant, a variable or an expression.
    """

    records: Mapping[str, Hyperparameter]
    priors: Priors
    given: Mapping[str, Any]
    tensors: dict[str, Any] = field(default_factory=dict)

    def __call__(self, name: str) -> Any:
        """Return the hyperparameter as a tensor, adding it to the graph if it is learned.

        Its shape broadcasts to the record's `may_vary_by`, and ends with the whole of its `dims`.
        """
        import pymc as pm

        record = self.records[name]
        if name in self.given:
            tensor = _as_tensor(name, self.given[name], record)
        elif (prior := self.priors[name]).is_learned:
            tensor = prior.variable(name, record.dims)
        else:
            tensor = _as_tensor(name, prior.value, record)
        self.tensors[name] = tensor
        return _shaped(name, tensor, record, pm.modelcontext(None).coords)

    @property
    def learned(self) -> dict[str, Prior]:
        """The priors of the hyperparameters that are variables of our making."""
        return {
            name: prior
            for name, prior in self.priors.learned.items()
            if name in self.tensors and name not in self.given
        }


@dataclass(frozen=True, eq=False)
class Declaration:
    """The part of a `pm.Model` that `Model.build` added, as against a user's own variables.

    Attributes
    ----------
    model, data
        What was built, and on what.
    hyper
        Its hyperparameters.
    variables
        Every other random variable and potential, by its name without any prefix.
    """

    model: Any
    data: Any
    hyper: Hyperparameters
    variables: dict[str, Any]


def declarations_of(built: pm.Model) -> list[Declaration]:
    """Return what each call of `Model.build` added to a graph."""
    return getattr(built, "zoo_declarations", [])


def build(model: Any, data: Any, given: Mapping[str, Any]) -> pm.Model:
    """Return the open `pm.Model`, or a new one, with the model's variables added."""
    import pymc as pm

    priors = model.priors(data)
    given = {f"prior_{name}" if f"prior_{name}" in priors else name: given[name] for name in given}
    for written in model.hyperprior_names:
        if (name := hyperparameter_named(written, priors)) in given:
            raise InputError(f"{name} has both a hyperprior and an expression; give one.")
    hyper = Hyperparameters(model.hyperparameters(data), priors, given)

    built = pm.Model.get_context(error_if_none=False) or pm.Model()
    before = {*built.basic_RVs, *built.potentials}
    with built:
        built.add_coords(model.coords(data))
        model.declare(data, hyper)
    for name in given.keys() - hyper.tensors.keys():
        raise unknown("hyperparameter", name, hyper.tensors)

    not_added = before | set(hyper.tensors.values())
    added = {
        built.name_of(variable.name): variable
        for variable in (*built.basic_RVs, *built.potentials)
        if variable not in not_added
    }
    declaration = Declaration(model, data, hyper, added)
    built.root.zoo_declarations = [*declarations_of(built.root), declaration]
    return built


def _as_tensor(name: str, value: Any, record: Hyperparameter) -> Any:
    import pytensor.tensor as pt
    from pytensor.graph import Variable

    if isinstance(value, Variable):
        return pt.as_tensor(value, allow_xtensor_conversion=True).astype("float64")
    try:
        values = np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a number, an array or a PyMC expression.") from None
    if not np.isfinite(values).all():
        raise InputError(f"{name} must be finite.")
    if record.support != "real" and (values <= 0).any():
        raise InputError(f"{name} must be finite and positive.")
    if record.support == "probability" and (values >= 1).any():
        raise InputError(f"{name} is a probability, and must be below 1.")
    return pt.constant(values, name=name)


def _shaped(name: str, tensor: Any, record: Hyperparameter, coords: Mapping[str, Any]) -> Any:
    import pytensor.tensor as pt

    dims = record.may_vary_by or record.dims
    allowed = tuple(len(coords[dim]) for dim in dims)
    shape = shape_of(tensor)
    aligned = zip(shape[::-1], allowed[::-1], strict=False)
    if len(shape) > len(allowed) or any(length not in (1, wanted) for length, wanted in aligned):
        wanted = f"{' by '.join(dims)}, {allowed}" if dims else "one number"
        raise InputError(f"{name} has the shape {shape}, which does not fit {wanted}.")
    tensor = pt.specify_shape(tensor, shape) if shape else tensor
    whole = tuple(len(coords[dim]) for dim in record.dims)
    return tensor if np.broadcast_shapes(shape, whole) == shape else tensor * np.ones(whole)
