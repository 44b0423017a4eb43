"""The candidates' scores, set out as tables."""

import numpy as np
import pandas as pd

from zoo.families.grammars.comparison.scores import evidence_of, last_level, ties
from zoo.findings import Evidence, Table


def score_tables(frame: pd.DataFrame) -> list[Table]:
    """Return `candidates` and `likelihoods`, and with several levels `by_level` and `levels`.

    The frame is what `scores.as_frame` returns.
    """
    tables = [_candidates(frame), _likelihoods(frame)]
    if frame["types"].nunique() > 1:
        tables += [_by_level(frame), _levels(frame)]
    return tables


def _evidences(rows: pd.DataFrame) -> list[Evidence]:
    return [evidence_of(row) for _, row in rows.iterrows()]


def _candidates(frame: pd.DataFrame) -> Table:
    last = last_level(frame)
    rows = last[["type", "notation", "log_prior"]].assign(
        log_evidence=_evidences(last), probability=last["probability"]
    )
    note = "Evidence with no error is exact; otherwise it is estimated, with its standard error."
    return Table("candidates", "Candidates, best first", rows, " ".join([note, *ties(frame)]))


def _likelihoods(frame: pd.DataFrame) -> Table:
    last = last_level(frame)
    headings = {
        "rules": "rules",
        "fitted": "fitted_log_likelihood",
        "given": "at_own_weights",
        "bound": "evidence_lower_bound",
    }
    rows = last[list(headings)].rename(columns=headings)
    rows["bridge_sampling"] = [
        None if np.isnan(value) else Evidence(value, se, "bridge sampling", "the sentences")
        for value, se in zip(last["check"], last["check_se"], strict=True)
    ]
    note = (
        "The fitted likelihood is at the best rule probabilities found. The variational "
        "bound and bridge sampling check the estimated evidence."
    )
    return Table("likelihoods", "Fit and cross-checks", rows.dropna(axis=1, how="all"), note)


def _by_level(frame: pd.DataFrame) -> Table:
    ranked = last_level(frame).index
    only_at_smaller_levels = sorted(set(frame["name"]) - set(ranked))
    rows = frame.pivot(index="name", columns="types", values="posterior")
    return Table(
        "by_level",
        "Log prior plus log evidence, by number of sentence types",
        rows.reindex([*ranked, *only_at_smaller_levels]).rename(columns=str),
        f"The largest standard error is {frame['se'].max():.2g}.",
    )


def _levels(frame: pd.DataFrame) -> Table:
    rows = frame.set_index("types")[["name", "type", "notation", "log_prior", "fitted"]]
    rows = rows.assign(log_evidence=_evidences(frame), probability=frame["probability"].values)
    return Table("levels", "Every level", rows, rows_shown=0)
