"""Which type wins, and whether its lead is beyond what the search and the estimates leave open."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from zoo.families.grammars.corpus import Attempt
from zoo.findings import Table

_BEST_RESTARTS = 4
_LEAST_LEAD = 3.0  # nats, which is odds of 20 to 1
_QUESTIONS = {"phrases": "notation", "centre-embedding": "type"}
"""For each, the column in which a grammar that has the feature is context-free."""
_SAID = {
    "phrases": {
        "yes": "Phrases pay.",
        "no": "Phrases do not pay.",
        "undecided": "Whether phrases pay is open.",
    },
    "centre-embedding": {
        "yes": "Centre-embedding pays.",
        "no": "Centre-embedding does not pay.",
        "undecided": "Whether centre-embedding pays is open.",
    },
}


class Side(NamedTuple):
    """The best of some candidates."""

    name: str
    posterior: float
    se: float
    spread: float
    """The range of the best few restarts: 0 with no search, and NaN with one restart."""


class Contest(NamedTuple):
    first: Side
    second: Side

    @property
    def lead(self) -> float:
        return self.first.posterior - self.second.posterior

    @property
    def spread(self) -> float:
        return float(np.maximum(self.first.spread, self.second.spread))

    @property
    def decided(self) -> bool:
        error = 2 * np.hypot(self.first.se, self.second.se)
        return bool(abs(self.lead) > np.maximum(self.spread + error, _LEAST_LEAD))


class Decision:
    """Of one level, from its candidates' scores, the best first, and from its restarts."""

    def __init__(self, scores: pd.DataFrame, attempts: Sequence[Attempt]):
        self.scores = scores[np.isfinite(scores["posterior"])]
        self.attempts = pd.DataFrame(list(attempts), columns=Attempt._fields)
        self.attempts = self.attempts.astype({"score": float})
        self.types = {kind: self._side("type", [kind]) for kind in self.scores["type"].unique()}
        sides = list(self.types.values())
        self.contests = [Contest(sides[0], other) for other in sides[1:]]

    def _side(self, column: str, values: Sequence[str]) -> Side:
        best = self.scores[self.scores[column].isin(values)].iloc[0]
        own = self.attempts[self.attempts[column].isin(values)]
        # The range of the best few, unlike that of all, narrows as restarts are added.
        ends = own.groupby("restart")["score"].max().nlargest(_BEST_RESTARTS)
        spread = np.nan if len(ends) == 1 else float(np.ptp(ends)) if len(ends) else 0.0
        return Side(best["name"], best["posterior"], best["se"], spread)

    @property
    def decided(self) -> bool | None:
        """None if the candidates are all of one type."""
        return all(contest.decided for contest in self.contests) if self.contests else None

    def questions(self) -> dict[str, Contest]:
        """Return the best grammar with each feature against the best without, if there are both."""
        found = {}
        for question, column in _QUESTIONS.items():
            present = set(self.scores[column])
            if "context-free" in present and (others := sorted(present - {"context-free"})):
                sides = self._side(column, ["context-free"]), self._side(column, others)
                found[question] = Contest(*sides)
        return found

    def answer(self) -> str:
        """Return the headline."""
        kinds = {side.name: kind for kind, side in self.types.items()}
        if not self.contests:
            [(name, kind)] = kinds.items()
            return f"The best candidate is {name}. None but {kind} grammars cover the sentences."
        close = next((each for each in self.contests if not each.decided), self.contests[0])
        first, second = kinds[close.first.name], kinds[close.second.name]
        lead = f"{first} leads {second} by {close.lead:,.1f} nats"
        if close.decided:
            text = f"The best grammar is {first}: {lead}"
            text += f", and restarts differ by {close.spread:,.1f}." if len(self.attempts) else "."
        elif np.isnan(close.spread):
            text = f"Undecided: {lead}, but one restart cannot show how far the search varies."
        elif close.lead <= close.spread:
            text = (
                f"Undecided: {lead}, but restarts of the search differ by {close.spread:,.1f}. "
                "Raise --effort or --restarts."
            )
        else:
            text = f"Undecided: {lead}, which is too few to tell."
        asked = [_SAID[name][_pays(each)] for name, each in self.questions().items()]
        return " ".join([text, *asked])

    def tables(self) -> list[Table]:
        types = pd.DataFrame(self.types.values(), pd.Index(self.types, name="type"))
        types = types.rename(columns={"name": "best", "posterior": "log_posterior"})
        types["probability"] = self.scores.groupby("type")["probability"].sum()
        note = (
            f"The spread is the range of the best {_BEST_RESTARTS} restarts. The probabilities are "
            "among these candidates, and leave out what the search missed."
        )
        rows = {
            question: (each.first.name, each.second.name, each.lead, each.spread, _pays(each))
            for question, each in self.questions().items()
        }
        columns = ["with", "without", "gain", "spread", "pays"]
        questions = pd.DataFrame(rows.values(), pd.Index(rows, name="feature"), columns)
        meaning = (
            "Phrases are the context-free notation, which is the paper's question. Only "
            "centre-embedding takes a language beyond the regular. The gain is in nats."
        )
        return [
            Table("types", "Types, best first", types, note * bool(len(self.attempts))),
            *[Table("questions", "What pays", questions, meaning)] * bool(rows),
        ]

    def row(self) -> dict[str, object]:
        """Return this level's line in the table of verdicts."""
        close = self.contests[0] if self.contests else None
        return {
            "type": next(iter(self.types), None),
            "lead": close.lead if close else np.nan,
            "spread": close.spread if close else np.nan,
            "decided": self.decided,
            **{question: _pays(each) for question, each in self.questions().items()},
        }


def _pays(contest: Contest) -> str:
    return "undecided" if not contest.decided else "yes" if contest.lead > 0 else "no"
