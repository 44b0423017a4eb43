"""Records the posterior of saved fits as the release that made them finds it.

The fixtures hold a few draws each. Run this with that release on the path, as in
`PYTHONPATH=CHECKOUT python scripts/record_posteriors.py tests/fixtures/format-2-*.nc`. It resumes a
copy of each fit, and writes each quantity's mean and Monte Carlo error to NAME.posterior.json.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import zoo

DRAWS = 4000

for path in map(Path, sys.argv[1:]):
    if zoo.load(path).settings.sampler != "gibbs":
        continue
    with tempfile.TemporaryDirectory() as folder:
        summary = zoo.resume(shutil.copy(path, folder), draws=DRAWS, cores=1).summary()
    rows = summary[["mean", "mcse", "ess"]].dropna().T.to_dict("list")
    lines = [
        f" {json.dumps(name)}: [{mean:.6g}, {mcse:.3g}, {ess:.0f}]"
        for name, (mean, mcse, ess) in rows.items()
    ]
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    path.with_suffix(".posterior.json").write_text(text, encoding="utf-8")
    print(path.name, len(rows), "quantities", flush=True)
