"""Pictures that need no fit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from zoo.api.arguments import ModelOrName, as_model
from zoo.errors import InputError

if TYPE_CHECKING:
    from zoo.drawing import Pictures


def plot_dirichlet(
    *alphas: float | Sequence[float], categories: Sequence[str] = ("A", "B", "C")
) -> "Pictures":
    """Return the picture `densities`, of some Dirichlet distributions side by side.

    Parameters
    ----------
    *alphas
        The parameters of each: one number for all the categories, or one for each.
    categories
        Three names, for densities on the triangle, or two for densities on a line.
    """
    from zoo.drawing import Pictures
    from zoo.families.triangles import densities

    if len(categories) not in (2, 3) or not alphas:
        raise InputError("Give at least one alpha, and two or three categories.")
    parameters = {}
    for alpha in alphas:
        problem = f"An alpha is 1 or {len(categories)} positive numbers, and not {alpha!r}."
        try:
            values = np.full(len(categories), alpha, dtype=float)
        except (TypeError, ValueError):
            raise InputError(problem) from None
        if not (np.isfinite(values) & (values > 0)).all():
            raise InputError(problem)
        parameters[f"alpha = ({', '.join(f'{value:g}' for value in values)})"] = values
    title = "The Dirichlet's density"
    return Pictures.drawn({"densities": lambda: densities(title, parameters, categories)})


def plot_story(model: ModelOrName) -> "Pictures":
    """Return the picture `plates`: a model's story as a plate diagram, with nothing summed out."""
    from zoo.drawing import Pictures
    from zoo.results.plates import diagram

    info = as_model(model).info
    if not info.plates:
        raise InputError(f"{info.name} has no plate diagram. Its fits have the picture `graph`.")
    return Pictures.drawn({"plates": lambda: diagram(info.name, info.plates)})
