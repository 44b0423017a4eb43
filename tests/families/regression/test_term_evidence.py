"""How far a term is weighed, on a normal mean whose Bayes factor has a closed form."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

from zoo.families.regression import evidence
from zoo.families.regression.effects import terms_table

WHOLE_TRIP = 2 * evidence._STEPS


class NormalMean:
    """A `Path` for one observation of a mean, whose draws lag behind the cap as a chain's do."""

    def __init__(self, observed, error, trips_abreast=1):
        self.trips_abreast = trips_abreast
        self.observed = observed
        self.error = error
        self.steps = 0

    def step_at(self, states, held, rng):
        return [self._step(state, held, rng) for state in states]

    def _step(self, state, held, rng):
        self.steps += 1
        prior_variance = 1 / (held.scale**-2 + held.cap**-2)
        variance = 1 / (1 / prior_variance + self.error**-2)
        state["noise"] = 0.6 * state["noise"] + 0.8 * rng.normal()
        mean = variance * self.observed / self.error**2 + np.sqrt(variance) * state["noise"]
        # Both are unbiased; the first is steady where the data rule, the second where the cap does.
        centred = mean**2 / prior_variance - 1
        non_centred = mean * (self.observed - mean) / self.error**2
        weight = variance / prior_variance
        return ((1 - weight) * centred + weight * non_centred) * prior_variance / held.cap**2

    def exact(self):
        with_term = stats.norm.logpdf(self.observed, 0, np.hypot(1, self.error))
        return with_term - stats.norm.logpdf(self.observed, 0, self.error)

    def weighed(self, seed):
        scale = evidence._HeldScale(1.0, 0.0, 0.0)
        rng = np.random.default_rng(seed)
        return evidence._weigh_term(self, [{"noise": 0}], 0, scale, evidence._RELATIVE_CAPS, rng, 8)


def row_of(term):
    groups = {
        "posterior": xr.Dataset(
            {"effect_scale": (("chain", "draw", "term"), [[[1.0]]])}, {"term": ["x"]}
        ),
        "term_evidence": xr.Dataset({name: ("term", [v]) for name, v in term._asdict().items()}),
    }
    return terms_table(xr.DataTree.from_dict(groups)).frame.loc["x"]


def test_an_overwhelming_factor_is_a_labelled_bound_from_a_short_run():
    for seed in range(30):
        path = NormalMean(1, 0.05)
        term = path.weighed(seed)
        assert np.log(1000) < term.log_bayes_factor < path.exact()
        assert path.steps < WHOLE_TRIP / 3
    row = row_of(term)
    assert (row["figure"], row["matters"]) == ("lower bound", "yes") and np.isnan(row["se"])


@pytest.mark.parametrize("observed", [0.1, 0.3, 0.4])
@pytest.mark.parametrize("trips_abreast", [1, 3])
def test_a_lesser_factor_is_estimated_without_bias_from_stopping(observed, trips_abreast):
    path = NormalMean(observed, 0.1, trips_abreast)
    terms = np.array([path.weighed(seed) for seed in range(60)])
    errors = terms[:, 0] - path.exact()
    assert np.isfinite(terms).all()
    assert abs(errors.mean()) < 4 * stats.sem(errors) < 0.5


def test_a_factor_near_a_threshold_is_weighed_for_longer():
    near = NormalMean(0.305, 0.1)
    far = NormalMean(0.5, 0.9)
    assert near.exact() == pytest.approx(evidence.DECISIVE, abs=0.05)
    assert row_of(near.weighed(1))["matters"] == row_of(far.weighed(1))["matters"] == "unclear"
    assert far.steps < 2 * WHOLE_TRIP < near.steps
