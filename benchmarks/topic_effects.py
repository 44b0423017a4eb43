"""Effects on topics' shares: coverage on planted bursts, and the real corpora's own means.

Name the parts to run: bursts, curves, sources, poliblog, survey. `poliblog` takes minutes.
"""

import logging
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import xarray as xr
from covariates import summarised
from measure import IMPORT, ZOO, real_data, run, warm
from scipy.special import expit, softmax

import zoo

SEEDS = range(500, 520)  # the method was settled on other seeds
LETTERS = list("wxyz")
WORDS = 15  # of each topic
FILLED = 0.77  # the mean share of the bursty topic z, in a document that is about it


def texts(rng, theta, lengths):
    """Return documents in topics that are named by a letter, and share a few of their words."""
    names = np.array([f"{letter}{number}" for letter in LETTERS for number in range(WORDS)])
    blocks = np.kron(np.eye(len(LETTERS)), np.ones(WORDS))
    phi = np.array([rng.dirichlet(0.02 + 2 * row) for row in blocks])
    return [list(rng.choice(names, rng.integers(*lengths), p=mix @ phi)) for mix in theta]


def bursty(rng, probability):
    """Return proportions in which z fills a document with this probability, or else is absent."""
    count = len(probability)
    filled = rng.beta(10 * FILLED, 10 * (1 - FILLED), count) * (rng.random(count) < probability)
    return np.column_stack([rng.dirichlet([0.6] * 3, count) * (1 - filled[:, None]), filled])


def effects_of(table, formula, seed, **options):
    """Return the effects, by the letter of each topic's top word, from four short chains."""
    model = zoo.get("lda", topics=len(LETTERS), covariates=formula, **options)
    summary, states = summarised(model, table, seed, chains=4, tune=100, draws=32, thin=5)
    groups = summary.groups(states, np.random.default_rng(seed))
    summary = model.summary(model, summary.data, xr.DataTree.from_dict(groups))
    letters = [summary.data.words[word][0] for word in summary.topics["top_word"].values[:, 0]]
    effects = summary.effects.on_shares()
    return effects.assign(topic=[letters[topic - 1] for topic in effects["topic"]])


def report(name, effects, truths):
    """`truths` has the true effect on each topic."""
    effects = pd.concat(effects)
    covered = effects["topic"].map(truths).between(effects["lower"], effects["upper"])
    z = effects[effects["topic"] == "z"]
    print(
        f"{name}: 95% intervals cover {covered.mean():.1%} of {len(effects)} effects, and "
        f"{covered[effects['topic'] == 'z'].mean():.1%} of {len(z)} on z. "
        f"That is {truths['z']:.3f}, estimated at {z['mean'].mean():.3f} on average, "
        f"and above 0 in {(z['lower'] > 0).mean():.0%}.",
        flush=True,
    )


def bursts():
    plantings = {
        "bursts": (200, (20, 120), (0.05, 0.35)),
        "rare bursts": (200, (20, 120), (0.02, 0.08)),
        "few documents": (50, (20, 120), (0.05, 0.35)),
        "short documents": (300, (4, 12), (0.05, 0.35)),
        "bursts and no effect": (200, (20, 120), (0.1, 0.1)),
    }
    for name, (count, lengths, (in_a, in_b)) in plantings.items():
        effects = []
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            table = pd.DataFrame({"arm": np.resize(list("aab"), count)})
            theta = bursty(rng, np.where(table["arm"] == "a", in_a, in_b))
            effects.append(effects_of(table.assign(text=texts(rng, theta, lengths)), "arm", seed))
        gap = FILLED * (in_b - in_a)
        report(name, effects, dict.fromkeys("wxy", -gap / 3) | {"z": gap})


