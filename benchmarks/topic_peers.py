"""Other topic-model tools behind one interface. Each runs on one core."""

import gzip
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np


def cpu_seconds():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _documents(corpus):
    starts, words = corpus.tokens()
    return np.split(words.astype(str), starts[1:-1])


def _tomotopy(corpus, topics, seed=1):
    import tomotopy

    model = tomotopy.LDAModel(k=topics, alpha=0.1, eta=0.01, seed=seed)
    for document in _documents(corpus):
        model.add_doc(document.tolist())
    model.train(0, workers=1)
    return model


def _tomotopy_z(model):
    """Its tokens are in the order they were added."""
    return np.concatenate([document.topics for document in model.docs])


def _mallet(corpus, topics, sweeps, *flags, seed=1):
    """CPU seconds of sweeping, less those of a run with none, then z, alpha and eta."""
    with tempfile.TemporaryDirectory() as folder:
        text, data, state = (Path(folder, name) for name in ("text", "data", "state.gz"))
        lines = (f"{n} x {' '.join(words)}\n" for n, words in enumerate(_documents(corpus)))
        text.write_text("".join(lines))

        def mallet(*args):
            start = cpu_seconds()
            subprocess.run(["mallet", *map(str, args)], check=True, capture_output=True)
            return cpu_seconds() - start

        mallet(
            "import-file",
            "--input",
            text,
            "--output",
            data,
            "--keep-sequence",
            "--token-regex",
            "[0-9]+",
        )
        train = ["train-topics", "--input", data, "--num-topics", topics, "--output-state", state]
        train += ["--alpha", 0.1 * topics, "--beta", 0.01, "--random-seed", seed, *flags]
        train += ["--show-topics-interval", 0, "--num-iterations"]
        seconds = -mallet(*train, 0) + mallet(*train, sweeps)
        _, alpha, eta, *rows = gzip.decompress(state.read_bytes()).decode().splitlines()
    z = np.array([row.split()[-1] for row in rows], dtype=int)
    return seconds, z, np.array(alpha.split()[2:], dtype=float), float(eta.split()[-1])


def sweep_tomotopy(corpus, topics, sweeps):
    model = _tomotopy(corpus, topics)
    model.optim_interval = 0
    start = cpu_seconds()
    model.train(sweeps, workers=1)
    return cpu_seconds() - start, _tomotopy_z(model)


def sweep_mallet(corpus, topics, sweeps):
    return _mallet(corpus, topics, sweeps)[:2]


def _phi(corpus, z, topics, eta):
    counts = np.full((topics, len(corpus.words)), eta)
    np.add.at(counts, (z, corpus.tokens()[1]), 1)
    return counts


def fit_tomotopy(corpus, topics, budget, seed=1):
    """This and the other fits return unnormalised phi, and alpha, learning what priors they can."""
    model, stop = _tomotopy(corpus, topics, seed), cpu_seconds() + budget
    while cpu_seconds() < stop:
        model.train(10, workers=1)
    return _phi(corpus, _tomotopy_z(model), topics, model.eta), model.alpha


def fit_mallet(corpus, topics, budget, seed=1):
    flags = "--optimize-interval", 10, "--optimize-burn-in", 50
    sweeps = int(budget * 400 / _mallet(corpus, topics, 400, *flags)[0])
    _, z, alpha, eta = _mallet(corpus, topics, sweeps, *flags, seed=seed)
    return _phi(corpus, z, topics, eta), alpha


def fit_gensim(corpus, topics, budget):
    from gensim.matutils import Sparse2Corpus
    from gensim.models import LdaModel

    bags = list(Sparse2Corpus(corpus.counts, documents_columns=False))
    options = {"id2word": dict(enumerate(corpus.words)), "alpha": "auto", "eta": "auto"}
    options |= {"num_topics": topics, "chunksize": len(bags), "eval_every": None, "random_state": 1}
    start = cpu_seconds()
    LdaModel(bags, passes=3, **options)
    model = LdaModel(bags, passes=int(np.ceil(budget * 3 / (cpu_seconds() - start))), **options)
    return model.state.get_lambda(), model.alpha


def fit_ensemble(corpus, topics, budget, seed=1, models=8):
    """gensim's EnsembleLda. It returns only the topics that it finds stable, and no alpha."""
    from gensim.matutils import Sparse2Corpus
    from gensim.models import EnsembleLda, LdaModel

    bags = list(Sparse2Corpus(corpus.counts, documents_columns=False))
    options = {"id2word": dict(enumerate(corpus.words)), "num_topics": topics, "eval_every": None}
    options |= {"corpus": bags, "chunksize": 256, "random_state": seed}
    start = cpu_seconds()
    LdaModel(passes=3, **options)
    passes = int(np.ceil(budget * 3 / (cpu_seconds() - start) / models))
    ensemble = EnsembleLda(topic_model_class="lda", num_models=models, passes=passes, **options)
    return ensemble.get_topics().reshape(-1, len(corpus.words)), None


def fit_scikit_learn(corpus, topics, budget):
    from sklearn.decomposition import LatentDirichletAllocation

    start = cpu_seconds()
    LatentDirichletAllocation(topics, max_iter=3, random_state=1).fit(corpus.counts)
    passes = int(np.ceil(budget * 4 / (cpu_seconds() - start)))  # it ends with one more pass
    model = LatentDirichletAllocation(topics, max_iter=passes, random_state=1).fit(corpus.counts)
    return model.components_, np.full(topics, model.doc_topic_prior_)
