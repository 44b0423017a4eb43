"""CPU time of a fit and of what follows, by command and in Python, in imports of PyMC and ArviZ.

Name the fits to make, or none for all. A command's time is that of a whole process, with warm
caches. Python's is that of the call alone, in a session that has made the same call before.
"""

import argparse
import logging
import os
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import pandas as pd
from measure import IMPORT, ZOO, real_data, run

import zoo

SHORT = "--chains=4 --tune=100 --draws=10"
# The arguments of `zoo fit`. {} stands for the folder of real data.
FITS = {
    "marbles": "dirichlet-multinomial",
    "bags": "overhypotheses",
    "verb-frames": "overhypotheses {}/counts/verb-frames.csv",
    "kinds": "kinds",
    "mixture": "dp-mixture",
    "house-votes": "dp-mixture {}/mixture/house-votes.csv",
    "penguins": "bayesian-mlp",
    "words": "word-learning",
    "rollins": "word-learning {}/words/rollins.csv",
    "grammars": "grammar-selection",
    "topics": f"lda {SHORT}",
    "ap": f"lda {{}}/topics/ap/ap.dat {SHORT}",
}
# For the fits that have one, the values that `compare` is asked to score.
COMPARISONS = {
    "marbles": "alpha=0.5,1,2",
    "bags": "alpha_rate=0.5,1,2",
    "penguins": "hidden=0,4",
    "topics": "topics=5,10",
}


def cpu_seconds(job: Callable[[], object]) -> float:
    """Of this process and its children. A verdict of "not reportable" is timed like any other."""
    before = sum(os.times()[:4])
    try:
        job()
    except subprocess.CalledProcessError as error:
        if error.returncode != 1:
            return float("nan")
    except zoo.InputError:
        return float("nan")
    return sum(os.times()[:4]) - before


def as_commands(name: str, saved: Path) -> dict[str, list[object]]:
    arguments = [word.format(real_data()) for word in FITS[name].split()]
    arguments += ["--seed=1", "--cores=1"]
    commands = {
        "fit": ["fit", *arguments, "--out", saved, "--overwrite"],
        "diagnose": ["diagnose", saved],
        "predict": ["predict", saved],
        "export": ["export", saved, saved.with_suffix(""), "--overwrite"],
        "report": ["report", saved],
    }
    if name in COMPARISONS:
        commands["compare"] = ["compare", *arguments, "--over", COMPARISONS[name]]
    return commands


def from_python(saved: Path) -> dict[str, float]:
    """Each call is made on a fit that is freshly loaded, so none gains by another's work."""
    calls = {
        "load": lambda fit: zoo.load(saved),
        "save": lambda fit: fit.save(saved.with_suffix(".copy.nc"), overwrite=True),
        "diagnose": zoo.Fit.diagnose,
        "predict": zoo.Fit.predict,
        "export": lambda fit: fit.export(saved.with_suffix(""), overwrite=True),
        "report": lambda fit: fit.report(saved.with_suffix(".html")),
    }
    seconds = {}
    for name, call in calls.items():
        with suppress(zoo.InputError):
            call(zoo.load(saved))
        seconds[name] = cpu_seconds(partial(call, zoo.load(saved)))
    return seconds


def main(names: list[str], repeats: int, scratch: Path) -> None:
    def least(*command: object) -> float:
        return min(cpu_seconds(partial(run, *command)) for _ in range(repeats))

    logging.disable()
    commands = {}
    calls = {}
    for name in names:
        saved = scratch / f"{name}.nc"
        unit = least(*IMPORT)  # beside each fit, as a machine's speed drifts
        jobs = as_commands(name, saved).items()
        commands[name] = {job: least(*ZOO, *words) / unit for job, words in jobs}
        commands[name]["MB"] = saved.stat().st_size / 1e6
        calls[name] = {job: seconds / unit for job, seconds in from_python(saved).items()}
    for title, rows in (("Commands", commands), ("Python", calls)):
        table = pd.DataFrame(rows).T.to_string(float_format="{:.2f}".format, na_rep="")
        print(f"\n{title}, in imports\n{table}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fits", nargs="*", metavar="FIT", help=", ".join(FITS))
    parser.add_argument(
        "--repeats", type=int, default=2, help="Runs to take the least of. The first may compile."
    )
    given = parser.parse_args()
    if unknown := set(given.fits) - FITS.keys():
        parser.error(f"There is no fit {unknown.pop()!r}. Choose from {', '.join(FITS)}.")
    with tempfile.TemporaryDirectory() as folder:
        main(given.fits or list(FITS), given.repeats, Path(folder))
