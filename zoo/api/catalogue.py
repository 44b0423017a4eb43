"""The problems that `zoo.problems` lists, on invented data that the oracles can reach.

Users' tests name them, so a problem is never changed; add another.
"""

from typing import Any, NamedTuple

import pandas as pd

TAGS = (
    "simplex",
    "unconstrained",
    "discrete",
    "hierarchical",
    "tiny-concentration",
    "narrow",
    "many-dimensions",
    "heavy-tails",
    "funnel",
    "multimodal",
    "label-switching",
)


class Entry(NamedTuple):
    """A model's name, its data and options, and what users are told of the problem."""

    model: str
    source: Any
    options: dict[str, Any]
    tags: tuple[str, ...]
    summary: str


def _entry(model: str, source: Any, tags: str, summary: str, **options: Any) -> Entry:
    return Entry(model, source, options, tuple(tags.split()), summary)


_FOUR_COLOURS = [[6, 1, 0, 0], [2, 2, 3, 0], [0, 0, 0, 0], [9, 0, 4, 0], [1, 5, 1, 0]]
_SIX_BAGS = [[8, 0, 0], [0, 7, 0], [0, 0, 8], [3, 2, 3], [2, 3, 3], [3, 4, 2]]
_PLOTS = pd.DataFrame(
    {
        "site": list("aabbcc"),
        "depth": [1, 3.5, 2, 5, 0.5, 4],
        "moss": [3, 2, 0, 1, 2, 0],
        "fern": [0, 1, 3, 2, 1, 1],
        "ivy": [1, 2, 0, 2, 0, 2],
    }
)
_DOCUMENTS = [["cat", "cat", "dog"], ["tax", "tax", "vote"], ["cat", "dog", "tax"]]
_POINTS = pd.DataFrame({"x": [-2.1, -1.7, -1.2, 0.9, 1.6, 2.2]})
_INCOMPLETE = pd.DataFrame(
    {
        "x": [-1.2, -0.5, 0.1, 1.4, 0.8],
        "y": [0.6, None, -0.7, 1.1, None],
        "kind": ["a", "a", None, "b", "c"],
    }
)
_GRAMMAR = """S -> NP VP
NP -> 'n' | 'det' 'n' | NP PP
VP -> 'v' NP | VP PP | 'v'
PP -> 'prep' NP"""
_SENTENCES = ["n v", "det n v n", "n v det n prep n", "n v n prep det n prep n"]
_SCENES = {
    "utterance": ["look ball", "ball", "dog look", "dog", "look", "look dog dog"],
    "objects": ["BALL", "BALL DOG", "DOG BALL", "DOG", "BALL", "DOG"],
}
_CROWDED = {
    "utterance": ["cup cup cup", "dog cup dog", "dog dog", "cup", "dog"],
    "objects": ["BALL CUP DOG", "CUP DOG", "BALL DOG HAT", "CUP HAT", ""],
}
_LABELLED = pd.DataFrame({"x": [-1.5, -0.4, 0.1, 0.6, 1.8], "label": list("abbba")})

