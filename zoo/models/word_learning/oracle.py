"""The oracle: every lexicon, and within each situation every intention.

The likelihood is a polynomial in `referential`, so Gauss-Jacobi nodes integrate it exactly against
a beta prior. One other hyperparameter may be learned, by quadrature.
"""

import math
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import logsumexp, roots_sh_jacobi

from zoo.contract import Oracle
from zoo.data.situations import Situations
from zoo.errors import NoExactAnswer
from zoo.families.lexicons import enumeration
from zoo.families.marginals import Outcomes
from zoo.families.oracles import over_hyperparameter
from zoo.findings import Evidence, Exact
from zoo.priors import Prior, Priors

_MAX_LINKS = 20
_MAX_LEXICONS_KEPT = 2**12
_MAX_SECONDS = 40
_MAX_VALUES = 2e7
# For the forecast of time: a step is one operation on an array that has a value for each lexicon.
_SECONDS_PER_VALUE = 1e-8
_SECONDS_PER_STEP = 2e-5
_QUADRATURE_NODES = 200


class LexiconOracle(Oracle[Any, Situations]):
    description = (
        "Every lexicon: up to 20 possible links with uniform fillers, and about 10 links in a "
        "dozen tokens with learned ones."
    )

    def is_quick(self) -> bool:
        return self._seconds() < 1

    def exact(self) -> Exact:
        if self._seconds() > _MAX_SECONDS:
            raise NoExactAnswer(
                f"These data are beyond the oracle, which handles up to {_MAX_LINKS} possible "
                "links with --fillers uniform, and about 10 in a dozen tokens with learned "
                "fillers. It can learn referential under a beta prior, and one other "
                "hyperparameter under a prior of positive numbers. Sample them with `zoo fit`."
            )
        lexicons = enumeration.every_lexicon(self.data.shape)
        nodes, node_weights = self._referential_nodes()

        @lru_cache(1)  # only kappa changes them
        def likelihoods(kappa: float | None) -> list[enumeration.Polynomials]:
            return [enumeration.likelihoods(self.data, lexicons, node, kappa) for node in nodes]

        sizes = lexicons.sum(axis=(1, 2))

        def exact_at(
            link_cost: float, kappa: float | None = None, eta: float | None = None
        ) -> Exact:
            log_joint = self._log_likelihood(likelihoods(kappa), eta)
            log_joint += np.log(node_weights / node_weights.sum())[:, None]
            log_joint -= link_cost * sizes + lexicons[0].size * np.logaddexp(0, -link_cost)
            return self._moments(log_joint, nodes, lexicons, sizes)

        fixed = {name: float(value) for name, value in self._priors.fixed.items()}
        fixed.pop("referential", None)
        if not self._by_quadrature:
            return exact_at(**fixed)
        [(name, prior)] = self._by_quadrature.items()
        return over_hyperparameter(lambda value: exact_at(**fixed, **{name: value}), name, prior)

    @cached_property
    def _priors(self) -> Priors:
        return self.model.priors(self.data)

    @property
    def _by_quadrature(self) -> dict[str, Prior]:
        learned = self._priors.learned
        return {name: prior for name, prior in learned.items() if name != "referential"}

    @property
    def _n_nodes(self) -> int:
        """Enough to integrate the likelihood times the square of `referential` exactly."""
        return len(self.data.tokens) // 2 + 2 if self._priors["referential"].is_learned else 1

    def _referential_nodes(self) -> tuple[np.ndarray, np.ndarray]:
        """Return values of `referential`, and weights in proportion to their prior mass."""
        if "referential" in self._priors.fixed:
            return self._priors.fixed["referential"][None], np.ones(1)
        a, b = self._priors.learned["referential"].parameters
        return roots_sh_jacobi(self._n_nodes, a + b - 1, a)

    def _can_integrate_priors(self) -> bool:
        # Of the priors of a probability, only the conjugate beta is `in_kernels`.
        referential = self._priors.learned.get("referential")
        is_beta_or_fixed = referential is None or referential.in_kernels
        # The quadrature is over a log.
        supports = [prior.support for prior in self._by_quadrature.values()]
        return is_beta_or_fixed and supports in ([], ["positive"])

    def _seconds(self) -> float:
        """Return a rough forecast of the time that `exact` takes, the same on every machine."""
        data = self.data
        n_links = math.prod(data.shape)
        if not self._can_integrate_priors() or n_links > _MAX_LINKS:
            return np.inf
        terms = np.prod(np.bincount(data.tokens) + 1.0) if "eta" in self._priors else 1
        values = 2.0**n_links * terms
        if values * self._n_nodes > _MAX_VALUES:
            return np.inf
        intentions = 2.0 ** (data.scenes >= 0).sum(axis=1)
        steps = intentions @ (data.utterances >= 0).sum(axis=1)
        if "kappa" in self._by_quadrature:
            steps *= _QUADRATURE_NODES
        steps += _QUADRATURE_NODES * len(self._by_quadrature)
        return self._n_nodes * steps * (_SECONDS_PER_STEP + _SECONDS_PER_VALUE * values)

    def _log_likelihood(
        self, by_node: list[enumeration.Polynomials], eta: float | None
    ) -> np.ndarray:
        """Return it with any learned fillers integrated out, in the shape (nodes, lexicons)."""
        log_means = (
            np.zeros(1) if eta is None else enumeration.log_dirichlet_moments(self.data, eta)
        )
        means = np.exp(log_means - log_means.max())
        with np.errstate(divide="ignore"):
            scaled = [log_scale + np.log(means @ terms) for log_scale, terms in by_node]
        return np.array(scaled) + log_means.max()

    def _moments(
        self, log_joint: np.ndarray, nodes: np.ndarray, lexicons: np.ndarray, sizes: np.ndarray
    ) -> Exact:
        """Return the posterior, given log p(data, node, lexicon) by node and lexicon."""
        log_evidence = logsumexp(log_joint)
        posterior = np.exp(log_joint - log_evidence)
        of_lexicons = posterior.sum(axis=0)

        # Link by link, so that the lexicons are never all held as floats.
        links = [of_lexicons @ column for column in lexicons.reshape(len(lexicons), -1).T]
        mean = xr.Dataset(
            {"link": (("word", "object"), np.reshape(links, self.data.shape))},
            {"word": list(self.data.words), "object": list(self.data.objects)},
        )
        sd = abs(mean * (1 - mean)) ** 0.5

        scalars = {"n_links": (sizes, of_lexicons)}
        if len(nodes) > 1:
            scalars["referential"] = (nodes, posterior.sum(axis=1))
        for name, (values, probabilities) in scalars.items():
            expectation = probabilities @ values
            mean[name] = expectation
            sd[name] = np.sqrt(probabilities @ (values - expectation) ** 2)

        by_size = np.bincount(sizes, of_lexicons)
        distributions = {"n_links": Outcomes(by_size, np.arange(len(by_size))[:, None])}
        if len(lexicons) <= _MAX_LEXICONS_KEPT:
            distributions["link"] = Outcomes(of_lexicons, lexicons.reshape(len(lexicons), -1))

        method = f"enumeration of {len(lexicons):,} lexicons"
        event = "the ordered words, given the objects and lengths"
        evidence = Evidence(log_evidence, 0.0, method, event)
        return Exact(
            mean=mean, sd=sd, evidence=evidence, method=method, distributions=distributions
        )
