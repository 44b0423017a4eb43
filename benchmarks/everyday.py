"""Everyday jobs as whole processes with warm caches, in multiples of importing PyMC and ArviZ.

Name the jobs to run, or none for all. Each that has a size is run at ten times that size too.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from measure import IMPORT, ZOO, Measured, real_data, run, warm
from recovery_words import planted

MOST_GROWTH = 12


def groups(path: Path, size: int, categories: int = 10) -> Path:
    rng = np.random.default_rng(1)
    theta = rng.dirichlet(5 * rng.dirichlet(np.full(categories, 3)), size)
    table = pd.DataFrame(rng.multinomial(rng.integers(5, 100, size), theta)).add_prefix("c")
    table.add_prefix("g", axis=0).rename_axis("group").to_csv(path := path.with_suffix(".csv"))
    return path


def categories(path: Path, size: int) -> Path:
    rng = np.random.default_rng(1)
    table = pd.DataFrame([rng.multinomial(10 * size, rng.dirichlet(np.ones(size)))])
    table.add_prefix("c").to_csv(path := path.with_suffix(".csv"), index=False)
    return path


def six_tokens(path: Path, last_id: int) -> Path:
    (path := path.with_suffix(".ldac")).write_text(f"2 0:2 1:1\n2 1:2 {last_id}:1\n")
    return path


def penguins(path: Path, rows: int) -> Path:
    """Return the default data, repeated as often as it takes."""
    table = pd.read_csv(Path(__file__).parent.parent / "data/penguin-species.csv")
    table.iloc[np.arange(rows) % len(table)].to_csv(path := path.with_suffix(".csv"), index=False)
    return path


def rollins(path: Path, utterances: int) -> Path:
    """Return the Rollins corpus, repeated as often as it takes."""
    table = pd.read_csv(real_data() / "words/rollins.csv", keep_default_na=False)
    rows = np.arange(utterances) % len(table)
    table.iloc[rows].to_csv(path := path.with_suffix(".csv"), index=False)
    return path


def speech(path: Path, utterances: int) -> Path:
    """Return planted situations, whose objects and vocabulary grow with their number."""
    objects = round(1.2 * utterances**0.5)
    table, _ = planted(1, objects, utterances, fillers=3000, zipf=1.2, naming=0.5, habit=0.1)
    table.to_csv(path := path.with_suffix(".csv"), index=False)
    return path


class Job(NamedTuple):
    arguments: list[str]
    limit: float | None
    """In multiples of the import."""
    data: Callable[[Path, int], Path] | None = None
    sizes: tuple[int, ...] = ()
    """That of the limit, and then one that is ten times larger or smaller."""


JOBS = {
    "small": Job(["fit", "overhypotheses"], 1.3, lambda *at: groups(*at, 2), (21, 210)),
    "categories": Job(["fit", "dirichlet-multinomial"], 3, categories, (10_000, 1000)),
    "word-id": Job(["fit", "lda"], 3, six_tokens, (1_000_000, 100_000)),
    "word-id-2-topics": Job(["fit", "lda", "--topics=2"], 3, six_tokens, (1_000_000, 100_000)),
    "mlp": Job(["fit", "bayesian-mlp"], 3, penguins, (344, 3440)),
    "rollins": Job(["fit", "word-learning"], None, rollins, (680, 6800)),
    "speech": Job(["fit", "word-learning"], None, speech, (680, 6800)),
    "check": Job(["check"], 15),
    "groups": Job(["fit", "overhypotheses"], None, groups, (10_000, 1000)),
}


def measured(*command: object, repeats: int) -> Measured:
    """Watching memory takes time, so it is done in a run of its own, with the caches warm."""
    return warm(*command, repeats=repeats)._replace(megabytes=run(*command, memory=True).megabytes)


def show(name: str, found: dict[int, Measured], unit: Measured, limit: float | None) -> None:
    for size, each in found.items():
        aim = f" (at most {limit:g})" if limit and size == next(iter(found)) else ""
        print(
            f"{name}{f', size {size:,}' * bool(size)}: {each.seconds:.1f} s, "
            f"{each.seconds / unit.seconds:.2f} imports{aim}, {each.cpu_seconds:.1f} CPU s, "
            f"{each.megabytes:.0f} MB"
        )
    if len(found) == 2:
        small, large = (found[size] for size in sorted(found))
        print(
            f"{name}, at ten times the size: {large.seconds / small.seconds:.1f} times the time, "
            f"{large.cpu_seconds / small.cpu_seconds:.1f} times the CPU "
            f"and {large.megabytes / small.megabytes:.1f} times the memory (at most {MOST_GROWTH})"
        )


def main(names: list[str], repeats: int, scratch: Path) -> None:
    for name in names:
        job, fits, predictions = JOBS[name], {}, {}
        unit = measured(*IMPORT, repeats=repeats)  # beside each job, as a machine's speed drifts
        print(f"\nimport: {unit.seconds:.1f} s, {unit.megabytes:.0f} MB")
        for size in job.sizes or (0,):
            data = [job.data(scratch / f"{name}-{size}", size)] if job.data else []
            command, saved = [*ZOO, *job.arguments, *data, "--seed=1"], scratch / "fit.nc"
            if name != "groups":
                fits[size] = measured(*command, repeats=repeats)
                continue
            fits[size] = measured(*command, "--out", saved, "--overwrite", repeats=repeats)
            predictions[size] = measured(*ZOO, "predict", saved, *data, repeats=repeats)
            print(
                f"{name}, size {size:,}: a file of {saved.stat().st_size / 1e6:.1f} MB; predicting "
                f"every group takes {predictions[size].seconds / fits[size].seconds:.2f} of the fit"
            )
        show(name, fits, unit, job.limit)
        show("predict", predictions, unit, None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--repeats", type=int, default=3, help="Runs to take the median of.")
    given = parser.parse_args()
    if unknown := set(given.jobs) - JOBS.keys():
        parser.error(f"There is no job {unknown.pop()!r}. Choose from {', '.join(JOBS)}.")
    with tempfile.TemporaryDirectory() as folder:
        main(given.jobs or list(JOBS), given.repeats, Path(folder))
