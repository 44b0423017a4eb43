"""Pictures of the architectures' evidence, and of the predictions."""

import numpy as np
from matplotlib.figure import Figure

from zoo.drawing import BLUE, label, labels, panels
from zoo.families.networks.averaging import Evidences
from zoo.families.networks.examples import Target


def architectures(evidences: Evidences) -> Figure:
    """Draw each architecture's log evidence, with its error."""
    figure, [axes] = panels("Evidence of each architecture, ± 2 standard errors", size=(5.5, 2.8))
    values = [evidence.value for evidence in evidences.values()]
    margins = [2 * evidence.se for evidence in evidences.values()]
    axes.errorbar(labels(evidences), values, margins, fmt="o", color=BLUE)
    axes.set(xlabel="hidden units", ylabel="log evidence")
    axes.margins(x=0.2)
    return figure


def predictions(target: Target, probabilities: np.ndarray) -> Figure:
    """Draw the probability that each fitted row is given for the class that it has.

    Parameters
    ----------
    target
        The rows' classes.
    probabilities : (rows, classes)
        The posterior predictive.
    """
    row_count, class_count = probabilities.shape
    figure, [axes] = panels(
        "The probability given to each fitted row's own class", size=(6, 1.4 + 0.4 * class_count)
    )
    of_own_class = probabilities[np.arange(row_count), target.codes]
    heights = target.codes + np.random.default_rng(0).uniform(-0.25, 0.25, row_count)
    axes.plot(of_own_class, heights, ".", ms=4, alpha=0.5, color=BLUE, rasterized=True)
    axes.set_yticks(range(class_count), labels(target.classes))
    axes.set(xlim=(-0.02, 1.02), xlabel="probability", ylabel=label(target.name))
    return figure
