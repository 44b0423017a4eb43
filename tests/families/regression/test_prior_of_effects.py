import numpy as np
import pytensor.tensor as pt
import pytest
from pymc.distributions.transforms import ZeroSumTransform
from scipy import stats

import zoo
from tests.helpers import density
from zoo.families.regression import scales


@pytest.mark.parametrize("local_variances", [True, False])
@pytest.mark.parametrize("name", ["overhypotheses", "lda"])
def test_the_graphs_prior_is_the_story(name, local_variances):
    model, source = zoo.get(name).cases()[-1][1:]
    model = model.with_options(local_variances=local_variances)
    data = model.prepare(source)
    built = model.build(data)
    design = model.reader.design(data)
    rng = np.random.default_rng(1)
    point = {k: rng.normal(size=v.shape) for k, v in built.initial_point().items()}
    standard = point["coefficient_standardised__"]
    local = np.ones((len(design.terms), 3 if name == "overhypotheses" else 2))
    if local_variances:
        local = 1.5 * np.exp(point["local_variance_relative__"])
        story = np.sum(stats.invgamma.logpdf(local, 1.5, scale=1.5) + np.log(local))
        assert density(built, [built["local_variance"]])(point) == pytest.approx(story)
    # The rows of `axes` are what NUTS's coordinates stand for. Those of counts ignore a shift.
    axes = np.eye(2)
    if name == "overhypotheses":
        axes = ZeroSumTransform([-1]).backward(pt.as_tensor(axes)).eval(mode="FAST_COMPILE")
    story = sum(
        stats.multivariate_normal.logpdf(row, cov=axes * variances @ axes.T)
        for row, variances in zip(standard, local[design.term_of], strict=True)
    )
    assert density(built, [built["coefficient"]])(point) == pytest.approx(story)


def test_the_kernels_have_the_storys_prior():
    _, model, source = zoo.get("overhypotheses").cases()[-1]
    shrinkage = model.kernel_for(model.prepare(source)).shrinkage
    coefficients = np.random.default_rng(1).normal(size=(2, 5))
    gaps = []
    context = (
        shrinkage.prior,
        np.sum(coefficients**2, axis=0),
        coefficients.size,
        shrinkage.degrees_of_freedom,
    )
    for x in (0.05, 0.4, 3.0):
        free = stats.multivariate_t.logpdf(coefficients.T, shape=x**2 * np.eye(2), df=3).sum()
        free += stats.gamma.logpdf(x, 6, scale=1 / 6) + np.log(x)
        capped = stats.norm.logpdf(coefficients[:, 0], 0, (1 / x + 0.7) ** -0.5).sum()
        capped += stats.invgamma.logpdf(x, 1.5, scale=1.5) + np.log(x)
        at_a_cap = 3 + np.sum(coefficients[:, 0] ** 2), 2, 3.0, 0.7
        gaps.append(
            (
                scales._log_scale_density.py_func(np.log(x), context) - free,
                scales._log_capped_density.py_func(np.log(x), at_a_cap) - capped,
            )
        )
    assert np.ptp(gaps, axis=0).max() < 1e-9
