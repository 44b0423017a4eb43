"""Pictures that suit any partition."""

import pandas as pd
from matplotlib.figure import Figure

from zoo.drawing import BLUE, panels


def number_of_clusters(table: pd.DataFrame) -> Figure:
    """Draw the frame of `PartitionSummary.count_table`, whose index names what is counted."""
    clusters = str(table.index.name)
    figure, [axes] = panels(f"Number of {clusters}, ± 2 mcse", size=(5.5, 2.8))
    axes.bar(table.index, table["probability"], yerr=2 * table["mcse"], color=BLUE)
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel=clusters, ylabel="posterior probability")
    return figure
