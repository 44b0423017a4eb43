"""How each result is shown: as text for a person, or as JSON."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import pandas as pd

from zoo import registry
from zoo.api.checking import Check, Run
from zoo.checks.calibration import FALSE_ALARM_RATE, Calibration
from zoo.checks.diagnostics import Diagnosis, Part
from zoo.cli.printing import as_json, by_row, say, table, with_legible_text
from zoo.contract import Model
from zoo.findings import Evidence, Table
from zoo.options import flag
from zoo.results.answer import ExactAnswer
from zoo.results.fit import Fit
from zoo.results.formatting import HEADINGS, cell, evidence_lines

_QUANTITIES_SHOWN = 24
_AGREES = {True: "yes", False: "no", None: "too few"}
_CHECK_OUTCOMES = {
    True: ("Every sampler agrees with the exact answer.", "bold green"),
    False: ("NOT every sampler agrees with the exact answer.", "bold red"),
    None: ("Nothing is seen to be wrong, but there are too few draws to tell.", "bold yellow"),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class View:
    """Prints a result, with a method for each command."""

    json: bool
    all_rows: bool = False

    def fit(self, fit: Fit) -> None:
        if self.json:
            as_json(
                _about(fit)
                | {"quantities": by_row(fit.summary()), "log_evidence": fit.log_evidence}
                | {table.key: table.frame for table in fit.tables}
            )
            return
        _heading(fit)
        self._tables(fit.all_tables())
        _evidence(fit.log_evidence)

    def diagnosis(self, fit: Fit) -> None:
        quantities = fit.diagnose().table
        if self.json:
            as_json(_about(fit) | {"quantities": by_row(quantities)})
            return
        _heading(fit)
        ranked = quantities.assign(fine=quantities["status"] != "failed")
        worst = ranked.sort_values(["fine", "reported", "ess"], ascending=[True, False, True])
        columns = ["mcse", "ess", "ess_tail", "r_hat", "status", "reported"]
        shown = worst[columns].rename(columns=HEADINGS)
        table(shown, "Diagnostics, worst first", rows=self._rows(_QUANTITIES_SHOWN))

    def exact(self, answer: ExactAnswer) -> None:
        exact = answer.exact
        name = answer.model.info.name
        if self.json:
            as_json(
                {"model": name, "data": _data(answer.data), "method": exact.method}
                | {"error": exact.error, "quantities": by_row(answer.summary())}
                | {"log_evidence": exact.evidence}
                | {table.key: table.frame for table in exact.tables}
            )
            return
        say(name, "bold")
        say(answer.data.describe())
        self._tables([answer.summary_table()])
        _evidence(exact.evidence)
        self._tables(exact.tables)

    def check(self, check: Check) -> None:
        runs = [
            {"model": model, "case": case, "sampler": sampler, "agrees": agreement.agrees}
            | {"largest_gap": agreement.largest_gap, "allowed": agreement.threshold}
            | {"ess": agreement.table["ess"].min(skipna=False), "problems": agreement.problems}
            | {"more_draws": agreement.more_draws, "detectable": agreement.detectable}
            | {"compared": agreement.compared, "not_compared": agreement.not_compared}
            | {"quantities": by_row(agreement.table)}
            for model, case, sampler, agreement in check.runs
        ]
        if self.json:
            as_json({"agrees": check.agrees, "seed": check.seed, "runs": runs})
            return
        columns = ["model", "case", "sampler", "agrees", "largest_gap", "allowed", "ess"]
        overview = pd.DataFrame(runs)[columns].round(1)
        overview = overview.astype({"largest_gap": str, "allowed": str})
        overview["agrees"] = [_AGREES[run.agreement.agrees] for run in check.runs]
        table(
            overview.rename(columns=HEADINGS | {"largest_gap": "gap"}),
            note="The gap is the largest between a sampled and an exact figure, in standard "
            f"errors. Seed {check.seed}.",
        )
        one_problem = len({(run.model, run.case) for run in check.runs}) == 1
        for run in check.runs:
            if one_problem or self.all_rows or not run.agreement.agrees:
                self._run(run)
        if not (one_problem or self.all_rows):
            say("\n--all says what each run compared, and what errors it could have seen.")
        say()
        say(*_CHECK_OUTCOMES[check.agrees])

    def _run(self, run: Run) -> None:
        quantities = run.agreement.table.rename(columns={"ess": "ESS", "z_distribution": "z_dist"})
        if len(quantities):
            worst = quantities.filter(like="z_").abs().max(axis=1).to_numpy()
            title = f"{run.title}: largest gaps first"
            table(quantities.iloc[(-worst).argsort()], title, rows=self._rows(8))
        for line in run.agreement.problems + run.agreement.notes:
            say(f"- {line}")

    def calibration(self, result: Calibration) -> None:
        name = result.model.info.name
        settings = result.settings
        if self.json:
            as_json(
                {"model": name, "sampler": result.sampler, "seed": settings.seed}
                | {"agrees": result.agrees}
                | {"calibrated": result.calibrated, "false_alarm_rate": FALSE_ALARM_RATE}
                | {"problems": result.problems, "design": result.design.describe()}
                | {"replicates": len(result.ranks), "unmixed": result.unmixed}
                | {"quantities": by_row(result.table), "ranks": result.ranks.to_dict("list")}
            )
            return
        say(f"{name}, seed {settings.seed}", "bold")
        say(f"Each data set is shaped like this: {result.design.describe()}\n")
        say(result.headline, "bold green" if result.calibrated else "bold red")
        for problem in result.problems:
            say(f"- {problem}")
        note = "The truth's rank among the draws should be uniform, with a mean near 0.5."
        if "joint_z" in result.table:
            note += " The joint z is Geweke's z-score, which should be near 0."
        table(result.table, "Calibration", note)

    def prediction(self, fit: Fit, predicted: pd.DataFrame) -> None:
        diagnosis = fit.diagnose()
        if self.json:
            about = {"model": fit.model.info.name, **_outcomes(diagnosis)}
            as_json(about | predicted.attrs | {"predictions": predicted})
            return
        if not diagnosis.reportable:
            _lead(diagnosis.lead())
        figures = dict(predicted.attrs)
        table(predicted, note=figures.pop("note", ""), rows=self._rows(40))
        for name, value in figures.items():
            title = name.replace("_", " ").capitalize()
            if isinstance(value, dict):
                table(pd.DataFrame(value).T.rename_axis("name"), title)
            else:
                say(f"{title}: {cell(value)}")

    def comparison(self, model: Model[Any], scores: pd.DataFrame) -> None:
        if self.json:
            about = {"model": model.info.name, "option": scores.index.name}
            as_json(about | scores.attrs | {"scores": scores.rename_axis("setting")})
            return
        note = f"By {'; '.join(scores['method'].unique())}."
        if "probability" in scores:
            note += " Probabilities take the settings to be equally likely beforehand."
        note += " Differences are from the best; on held-out data their errors are paired."
        headings = {"value": scores.attrs["measure"], "difference_se": "its se"}
        shown = scores.drop(columns="method").rename(columns=headings)
        if "recommended" in scores:  # its further figures follow `best`, and need their own table
            figures = shown.columns[list(shown).index("best") + 1 : -1]
            table(shown[figures])
            say()
            shown = shown.drop(columns=figures)
        table(shown)
        say(note, "dim")
        best = scores["best"].idxmax()
        others = scores[~scores["best"]]
        if "recommended" in scores:
            _recommendation(scores)
            return
        say(f"\nThe best is {scores.index.name} {best}.", "bold")
        close = others.index[others["difference"].abs() < 2 * others["difference_se"]]
        if len(close):
            say(f"These are within two standard errors of it: {', '.join(close)}.")
        if edge := scores.attrs["edge"]:
            say(f"That is the {edge} value tried, so a better one may lie beyond it.")

    def model(self, model: Model[Any], graph: str) -> None:
        info = model.info
        defaults = registry.get(info.name).options()
        options = [
            {"flag": flag(name), "default": defaults[name], "help": field.metadata["help"]}
            for name, field in model.option_fields().items()
            if field.metadata
        ]
        oracle = model.oracle.description if model.oracle else "There is none."
        if self.json:
            as_json(
                dataclasses.asdict(info)
                | {
                    "oracle": oracle,
                    "samplers": model.samplers(),
                    "options": options,
                    "graph": graph,
                }
            )
            return
        say(f"{info.name}: {info.summary}", "bold")
        say(f"\n{info.story}")
        shown = pd.DataFrame(options)
        shown["default"] = [
            ",".join(map(str, default)) if isinstance(default, list) else cell(default)
            for default in (option["default"] for option in options)
        ]
        table(shown, "Options")
        sections = {
            "Samplers": ", ".join(model.samplers()) + " (the first is the default)",
            "Exact answer": oracle,
            f"Model graph, on the data set {info.default_data}": graph,
            "References": "\n".join(info.references),
        }
        for title, text in sections.items():
            if text:
                say(f"\n{title}", "bold")
                say(text)

    def listing(self, rows: list[dict[str, Any]], columns: list[str]) -> None:
        if self.json:
            as_json(rows)
        else:
            frame = pd.DataFrame(with_legible_text(rows), columns=columns)
            table(frame.map(lambda value: ", ".join(value) if isinstance(value, tuple) else value))

    def _rows(self, most: int) -> int | None:
        return None if self.all_rows else most

    def _tables(self, tables: Iterable[Table]) -> None:
        for finding in tables:
            if finding.rows_shown or self.all_rows:
                table(finding.frame, finding.title, finding.note, self._rows(finding.rows_shown))


def _recommendation(scores: pd.DataFrame) -> None:
    about = scores.attrs
    setting = f"{scores.index.name} {about['recommended']}"
    say(f"\nRecommended: {setting}, which {about['rule']}.", "bold")
    if edge := about["recommended_edge"]:
        say(f"That is the {edge} value tried, so a better one may lie beyond it.")
    if (best := scores["best"].idxmax()) != about["recommended"]:
        say(f"By {about['measure']} alone, the best is {best}.")


def _data(data: Any) -> dict[str, Any]:
    return {"description": data.describe(), "notes": data.notes}


def _outcomes(diagnosis: Diagnosis) -> dict[str, bool | None]:
    names = "reportable", "converged", "prior_ok", "fit_ok"
    return {name: getattr(diagnosis, name) for name in names}


def _about(fit: Fit) -> dict[str, Any]:
    diagnosis = fit.diagnose()
    return {
        "model": fit.model.info.name,
        "options": fit.model.options_to_share(),
        "data": _data(fit.data),
        **fit.settings.options(),
        **_outcomes(diagnosis),
        "verdict": diagnosis.headline,
        "obstacles": diagnosis.lead().details,
        "answer": diagnosis.answer,
        **fit.summarised.facts(),
        "divergences": diagnosis.divergences,
        "problems": diagnosis.problems,
        "notes": diagnosis.notes,
        "prior_notes": diagnosis.messages("prior"),
        "fit_notes": diagnosis.messages("fit"),
    }


def _heading(fit: Fit) -> None:
    diagnosis = fit.diagnose()
    _lead(diagnosis.lead())
    if diagnosis.answer:
        say(f"\n{diagnosis.answer}", "bold")
    say(f"\n{fit.title}")
    say(fit.data.describe())
    for part in diagnosis.parts():
        say("\n".join(part.lines()), "dim")


def _lead(lead: Part) -> None:
    headline, *obstacles = lead.lines()
    say(headline, {True: "bold green", False: "bold red", None: "bold"}[lead.outcome])
    for line in obstacles:
        say(line)


def _evidence(evidence: Evidence | None) -> None:
    if evidence:
        figure, meaning = evidence_lines(evidence)
        say(f"\n{figure}", "bold")
        say(meaning, "dim")
