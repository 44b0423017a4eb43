"""Have the chains converged? ArviZ's R-hat and ESS, and how much longer a run would have to be."""

import math

import numpy as np
import pandas as pd
import xarray as xr

from zoo.checks import labels
from zoo.contract import Schedule
from zoo.errors import listed
from zoo.findings import Concern
from zoo.runtime.progress import progress

MAX_R_HAT = 1.01
MIN_ESS = 400
"""With this many effective draws, a mean's Monte Carlo error is a twentieth of the posterior sd."""
_DRAWS_FOR_THE_USUAL_ESS = 500
_LEAST_ESS = 16
_R_HAT_OF_SEPARATE_MODES = 1.1
_INDEPENDENT_JUDGED = 100
_SUMMARIES = ["mean", "sd", "lower", "upper"]
_MIXING = ["mcse", "ess", "ess_tail", "r_hat"]
_MOST_DRAWS_ADVISED = 2000


def ess_needed(kept: int, drawn: int) -> int:
    """Return the ESS to ask of a quantity that is known in only `kept` of so many draws.

    If a fit has room for few whole draws, no length of run can give `MIN_ESS`. They must then be
    nearly independent, and bring the Monte Carlo error to a quarter of the sd at the very most.
    """
    if kept == drawn or kept >= _DRAWS_FOR_THE_USUAL_ESS:
        return MIN_ESS
    return max(kept // 3, _LEAST_ESS)


def _r_hat_allowed(needed: pd.Series) -> pd.Series:
    """The excess of R-hat's square over 1 is, by chance alone, in inverse proportion to the ESS."""
    return np.sqrt(1 + (MAX_R_HAT**2 - 1) * MIN_ESS / needed).round(3)


def table(
    quantities: xr.Dataset, *, independent: bool = False, needed: int = MIN_ESS
) -> pd.DataFrame:
    """Return each quantity's mean, sd, central 95% interval, diagnostics and status.

    Parameters
    ----------
    quantities
        Draws, each with the dimensions `chain` and `draw`.
    independent
        The draws are independent, so their ESS is known, and only the first quantities are judged.
    needed
        The ESS that each must reach.
    """
    names = labels.names(quantities)
    judged = _INDEPENDENT_JUDGED if independent else len(names)
    summaries = []
    mixing: list[list[float]] = []
    with progress("Diagnosing", len(names)) as advance, np.errstate(all="ignore"):
        for batch in labels.in_batches(quantities):
            summaries.append(_summaries(batch.reshape(len(batch), -1)))
            mixing += map(_mixing, batch[: judged - len(mixing)])
            advance(len(batch))
    frame = pd.DataFrame(np.hstack(summaries).T, names, [*_SUMMARIES, "constant"])
    is_constant = frame.pop("constant").to_numpy(bool)
    is_unjudged = np.arange(len(names)) >= judged
    size = quantities.sizes["chain"] * quantities.sizes["draw"]
    mixing += [[sd / np.sqrt(size), size, size, np.nan] for sd in frame["sd"][is_unjudged]]
    frame[_MIXING] = mixing

    # Comparisons with NaN are false, so a statistic that is undefined never passes.
    frame["ess_needed"] = needed
    passed = frame["r_hat"] <= _r_hat_allowed(frame["ess_needed"])
    passed &= (frame[["ess", "ess_tail"]] >= needed).all(axis=1)
    conditions = [is_constant, passed, is_unjudged & np.isfinite(frame["sd"])]
    frame["status"] = np.select(conditions, ["constant", "ok", "independent"], "failed")
    return frame


def mean_ess(chains: np.ndarray) -> float:
    """Return the effective sample size for a mean, of draws of shape (chains, draws)."""
    from arviz_stats.base import array_stats

    if chains.shape[1] < 4 or not np.isfinite(chains).all():
        return np.nan
    return float(array_stats.ess(standardised(chains), method="mean"))


def standardised(chains: np.ndarray) -> np.ndarray:
    """Return draws mapped to [0, 1]: ArviZ takes anything narrower than 1e-15 for a constant."""
    return (chains - chains.min()) / (np.ptp(chains) or 1.0)


def _summaries(draws: np.ndarray) -> np.ndarray:
    """Return each summary by quantity, and then whether the quantity is constant."""
    sd = draws.std(axis=1, ddof=1) if draws.shape[1] > 1 else np.full(len(draws), np.nan)
    # Sorting is vectorised, and so is quicker than the selection that it saves.
    bounds = np.quantile(np.sort(draws), [0.025, 0.975], axis=1, overwrite_input=True)
    return np.array([draws.mean(axis=1), sd, *bounds, np.ptp(draws, axis=1) == 0])


def _mixing(chains: np.ndarray) -> list[float]:
    from arviz_stats.base import array_stats

    if chains.shape[1] < 4 or not 0 < np.ptp(chains) < np.inf:
        return [np.nan] * 4
    return [
        float(array_stats.mcse(standardised(chains))) * np.ptp(chains),
        float(array_stats.ess(chains, method="bulk")),
        float(array_stats.ess(chains, method="tail", prob=(0.05, 0.95))),
        float(array_stats.rhat(chains, method="rank")) if len(chains) > 1 else np.nan,
    ]


def shortfall(rows: pd.DataFrame) -> float:
    """Return about how many times more draws these rows of a `table` need; 1 if they have enough.

    The ESS grows in proportion to the draws, and the excess of R-hat's square falls so.
    """
    failed = rows[rows["status"] == "failed"]
    for_ess = failed["ess_needed"] / failed[["ess", "ess_tail"]].min(axis=1)
    for_r_hat = (failed["r_hat"] ** 2 - 1) / (_r_hat_allowed(failed["ess_needed"]) ** 2 - 1)
    return float(np.nanmax([1, *for_ess, *for_r_hat]))


def longer_flags(schedule: Schedule, times: float) -> str:
    """Return the flags of a run that is about that many times as long."""
    times = math.ceil(min(times, 100))
    draws = max(times * schedule.draws, 100)
    thin = schedule.thin * math.ceil(draws / _MOST_DRAWS_ADVISED)
    draws = math.ceil(draws * schedule.thin / thin)
    return f"--tune {max(schedule.tune, draws * thin // 2)} --draws {draws} --thin {thin}"


def concerns(
    rows: pd.DataFrame, schedule: Schedule, *, advise_longer: bool, independent: bool = False
) -> list[Concern]:
    """Return what is wrong with the chains.

    Parameters
    ----------
    rows
        A `table`, with a column `reported`.
    schedule
        The length that the run reached.
    advise_longer
        Whether a longer run could help, for all that the model knows.
    independent
        The draws came from a closed form.
    """
    if independent and not rows["reported"].any():
        return []  # there is no chain, and the answer does not use the draws
    if schedule.chains == 1:
        message = "One chain cannot show convergence. Run four, with --chains 4."
        return [Concern(message, fails=True, bears_on_answer=None)]
    if schedule.draws < 4:
        message = "There are too few draws to judge. Give --draws 1000."
        return [Concern(message, fails=True, longer_helps=True)]
    if (rows["status"] == "constant").all():
        message = "Every quantity is constant, so nothing shows that the chains can move."
        return [Concern(message, fails=True)]
    return _on_quantities(rows, schedule, advise_longer=advise_longer)


def _on_quantities(rows: pd.DataFrame, schedule: Schedule, *, advise_longer: bool) -> list[Concern]:
    reported = rows[rows["reported"]]
    raised = []
    if faults := _faults(reported):
        message = f"{faults} Another run could give another answer."
        has_moved = reported.loc[reported["status"] == "failed", "r_hat"].notna().any()
        if not has_moved:
            message += " Try less extreme priors, or another --sampler."
        elif advise_longer:
            message += f" Run longer, with {longer_flags(schedule, 2 * shortfall(reported))}."
        raised.append(Concern(message, fails=True, longer_helps=bool(has_moved) or None))
    elif set(reported["status"]) == {"constant"} and schedule.chains * schedule.draws < MIN_ESS:
        message = (
            f"The answer is the same in every draw, but fewer than {MIN_ESS} draws cannot show "
            "that it would stay so. Give --draws 250."
        )
        raised.append(Concern(message, fails=True, longer_helps=True))
    if faults := _faults(rows[~rows["reported"]]):
        message = f"{faults} The answer does not rest on these."
        raised.append(Concern(message, fails=True, bears_on_answer=False))
    is_constant = rows["status"] == "constant"
    if is_constant.any():
        message = f"Constant in every draw, so not judged: {listed(rows.index[is_constant])}."
        raised.append(Concern(message, fails=False))
    return raised


def _faults(rows: pd.DataFrame) -> str:
    """Return sentences on the rows that fail. Figures are rounded away from their limits."""
    failed = rows[rows["status"] == "failed"]
    undefined = failed[["r_hat", "ess", "ess_tail"]].isna().any(axis=1)
    needed = failed["ess_needed"]
    allowed = _r_hat_allowed(needed)
    r_hat = failed["r_hat"][failed["r_hat"] > allowed].sort_values(ascending=False)
    ess = failed[["ess", "ess_tail"]].min(axis=1)
    # Chains that disagree have no meaningful ESS.
    ess = ess[(ess < needed) & ~(failed["r_hat"] > _R_HAT_OF_SEPARATE_MODES)].sort_values()
    sentences = []
    if undefined.any():
        sentences.append(
            f"Diagnostics are undefined for {listed(failed.index[undefined])}: the draws are "
            "stuck or not finite."
        )
    if len(r_hat):
        sentences.append(
            f"The chains disagree on {listed(r_hat.index, 3)}: R-hat reaches "
            f"{np.ceil(1000 * r_hat.iloc[0]) / 1000:.4g}, and should be at most {allowed.max():g}."
        )
    if len(ess):
        sentences.append(
            f"Too few effective draws of {listed(ess.index, 3)}: as few as {int(ess.iloc[0])}, "
            f"where {needed.min()} are needed."
        )
    return " ".join(sentences)
