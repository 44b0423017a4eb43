"""Which type wins, and whether its lead is beyond what the search and the estimates leave open."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from zoo.families.grammars.corpus import Attempt
from zoo.findings import Table

_BEST_RESTARTS = 4
_LEAST_LEAD = 3.0  # nats, which is odds of 20 to 1
_FEATURES = {"phrases": "notation", "centre-embedding": "type"}
"""For each feature, the column of the scores in which a grammar that has it is context-free."""
_SENTENCES = {
    "phrases": {
        "yes": "Phrases pay",
        "no": "Phrases do not pay",
        "undecided": "Whether phrases pay is open",
    },
    "centre-embedding": {
        "yes": "Centre-embedding pays",
        "no": "Centre-embedding does not pay",
        "undecided": "Whether centre-embedding pays is open",
    },
}


class Side(NamedTuple):
    """The best of some candidates.

    Attributes
    ----------
    name, posterior, se
        Its name, its log prior plus log evidence, and the standard error of that.
    spread
        The range of the best few restarts' scores: 0 with no search, and NaN with one restart.
    """

    name: str
    posterior: float
    se: float
    spread: float


class Contest(NamedTuple):
    """One side against another."""

    first: Side
    second: Side

    @property
    def lead(self) -> float:
        """How many nats the first is ahead."""
        return self.first.posterior - self.second.posterior

    @property
    def spread(self) -> float:
        """The wider of the two sides' spreads."""
        return float(np.maximum(self.first.spread, self.second.spread))

    @property
    def decided(self) -> bool:
        """Whether either side leads by more than the search and the estimates could explain."""
        error = 2 * np.hypot(self.first.se, self.second.se)
        return bool(abs(self.lead) > np.maximum(self.spread + error, _LEAST_LEAD))

    @property
    def first_wins(self) -> str:
        """Yes, no or undecided, as the tables write it."""
        if not self.decided:
            return "undecided"
        return "yes" if self.lead > 0 else "no"


