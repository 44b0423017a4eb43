"""The generative story run forwards, and the label-free functions of its variables."""

from dataclasses import replace

import numpy as np
import xarray as xr
from scipy import sparse

from zoo.blocks.dirichlet import above_zero, dirichlet_draws
from zoo.blocks.topics.priors import Priors
from zoo.contract import Probes, Simulation, State
from zoo.data.corpus.corpus import Corpus
from zoo.data.corpus.word_counts import as_counts
from zoo.data.counts.counts import numbered
from zoo.models.lda.exact import has_next_words

_DIMS = {"theta": ("document", "topic"), "phi": ("topic", "word"), "alpha": ("topic",), "eta": ()}
_DESIGN_DOCUMENTS, _DESIGN_WORDS = 15, 30


def simulate(
    like: Corpus, priors: Priors, rng: np.random.Generator, size: int | None
) -> Simulation[Corpus]:
    words, lengths = len(like.words), np.resize(like.lengths, size or len(like.documents))
    alpha = rng.exponential(size=priors.topics) if priors.alpha is None else priors.alpha
    eta = priors.eta or rng.exponential()
    phi = dirichlet_draws(rng, eta + priors.seed_counts(words))
    theta = dirichlet_draws(rng, np.tile(alpha, (len(lengths), 1)))
    in_topics = rng.multinomial(lengths, theta)
    rows = np.concatenate([np.repeat(np.arange(len(lengths)), n) for n in in_topics.T])
    columns = np.concatenate(
        [rng.choice(words, n, p=p) for n, p in zip(in_topics.sum(axis=0), phi, strict=True)]
    )
    corpus = replace(
        like,
        counts=as_counts(
            sparse.coo_array((np.ones(len(rows)), (rows, columns)), (len(lengths), words))
        ),
        documents=numbered(size) if size else like.documents,
        excerpts=(),
        notes=(),
        reading="simulated from the prior",
    )
    variables = {"theta": theta, "phi": phi}
    variables |= {"alpha": alpha} if priors.alpha is None else {}
    variables |= {"eta": np.array(eta)} if priors.eta is None else {}
    drawn = xr.Dataset(
        {name: (_DIMS[name], values) for name, values in variables.items()},
        coords={"document": list(corpus.documents), "word": list(corpus.words)},
    )
    return Simulation(corpus, label_free(corpus, drawn), variables)


def label_free(corpus: Corpus, drawn: xr.Dataset) -> xr.Dataset:
    found = xr.Dataset()
    if "alpha" in drawn:
        found["alpha_total"] = drawn["alpha"].sum("topic")
    if "eta" in drawn:
        found["eta"] = drawn["eta"]
    if has_next_words(corpus):
        found["next_word"] = xr.dot(drawn["theta"], drawn["phi"], dim="topic")
    return found


def cut_down(corpus: Corpus, priors: Priors) -> Corpus:
    """The first documents, in the commonest words and any seed words."""
    few = corpus.select(np.arange(min(len(corpus.documents), _DESIGN_DOCUMENTS)))
    commonest = np.argsort(-few.counts.sum(axis=0), kind="stable")[:_DESIGN_WORDS]
    kept = np.union1d(commonest, priors.seeds[:, 1])
    words = tuple(corpus.words[word] for word in kept)
    return replace(few, counts=as_counts(few.counts[:, kept]), words=words)


def probes(corpus: Corpus, variables: State) -> Probes:
    phi, counts = variables["phi"], corpus.counts
    theta = variables.get("theta", np.ones((len(corpus.documents), 1)))
    rows = np.repeat(np.arange(len(theta)), np.diff(counts.indptr))
    chances = np.einsum("ck,kc->c", theta[rows], phi[:, counts.indices])
    found = {"alpha_total": variables["alpha"].sum()} if "alpha" in variables else {}
    found |= {"eta": variables["eta"]} if "eta" in variables else {}
    return found | {
        f"next_word[{corpus.documents[0]}, {corpus.words[0]}]": theta[0] @ phi[:, 0],
        "theta_purity": (theta**2).sum(axis=1).mean(),
        "phi_purity": (phi**2).sum(axis=1).mean(),
        "log_likelihood": counts.data @ np.log(above_zero(chances)),
    }
