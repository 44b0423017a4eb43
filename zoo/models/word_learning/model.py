"""Learning which words name which objects, together with what the speaker meant."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import xarray as xr
from pydantic import Field

from zoo.contract import Case, Hyperparameter, Hyperparameters, Info, Model, Sampler, Schedule
from zoo.data.situations import Situations
from zoo.errors import InputError
from zoo.models.word_learning.curve import refuse_impossible
from zoo.models.word_learning.kernel import LexiconKernel
from zoo.models.word_learning.oracle import LexiconOracle
from zoo.models.word_learning.plates import PLATES
from zoo.models.word_learning.summary import LexiconSummary
from zoo.options import Count, Items, option
from zoo.priors import Prior
from zoo.readers.situations import SituationReader

_MAX_LINKS_AS_QUANTITIES = 64
_MAX_LINKS_FOR_PYMC = 500
_DEFAULT_KAPPA = 0.05
_DEFAULT_ETA = Prior("lognormal", (0, 1.5))

Cost = Annotated[float, Field(ge=0, le=100)]
Probability = Annotated[float, Field(ge=0.001, le=0.999)]
Weight = Annotated[float, Field(ge=1e-6, le=1e6)]


@dataclass(frozen=True, kw_only=True)
class WordLearning(Model[Situations]):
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
            "    word         ~ with probability referential, any name of any object in\n"
            "                   intention[s]; otherwise Categorical(filler)\n\n"
            "The paper's uniform fillers weigh a word by kappa if it has a link, else 1."
        ),
        tags=("language", "discrete"),
        references=(
            "Frank, Goodman and Tenenbaum (2009), Using speakers' referential intentions to model "
            "early cross-situational word learning.",
        ),
        plates=PLATES,
        default_data="synthetic-scenes",
    )
    kernel = LexiconKernel
    oracle = LexiconOracle
    summary = LexiconSummary

    reader: SituationReader = SituationReader()
    link_cost: Cost | None = option(
        None,
        "A link between a word and an object has the prior odds exp(-COST). The default, the log "
        "of the number of words, expects one name for each object.",
        metavar="COST",
    )
    referential: Probability | None = option(
        None,
        "The probability that a word names an object which the speaker intends. By default, the "
        "number of objects over the number of words, kept from 0.1 to 0.9.",
        metavar="P",
    )
    fillers: Literal["learned", "uniform"] | None = option(
        None,
        "Whether the frequencies of words that name nothing are learned or uniform. By default "
        "they are learned, unless --kappa is given.",
        metavar="learned|uniform",
    )
    kappa: Weight | None = option(
        None,
        "Use uniform fillers, among which a word with a link has this weight and any other has 1. "
        f"With --fillers uniform, the default is {_DEFAULT_KAPPA}.",
        metavar="K",
    )
    eta: Weight | None = option(
        None,
        "Each word's prior count in the Dirichlet over the frequencies of fillers. By default it "
        f"is learned, under {_DEFAULT_ETA}.",
        metavar="E",
    )
    curve: Items[Count] | None = option(
        None,
        "Also give the lexicon after each of these numbers of situations and, with --gold, the "
        "accuracy of forced choices. Each number costs a further fit.",
        metavar="N,N",
    )
    keep_draws: bool = option(
        default=False,
        help="Keep every draw of the lexicon as an array of words by objects, however large.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self._has_kappa and self.fillers == "learned":
            raise InputError("Only uniform fillers have a kappa; leave out --fillers learned.")
        if self.has_uniform_fillers and self.eta is not None:
            raise InputError("Only learned fillers have an eta, and only uniform ones a kappa.")
        if self.curve and {"link_cost", "kappa"} & set(self.hyperprior_names):
            raise InputError(
                "--curve cannot learn link_cost or kappa. Give a value with --link-cost or --kappa."
            )

    @property
    def _has_kappa(self) -> bool:
        return self.kappa is not None or "kappa" in self.hyperprior_names

    @property
    def has_uniform_fillers(self) -> bool:
        """Whether fillers are uniform but for kappa, as in the paper, rather than learned."""
        return self.fillers == "uniform" or self._has_kappa

    def hyperparameters(self, data: Situations) -> dict[str, Hyperparameter]:
        """The defaults expect one name for each object, said as often as any other word.

        `referential` is fixed, since learning it from real speech turns stock phrases into names.
        """
        n_words, n_objects = data.shape
        records = {
            "link_cost": Hyperparameter(
                math.log(n_words) if self.link_cost is None else self.link_cost,
                may_vary_by=("word", "object"),
                support="real",
            ),
            "referential": Hyperparameter(
                self.referential or min(max(n_objects / n_words, 0.1), 0.9),
                support="probability",
                in_kernel=True,
            ),
        }
        if self.has_uniform_fillers:
            return records | {"kappa": Hyperparameter(self.kappa or _DEFAULT_KAPPA)}
        return records | {"eta": Hyperparameter(self.eta or _DEFAULT_ETA, in_kernel=True)}

    def declare(self, data: Situations, hyper: Hyperparameters) -> None:
        import pymc as pm

        from zoo.distributions.simplex import dirichlet
        from zoo.distributions.utterances import utterances

        link = pm.Bernoulli("link", logit_p=-hyper("link_cost"), dims=("word", "object"))
        referential = hyper("referential")
        if self.has_uniform_fillers:
            weights = pm.math.where(link.any(axis=1), hyper("kappa"), 1.0)
            filler = weights / weights.sum()
        else:
            filler = dirichlet("filler", hyper("eta"), dims="word", standardised=True)
        utterances(
            "utterances", filler, referential, link, scenes=data.scenes, observed=data.utterances
        )

    def quantities(self, data: Situations, idata: xr.DataTree) -> xr.Dataset:
        """Return the number of links, the learned hyperparameters and, if few, every link."""
        posterior = idata["posterior"].to_dataset()
        n_links = xr.apply_ufunc(np.bitwise_count, posterior["packed_link"]).sum("byte")
        learned = self.learned_draws(data, posterior, *self.hyperparameters(data))
        quantities = n_links.to_dataset(name="n_links").merge(learned)
        if math.prod(data.shape) <= _MAX_LINKS_AS_QUANTITIES:
            quantities["link"] = posterior["link"]
        return quantities.astype(float)

    def schedule(self, data: Situations, sampler: Sampler) -> Schedule:
        if self.curve:
            refuse_impossible(self.curve, data)
        if sampler == "gibbs":
            return Schedule(tune=300, thin=5)
        possible_links = math.prod(data.shape)
        if possible_links > _MAX_LINKS_FOR_PYMC:
            raise InputError(
                "PyMC's own sampler flips one link at a time, and serves up to "
                f"{_MAX_LINKS_FOR_PYMC} possible links; these data have {possible_links:,}. "
                "Use --sampler gibbs."
            )
        return Schedule(tune=500)

    @classmethod
    def cases(cls) -> list[Case]:
        six = {
            "utterance": ["look ball", "ball", "dog look", "dog", "look", "look dog dog"],
            "objects": ["BALL", "BALL DOG", "DOG BALL", "DOG", "BALL", "DOG"],
        }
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
