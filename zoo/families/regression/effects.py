"""Draws of a regression as answers: effects, expected shares, and which terms matter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.special import expit, ndtri, softmax, stdtrit

from zoo.errors import listed
from zoo.findings import Table
from zoo.numerics.draws import evenly_spaced
from zoo.readers.covariates.design import Change, Design, Scenario, set_to

MATTERS = np.log(10)
"""The log Bayes factor from which a term is said to matter, or by its negative not to."""
_DRAWS, _VALUES_AT_ONCE = 800, 2_000_000
_CELLS_OF_AN_EFFECT, _CELLS_OF_A_SHARE, _LEAST_ROWS = 10_000, 1500, 30
_POINTS, _MAX_LINES = 21, 6


@dataclass(frozen=True, eq=False)
class Effects:
    """Expected shares are softmax(intercepts + x @ coefficients), for categories or for topics."""

    design: Design
    intercepts: np.ndarray
    """By chain, draw and category."""
    coefficients: np.ndarray
    """By chain, draw, column and category."""
    labels: pd.Index
    """The categories or the topics, under that name."""
    mixings: Sequence[sparse.csr_array] = ()
    """For chains that may be in different modes, what takes each one's shares to common labels."""

    @cached_property
    def _some(self) -> tuple[np.ndarray, np.ndarray]:
        chains, draws = self.intercepts.shape[:2]
        some = evenly_spaced(draws, -(-_DRAWS // chains))
        return self.intercepts[:, some], self.coefficients[:, some]

    def _shares(self, matrix: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield runs of rows, with their shares by chain, draw, row and category."""
        intercepts, coefficients = self._some
        at_once = max(1, _VALUES_AT_ONCE // intercepts.size)
        for start in range(0, len(matrix), at_once):
            rows = slice(start, start + at_once)
            yield rows, softmax(intercepts[:, :, None] + matrix[rows] @ coefficients, axis=-1)

    def _summed(self, scenario: Scenario) -> np.ndarray:
        parts = (scenario.weights[rows] @ shares for rows, shares in self._shares(scenario.matrix))
        return self._relabelled(sum(parts, np.zeros(1)))

    def _relabelled(self, shares: np.ndarray) -> np.ndarray:
        if not self.mixings:
            return shares
        chains = zip(shares.reshape(len(shares), -1, shares.shape[-1]), self.mixings, strict=True)
        return np.reshape([own @ mixing for own, mixing in chains], shares.shape)

    def _rows(self, cells: int) -> int:
        return max(_LEAST_ROWS, cells // len(self.labels))

    def estimates(self, draws: np.ndarray) -> dict[str, np.ndarray]:
        """Return the mean and the central 95% interval over the first two axes."""
        mean, bounds = draws.mean(axis=(0, 1)), np.quantile(draws, [0.025, 0.975], axis=(0, 1))
        if self.mixings and (chains := len(draws)) > 1:  # their part is widened as in Student's t
            more = (stdtrit(chains - 1, 0.975) / ndtri(0.975)) ** 2 * chains / (chains - 1) - 1
            share = draws.mean(axis=1).var(axis=0) / np.maximum(draws.var(axis=(0, 1)), 1e-300)
            bounds = mean + (bounds - mean) * np.sqrt(1 + more * share)
        return {"mean": mean, "lower": bounds[0], "upper": bounds[1]}

    def _frame(self, draws: np.ndarray, **keys: object) -> pd.DataFrame:
        return pd.DataFrame(keys | {self.labels.name: self.labels} | self.estimates(draws))

    def _ranked(self, draws: Iterator[tuple[str, np.ndarray]]) -> pd.DataFrame:
        frame = pd.concat([self._frame(each, term=name) for name, each in draws], ignore_index=True)
        clarity = (frame["mean"] / (frame["upper"] - frame["lower"])).abs().fillna(0)
        return frame.iloc[np.argsort(-clarity.round(9), kind="stable")].set_index("term")

    def on_log_shares(self) -> pd.DataFrame:
        """Return the effects on each log share, less their mean; the clearest come first."""
        contrasts = self.design.linear_contrasts.items()
        return self._ranked((name, each @ self.coefficients) for name, each in contrasts)

    def on_shares(self) -> pd.DataFrame:
        """Return the effects on each share, averaged over the data; the clearest come first."""
        contrasts = self.design.contrasts(self._rows(_CELLS_OF_AN_EFFECT))
        return self._ranked((name, self._summed(each)) for name, each in contrasts)

    def _settings(self) -> Iterator[tuple[dict[str, object], dict[int, Change]]]:
        """Yield each level, and points along each number for each level of the first category."""
        variables, values = self.design.variables, self.design.distinct
        by = next((at for at, v in enumerate(variables) if 0 < len(v.levels) <= _MAX_LINES), None)
        for at, variable in enumerate(variables):
            name = variable.factor.column
            for place, level in enumerate(variable.levels):
                yield {"covariate": name, "level": level, "value": np.nan}, {at: set_to(place)}
            if variable.levels or name in [each.factor.column for each in variables[:at]]:
                continue
            twins = [n for n, v in enumerate(variables) if v.factor.column == name and not v.levels]
            for place, level in enumerate([""] if by is None else variables[by].levels):
                own = values if by is None else values[values[:, by] == place]
                seen = np.unique(variable.natural(own[:, at]))
                for point in seen if len(seen) <= 2 else np.linspace(seen[0], seen[-1], _POINTS):
                    changes = {n: set_to(variables[n].transformed(point)) for n in twins}
                    changes |= {} if by is None else {by: set_to(place)}
                    yield {"covariate": name, "level": level, "value": point}, changes

    @cached_property
    def expected_shares(self) -> pd.DataFrame:
        most = self._rows(_CELLS_OF_A_SHARE)
        parts = [
            self._frame(self._summed(self.design.scenario(changes, most)), **keys)
            for keys, changes in self._settings()
        ]
        return _as_shares(pd.concat(parts).set_index("covariate"))

    def shares_table(self, shares: pd.DataFrame) -> Table:
        note = (
            "Estimated means and 95% intervals, were every row at that level or value, with its "
            "other covariates as they are."
        )
        return Table("expected_shares", "Expected shares", shares, note, rows_shown=0)

    def predicted(self, values: np.ndarray, rows: Sequence[str], name: str) -> pd.DataFrame:
        """Return the expected shares of new rows, given the values of their covariates."""
        runs = self._shares(self.design.matrix_at(values))
        parts = [self.estimates(self._relabelled(shares)) for _, shares in runs]
        columns = {key: np.concatenate([part[key] for part in parts]).ravel() for key in parts[0]}
        index = pd.MultiIndex.from_product([rows, self.labels], names=[name, self.labels.name])
        frame = _as_shares(pd.DataFrame(columns, index))
        frame.attrs["note"] = (
            f"The estimated share that is expected of each {self.labels.name} with these "
            f"covariates, and its 95% interval. One {name} varies around it."
        )
        return frame


def _as_shares(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(lower=frame["lower"].clip(0), upper=frame["upper"].clip(upper=1))


def terms_table(idata: xr.DataTree) -> Table:
    """Return each term's scale, and the evidence that it matters at all."""
    scales = idata["posterior"].dataset["effect_scale"]
    frame = scales.median(("chain", "draw")).to_pandas().to_frame("scale")
    note = "The scale is the typical size of a term's effects on the log of a share. "
    if "term_evidence" not in idata:
        note += "Under these hyperpriors there is no Bayes factor."
    else:
        evidence = idata["term_evidence"].dataset
        value, se, best = (
            evidence[n].values for n in ("log_bayes_factor", "se", "log_best_factor")
        )
        is_absent = (value + 2 * se < -MATTERS) & (best < MATTERS)
        found = np.select([value - 2 * se > MATTERS, is_absent], ["yes", "no"], "unclear")
        frame = frame.assign(log_bayes_factor=value, se=se, probability=expit(value), matters=found)
        note += (
            "The Bayes factor is against the same model without the term, estimated by path "
            "sampling; the probability is from even odds. Yes and no need a factor of 10, beyond "
            "twice the error, and no needs smaller effects not to be favoured by as much."
        )
    return Table("terms", "Does each term matter?", frame, note, rows_shown=30)


def verdict_on_terms(terms: pd.DataFrame) -> str:
    """Return sentences on which terms matter."""
    phrases = {
        "yes": "The shares change with {}.",
        "no": "The data favour no effect of {}.",
        "unclear": "The data do not settle whether {} has an effect.",
    }
    found = terms.get("matters", pd.Series(dtype=str))
    named = {key: found.index[found == key] for key in phrases}
    return " ".join(text.format(listed(named[k])) for k, text in phrases.items() if len(named[k]))
