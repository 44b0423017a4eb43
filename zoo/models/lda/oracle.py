"""The exact posterior of a tiny corpus, by summing over the topics of its tokens."""

from typing import Any

from zoo.contract import Oracle
from zoo.data.corpus import Corpus
from zoo.families.topics.exact import covariates, enumeration
from zoo.findings import Exact

_QUICK_WORK = 2e7


class TopicOracle(Oracle[Any, Corpus]):
    description = "Enumeration: about 20 tokens in 2 topics, 12 in 3, or very many in 1."

    def exact(self) -> Exact:
        return enumeration.posterior(self.data, self.model.topic_priors(self.data))

    def is_quick(self) -> bool:
        return enumeration.work(self.data, self.model.topic_priors(self.data)) < _QUICK_WORK


class RegressionOracle(TopicOracle):
    description = "Enumeration under draws from the prior: about 15 tokens in 2 topics."

    def exact(self) -> Exact:
        return covariates.posterior(
            self.data,
            self.model.reader.design(self.data),
            self.model.topic_priors(self.data),
            self.model.priors(self.data),
            self.model.degrees_of_freedom,
        )

    def is_quick(self) -> bool:
        return False
