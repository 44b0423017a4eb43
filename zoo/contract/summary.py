"""What a model makes of its draws."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from zoo.contract.kernel import State
from zoo.errors import InputError
from zoo.findings import Averages, Concern, Evidence, Table

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

type Plots = dict[str, Callable[[], Figure]]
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

    # Just after sampling.

    def groups(self, states: list[State], rng: np.random.Generator) -> dict[str, xr.Dataset]:
        """Return groups to add to the fit or replace in it. Whatever is slow or random goes here.

        Parameters
        ----------
        states
            The kernel's last state in each chain.
        rng
            Seeded by the fit's seed.

        Returns
        -------
        dict
            Groups by name, which are saved with the fit. `predictive_checks` is the one that
            `fit_ok` is judged by; `zoo.families.predictive` makes it.
        """
        return {}

    def refit(self) -> M | None:
        """Return a model to fit in this one's place, if a default of this one proved too small."""
        return None

    # The verdict.

    def concerns(self) -> list[Concern]:
        """Return the model's own additions to the verdict."""
        return []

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
