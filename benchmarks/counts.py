"""Overhypotheses beside plain PyMC with theta already collapsed, as whole processes."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import ZOO, real_data, run, warm

FIT = [*ZOO, "fit", "overhypotheses", "--seed=1", "--json"]


def plain_pymc(path: str, iterations: int) -> None:
    import arviz as az
    import pymc as pm

    counts = pd.read_csv(path, index_col=0).to_numpy()
    with pm.Model():
        alpha = pm.Exponential("alpha", 1)
        beta = pm.Dirichlet("beta", np.ones(counts.shape[1]))
        pm.DirichletMultinomial("counts", counts.sum(axis=1), alpha * beta, observed=counts)
        idata = pm.sample(iterations, tune=iterations, chains=4, cores=2, random_seed=1, quiet=True)
    print(az.summary(idata).loc["alpha", "ess_bulk"])


def ess(output: str) -> str:
    fit = json.loads(output)
    return f"ESS of alpha {fit['quantities']['alpha']['ess']:.0f}, converged {fit['converged']}"


def main(scratch: Path) -> None:
    for name in ("dative-verbs.csv", "verb-frames.csv"):
        path = real_data() / "counts" / name
        ours = warm(*FIT, path)
        run(sys.executable, __file__, path, 10)  # fills the peer's compile cache
        peer = run(sys.executable, __file__, path, 1000)
        print(
            f"{name}: zoo {ours.seconds:.1f} s ({ess(ours.output)}), PyMC {peer.seconds:.1f} s "
            f"(ESS {peer.output.strip()}): {peer.seconds / ours.seconds:.1f} times faster"
        )

    rng = np.random.default_rng(1)
    table = pd.read_csv(real_data() / "counts/dative-verbs.csv", index_col=0)
    seconds = []
    for count in (10, 10**9):
        table.iloc[0, 0] = count
        table.to_csv(scratch / "cell.csv")
        seconds.append(warm(*FIT, scratch / "cell.csv").seconds)
    print(f"a cell of 10^9 against one of 10: {seconds[1] / seconds[0]:.2f} times the time")

    theta = rng.dirichlet(20 * rng.dirichlet(np.ones(1000)), size=10_000)
    table = pd.DataFrame(rng.multinomial(rng.integers(5, 100, size=10_000), theta))
    table.add_prefix("c").rename_axis("group").to_csv(scratch / "wide.csv")
    big = run(*FIT, scratch / "wide.csv", "--out", scratch / "wide.nc", memory=True)
    print(f"10,000 x 1,000, saved: {big.seconds:.0f} s, {big.megabytes:.0f} MB ({ess(big.output)})")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        plain_pymc(sys.argv[1], int(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as folder:
            main(Path(folder))
