"""Records the posterior of saved fits as the release that made them finds it.

The fixtures hold a few draws each. Run this with that release on the path, as in
`PYTHONPATH=CHECKOUT python scripts/record_posteriors.py tests/fixtures/format-2-*.nc`. It resumes a
copy of each fit, and writes each quantity's mean, Monte Carlo error and ESS to NAME.posterior.json.
"""

import json
import logging
import shutil
import sys
import tempfile
from pathlib import Path

import zoo

FIRST_DRAWS = 4000
ENOUGH_ESS = 800


def record(path: Path, folder: str) -> None:
    copy = shutil.copy(path, folder)
    draws = FIRST_DRAWS
    while (summary := zoo.resume(copy, draws=draws, cores=1).summary())["ess"].min() < ENOUGH_ESS:
        draws *= 2
    rows = summary[["mean", "mcse", "ess"]].dropna().T.to_dict("list")
    lines = ",\n".join(
        f" {json.dumps(name)}: [{mean:.6g}, {mcse:.3g}, {ess:.0f}]"
        for name, (mean, mcse, ess) in rows.items()
    )
    text = f'{{"draws": {draws}, "quantities": {{\n{lines}\n}}}}\n'
    path.with_suffix(".posterior.json").write_text(text, encoding="utf-8")
    print(f"{path.name}: {len(rows)} quantities, from {draws:,} draws a chain", flush=True)


logging.disable(logging.WARNING)
for path in map(Path, sys.argv[1:]):
    if zoo.load(path).settings.sampler == "gibbs":
        with tempfile.TemporaryDirectory() as folder:
            record(path, folder)
