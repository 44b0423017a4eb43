"""The groups that `dp-mixture` finds by default, beside mclust, scikit-learn and HDBSCAN.

    uv run --with scikit-learn benchmarks/mixtures.py [SEED] [TABLE ...]

It needs `Rscript` on the path, with conda-forge's `r-mclust`. Time is the CPU time of the whole
`zoo fit`, in imports of PyMC and ArviZ.
"""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import ZOO, real_data
from recovery_mixtures import SHAPED, agreement, peer
from sklearn.cluster import HDBSCAN
from sklearn.mixture import GaussianMixture

from zoo.families.partitions.estimates import is_sizeable

TUNED_ON = ["ecoli", "iris", "jain", "lsun", "tetra", "twodiamonds", "wine", "wingnut", "x2"]
MCLUST = (
    "suppressMessages(library(mclust)); set.seed(1);"
    "cat(Mclust(read.csv(commandArgs(TRUE)[1]), verbose = FALSE)$classification)"
)


def timed(*command):
    """Return a command's output, and the CPU seconds that it and its children took."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return output, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def by_bic(points):
    mixtures = [GaussianMixture(count, random_state=1).fit(points) for count in range(1, 21)]
    return min(mixtures, key=lambda mixture: mixture.bic(points)).predict(points)


def tables(seed):
    for path in sorted((real_data() / "mixture/labelled").glob("*.csv")):
        table = pd.read_csv(path)
        classes = table.pop("class").to_numpy()
        yield "tuned on" if path.stem in TUNED_ON else "held out", path.stem, table, classes
    for name, make in SHAPED.items():
        table, classes, _ = make(np.random.default_rng([seed, *name.encode()]))
        yield "planted", name, table, classes


def compare(table, classes, path, seed):
    table.to_csv(path, index=False)
    _, importing = timed(sys.executable, "-c", "import pymc, arviz")
    output, seconds = timed(*ZOO, "fit", "dp-mixture", path, f"--seed={seed}", "--json")
    ours = json.loads(output)
    standard = ((table - table.mean()) / table.std()).to_numpy()
    found = {
        "zoo": np.array([row["cluster"] for row in ours["rows"]]) - 1,
        "mclust": np.array(timed("Rscript", "-e", MCLUST, path)[0].split(), int),
        "BIC": by_bic(standard),
        "variational": peer(table),
        "HDBSCAN": HDBSCAN(copy=True).fit_predict(standard),
    }
    row = {"imports": seconds / importing, "reportable": ours["reportable"]}
    for method, labels in found.items():
        # HDBSCAN's noise, which is -1, counts as one cluster in the index, and as no group.
        sizes = np.bincount(labels[labels >= 0], minlength=1)
        groups = np.count_nonzero(is_sizeable(sizes)) if sizes.any() else 0
        row[method] = agreement(classes, labels)
        row[f"{method} number"] = groups == len(set(classes))
    return row


def main(seed, names):
    timed(*ZOO, "fit", "dp-mixture", "--draws=8", "--tune=8")  # compiles
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        for half, name, table, classes in tables(seed):
            if name in names or not names:
                rows[half, name] = compare(table, classes, Path(folder, "rows.csv"), seed)
                print(name, rows[half, name], file=sys.stderr, flush=True)
    results = pd.DataFrame(rows).T.astype(float)
    print(results.round(2).to_string())
    print(results.groupby(level=0).mean().round(2).to_string())
    print(results.mean().round(2).to_string())
    print(f"Imports: median {statistics.median(results['imports']):.1f}", end=", ")
    print(f"most {results['imports'].max():.1f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3000, sys.argv[2:])
