"""What checkpoints cost: the time spent writing them, as a share of the sampling."""

import logging
import tempfile
import time

from measure import real_data

import zoo
from zoo.storage.checkpoints import Checkpoints

FITS = {
    "overhypotheses": ({}, real_data() / "counts/verb-frames.csv", {"thin": 60}),
    "lda": ({"topics": 20}, real_data() / "topics/ap", {"tune": 500}),
    "dp-mixture": ({}, "penguins", {"thin": 20}),
}


def main(folder):
    saves, save = [], Checkpoints._save

    def timed(*args):
        start = time.perf_counter()
        save(*args)
        saves.append(time.perf_counter() - start)

    Checkpoints._save = timed
    for name, (options, source, sampling) in FITS.items():
        model, seconds = zoo.get(name, **options), []
        data, path = model.prepare(source), f"{folder}/{name}.nc"
        zoo.fit(model, data, tune=5, draws=5, out=path)  # compiles
        for out in (None, path):
            saves.clear()
            start = time.perf_counter()
            fit = zoo.fit(model, data, seed=1, out=out, **sampling)
            if out is None:
                fit.save(path)
            seconds.append(time.perf_counter() - start)
        print(
            f"{name}: {len(saves)} checkpoints in {seconds[1]:.1f} s took "
            f"{sum(saves) / seconds[1]:.1%}; "
            f"{seconds[1] / seconds[0]:.3f} times a fit that is saved only at the end"
        )


if __name__ == "__main__":
    logging.getLogger("zoo").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
