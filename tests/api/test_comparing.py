import numpy as np
import pytest
from scipy import sparse

import zoo
from tests.helpers import QUICK
from zoo.families.topics import heldout


def test_held_out_differences_are_paired():
    """Documents differ greatly in perplexity, and alike under both settings."""
    rng = np.random.default_rng(1)
    themes = np.kron(np.eye(2), np.r_[30, np.ones(30)] / 60)
    chances = [themes[n % 2] ** rng.uniform(0.1, 2) for n in range(130)]
    counts = np.array([rng.multinomial(40, p / p.sum()) for p in chances])
    scores = zoo.compare(zoo.get("lda", alpha=0.1), counts, over={"topics": [1, 2]}, **QUICK)
    assert list(scores["best"]) == [False, True] and scores.attrs["edge"] == "highest"
    assert list(scores["reliable_topics"]) == [1, 2] and "converged" in scores
    one, two = scores.loc["1"], scores.loc["2"]
    assert one["difference"] == pytest.approx(one["value"] - two["value"])
    assert 0 < one["difference_se"] < 0.6 * np.hypot(one["se"], two["se"])


def test_a_perplexitys_error_is_that_of_resampling_documents():
    rng = np.random.default_rng(1)
    sizes = rng.integers(1, 100, 400)
    logs = -sizes * rng.normal(6, 0.5, 400)
    rows = rng.integers(400, size=(4000, 400))
    bootstrap = np.exp(-logs[rows].sum(axis=1) / sizes[rows].sum(axis=1)).std()
    found = heldout.Perplexity.of(logs, sizes)
    assert found.se == pytest.approx(bootstrap, rel=4 / np.sqrt(2 * 4000))
    assert found.pointwise.mean() == pytest.approx(found.value)


@pytest.mark.parametrize(
    ("documents", "sizes"), [(5, [2, 2, 1]), (62, [16, 16]), (400, [100]), (5000, [500])]
)
def test_few_documents_are_held_out_in_turn(documents, sizes):
    corpus = zoo.get("lda").prepare(sparse.csr_array(np.full((documents, 2), 100)))
    folds = heldout.folds(corpus, np.random.default_rng(1))
    assert list(map(len, folds)) == sizes and len(np.unique(np.concatenate(folds))) == sum(sizes)


@pytest.mark.parametrize(
    ("values", "edge"), [("0.01,0.1", "highest"), ("0.01,10,1e6", None), ("1e6,100", "lowest")]
)
def test_a_best_value_at_an_edge_is_pointed_out(cli, write, values, edge):
    counts = write("a,b,c\n30,20,10\n", "counts.csv")
    command = "compare", "dirichlet-multinomial", counts, "--over", f"alpha={values}"
    assert cli(*command, "--json").json["edge"] == edge
    assert (f"the {edge} value tried" in " ".join(cli(*command).out.split())) == bool(edge)


def test_the_limit_of_an_option_is_no_edge():
    same = [list("aabc")] * 4
    scores = zoo.compare(zoo.get("lda", eta=0.1, alpha=0.1), same, over={"topics": [1, 3]}, **QUICK)
    assert scores["best"].iloc[0] and scores.attrs["edge"] is None
