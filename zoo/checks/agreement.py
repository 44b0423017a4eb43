"""Draws against an exact answer: many comparisons, one false-alarm rate, and three outcomes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri, stdtrit

from zoo.checks import gaps, labels
from zoo.checks.convergence import MIN_ESS, mean_ess
from zoo.checks.gaps import Gap, Sampled
from zoo.errors import InputError, NoExactAnswer, listed
from zoo.findings import Distribution, Exact

if TYPE_CHECKING:
    from zoo.drawing import Pictures

FALSE_ALARM_RATE = 0.001
POWER = 0.9
_LEVELS = np.array([0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])
_ELEMENTS_IN_PAIRS = 8
_DRAWS_A_DEGREE_OF_FREEDOM = 4
_MARGIN_OF_DRAWS = 1.5
_NEARLY_CERTAIN = 1e-6
_COLUMNS = ["mean", "exact_mean", "z_mean", "sd", "exact_sd", "z_sd", "z_distribution", "ess"]
# For each statistic: its plural, and how the size of an error is put.
_WORDS = {
    "mean": ("means", "{:.2g} sd in a mean"),
    "sd": ("sds", "{:.1%} in an sd"),
    "distribution": ("points of distribution functions", "{:.2g} in a probability"),
    "covariance": ("covariances", "{:.2g} in a correlation"),
    "log evidence": ("log evidence", "{:.2g} in the log evidence"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Agreement:
    """How draws compare with an exact answer.

    Attributes
    ----------
    table
        Each quantity's sampled and exact mean and sd, and its gaps in standard errors.
    comparisons
        A row for each comparison: the fields of `zoo.checks.gaps.Gap`, and whether it `is_off`.
    threshold
        The largest gap that is allowed, on enough effective draws.
    disagreements
        A sentence for each way in which the draws are wrong.
    not_compared
        A phrase for each thing that was left out, with the reason.
    draws
        How many there are, in all the chains.
    """

    table: pd.DataFrame
    comparisons: pd.DataFrame
    threshold: float
    disagreements: list[str]
    not_compared: list[str]
    draws: int

    @property
    def agrees(self) -> bool | None:
        """True or False, or None if nothing is seen to be wrong but the draws are too few."""
        if self.disagreements:
            return False
        return None if self.more_draws else True

    @property
    def more_draws(self) -> int:
        """About how many more it would take for every quantity to have enough effective draws."""
        ess = self.table["ess"].fillna(1).min()
        if not ess < MIN_ESS:
            return 0
        return 100 * math.ceil(self.draws * (_MARGIN_OF_DRAWS * MIN_ESS / ess - 1) / 100)

    @property
    def problems(self) -> list[str]:
        """The disagreements, and then any want of draws."""
        if not self.more_draws:
            return self.disagreements
        short = self.table.index[~(self.table["ess"] >= MIN_ESS)]
        too_few = (
            f"Fewer than {MIN_ESS} effective draws, too few to tell, for {listed(short)}. It would "
            f"take about {self.more_draws:,} more than these {self.draws:,}, if the chains mix."
        )
        return [*self.disagreements, too_few]

    @property
    def largest_gap(self) -> float:
        """The largest gap of any comparison, in standard errors."""
        return float(self.comparisons["z"].abs().max())

    @property
    def compared(self) -> dict[str, int]:
        """How many comparisons there were of each statistic."""
        counts = self.comparisons["statistic"].value_counts()
        return {statistic: int(counts[statistic]) for statistic in _WORDS if statistic in counts}

    @property
    def detectable(self) -> dict[str, float]:
        """By statistic, the smallest error that would be seen 9 times in 10, wherever it lay.

        The units are those of `Gap.se`. It rests on a normal approximation.
        """
        worst = self.comparisons.groupby("statistic")["se"].max().dropna()
        reach = self.threshold + ndtri(POWER)
        return {name: float(reach * worst[name]) for name in _WORDS if name in worst}

    @property
    def headline(self) -> str:
        """The outcome, in a line."""
        if self.agrees is None:
            return "Too few draws to tell whether they agree with the exact answer."
        if not self.agrees:
            return "DOES NOT AGREE with the exact answer."
        return (
            f"Agrees with the exact answer: the largest gap is {self.largest_gap:.1f} standard "
            f"errors, and {self.threshold:.1f} are allowed."
        )

    @property
    def notes(self) -> list[str]:
        """Sentences on what was compared, what could have been seen, and what was left out."""
        notes = []
        if counts := [f"{_WORDS[name][0]} ({count:,})" for name, count in self.compared.items()]:
            notes.append(f"Compared: {', '.join(counts)}.")
        errors = [_WORDS[name][1].format(error) for name, error in self.detectable.items()]
        if self.agrees and errors:
            notes.append(f"It would have seen, 9 times in 10, an error of: {', '.join(errors)}.")
        if self.not_compared:
            notes.append(f"Not compared: {'; '.join(self.not_compared)}.")
        return notes

    def plot(self) -> "Pictures":
        """Return a picture of the sampled figures against the exact ones."""
        from zoo.checks.plots import sampled_against_exact
        from zoo.drawing import Pictures

        if self.comparisons.empty:
            raise InputError("Nothing was compared, so there is nothing to draw.")
        return Pictures.drawn(
            {"agreement": lambda: sampled_against_exact(self.comparisons, self.threshold)}
        )

    def __repr__(self) -> str:
        return "\n".join([self.headline, *(f"- {line}" for line in self.problems + self.notes)])


def agreement(
    quantities: xr.Dataset,
    exact: Exact,
    false_alarm_rate: float = FALSE_ALARM_RATE,
    *,
    log_evidence: tuple[float, float] | None = None,
    impossible: Sequence[str] = (),
    left_out: Sequence[str] = (),
) -> Agreement:
    """Compare all that has both draws and an exact value.

    Parameters
    ----------
    quantities
        Draws, each with the dimensions `chain` and `draw`.
    exact
        The oracle's answer, under the same names and labels.
    false_alarm_rate
        How often, at most, a right sampler is to be called wrong.
    log_evidence
        A claimed log evidence, and its standard error.
    impossible, left_out
        What the caller has to add to `disagreements`, and to `not_compared`.
    """
    sampled = _sampled(quantities, exact)
    if not (sampled or log_evidence or impossible):
        raise NoExactAnswer("The oracle gives none of this fit's quantities.")
    with np.errstate(all="ignore"):
        rows = list(_gaps(sampled, exact))
    if log_evidence:
        if exact.evidence is None:
            raise NoExactAnswer("The oracle has no log evidence for this model and these priors.")
        rows.append(gaps.of_evidence(*log_evidence, exact.evidence))
    comparisons = pd.DataFrame(rows, columns=Gap._fields)
    comparisons = comparisons.astype(dict.fromkeys(Gap._fields[2:], float))

    # Bonferroni's correction, which holds however the comparisons are correlated.
    level = false_alarm_rate / (2 * max(1, len(comparisons)))
    threshold = float(-ndtri(level))
    # On few effective draws a standard error is itself uncertain, so only a gross gap counts.
    degrees_of_freedom = comparisons["ess"] / _DRAWS_A_DEGREE_OF_FREEDOM
    is_enough = comparisons["ess"] >= MIN_ESS
    allowed = np.where(is_enough, threshold, -stdtrit(degrees_of_freedom, level))
    comparisons["is_off"] = comparisons["z"].abs() > allowed

    table = _table(sampled, comparisons)
    disagreements = [*impossible, *_degenerate(sampled), *_described(comparisons)]
    not_compared = [*_not_compared(quantities, exact, sampled, table), *left_out]
    draws = quantities.sizes.get("chain", 0) * quantities.sizes.get("draw", 0)
    return Agreement(table, comparisons, threshold, disagreements, not_compared, draws)


def _sampled(quantities: xr.Dataset, exact: Exact) -> dict[str, Sampled]:
    if not quantities:
        return {}
    truth = labels.flat_table(mean=exact.mean, sd=exact.sd)
    moments = dict(zip(truth.index, truth.to_numpy(), strict=True))
    sampled = {}
    for name, chains in zip(labels.names(quantities), labels.flat_draws(quantities), strict=True):
        if name in moments:
            mean, sd = moments[name]
            sampled[name] = Sampled(name, chains, mean_ess(chains), mean, sd, exact.error)
    return sampled


def _gaps(sampled: Mapping[str, Sampled], exact: Exact) -> Iterator[Gap]:
    of_sds = {name: gaps.of_sd(draws) for name, draws in sampled.items()}
    yield from map(gaps.of_mean, sampled.values())
    yield from filter(None, of_sds.values())
    for variable, distribution in exact.distributions.items():
        names = labels.names(exact.mean[[variable]])
        elements = {place: sampled[name] for place, name in enumerate(names) if name in sampled}
        yield from filter(None, _of_steps(distribution, elements))
        # Where an sd cannot be judged, nor can a covariance.
        steady = [place for place, draws in elements.items() if of_sds[draws.name]]
        widest = sorted(steady, key=lambda place: -elements[place].sd)[:_ELEMENTS_IN_PAIRS]
        for first, second in combinations(sorted(widest), 2):
            if (covariance := distribution.covariance(first, second)) is not None:
                yield gaps.of_covariance(elements[first], elements[second], covariance)


def _of_steps(distribution: Distribution, elements: Mapping[int, Sampled]) -> Iterator[Gap | None]:
    points, probabilities = distribution.steps(_LEVELS)
    for place, draws in elements.items():
        steps = dict(zip(points[:, place], probabilities[:, place], strict=True))
        yield from (gaps.of_probability(draws, at, steps[at]) for at in steps if np.isfinite(at))


def _table(sampled: Mapping[str, Sampled], comparisons: pd.DataFrame) -> pd.DataFrame:
    rows = [
        (draws.chains.mean(), draws.mean, draws.chains.std(), draws.sd, draws.ess)
        for draws in sampled.values()
    ]
    index = pd.Index(list(sampled), name="quantity")
    table = pd.DataFrame(rows, index, ["mean", "exact_mean", "sd", "exact_sd", "ess"], float)
    largest_first = comparisons.sort_values("z", key=abs, ascending=False)
    for statistic in ("mean", "sd", "distribution"):
        of_statistic = largest_first[largest_first["statistic"] == statistic]
        table[f"z_{statistic}"] = of_statistic.drop_duplicates("quantity").set_index("quantity")[
            "z"
        ]
    return table[_COLUMNS]


def _degenerate(sampled: Mapping[str, Sampled]) -> Iterator[str]:
    """Describe draws that no standard error can judge."""
    undefined = [name for name, draws in sampled.items() if not np.isfinite(draws.chains).all()]
    if undefined:
        yield f"Some draws are not finite numbers, for {listed(undefined)}."
    # A right chain may never leave the likeliest whole number, but a point estimate must not pass.
    frozen = [
        name
        for name, draws in sampled.items()
        if draws.chains.size >= MIN_ESS and np.ptp(draws.chains) == 0
        if draws.chains[0, 0] % 1 and draws.sd > _NEARLY_CERTAIN * abs(draws.mean)
    ]
    if frozen and len(frozen) == sum(not draws.is_certain for draws in sampled.values()):
        yield f"The sd is off for {listed(frozen)}: every draw is the same."


def _described(comparisons: pd.DataFrame) -> Iterator[str]:
    off = comparisons[comparisons["is_off"]].sort_values("z", key=abs, ascending=False)
    for statistic, rows in off.groupby("statistic", sort=False):
        worst: Any = next(rows.itertuples())
        names = rows["quantity"].unique()
        figure = "it"
        if statistic == "distribution":
            figure = f"P({worst.quantity} <= {worst.at:.3g})"
        elif len(names) > 1:
            figure = f"that of {worst.quantity}"
        yield (
            f"The {statistic} is off for {listed(names, 3)}: {figure} is too "
            f"{'high' if worst.z > 0 else 'low'} by {abs(worst.sampled - worst.exact):.2g}, at "
            f"{worst.sampled:.4g} against an exact {worst.exact:.4g} ({abs(worst.z):.1f} standard "
            "errors)."
        )


def _not_compared(
    quantities: xr.Dataset, exact: Exact, sampled: Mapping[str, Sampled], table: pd.DataFrame
) -> Iterator[str]:
    def unmatched(dataset: xr.Dataset) -> list[str]:
        names: list[str] = []
        for variable in dataset:
            elements = labels.names(dataset[[variable]])
            missing = [name for name in elements if name not in sampled]
            names += [str(variable)] if len(missing) == len(elements) else missing
        return names

    is_uncertain = np.array([not draws.is_certain for draws in sampled.values()], bool)
    moments_only = [
        name for name in exact.mean if name in quantities and name not in exact.distributions
    ]
    has_no_steps = table["z_distribution"].isna() & is_uncertain
    known = labels.names(exact.mean[list(exact.distributions)])
    reasons = {
        "{}, for want of an exact value": unmatched(quantities),
        "{}, for want of draws": unmatched(exact.mean),
        "the sd of {}, which rests on too few draws": table.index[
            table["z_sd"].isna() & is_uncertain
        ],
        "the distribution of {}, for too few draws": known.intersection(table.index[has_no_steps]),
        "more than the mean and sd of {}, which is all that the oracle gives": moments_only,
    }
    return (reason.format(listed(names)) for reason, names in reasons.items() if len(names))
