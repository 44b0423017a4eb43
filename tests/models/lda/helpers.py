import numpy as np
import xarray as xr

import zoo
from tests.helpers import QUICK


def passing_through(model, corpus, chains):
    """A fit whose chains pass through the given assignments."""
    kernel, rng = model.kernel_for(corpus), np.random.default_rng(1)
    fit = zoo.fit(model, corpus, **QUICK | {"chains": len(chains), "draws": len(chains[0])})
    states = [kernel.tally.empty() | kernel.priors.fixed for _ in chains]

    def record(state, z):
        state["z"] = z.astype(np.uint16)
        return kernel.record(state, rng)

    records = [
        [record(state, z) for z in chain] for state, chain in zip(states, chains, strict=True)
    ]
    posterior = fit.idata["posterior"].to_dataset()
    for name, dims in (("log_joint", ()), ("order", ("topic",)), ("token_share", ("topic",))):
        posterior[name] = ("chain", "draw", *dims), [[r[name] for r in c] for c in records]
    sampled = xr.DataTree.from_dict({"posterior": posterior})
    for name, group in model.summary(model, corpus, sampled).groups(states, rng).items():
        fit.idata[name] = group
    return zoo.Fit(model, corpus, fit.settings, fit.idata)
