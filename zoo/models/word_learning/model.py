"""Learning which words name which objects, together with what the speaker meant."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
import xarray as xr
from pydantic import Field

from zoo.contract import Case, Hyperparameter, Hyperparameters, Info, Model, Sampler, Schedule
from zoo.contract.unconverted import Unconverted
from zoo.data.situations import Situations
from zoo.errors import InputError
from zoo.findings import Exact
from zoo.models.word_learning import oracle
from zoo.models.word_learning.kernel import LexiconKernel
from zoo.models.word_learning.summary import LexiconSummary
from zoo.models.word_learning.utterances import utterances
from zoo.options import option
from zoo.priors import Prior, Priors
from zoo.readers.situations import SituationReader

_LINKS_AS_QUANTITIES, _LINKS_FOR_PYMC = 64, 500

Cost = Annotated[float, Field(ge=0, le=100)]
Share = Annotated[float, Field(ge=0.001, le=0.999)]
Weight = Annotated[float, Field(ge=1e-6, le=1e6)]


@dataclass(frozen=True, kw_only=True)
class WordLearning(Unconverted, Model[Situations]):
    info = Info(
        name="word-learning",
        summary="Utterances and the objects in view: which words name which objects.",
        story=(
            "A lexicon links words to objects. The speaker intends some of the objects\n"
            "in view, and each word either names one of those or is a filler. With no\n"
            "intention, or an object that has no name, the word is a filler too.\n\n"
            "    link[w, o]   ~ Bernoulli, with odds exp(-link_cost)\n"
            "    filler       ~ Dirichlet(eta), with eta ~ lognormal(0, 1.5)\n"
            "    intention[s] ~ any subset of the objects in view, all equally likely\n"
            "    word         ~ with chance referential, any name of any object in\n"
            "                   intention[s]; otherwise Categorical(filler)\n\n"
            "The paper's uniform fillers weigh a word by kappa if it has a link, else 1."
        ),
        tags=("language", "discrete"),
        references=(
            "Frank, Goodman and Tenenbaum (2009), Using speakers' referential intentions to model "
            "early cross-situational word learning.",
        ),
        default_data="synthetic-scenes",
    )
    oracle_description = (
        "Every lexicon: up to 20 possible links with uniform fillers, and about 10 links in a "
        "dozen tokens with learned ones."
    )
    summary = LexiconSummary

    reader: SituationReader = SituationReader()
    link_cost: Cost | None = option(
        None, "A link's prior odds are exp(-COST); by default, one name an object.", metavar="COST"
    )
    referential: Share | None = option(
        None, "The chance that a word refers; objects / words, from 0.1 to 0.9.", metavar="P"
    )
    fillers: Literal["learned", "uniform"] | None = option(
        None, "The fillers' frequencies; learned, unless kappa is given.", metavar="learned|uniform"
    )
    kappa: Weight | None = option(
        None, "Use uniform fillers, giving a linked word this weight (0.05).", metavar="K"
    )
    eta: Weight | None = option(
        None, "Each word's prior count as a filler; learned by default.", metavar="E"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self._has_kappa and self.fillers == "learned":
            raise InputError("Only uniform fillers have a kappa; leave out --fillers learned.")
        if self.is_uniform and self.eta is not None:
            raise InputError("Only learned fillers have an eta, and only uniform ones a kappa.")

    @property
    def _has_kappa(self) -> bool:
        return self.kappa is not None or "kappa" in self.hyperprior_names

    @property
    def is_uniform(self) -> bool:
        return self.fillers == "uniform" or self._has_kappa

    def hyperparameters(self, data: Situations) -> dict[str, Hyperparameter]:
        """The defaults expect one name for each object, said as often as any other word.

        Learning `referential` from real speech turns whole stock phrases into names.
        """
        words, objects = data.shape
        given = {name: getattr(self, name) for name in ("link_cost", "referential", "kappa", "eta")}
        defaults: dict[str, Prior | float] = {
            "link_cost": math.log(words),
            "referential": min(max(objects / words, 0.1), 0.9),
        }
        defaults |= {"kappa": 0.05} if self.is_uniform else {"eta": Prior("lognormal", (0, 1.5))}
        defaults |= {name: value for name, value in given.items() if value is not None}
        extra: dict[str, dict[str, Any]] = {
            "link_cost": {"support": "real", "may_vary_by": ("word", "object")},
            "referential": {"support": "probability", "in_kernel": True},
            "eta": {"in_kernel": True},
        }
        return {
            name: Hyperparameter(value, **extra.get(name, {})) for name, value in defaults.items()
        }

    def coords(self, data: Situations) -> dict[str, Any]:
        coords = {"word": data.words, "object": data.objects, "situation": data.rows}
        return coords | {"position": range(data.utterances.shape[1])}

    def declare(self, data: Situations, hyper: Hyperparameters) -> None:
        import pymc as pm
        import pytensor.tensor as pt

        from zoo.distributions.simplex import dirichlet

        link_cost = hyper("link_cost")
        link = pm.Bernoulli("link", logit_p=-link_cost, dims=("word", "object"))
        referential = hyper("referential")
        if self.is_uniform:
            weights = pt.where(link.any(axis=1), hyper("kappa"), 1.0)
            filler = weights / weights.sum()
        else:
            eta = hyper("eta")
            filler = dirichlet("filler", eta, dims="word", standardised=True)
        utterances("utterances", filler, referential, link, data.scenes, data.utterances)

    def quantities(self, data: Situations, idata: xr.DataTree) -> xr.Dataset:
        posterior = idata["posterior"].to_dataset()
        found = xr.apply_ufunc(np.bitwise_count, posterior["packed_link"]).sum("byte")
        found = found.to_dataset(name="n_links")
        found = found.merge(self.learned_draws(data, posterior, *self.hyperparameters(data)))
        is_small = math.prod(data.shape) <= _LINKS_AS_QUANTITIES
        return (found.assign(link=posterior["link"]) if is_small else found).astype(float)

    def make_kernel(self, data: Situations, priors: Priors) -> LexiconKernel:
        return LexiconKernel(data, priors)

    def schedule(self, data: Situations, sampler: Sampler) -> Schedule:
        if sampler == "nuts" and math.prod(data.shape) > _LINKS_FOR_PYMC:
            raise InputError(
                f"PyMC's own sampler flips one link at a time, and serves up to {_LINKS_FOR_PYMC} "
                f"possible links; these data have {math.prod(data.shape):,}. Use --sampler gibbs."
            )
        return Schedule(tune=300, thin=5) if sampler == "gibbs" else Schedule(tune=500)

    def exact(self, data: Situations) -> Exact:
        return oracle.posterior(data, self.bare_priors(data))

    def exact_is_quick(self, data: Situations) -> bool:
        return oracle.seconds(data, self.bare_priors(data)) < 1

    @classmethod
    def cases(cls) -> list[Case]:
        said = ["look ball", "ball", "dog look", "dog", "look", "look dog dog"]
        seen = ["BALL", "BALL DOG", "DOG BALL", "DOG", "BALL", "DOG"]
        six: dict[str, Any] = {"utterance": said, "objects": seen}
        crowded = {
            "utterance": ["cup cup cup", "dog cup dog", "dog dog", "cup", "dog"],
            "objects": ["BALL CUP DOG", "CUP DOG", "BALL DOG HAT", "CUP HAT", ""],
        }
        return [
            Case("six scenes", cls(link_cost=1, referential=0.6, kappa=0.2), six),
            Case("learned fillers", cls(hyperprior=("referential=beta(1, 1)",)), six),
            Case("crowded scenes", cls(eta=2, hyperprior=("referential=beta(4, 2)",)), crowded),
        ]


MODEL = WordLearning
