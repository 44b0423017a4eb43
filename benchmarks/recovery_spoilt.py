"""The planted truths again, with runs cut short and with priors made wrong on purpose.

Each part still says by its own rule whether an answer is right, so a spoilt fit may be.
"""

import importlib
from itertools import islice
from unittest import mock

import zoo
from zoo.api.arguments import as_model

CUT_SHORT = {"tune": 0, "draws": 8, "thin": 1}
# The part, how many of its truths, and the options and lengths to put in place of the defaults.
SPOILT = {
    "cut short": [
        ("counts", 6, {}, CUT_SHORT),
        ("kinds", 7, {}, CUT_SHORT),
        ("mixtures", 9, {}, CUT_SHORT),
        ("networks", 3, {"effort": 0.1}, CUT_SHORT),
        ("topics", 7, {"alpha": 0.1, "eta": 0.01}, CUT_SHORT),
        ("words", 4, {}, CUT_SHORT),
        ("grammars", 10, {"effort": 0.01, "restarts": 2}, CUT_SHORT),
    ],
    "wrong prior": [
        ("counts", 6, {"alpha_rate": 20}, {}),
        ("counts", 5, {"hyperprior": "alpha=lognormal(12, 0.1)"}, {}),
        ("counts", 5, {"beta_prior": 2000}, {}),
        ("kinds", 3, {"hyperprior": "alpha=lognormal(8, 0.05)"}, {}),
        ("kinds", 4, {"beta_prior": 2000}, {}),
        ("mixtures", 3, {"prior_scale": 1e6, "prior_df": 200}, {}),
        ("networks", 5, {"prior_scale": 0.05}, {}),
        ("topics", 2, {"alpha": 200}, {}),
        ("topics", 2, {"eta": 200}, {}),
        ("words", 3, {"link_cost": 80}, {}),
        ("words", 1, {"link_cost": 0.5}, {}),
    ],
}


def fit_with(options, lengths, fit=zoo.fit):
    """Return a stand-in for `zoo.fit` that has these settings too."""
    return lambda model, data, **sampling: fit(
        as_model(model).with_options(**options), data, **sampling | lengths
    )


def trials(seeds):
    for seed in seeds:
        for settings, ways in SPOILT.items():
            for part, count, options, lengths in ways:
                planted = importlib.import_module(f"recovery_{part}").trials([seed])
                with mock.patch("zoo.fit", fit_with(options, lengths)):
                    rows = list(islice(planted, count))
                for row in rows:
                    yield row | {"settings": settings, "truth": f"{row['truth']}, {options}"}
