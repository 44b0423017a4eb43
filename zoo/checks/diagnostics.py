"""The verdict: can the answer be reported? Below that are the sampler, the prior and the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from zoo.findings import Concern

_REASONS = {
    "sampler": "the sampler has not settled on it",
    "prior": "the prior holds it back against the data",
    "fit": "the model misses something in the data that bears on it",
}
_HEADLINES = {
    "prior": {
        True: "The prior does not fight the data.",
        False: "The prior fights the data.",
        None: "The prior was not judged.",
    },
    "fit": {
        True: "The model describes the data well enough, as far as was checked.",
        False: "The model does not describe the data.",
        None: "The model's fit to the data was not judged.",
    },
}


class Part(NamedTuple):
    """The verdict on one question. `outcome` is None if it was not judged."""

    outcome: bool | None
    headline: str
    details: list[str]

    def lines(self) -> list[str]:
        """Return it as plain text."""
        return [self.headline, *(f"- {detail}" for detail in self.details)]


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """The verdict on a fit. Printing it gives the whole, in words.

    Attributes
    ----------
    table
        Each quantity's mean, sd, central 95% interval, diagnostics and status, and whether it is
        `reported`: whether the answer rests on it.
    divergences
        In how many draws NUTS diverged.
    concerns
        All that the model and the checks raised.
    answer
        The answer to the model's question.
    """

    table: pd.DataFrame
    divergences: int
    concerns: Sequence[Concern]
    answer: str = ""

    @property
    def reportable(self) -> bool | None:
        """Whether the answer can be reported as it stands; None if that cannot be told."""
        bearings = {concern.bears_on_answer for concern in self._obstacles}
        if True in bearings:
            return False
        return None if bearings else True

    @property
    def converged(self) -> bool:
        """Whether the chains agree on every quantity, reported or not, and have enough draws."""
        return not self.problems

    @property
    def prior_ok(self) -> bool | None:
        """False if the prior holds the answer back, and None if that was not judged."""
        return self._is_ok("prior")

    @property
    def fit_ok(self) -> bool | None:
        """False if a misfit bears on the answer, and None if that was not judged."""
        return self._is_ok("fit")

    @property
    def problems(self) -> list[str]:
        """What is wrong with the sampler."""
        return [concern.message for concern in self._on("sampler") if concern.fails]

    @property
    def notes(self) -> list[str]:
        """What else is worth knowing of the sampler."""
        return [concern.message for concern in self._on("sampler") if not concern.fails]

    def messages(self, question: str) -> list[str]:
        """Return all that is said of "sampler", "prior" or "fit", the failures first."""
        failures_first = sorted(self._on(question), key=lambda concern: not concern.fails)
        return [concern.message for concern in failures_first if concern.message]

    @property
    def needs_more_draws(self) -> bool:
        """Whether a longer run could make the answer reportable."""
        would_help = {concern.longer_helps for concern in self._obstacles}
        return True in would_help and False not in would_help

    def _on(self, question: str) -> list[Concern]:
        return [concern for concern in self.concerns if concern.question == question]

    def _is_ok(self, question: str) -> bool | None:
        failures = [concern.fails for concern in self._on(question)]
        return not any(failures) if failures else None

    @property
    def _obstacles(self) -> list[Concern]:
        failures = [concern for concern in self.concerns if concern.fails]
        return [concern for concern in failures if concern.bears_on_answer is not False]

    @property
    def headline(self) -> str:
        """Whether the answer can be reported, in a sentence."""
        if self.reportable:
            return "Reportable: this answer can be used as it stands."
        if self.reportable is None:
            return "This run cannot show whether its answer is reportable."
        reasons = dict.fromkeys(
            concern.reason or _REASONS[concern.question]
            for concern in self._obstacles
            if concern.bears_on_answer
        )
        return f"This answer is not reportable: {', and '.join(reasons)}."

    def lead(self) -> Part:
        """Return what comes before the answer: the headline, and whatever stands in its way."""
        return Part(self.reportable, self.headline, [each.message for each in self._obstacles])

    def parts(self) -> list[Part]:
        """Return the details on the sampler, the prior and the model, less what `lead` has said."""
        outcomes = {"sampler": self.converged, "prior": self.prior_ok, "fit": self.fit_ok}
        said = self.lead().details
        return [
            Part(
                outcome,
                _HEADLINES[question][outcome] if question in _HEADLINES else self._on_convergence(),
                [message for message in self.messages(question) if message not in said],
            )
            for question, outcome in outcomes.items()
        ]

    def _on_convergence(self) -> str:
        judged = self.table[self.table["status"] == "ok"]
        opening = "Converged"
        if not self.converged:
            if any(concern.question == "sampler" for concern in self._obstacles):
                return "Not converged."
            judged = judged[judged["reported"]]
            opening = "Converged on what is reported"
        if judged.empty and self.converged:
            return "Nothing varies, so there is no convergence to judge."
        if judged.empty:
            return "Not converged as a whole, which the answer does not need."
        return (
            f"{opening}: R-hat at most {judged['r_hat'].max():.3f}, bulk ESS at least "
            f"{int(judged['ess'].min()):,}, tail ESS at least {int(judged['ess_tail'].min()):,}."
        )

    def __repr__(self) -> str:
        details = [line for part in self.parts() for line in part.lines()]
        paragraphs = "\n".join(self.lead().lines()), self.answer, "\n".join(details)
        return "\n\n".join(filter(None, paragraphs))