CATALOGUE = {
    "marbles": _entry(
        "dirichlet-multinomial", "marbles", "simplex", "Ten marbles of three colours."
    ),
    "marbles-learned-prior": _entry(
        "dirichlet-multinomial",
        "marbles",
        "simplex hierarchical",
        "The marbles, with their prior count learned.",
        hyperprior="gamma(2, 1)",
    ),
    "one-count": _entry(
        "dirichlet-multinomial",
        [[1, 0, 0, 0]],
        "simplex tiny-concentration",
        "One count under a sparse prior, so shares lie in corners.",
        alpha=0.1,
    ),
    "unseen-colours": _entry(
        "dirichlet-multinomial",
        [[6, 3, 0, 0, 0]],
        "simplex tiny-concentration",
        "Shares of unseen colours span hundreds of powers of ten.",
        alpha=0.01,
    ),
    "million-counts": _entry(
        "dirichlet-multinomial",
        [[990_000, 9_900, 99, 1]],
        "simplex narrow",
        "Shares from 1 in a million to nearly 1.",
    ),
    "hundred-categories": _entry(
        "dirichlet-multinomial",
        [[200 // rank**2 for rank in range(1, 101)]],
        "simplex many-dimensions",
        "A long tail of 100 categories.",
        alpha=0.5,
    ),
    "sparse-fifty": _entry(
        "dirichlet-multinomial",
        [[5, 3, 1] + [0] * 47],
        "simplex many-dimensions tiny-concentration",
        "Fifty categories, nearly all unseen, under a sparse prior.",
        alpha=0.05,
    ),
    "unseen-learned-prior": _entry(
        "dirichlet-multinomial",
        [[9, 4, 0, 0, 0, 0]],
        "simplex hierarchical funnel",
        "A learned prior count sets the scale of unseen shares.",
        hyperprior="gamma(2, 4)",
    ),
    "pure-bags": _entry(
        "overhypotheses",
        "bags",
        "simplex hierarchical tiny-concentration",
        "Bags of one colour each push alpha towards 0.",
        alpha_rate=1,
    ),
    "mixed-bags": _entry(
        "overhypotheses",
        "mixed-bags",
        "simplex hierarchical heavy-tails",
        "Bags that are all alike leave alpha a long upper tail.",
    ),
    "four-colours": _entry(
        "overhypotheses",
        _FOUR_COLOURS,
        "simplex hierarchical",
        "Five small bags, an empty one among them.",
        beta_prior=(2, 1, 1, 0.7),
    ),
    "shape-bias": _entry(
        "overhypotheses",
        "shape-bias",
        "simplex hierarchical many-dimensions",
        "Several features, each with its own alpha.",
        hyperprior="gamma(2, 0.5)",
    ),
    "plots-by-site": _entry(
        "overhypotheses",
        _PLOTS,
        "simplex hierarchical funnel heavy-tails",
        "Effects of site and depth, with learned scales.",
        alpha_rate=0.2,
        covariates="site + depth",
    ),
    "two-kinds": _entry(
        "kinds",
        _SIX_BAGS,
        "simplex label-switching hierarchical",
        "Pure bags and mixed bags.",
        alpha_rate=1,
        truncation=3,
    ),
    "kinds-wide-priors": _entry(
        "kinds",
        _SIX_BAGS,
        "simplex label-switching hierarchical heavy-tails",
        "Six bags, with each kind's alpha barely constrained.",
        truncation=3,
    ),
    "kinds-learned-gamma": _entry(
        "kinds",
        _SIX_BAGS,
        "simplex label-switching hierarchical funnel",
        "Six bags, with the sticks' concentration learned.",
        alpha_rate=1,
        truncation=4,
        hyperprior="gamma=gamma(4, 4)",
    ),
    "one-topic": _entry(
        "lda", _DOCUMENTS, "simplex", "Three documents and a single topic.", topics=1, eta=0.5
    ),
    "two-topics": _entry(
        "lda",
        _DOCUMENTS,
        "simplex label-switching",
        "Nine tokens in two topics.",
        topics=2,
        alpha=0.5,
        eta=0.5,
    ),
    "three-topics": _entry(
        "lda",
        _DOCUMENTS,
        "simplex label-switching",
        "Nine tokens in three topics.",
        topics=3,
        alpha=0.5,
        eta=0.5,
    ),
    "sparse-topics": _entry(
        "lda",
        _DOCUMENTS,
        "simplex label-switching tiny-concentration",
        "Sparse priors part the modes.",
        topics=2,
        alpha=0.05,
        eta=0.05,
    ),
    "topics-learned-priors": _entry(
        "lda",
        _DOCUMENTS,
        "simplex label-switching hierarchical funnel",
        "Two topics, with alpha and eta learned.",
        topics=2,
    ),
    "two-normals": _entry(
        "dp-mixture",
        _POINTS,
        "label-switching",
        "Six points in a mixture of two normals.",
        clusters=2,
        prior_kappa=1,
        prior_df=5,
        prior_scale=2,
    ),
    "normals-learned-alpha": _entry(
        "dp-mixture",
        _POINTS,
        "label-switching hierarchical funnel",
        "Six points under a Dirichlet process.",
        truncation=4,
        prior_kappa=1,
        prior_df=5,
        prior_scale=2,
    ),
    "six-items": _entry(
        "dp-mixture",
        "six-items",
        "simplex label-switching many-dimensions",
        "Six items with yes-or-no features.",
        alpha=2,
        truncation=6,
    ),
    "incomplete-rows": _entry(
        "dp-mixture",
        _INCOMPLETE,
        "simplex label-switching",
        "Measurements and a category, with missing cells.",
        alpha=1,
        truncation=3,
        prior_kappa=1,
        prior_df=5,
        prior_scale=2,
    ),
    "one-parse": _entry(
        "grammar-selection",
        _SENTENCES[:2] * 3,
        "simplex",
        "Sentences with one parse each.",
        grammar=_GRAMMAR,
        count="tokens",
    ),
    "attachment": _entry(
        "grammar-selection",
        _SENTENCES * 2,
        "simplex",
        "Phrases that attach to the noun or to the verb.",
        grammar=_GRAMMAR,
        count="tokens",
    ),
    "sparse-attachment": _entry(
        "grammar-selection",
        _SENTENCES * 2,
        "simplex multimodal tiny-concentration",
        "A sparse prior makes each attachment a mode.",
        grammar=_GRAMMAR,
        count="tokens",
        alpha=0.1,
    ),
    "six-scenes": _entry(
        "word-learning",
        _SCENES,
        "discrete",
        "Which of three words name which of two objects.",
        link_cost=1,
        referential=0.6,
        kappa=0.2,
    ),
    "scenes-learned-fillers": _entry(
        "word-learning",
        _SCENES,
        "discrete simplex",
        "Six scenes, with continuous parameters beside the links.",
        hyperprior="referential=beta(1, 1)",
    ),
    "crowded-scenes": _entry(
        "word-learning",
        _CROWDED,
        "discrete simplex multimodal",
        "Objects that appear together compete for a name.",
        eta=2,
        hyperprior="referential=beta(4, 2)",
    ),
    "logistic": _entry(
        "bayesian-mlp",
        _LABELLED,
        "unconstrained",
        "Five points and no hidden layer.",
        hidden=(0,),
        prior_scale=1,
    ),
    "two-hidden-units": _entry(
        "bayesian-mlp",
        _LABELLED,
        "unconstrained label-switching",
        "Units can swap places and signs.",
        hidden=(2,),
        prior_scale=1,
    ),
    "network-learned-scales": _entry(
        "bayesian-mlp",
        _LABELLED,
        "label-switching hierarchical funnel",
        "Each layer's scale is learned.",
        hidden=(2,),
    ),
}
