"""Pictures of the architectures' evidence, and of the predictions."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from zoo.data.cases import Cases
from zoo.drawing import BLUE, label, labels, panels
from zoo.findings import Evidence
from zoo.models.bayesian_mlp.summary import target


def architectures(evidences: dict[int, Evidence]) -> Figure:
    figure, [axes] = panels("Evidence of each architecture, ± 2 standard errors", size=(5.5, 2.8))
    values, errors = np.array([(each.value, each.se) for each in evidences.values()]).T
    axes.errorbar(labels(evidences), values, 2 * errors, fmt="o", color=BLUE)
    axes.set(xlabel="hidden units", ylabel="log evidence")
    axes.margins(x=0.2)
    return figure


def predictions(data: Cases, table: pd.DataFrame) -> Figure:
    classes, actual = target(data)[1], data.codes[:, -1]
    own = table[[f"P({name})" for name in classes]].to_numpy(float)[np.arange(len(actual)), actual]
    figure, [axes] = panels(
        "The chance given to each fitted row's own class", size=(6, 1.4 + 0.4 * len(classes))
    )
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(own))
    axes.plot(own, actual + jitter, ".", ms=4, alpha=0.5, color=BLUE, rasterized=True)
    axes.set_yticks(range(len(classes)), labels(classes))
    axes.set(xlim=(-0.02, 1.02), xlabel="probability", ylabel=label(target(data)[0]))
    return figure
