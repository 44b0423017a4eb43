"""What a model makes of its draws."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from zoo.contract.kernel import State
from zoo.errors import InputError
from zoo.findings import Averages, Concern, Departure, Evidence, Table

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

_HARMLESS_FACTOR = 1.25

type Plots = dict[str, Callable[[], "Figure"]]
"""Pictures by name. Each is drawn only when it is called."""


@dataclass(frozen=True, eq=False)
class Summary[M, D]:
    """Turns a fit's draws into answers. Every method has a default, which adds nothing.

    Attributes
    ----------
    model, data
        The model's options, and what it was fitted to.
    idata
        The fit's groups, as ArviZ takes them.
    """

    model: M
    data: D
    idata: xr.DataTree

    # Groups to add to the fit or replace in it, by name, which are saved with it. Whatever is slow
    # or random goes in one of these three. Each `rng` is seeded by the fit's seed, and `states` are
    # the kernel's last state in each chain.

    def data_groups(self, rng: np.random.Generator) -> dict[str, xr.Dataset]:
        """Return groups that need no draws, such as an evidence. They are worked out once."""
        return {}

    def groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        """Return the groups that `reported`, `concerns` and `refit` read.

        They are worked out each time that a run pauses, to see whether it has gone far enough.
        """
        return {}

    def last_groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        """Return the other groups, which are worked out once the run has ended.

        `predictive_checks` is the one that `fit_ok` is judged by; `zoo.families.predictive` makes
        it. The fit has its `log_likelihood` by now, if that follows from `posterior`.
        """
        return {}

    def refit(self) -> M | None:
        """Return a model to fit in this one's place, if a default of this one proved too small."""
        return None

    # The verdict.

    def reported(self, quantities: xr.Dataset) -> xr.Dataset:
        """Return draws of what the answer rests on; by default, all of the model's quantities.

        A default run goes on until these have converged, and only they can make a fit unreportable
        by not converging or by being held back by a prior.

        Parameters
        ----------
        quantities
            What `Model.quantities` gave.

        Returns
        -------
        Dataset
            Some of those, and any others under new names, by `chain` and `draw`. The draws may be
            fewer than the posterior's, under their own numbers.
        """
        return quantities

    def concerns(self) -> list[Concern]:
        """Return the model's own additions to the verdict, without reading `last_groups`."""
        return []

    def last_concerns(self) -> list[Concern]:
        """Return any further additions that do need `last_groups`."""
        return []

    def misfit(self, departure: Departure) -> str:
        """Say what a failed predictive check means for the answer, and which flags would help.

        That makes the fit unreportable. Return nothing if it is too small to bear on the answer,
        which by default it is within a quarter of the simulated range's nearer end.
        """
        if not departure.is_beyond(_HARMLESS_FACTOR):
            return ""
        return "The model's estimates and intervals may then be far off, so try another model."

    def has_independent_draws(self) -> bool:
        """Say whether the draws came from a closed form, so that their ESS is known."""
        return False

    # The answer.

    def answer(self) -> str:
        """Return the answer to the model's question, in a sentence or two under the verdict."""
        return ""

    def facts(self) -> dict[str, Any]:
        """Return single values that belong beside the answer, as top-level keys of the JSON."""
        return {}

    def tables(self) -> list[Table]:
        """Return what the fit tells a user beyond the quantities, the main answer first."""
        return []

    def averages(self) -> Averages | None:
        """Return estimates of quantities that are too numerous for their draws to be kept."""
        return None

    def evidence(self) -> Evidence | None:
        """Return an estimate of the log evidence, which is shown when the oracle is not quick."""
        return None

    def plots(self) -> Plots:
        """Return the model's own pictures."""
        return {}

    def exports(self) -> dict[str, pd.DataFrame | str]:
        """Return files for `zoo export` to write beside the tables, by file name."""
        return {}

    # Later questions.

    def with_topic_names(self, source: Any) -> dict[str, xr.Dataset]:
        """Return the groups to replace, so that tables and pictures have the user's names."""
        raise InputError("--topic-names is for a fit that has topics.")

    def draws(self, count: int, rng: np.random.Generator) -> State:
        """Return that many joint draws of the free variables, each with draws on its first axis.

        It is needed only where the kernel calls some variables `optional`.
        """
        raise NotImplementedError(
            f"{type(self).__name__} needs a method `draws`, since the fit left variables out."
        )

    def predict(self, new: Any, rng: np.random.Generator) -> pd.DataFrame:
        """Return the posterior predictive.

        Parameters
        ----------
        new
            Whatever the model's reader takes, other text, or None for the fitted data.
        rng
            Seeded by the fit's seed.

        Returns
        -------
        DataFrame
            `attrs["note"]` says what the figures are; other `attrs` are figures for the whole.
        """
        raise InputError("This model has no predictor. Use pm.sample_posterior_predictive.")

    def forced_choice(self, new: Any) -> pd.DataFrame:
        """Return the probability of each choice in test trials, in the form of `predict`."""
        raise InputError("--forced-choice is for a fit of word-learning.")
