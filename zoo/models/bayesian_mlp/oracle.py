"""The oracle: each architecture's posterior by importance sampling, under the quantities' names."""

from typing import Any

import numpy as np
import xarray as xr

from zoo.contract import Oracle
from zoo.data.cases import Cases
from zoo.families.networks import averaging, quantities
from zoo.families.networks.examples import Examples
from zoo.families.networks.oracle import MAX_ROWS, METHOD, Moment, posterior
from zoo.findings import Exact


class NetworkOracle(Oracle[Any, Cases]):
    """Its answer is an estimate too, and states its own error."""

    description = f"Importance sampling from the prior, for up to {MAX_ROWS} rows."

    def exact(self) -> Exact:
        examples = Examples.of(self.data)
        prior = self.model.priors(self.data)["prior_scale"]
        answers = {
            hidden: posterior(examples, hidden, prior) for hidden in self.model.architectures
        }

        def labelled(moments: dict[int, Moment]) -> xr.Dataset:
            figures = {hidden: moment.figures for hidden, moment in moments.items()}
            dataset = quantities.labelled(self.data, figures)
            if prior.is_learned:
                name = "prior_scale" if prior.has_moments else "log_prior_scale"
                scales = np.concatenate([moment.scales for moment in moments.values()])
                dataset[name] = xr.DataArray(scales, {"layer": self.model.layers})
            return dataset

        evidences = {hidden: answer.evidence for hidden, answer in answers.items()}
        return Exact(
            mean=labelled({hidden: answer.mean for hidden, answer in answers.items()}),
            sd=labelled({hidden: answer.sd for hidden, answer in answers.items()}),
            evidence=averaging.overall_evidence(evidences),
            method=METHOD,
            error=max(answer.error for answer in answers.values()),
            tables=(averaging.architecture_table(evidences),),
        )

    def is_quick(self) -> bool:
        return len(self.data.rows) <= MAX_ROWS // 2
