"""Do the defaults find truths that were not drawn from their priors, and does the verdict know?

    uv run benchmarks/recovery.py [SEEDS] [PART ...]

Each `recovery_PART.py` beside this file has its truths, and says what counts as right. All fit with
the defaults but `spoilt`, which supplies wrong answers for the verdict to catch.
"""

import importlib
import logging
import sys
from pathlib import Path

import pandas as pd

FIRST_SEED = 3000  # none of these was used in choosing a default


def main(seeds: int, parts: list[str]) -> None:
    rows = []
    for part in parts:
        for row in importlib.import_module(f"recovery_{part}").trials(
            range(FIRST_SEED, FIRST_SEED + seeds)
        ):
            rows.append({"settings": "default"} | row)
            print(rows[-1], file=sys.stderr, flush=True)
    trials = pd.DataFrame(rows).astype({"right": bool, "passed": bool, "covered": float})
    figures = trials.filter(["right", "covered", "passed", "score", "peer"]).astype(float)
    by_truth = [trials["settings"], trials["model"], trials["truth"]]
    print(figures.groupby(by_truth, sort=False).mean().round(2).to_string())
    groups = [*trials.groupby("model", sort=False), *trials.groupby("settings", sort=False)]
    for name, group in [*groups, ("all", trials)]:
        right = group[group["right"]]
        wrong = group[~group["right"]]
        print(
            f"{name}: {len(right)} of {len(group)} right; "
            f"intervals cover {group['covered'].mean():.1%}; "
            f"{wrong['passed'].sum()} of {len(wrong)} wrong answers are called reportable, and "
            f"{(~right['passed']).sum()} of {len(right)} right ones are not."
        )


if __name__ == "__main__":
    logging.getLogger("zoo").setLevel(logging.ERROR)
    every = sorted(path.stem.split("_")[1] for path in Path(__file__).parent.glob("recovery_*.py"))
    main(int(sys.argv[1]) if sys.argv[1:] else 10, sys.argv[2:] or every)
