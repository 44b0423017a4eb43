"""The convergence verdict, from ArviZ's statistics on a model's quantities."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from zoo.checks import labels
from zoo.contract import Concern
from zoo.errors import listed
from zoo.support.progress import progress

MAX_R_HAT = 1.01
MIN_ESS = 400
_R_HAT_OF_SEPARATE_MODES = 1.1
_STATISTICS = ["mean", "sd", "lower", "upper", "mcse", "ess", "ess_tail", "r_hat"]


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """`table` has each quantity's mean, sd, central 95% interval, diagnostics and status."""

    table: pd.DataFrame
    divergences: int
    problems: list[str]
    notes: list[str]

    @property
    def converged(self) -> bool:
        return not self.problems

    @property
    def needs_more_draws(self) -> bool:
        """Whether a longer run of the same chains could mend the verdict."""
        failed = self.table[self.table["status"] == "failed"]
        return bool((failed["r_hat"].notna() | failed["ess"].isna()).any())

    @property
    def headline(self) -> str:
        if not self.converged:
            return "NOT CONVERGED: do not rely on these estimates."
        judged = self.table[self.table["status"] == "ok"]
        return (
            f"Converged: R-hat at most {judged['r_hat'].max():.3f}, bulk ESS at least "
            f"{judged['ess'].min():,.0f}, tail ESS at least {judged['ess_tail'].min():,.0f}."
        )

    def __repr__(self) -> str:
        return "\n".join([self.headline, *(f"- {line}" for line in self.problems + self.notes)])


def diagnose(
    quantities: xr.Dataset, divergences: int = 0, concerns: Sequence[Concern] = ()
) -> Diagnosis:
    draws = labels.flat_draws(quantities)
    rows = []
    with progress("Diagnosing", len(draws)) as advance, np.errstate(all="ignore"):
        for chains in draws:
            rows.append(_statistics(chains))
            advance(1)
    table = pd.DataFrame(rows, index=labels.names(quantities), columns=_STATISTICS)

    # Comparisons with NaN are false, so a statistic that is undefined never passes.
    passed = (table["r_hat"] <= MAX_R_HAT) & (table[["ess", "ess_tail"]] >= MIN_ESS).all(axis=1)
    constant = np.isfinite(draws[:, 0, 0]) & (draws == draws[:, :1, :1]).all(axis=(1, 2))
    table["status"] = np.select([constant, passed], ["constant", "ok"], "failed")

    problems = _problems(table, *draws.shape[1:])
    if divergences:
        problems.append(
            f"NUTS diverged in {divergences:,} draws, so it may have missed part of the "
            "posterior. Use the Gibbs sampler if the model has one, or raise --tune."
        )
    problems += [concern.message for concern in concerns if concern.fails]
    notes = [concern.message for concern in concerns if not concern.fails]
    if constant.any() and not constant.all():
        notes.append(f"Constant in every draw, so not judged: {listed(table.index[constant])}.")
    return Diagnosis(table, divergences, problems, notes)


def standardised(chains: np.ndarray) -> np.ndarray:
    """Draws mapped to [0, 1]: ArviZ takes anything narrower than 1e-15 for a constant."""
    return (chains - chains.min()) / (np.ptp(chains) or 1.0)


def _statistics(chains: np.ndarray) -> list[float]:
    from arviz_stats.base import array_stats

    sd = chains.std(ddof=1) if chains.size > 1 else np.nan
    summary = [chains.mean(), sd, *np.quantile(chains, [0.025, 0.975])]
    if chains.shape[1] < 4 or not 0 < np.ptp(chains) < np.inf:
        return summary + [np.nan] * 4
    return [
        *summary,
        float(array_stats.mcse(standardised(chains))) * np.ptp(chains),
        float(array_stats.ess(chains, method="bulk")),
        float(array_stats.ess(chains, method="tail", prob=(0.05, 0.95))),
        float(array_stats.rhat(chains, method="rank")) if len(chains) > 1 else np.nan,
    ]


def _problems(table: pd.DataFrame, chains: int, draws: int) -> list[str]:
    if chains == 1:
        return ["One chain cannot show convergence. Run four, with --chains 4."]
    if draws < 4:
        return ["There are too few draws to judge. Raise --draws."]
    if (table["status"] == "constant").all():
        return ["Every quantity is constant, so nothing shows that the chains can move."]

    failed = table[table["status"] == "failed"]
    undefined = failed[["r_hat", "ess", "ess_tail"]].isna().any(axis=1)
    r_hat = failed["r_hat"][failed["r_hat"] > MAX_R_HAT].sort_values(ascending=False)
    ess = failed[["ess", "ess_tail"]].min(axis=1).sort_values()
    # Chains that disagree have no meaningful ESS.
    ess = ess[(ess < MIN_ESS) & ~(failed["r_hat"] > _R_HAT_OF_SEPARATE_MODES)]
    problems = []
    if undefined.any():
        problems.append(
            f"Diagnostics are undefined for {listed(failed.index[undefined])}: the draws are "
            "stuck or not finite. Try less extreme priors or another sampler."
        )
    if len(r_hat):
        problems.append(
            f"The chains disagree on {listed(r_hat.index, 3)}: R-hat reaches {r_hat.iloc[0]:.3g}, "
            f"and should be at most {MAX_R_HAT}. Raise --tune and --thin; if it stays high, the "
            "chains are in different modes."
        )
    if len(ess):
        problems.append(
            f"Too few effective draws of {listed(ess.index, 3)}: as few as {ess.iloc[0]:,.0f}, "
            f"where {MIN_ESS} are needed. Run at least {np.ceil(1.5 * MIN_ESS / ess.iloc[0]):.0f} "
            "times as long, with --draws or --thin."
        )
    return problems
