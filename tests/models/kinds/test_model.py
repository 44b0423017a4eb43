import numpy as np
import pytensor.tensor as pt
import pytest
from scipy import stats
from scipy.special import logsumexp

import zoo
from tests.helpers import QUICK, density
from tests.models.kinds.helpers import BAGS, started
from zoo.families.kinds.cells import log_likelihoods


def test_the_graph_and_the_kernel_have_scipys_likelihood():
    model = zoo.get("kinds", truncation=3)
    kernel, _, rng = started(model, "solids-and-substances")
    data, built = kernel.data, model.build(kernel.data)
    alpha, v = rng.lognormal(1, 5, (3, 4)).clip(max=1e5), np.array([0.3, 0.6])
    beta = np.hstack([rng.dirichlet(np.ones(size), 3) for size in np.diff(data.starts)])
    a, counts, right = np.repeat(alpha, np.diff(data.starts), 1) * beta, data.dense(), 0
    for at in data.blocks.values():
        own = counts[:, at]
        right += stats.dirichlet_multinomial.logpmf(own, a[:, None, at], own.sum(axis=1))
    ours = [log_likelihoods(kernel.cells, kernel.rows, each) for each in np.log(a)]
    np.testing.assert_allclose(ours, right, atol=1e-8)
    point = {"v": v, "alpha": alpha, "beta": beta}
    point = {
        built.rvs_to_values[built[k]].name: built.rvs_to_transforms[built[k]]
        .forward(pt.as_tensor(x))
        .eval(mode="FAST_COMPILE")
        for k, x in point.items()
    }
    [logs] = density(built, [built["counts"]], sum=False)(point)
    np.testing.assert_allclose(logs, logsumexp(right.T, 1, [0.3, 0.42, 0.28]), atol=1e-8)


@pytest.mark.parametrize(
    ("options", "counts", "message"),
    [
        ({"gamma": 0}, BAGS, "--gamma cannot be"),
        ({"gamma": 2, "hyperprior": "gamma=exponential(1)"}, BAGS, "give one"),
        ({"alpha_rate": 1, "hyperprior": "gamma(2, 1)"}, BAGS, "give one"),
        ({"hyperprior": "textbook"}, BAGS, "no proper posterior"),
        ({"beta_prior": (1, 2)}, BAGS, "2 values, for 3 categories"),
        ({"show_category": "mauve"}, BAGS, "mauve"),
        ({}, BAGS * 10**10, "up to 1e.11 observations"),
        ({"truncation": 2000}, np.ones((2, 1001), int), "the limit is 2,000,000"),
    ],
)
def test_bad_input_is_refused(options, counts, message):
    with pytest.raises(zoo.InputError, match=message):
        zoo.fit(zoo.get("kinds", **options), counts, **QUICK)
