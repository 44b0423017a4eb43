"""How the values of several features are laid out as named quantities."""

import numpy as np
import xarray as xr

from zoo.data.counts.counts import Counts


def beta_names(data: Counts) -> list[str]:
    """Each feature's beta in the declaration. Users' labels may not be valid names."""
    return [f"beta_{n + 1}" for n in range(len(data.blocks))] if data.features else ["beta"]


def labelled(data: Counts, **by_feature: list[np.ndarray] | list[float]) -> xr.Dataset:
    """Join `alpha` or `log_alpha`, `beta` and `theta`, each given as one entry per feature."""
    joined = xr.Dataset()
    for name, parts in by_feature.items():
        if name.endswith("alpha"):
            joined[name] = ("feature", np.array(parts)) if data.features else parts[0]
        else:
            dims = ("group", "category") if name == "theta" else ("category",)
            joined[name] = dims, np.concatenate(parts, axis=-1)
    labels = {"feature": data.blocks, "group": data.groups, "category": data.categories}
    return joined.assign_coords({dim: list(labels[str(dim)]) for dim in joined.dims})