class Decision:
    """What can be concluded at one level.

    Parameters
    ----------
    scores
        The level's rows of `scores.as_frame`, the best first.
    attempts
        What the restarts of the search ended with, if there was one.
    tests_embedding
        Whether the candidates can tell centre-embedding apart from phrases.

    Attributes
    ----------
    types
        The best grammar of each type that covers the sentences, the best type first.
    contests
        The best type against each of the others.
    """

    def __init__(
        self, scores: pd.DataFrame, attempts: Sequence[Attempt], *, tests_embedding: bool = True
    ):
        self.features = list(_FEATURES) if tests_embedding else ["phrases"]
        self.scores = scores[np.isfinite(scores["posterior"])]
        self.attempts = pd.DataFrame(list(attempts), columns=Attempt._fields)
        self.attempts = self.attempts.astype({"score": float})
        self.was_searched = len(attempts) > 0
        self.types = {kind: self._side("type", [kind]) for kind in self.scores["type"].unique()}
        sides = list(self.types.values())
        self.contests = [Contest(sides[0], other) for other in sides[1:]]

    def _side(self, column: str, kinds: Sequence[str]) -> Side:
        best = self.scores[self.scores[column].isin(kinds)].iloc[0]
        attempts = self.attempts[self.attempts[column].isin(kinds)]
        # The range of the best few, unlike that of all, narrows as restarts are added.
        ends = attempts.groupby("restart")["score"].max().nlargest(_BEST_RESTARTS)
        if len(ends) == 0:
            spread = 0.0
        elif len(ends) == 1:
            spread = np.nan
        else:
            spread = float(np.ptp(ends))
        return Side(best["name"], best["posterior"], best["se"], spread)

    @property
    def decided(self) -> bool | None:
        """Whether the best type beats every other; None if the candidates are all of one type."""
        return all(contest.decided for contest in self.contests) if self.contests else None

    def is_left_open_by_the_search(self) -> bool:
        """Say whether nothing is decided, and for want of a steadier search rather than of data."""
        contests = [*self.contests, *self.questions().values()]
        if self.decided or any(contest.decided for contest in self.questions().values()):
            return False
        return any(not contest.spread <= _LEAST_LEAD for contest in contests if not contest.decided)

    def questions(self) -> dict[str, Contest]:
        """Return the best grammar with each feature against the best without, if there are both."""
        contests = {}
        for feature in self.features:
            column = _FEATURES[feature]
            kinds = set(self.scores[column])
            others = sorted(kinds - {"context-free"})
            if "context-free" in kinds and others:
                with_feature = self._side(column, ["context-free"])
                contests[feature] = Contest(with_feature, self._side(column, others))
        return contests

    def answer(self) -> str:
        """Return the headline: whether phrases pay, then centre-embedding, then the best type."""
        findings = [self._finding(*question) for question in self.questions().items()]
        return " ".join([*findings, self._best_type()])

    def _finding(self, feature: str, contest: Contest) -> str:
        verdict = _SENTENCES[feature][contest.first_wins]
        if feature != "phrases":  # the sentence on the best type has its figures
            return f"{verdict}."
        side = "ahead of" if contest.lead > 0 else "behind"
        lead = (
            f"the best grammar with them is {abs(contest.lead):,.1f} nats {side} the best without"
        )
        if contest.spread > 0:
            return f"{verdict}: {lead}, and restarts differ by {contest.spread:,.1f}."
        return f"{verdict}: {lead}."

    def _best_type(self) -> str:
        type_of = {side.name: kind for kind, side in self.types.items()}
        if not self.contests:
            [(name, kind)] = type_of.items()
            return f"The best candidate is {name}. None but {kind} grammars cover the sentences."
        undecided = [contest for contest in self.contests if not contest.decided]
        closest = (undecided or self.contests)[0]
        leader = type_of[closest.first.name]
        lead = f"{leader} leads {type_of[closest.second.name]} by {closest.lead:,.1f} nats"
        spread = f"{closest.spread:,.1f}"
        if closest.decided and self.was_searched:
            return f"The best grammar is {leader}: {lead}, and restarts differ by {spread}."
        if closest.decided:
            return f"The best grammar is {leader}: {lead}."
        undecided_lead = f"The best type is undecided: {lead}"
        if np.isnan(closest.spread):
            return f"{undecided_lead}, but one restart cannot show how far the search varies."
        if closest.lead <= closest.spread:
            return (
                f"{undecided_lead}, but restarts of the search differ by {spread}. "
                "Raise --effort or --restarts."
            )
        return f"{undecided_lead}, which is too few to tell."

    def tables(self) -> list[Table]:
        """Return `types`, and `questions` if the candidates can answer any."""
        if self.questions():
            return [self._types_table(), self._questions_table()]
        return [self._types_table()]

    def _types_table(self) -> Table:
        frame = pd.DataFrame(self.types.values(), pd.Index(self.types, name="type"))
        frame = frame.rename(columns={"name": "best", "posterior": "log_posterior"})
        frame["probability"] = self.scores.groupby("type")["probability"].sum()
        note = (
            f"The spread is the range of the best {_BEST_RESTARTS} restarts. The probabilities are "
            "among these candidates, and leave out what the search missed."
        )
        return Table("types", "Types, best first", frame, note if self.was_searched else "")

    def _questions_table(self) -> Table:
        questions = self.questions()
        rows = [
            {
                "with": contest.first.name,
                "without": contest.second.name,
                "gain": contest.lead,
                "spread": contest.spread,
                "pays": contest.first_wins,
            }
            for contest in questions.values()
        ]
        note = (
            "Phrases are the context-free notation, which is the paper's question. Only "
            "centre-embedding takes a language beyond the regular. The gain is in nats."
        )
        frame = pd.DataFrame(rows, pd.Index(questions, name="feature"))
        return Table("questions", "What pays", frame, note)

    def row(self) -> dict[str, object]:
        """Return this level's line in the table of verdicts."""
        closest = self.contests[0] if self.contests else None
        return {
            "type": next(iter(self.types), None),
            "lead": closest.lead if closest else np.nan,
            "spread": closest.spread if closest else np.nan,
            "decided": self.decided,
            **{feature: contest.first_wins for feature, contest in self.questions().items()},
        }
