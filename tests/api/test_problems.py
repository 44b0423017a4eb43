import numpy as np
import pytest

import zoo
from zoo.api.catalogue import TAGS

CLOSED_FORMS = ["unseen-colours", "million-counts", "sparse-attachment", "six-scenes"]


def test_the_catalogue_spans_the_models_and_the_tags(cli):
    listed = cli("problems", "--json").json
    assert [row["name"] for row in listed] == [problem.name for problem in zoo.problems()]
    assert len(listed) >= 30 and len({row["model"] for row in listed}) == 8
    assert {tag for row in listed for tag in row["tags"]} == set(TAGS)
    assert "six-scenes" in cli("problems", "--tag", "discrete").out
    assert "Did you mean 'funnel'" in cli("problems", "--tag", "funel").err
    assert "marbles" not in [problem.name for problem in zoo.problems("funnel")]


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_exact_draws_agree_with_the_exact_answer(name):
    problem = zoo.problem(name)
    draws = problem.exact.draws(2000, seed=1)
    result = problem.check(posterior=draws, seed=1)
    assert result.agrees, result
    [variable] = draws["posterior"].values()
    assert np.array_equal(variable, problem.exact.draws(2000, seed=1)["posterior"][variable.name])


def test_there_are_no_exact_draws_without_a_closed_form():
    with pytest.raises(zoo.NoExactAnswer, match="no closed form"):
        zoo.problem("marbles-learned-prior").exact.draws()


@pytest.mark.slow
@pytest.mark.parametrize("problem", zoo.problems(), ids=repr)
def test_our_kernels_solve_every_problem(problem):
    result = problem.check(sampler="gibbs", seed=1, cores=1)
    assert result.agrees, result
