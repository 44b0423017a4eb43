"""Each model's default fit of its bundled example, on one core: compiling, and then warm.

Name the models, or none for all. Times are CPU times of whole processes.
"""

import os
import statistics
import sys
import tempfile

from measure import IMPORT, ZOO, run, warm

import zoo

MOST_IMPORTS = {"lda": 5, "grammar-selection": 5}
MOST_IMPORTS_OTHERWISE = 3


def main(models: list[str]) -> None:
    for model in models:
        unit = warm(*IMPORT).cpu_seconds  # beside each model, as a machine's speed drifts
        with tempfile.TemporaryDirectory() as empty:
            os.environ["NUMBA_CACHE_DIR"] = f"{empty}/numba"
            os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={empty}/pytensor"
            cold, *later = (
                run(*ZOO, "fit", model, "--cores=1", f"--seed={seed}").cpu_seconds
                for seed in (1, 1, 2, 3)
            )
        typical = statistics.median(later)
        print(
            f"{model}: compiling {cold - later[0]:.1f} s; warm {typical:.1f} s, which is "
            f"{typical / unit:.1f} imports of {unit:.2f} s "
            f"(at most {MOST_IMPORTS.get(model, MOST_IMPORTS_OTHERWISE)}); "
            f"the slowest of three seeds {max(later) / unit:.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:] or list(zoo.names()))
