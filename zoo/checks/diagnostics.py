"""The verdict: did the sampler converge, does the prior suit the data, does the model fit them?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from zoo.checks import labels
from zoo.errors import listed
from zoo.findings import Concern
from zoo.runtime.progress import progress

MAX_R_HAT = 1.01
MIN_ESS = 400
_R_HAT_OF_SEPARATE_MODES = 1.1
_MOST_LENGTHENING_AT_ONCE = 4
_INDEPENDENT_JUDGED = 100
_HEADLINES = {
    "prior": {
        True: "The prior does not fight the data.",
        False: "THE PRIOR FIGHTS THE DATA: the answer is a compromise between them.",
        None: "The prior was not judged.",
    },
    "fit": {
        True: "The model describes the data, as far as was checked.",
        False: "THE MODEL DOES NOT DESCRIBE THE DATA: its answer may mislead.",
        None: "The model's fit to the data was not judged.",
    },
}
_SUMMARIES = ["mean", "sd", "lower", "upper"]
_MIXING = ["mcse", "ess", "ess_tail", "r_hat"]


class Part(NamedTuple):
    """The verdict on one of its three questions. `outcome` is None if it was not judged."""

    outcome: bool | None
    headline: str
    details: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """The verdict on a fit. Printing it gives the whole, in words.

    Attributes
    ----------
    table
        Each quantity's mean, sd, central 95% interval, diagnostics and status.
    divergences
        In how many draws NUTS diverged.
    problems, notes
        What is wrong with the sampler, and what else is worth knowing of it.
    concerns
        All that the model and the checks raised, on any of the three questions.
    answer
        The answer to the model's question.
    """

    table: pd.DataFrame
    divergences: int
    problems: list[str]
    notes: list[str]
    concerns: Sequence[Concern] = ()
    answer: str = ""

    @property
    def converged(self) -> bool:
        """Whether the chains agree, and have enough effective draws."""
        return not self.problems

    def _is_ok(self, question: str) -> bool | None:
        failures = [concern.fails for concern in self._concerns_on(question)]
        return not any(failures) if failures else None

    def _own_headline(self, question: str) -> str:
        """Return a model's own headline, unless another of the question's concerns fails too."""
        failed = [concern for concern in self._concerns_on(question) if concern.fails]
        return failed[0].headline if len(failed) == 1 else ""

    def _concerns_on(self, question: str) -> list[Concern]:
        return [concern for concern in self.concerns if concern.question == question]

    @property
    def prior_ok(self) -> bool | None:
        """False if the prior fights the data, and None if that was not judged."""
        return self._is_ok("prior")

    @property
    def fit_ok(self) -> bool | None:
        """False if the model does not describe the data, and None if that was not judged."""
        return self._is_ok("fit")

    @property
    def passes(self) -> bool:
        """Whether none of the three questions has a bad answer."""
        return self.converged and False not in (self.prior_ok, self.fit_ok)

    @property
    def needs_more_draws(self) -> bool:
        """Whether a longer run could mend the verdict."""
        failed = self.table[self.table["status"] == "failed"]
        would_help = {concern.longer_helps for concern in self.concerns if concern.fails}
        unmixed = (failed["r_hat"].notna() | failed["ess"].isna()).any()
        return True in would_help or (bool(unmixed) and False not in would_help)

    def lengthening(self, before: "Diagnosis | None" = None) -> float:
        """Return how many times longer the next run should be: 1 if none would help.

        `before` is of a shorter run. Chains that have come no closer since are in separate modes.
        """
        r_hat = self.table["r_hat"].max()
        is_stuck = before and r_hat - 1 > max(0.1, 0.8 * (before.table["r_hat"].max() - 1))
        if not self.needs_more_draws or is_stuck:
            return 1
        ess = self.table[["ess", "ess_tail"]].min().min()
        return float(
            np.clip(np.nan_to_num(np.ceil(2 * MIN_ESS / ess)), 2, _MOST_LENGTHENING_AT_ONCE)
        )

    @property
    def headline(self) -> str:
        """The verdict on the sampler, in a line."""
        if not self.converged:
            return self._own_headline("sampler") or "NOT CONVERGED: do not rely on these estimates."
        judged = self.table[self.table["status"] == "ok"]
        return (
            f"Converged: R-hat at most {judged['r_hat'].max():.3f}, bulk ESS at least "
            f"{judged['ess'].min():,.0f}, tail ESS at least {judged['ess_tail'].min():,.0f}."
        )

    def parts(self) -> list[Part]:
        """Return the verdicts on the sampler, the prior and the model, in that order."""
        parts = [Part(self.converged, self.headline, self.problems + self.notes)]
        for question, headlines in _HEADLINES.items():
            failures_first = sorted(self._concerns_on(question), key=lambda each: not each.fails)
            details = [concern.message for concern in failures_first if concern.message]
            outcome = self._is_ok(question)
            parts.append(Part(outcome, self._own_headline(question) or headlines[outcome], details))
        return parts

    def __repr__(self) -> str:
        lines = []
        for part in self.parts():
            lines += [part.headline, *(f"- {detail}" for detail in part.details)]
        return "\n".join([*lines, self.answer]).strip()


def diagnose(
    quantities: xr.Dataset,
    divergences: int = 0,
    concerns: Sequence[Concern] = (),
    answer: str = "",
    *,
    independent: bool = False,
) -> Diagnosis:
    """Judge the chains, and put that together with the other concerns.

    Parameters
    ----------
    quantities
        Draws, each with the dimensions `chain` and `draw`.
    divergences, concerns, answer
        As in `Diagnosis`.
    independent
        The draws are independent, so their ESS is known, and only the first quantities are judged.
    """
    table = _table(quantities, independent=independent)
    on_sampler = [concern for concern in concerns if concern.question == "sampler"]
    is_futile = any(concern.fails and concern.longer_helps is False for concern in on_sampler)
    sizes = quantities.sizes
    problems = _problems(table, sizes["chain"], sizes["draw"], advise_longer=not is_futile)
    if divergences:
        problems.append(
            f"NUTS diverged in {divergences:,} draws, so it may have missed part of the "
            "posterior. Use the Gibbs sampler if the model has one, or raise --tune."
        )
    problems += [concern.message for concern in on_sampler if concern.fails]
    notes = [concern.message for concern in on_sampler if not concern.fails]
    is_constant = table["status"] == "constant"
    if is_constant.any() and not is_constant.all():
        notes.append(f"Constant in every draw, so not judged: {listed(table.index[is_constant])}.")
    return Diagnosis(table, divergences, problems, notes, concerns, answer)


def _table(quantities: xr.Dataset, *, independent: bool) -> pd.DataFrame:
    names = labels.names(quantities)
    judged = _INDEPENDENT_JUDGED if independent else len(names)
    summaries = []
    mixing: list[list[float]] = []
    with progress("Diagnosing", len(names)) as advance, np.errstate(all="ignore"):
        for batch in labels.in_batches(quantities):
            summaries.append(_summaries(batch.reshape(len(batch), -1)))
            mixing += map(_mixing, batch[: judged - len(mixing)])
            advance(len(batch))
    table = pd.DataFrame(np.hstack(summaries).T, names, [*_SUMMARIES, "constant"])
    is_constant = table.pop("constant").to_numpy(bool)
    is_unjudged = np.arange(len(names)) >= judged
    size = quantities.sizes["chain"] * quantities.sizes["draw"]
    mixing += [[sd / np.sqrt(size), size, size, np.nan] for sd in table["sd"][is_unjudged]]
    table[_MIXING] = mixing

    # Comparisons with NaN are false, so a statistic that is undefined never passes.
    passed = (table["r_hat"] <= MAX_R_HAT) & (table[["ess", "ess_tail"]] >= MIN_ESS).all(axis=1)
    conditions = [is_constant, passed, is_unjudged & np.isfinite(table["sd"])]
    table["status"] = np.select(conditions, ["constant", "ok", "independent"], "failed")
    return table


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


def _problems(table: pd.DataFrame, chains: int, draws: int, *, advise_longer: bool) -> list[str]:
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
        advice = " Raise --tune and --thin; if it stays high, the chains are in different modes."
        problems.append(
            f"The chains disagree on {listed(r_hat.index, 3)}: R-hat reaches {r_hat.iloc[0]:.3g}, "
            f"and should be at most {MAX_R_HAT}.{advice if advise_longer else ''}"
        )
    if len(ess) and (advise_longer or not len(r_hat)):
        problems.append(
            f"Too few effective draws of {listed(ess.index, 3)}: as few as {ess.iloc[0]:,.0f}, "
            f"where {MIN_ESS} are needed. Run at least {np.ceil(1.5 * MIN_ESS / ess.iloc[0]):.0f} "
            "times as long, with --draws or --thin."
        )
    return problems
