"""When a lead decides the type, and when a doubtful estimate fails the verdict."""

import numpy as np
import pandas as pd
import pytest

from zoo.families.grammars.comparison import estimates
from zoo.families.grammars.comparison.decision import Decision
from zoo.families.grammars.corpus import Attempt


@pytest.mark.parametrize(
    ("lead", "winners", "losers", "decided"),
    [
        (50, [0, -10], [-50, -60], True),
        (50, [0, -10], [-50, -110], False),
        (50, [0, -60], [-50, -60], False),
        (50, [0, 0, -1, -2, -90], [-50] * 5, True),
        (2, [0, 0], [-2, -2], False),
        (50, [], [], True),
    ],
)
def test_a_lead_within_the_spread_of_restarts_decides_nothing(lead, winners, losers, decided):
    kinds = ["context-free", "regular"]
    scores = pd.DataFrame({"name": kinds, "type": kinds, "notation": kinds, "se": 0.0})
    attempts = [
        Attempt(at, kind, kind, score)
        for kind, ends in zip(kinds, (winners, losers), strict=True)
        for at, score in enumerate(ends)
    ]
    decision = Decision(scores.assign(posterior=[0.0, -lead]), attempts)
    assert decision.decided is decided
    assert ("The best type is undecided" in decision.answer()) is not decided


def test_the_headline_leads_with_phrases_though_the_type_is_open():
    columns = {
        "name": ["shallow", "embedding", "automaton"],
        "type": ["regular", "context-free", "regular"],
        "notation": ["context-free", "context-free", "regular"],
        "posterior": [0.0, -1.0, -49.0],
    }
    decision = Decision(pd.DataFrame(columns).assign(se=0.0), [])
    first, second, _ = decision.answer().split(". ")
    assert first.startswith("Phrases pay") and "49.0 nats ahead" in first
    assert second == "Whether centre-embedding pays is open"
    assert decision.decided is False


@pytest.mark.parametrize(
    ("behind", "searched", "fails"), [(10, True, True), (400, True, False), (400, False, True)]
)
def test_a_doubtful_evidence_fails_unless_a_search_left_it_far_behind(behind, searched, fails):
    logs = np.array([0.0, -behind])
    columns = {
        "evidence": logs,
        "posterior": logs,
        "bound": logs - 9,
        "check": np.add(logs, [0, 6]),
    }
    frame = pd.DataFrame(columns).assign(
        name=["a", "b"], types=9, log_prior=0, se=0.2, check_se=0.2
    )
    [concern] = estimates.concerns(frame, effort=1, searched=searched)
    assert "Bridge sampling finds more evidence for b" in concern.message and concern.fails is fails
