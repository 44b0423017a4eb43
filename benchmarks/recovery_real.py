"""Tables that other people collected, with known classes or shuffled labels, for `recovery.py`.

| Model | Is right if |
|---|---|
| dp-mixture | Its adjusted Rand index with the known classes is at least 0.8 |
| overhypotheses | A shuffled covariate is not said to matter, and a real one is |
| bayesian-mlp | It gets 85% of held-out rows right; with shuffled classes, it is sure of under 5% |
| word-learning | The F of its likely links is at least 0.8 in an experiment, or 0.5 on speech |
"""

import numpy as np
import pandas as pd
from measure import real_data
from recovery_mixtures import agreement
from recovery_words import f_score

import zoo


def outcome(fit, truth, score, *, right):
    named = {"model": fit.model.info.name, "truth": truth, "seed": fit.settings.seed}
    return named | {"right": bool(right), "covered": None, "passed": fit.reportable, "score": score}


def mixtures(seed):
    for path in sorted((real_data() / "mixture/labelled").glob("*.csv")):
        table = pd.read_csv(path)
        fit = zoo.fit("dp-mixture", table.drop(columns="class"), seed=seed)
        score = agreement(table["class"].to_numpy(), fit.findings()["rows"]["cluster"])
        yield outcome(fit, path.stem, score, right=score >= 0.8)


def effects(seed):
    folder = real_data() / "counts"
    mite = pd.read_csv(folder / "mite.csv", index_col=0)
    water = pd.read_csv(folder / "mite-environment.csv", index_col=0)["WatrCont"]
    dune = pd.read_csv(folder / "dune.csv", index_col=0).drop(columns="A1")
    rng = np.random.default_rng(seed)
    for name, counts, real in [("mite", mite, water), ("dune", dune, dune.pop("Management"))]:
        for kind, x in {"real": real, "shuffled": rng.permutation(real)}.items():
            fit = zoo.fit(zoo.get("overhypotheses", covariates="x"), counts.assign(x=x), seed=seed)
            term = fit.findings()["terms"].loc["x"]
            right = (term["matters"] == "yes") == (kind == "real")
            yield outcome(fit, f"{name}, {kind}", term["log_bayes_factor"], right=right)


def networks(seed):
    rng = np.random.default_rng(seed)
    for name in ("iris", "wine"):
        table = pd.read_csv(real_data() / f"mixture/labelled/{name}.csv")
        table = table.assign(label="class " + table.pop("class").astype(str))
        table = table.sample(frac=1, random_state=rng, ignore_index=True)
        test, training = table[:50], table[50:]
        fit = zoo.fit("bayesian-mlp", training, seed=seed)
        accuracy = fit.predict(test).attrs["accuracy"]
        yield outcome(fit, name, accuracy, right=accuracy >= 0.85)
        shuffled = training.assign(label=rng.permutation(training["label"]))
        fit = zoo.fit("bayesian-mlp", shuffled, seed=seed)
        sure = (fit.predict(test).filter(like="P(").max(axis=1) > 0.7).mean()
        yield outcome(fit, f"{name}, shuffled", sure, right=sure < 0.05)


def words(seed):
    folder = real_data() / "words"
    for path in sorted((folder / "cross-situational").glob("*x*.csv")):
        fit = zoo.fit("word-learning", path, seed=seed)
        score = f_score(fit, {(word, f"O{word[1:]}") for word in fit.data.words})
        yield outcome(fit, path.stem, score, right=score >= 0.8)
    model = zoo.get("word-learning", gold=folder / "rollins-gold.csv")
    fit = zoo.fit(model, folder / "rollins.csv", seed=seed)
    score = fit.findings()["gold"]["F"].iloc[0]
    yield outcome(fit, "Rollins", score, right=score >= 0.5)


def trials(seeds):
    for seed in seeds:
        for part in (mixtures, effects, networks, words):
            yield from part(seed)
