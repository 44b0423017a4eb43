"""Do the defaults find truths that were not drawn from their priors, and does the verdict know?

    uv run benchmarks/recovery.py [SEEDS] [PART ...]

Each `recovery_PART.py` beside this file plants its truths and fits them with default settings.
"""

import importlib
import logging
import sys
from pathlib import Path

import pandas as pd

FIRST_SEED = 2000  # none of these was used in choosing a default


def main(seeds: int, parts: list[str]) -> None:
    rows = []
    for part in parts:
        for row in importlib.import_module(f"recovery_{part}").trials(
            range(FIRST_SEED, FIRST_SEED + seeds)
        ):
            rows.append(row)
            print(row, file=sys.stderr, flush=True)
    trials = pd.DataFrame(rows).astype({"right": bool, "passed": bool, "covered": float})
    figures = trials.filter(["right", "covered", "passed", "score", "peer"]).astype(float)
    print(
        figures.groupby([trials["model"], trials["truth"]], sort=False).mean().round(2).to_string()
    )
    for name, own in [*trials.groupby("model", sort=False), ("all", trials)]:
        right, wrong = own[own["right"]], own[~own["right"]]
        print(
            f"{name}: {len(right)} of {len(own)} right; "
            f"intervals cover {own['covered'].mean():.1%}; "
            f"{wrong['passed'].sum()} of {len(wrong)} wrong answers pass the verdict, and "
            f"{(~right['passed']).sum()} of {len(right)} right ones fail it."
        )


if __name__ == "__main__":
    logging.getLogger("zoo").setLevel(logging.ERROR)
    every = sorted(path.stem.split("_")[1] for path in Path(__file__).parent.glob("recovery_*.py"))
    main(int(sys.argv[1]) if sys.argv[1:] else 10, sys.argv[2:] or every)
