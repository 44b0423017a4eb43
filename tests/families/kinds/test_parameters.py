import numpy as np
import pytest
from scipy import stats

from zoo import priors
from zoo.families.kinds.parameters import draw_log_alphas


@pytest.mark.parametrize(
    "text",
    [
        "exponential(3)",
        "gamma(0.3, 2)",
        "lognormal(2, 4)",
        "half-cauchy(2)",
        "half-normal(3)",
        "inverse-gamma(2, 5)",
    ],
)
def test_empty_kinds_get_alphas_from_the_prior(text):
    prior, rng = priors.Prior.parse(text), np.random.default_rng(1)
    logs = draw_log_alphas(prior, (5000,), rng)
    assert stats.ks_2samp(logs, np.log(prior.draw(rng, (5000,)))).pvalue > 0.001


def test_a_family_of_no_standard_form_is_drawn_by_scipy(monkeypatch):
    family = priors.Family(
        parameters=(),
        pymc=None,
        scipy=lambda stats: stats.fisk(2),
        compiled=lambda: priors.CompiledPrior(power=2.0, cauchy=2.0),
    )
    monkeypatch.setitem(priors.FAMILIES, "log-logistic", family)
    logs = draw_log_alphas(priors.Prior("log-logistic", ()), (5000,), np.random.default_rng(1))
    assert stats.kstest(logs, stats.logistic(scale=0.5).cdf).pvalue > 0.001
