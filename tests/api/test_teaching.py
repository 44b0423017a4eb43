"""The Dirichlet's density, and plate diagrams."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.patches import Circle, Rectangle

import zoo
from zoo.models.dirichlet_multinomial import plots

DRAWN = [name for name in zoo.names() if zoo.get(name).info.plates]


def test_the_darkest_shade_is_around_the_mode():
    _, axes = zoo.plot_dirichlet(1, (2, 5, 9))["densities"].axes
    darkest = axes.collections[0].get_paths()[-1]
    corners = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
    assert darkest.contains_point(np.array([1, 4, 8]) / 13 @ corners)
    assert not darkest.contains_point(np.array([4, 1, 8]) / 13 @ corners)


@pytest.mark.parametrize("alpha", [0, -1, np.nan, (1, 2), "many"])
def test_a_bad_alpha_is_refused(alpha):
    with pytest.raises(zoo.InputError, match="positive numbers"):
        zoo.plot_dirichlet(alpha)


@pytest.mark.parametrize(
    ("counts", "last"),
    [
        ([1, 4, 5], "(1, 4, 5)"),
        ([0, 1], "(0, 1)"),
        ([1, 9, 2, 7], "(9, 7, 3)"),
        ([10**10, 0, 5], "(10000000000, 0, 5)"),
    ],
)
def test_updating_goes_from_the_prior_to_all_the_counts(counts, last):
    estimates = zoo.exact("dirichlet-multinomial", counts).findings()["estimates"]
    titles = [axes.get_title() for axes in plots.updating(estimates).axes]
    assert titles[0] == "prior" and titles[-1].endswith(last)


@pytest.mark.parametrize("name", DRAWN)
def test_a_plate_holds_its_own_variables_and_no_others(name):
    nodes = zoo.get(name).info.plates
    [axes] = zoo.plot_story(name)["plates"].axes
    circles = [patch for patch in axes.patches if isinstance(patch, Circle)]
    boxes = [patch.get_bbox() for patch in axes.patches if isinstance(patch, Rectangle)]
    for node, circle in zip(nodes, circles, strict=True):
        assert sum(box.contains(*circle.center) for box in boxes) == len(node.plates)
    for one, other in combinations(boxes, 2):
        is_nested = one.count_contains(other.corners()) + other.count_contains(one.corners()) == 4
        assert is_nested or not one.overlaps(other)


def test_lda_shows_the_assignments_that_its_graph_sums_out():
    nodes = {node.symbol: node for node in zoo.get("lda").info.plates}
    assert nodes["z"].plates == ("documents", "words") and "z" in nodes["w"].parents
