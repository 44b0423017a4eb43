"""Saves a small fit of each model in today's format, for later releases' tests to open.

Each is the fit that the last format's fixture holds, made again, with some of its means beside it.
"""

import json
import logging
from pathlib import Path

import zoo
from zoo.storage.migrations import FORMAT_VERSION

FIXTURES = Path(__file__).parent.parent / "tests/fixtures"

logging.disable(logging.WARNING)
for earlier in sorted(FIXTURES.glob(f"format-{FORMAT_VERSION - 1}-*.nc")):
    path = FIXTURES / f"format-{FORMAT_VERSION}-{earlier.name.split('-', 2)[2]}"
    like = zoo.load(earlier)
    lengths = {name: getattr(like.settings, name) for name in ("chains", "tune", "draws", "thin")}
    model = like.model
    if path.stem.endswith("dp-mixture-defaults"):  # an old fit is migrated to keep its pieces
        model = model.with_options(pieces=False)
    fit = zoo.fit(model, like.data, sampler=like.settings.sampler, seed=1, cores=1, **lengths)
    fit.save(path, overwrite=True)
    means = fit.summary()["mean"].head(4).to_dict()
    path.with_suffix(".json").write_text(json.dumps(means, indent=1) + "\n", encoding="utf-8")
    print(path.name)