def curves():
    """The spike is a bell on the logit scale, which the spline can only approach."""
    for name, height in (("a spike's range", 3.0), ("a flat curve's range", 0.0)):
        effects = []
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            day = rng.integers(1, 366, 300)
            theta = bursty(rng, expit(-2.5 + height * np.exp(-(((day - 270) / 50) ** 2))))
            table = pd.DataFrame({"day": day, "text": texts(rng, theta, (20, 60))})
            effects.append(effects_of(table, "spline(day)", seed))
        rise = FILLED * (expit(-2.5 + height) - expit(-2.5))
        report(name, effects, dict.fromkeys("wxy", rise / 3) | {"z": rise})
        if height:
            peaks = pd.concat(effects).query("topic == 'z'")["peak"]
            print(f"  The peak at day 270 is put at {peaks.mean():.0f}, sd {peaks.std():.0f}.")


def sources():
    """A few long documents differ, and are split into pieces. The arm does nothing."""
    for count, size in ((6, 40), (24, 10)):
        effects = []
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            shares = softmax(rng.normal(0, 0.5, (count, len(LETTERS))), axis=1).repeat(size, axis=0)
            pieces = texts(rng, [rng.dirichlet(2.4 * row) for row in shares], (40, 41))
            table = pd.DataFrame({"arm": np.resize(list("ab"), count)})
            table["text"] = np.reshape(pieces, (count, -1)).tolist()
            effects.append(effects_of(table, "arm", seed, split=40))
        report(f"{count} sources and no effect", effects, dict.fromkeys(LETTERS, 0.0))


def report_means(fit):
    """Compare poliblog's plain means, by rating and by month, with what is expected of them."""
    documents = pd.read_csv(real_data() / "topics/poliblog/documents.csv")
    topics = fit.summarised.topics
    theta = topics["theta"].to_pandas().reset_index(drop=True)
    theta = theta.loc[:, topics["status"].values == "reliable"]

    shares = fit.findings()["expected_shares"].loc["rating"].set_index(["level", "topic"])
    means = theta.groupby(documents["rating"]).mean().stack()
    inside = means.between(*(shares.loc[means.index, end] for end in ("lower", "upper")))
    print(f"By rating, {inside.sum()} of {len(inside)} means lie in their intervals.")

    expected = fit.predict(documents[["rating", "day"]])
    months = (documents["day"] - 1) * 12 // 366
    lower, upper = (
        pd.DataFrame(
            expected[end].to_numpy().reshape(len(theta), -1), columns=topics["topic"].values
        )
        .groupby(months)
        .mean()[theta.columns]
        for end in ("lower", "upper")
    )
    means = theta.groupby(months).mean()
    inside = (lower <= means) & (means <= upper)
    print(f"By month, {inside.sum().sum()} of {inside.size} lie in the month's average interval.")


def poliblog():
    folder = real_data() / "topics/poliblog"
    model = zoo.get(
        "lda",
        covariates="rating + spline(day, 10)",
        metadata=folder / "documents.csv",
        vocabulary=folder / "vocab.txt",
    )
    report_means(zoo.fit(model, folder / "poliblog.mtx.gz", seed=1))


def survey():
    imports = warm(*IMPORT).cpu_seconds
    command = [*ZOO, "fit", "lda", real_data() / "topics/gadarian.csv", "--topics", "3"]
    command += ["--covariates", "treatment * pid_rep", "--cores", "1"]
    for seed in "234":
        with TemporaryDirectory() as folder:
            path = Path(folder, "fit.nc")
            measured = run(*command, "--seed", seed, "--out", path)
            megabytes = path.stat().st_size / 1e6
            effects = zoo.load(path).findings()["effects"]
        effect = effects.loc["treatment"].nlargest(1, "mean").iloc[0]
        print(
            f"{measured.output.splitlines()[0]} "
            f"{measured.cpu_seconds / imports:.1f} imports, {megabytes:.1f} MB. "
            f"Treatment: {effect['mean']:.3f} ({effect['lower']:.3f} to {effect['upper']:.3f}).",
            flush=True,
        )


if __name__ == "__main__":
    logging.getLogger("zoo").setLevel(logging.ERROR)
    parts = {part.__name__: part for part in (bursts, curves, sources, poliblog, survey)}
    for name in sys.argv[1:] or parts:
        parts[name]()
