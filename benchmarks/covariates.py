"""Covariates: speed beside peers, coverage of planted effects, and shuffled labels.

Name the parts to run: nuts, sweeps, counts, truths, topics, dune. `sweeps` needs tomotopy.
"""

import logging
import sys
import time

import numpy as np
import pandas as pd
import xarray as xr
from measure import real_data
from scipy.special import softmax

import zoo
from zoo.checks.agreement import mean_ess
from zoo.families.regression.effects import terms_table
from zoo.models.lda.summary import TopicSummary

FORMULA = "dose + site + noise"
SEEDS = range(100, 150)  # the prior was chosen on seeds below these
PRIORS = {
    "student-t": {},
    "normal": {"local_variances": False, "hyperprior": "effect_scale=exponential(1)"},
}


def covariates(rng, rows):
    """Return awkward ones: a skewed number, unequal levels, and a large one with no effect."""
    site = rng.permutation(np.resize(list("aaabbc"), rows))
    noise = rng.normal(2000, 30, rows).round(1)
    return pd.DataFrame({"dose": rng.gamma(2, 0.01, rows), "site": site, "noise": noise})


def planted_counts(rng, rows, categories, sizes=(10, 400), pattern=(1, -1, 0, 0, 0, 0), spread=1):
    """Return a table and its true effects, which repeat the pattern over the categories.

    `spread` is the sd of the categories' log shares.
    """
    table = covariates(rng, rows)
    steps = np.resize(pattern, categories)
    truth = {"dose": 40.0 * steps, "site[b]": 0.8 * np.roll(steps, 2), "site[c]": 0 * steps}
    logs = rng.normal(0, spread, categories) + np.outer(table["dose"], truth["dose"])
    logs += np.outer(table["site"] == "b", truth["site[b]"])
    theta = np.array([rng.dirichlet(25 * shares) for shares in softmax(logs, axis=1)])
    counts = pd.DataFrame(rng.multinomial(rng.integers(*sizes, rows), theta)).add_prefix("sp")
    truth = pd.DataFrame(truth | {"noise": 0 * steps}, counts.columns)
    return table.join(counts), truth.T.stack()


def planted_topics(rng, rows=200, topics=4, words=15):
    """Return documents, and the true effects on the shares of topics that are named by a letter."""
    table = covariates(rng, rows)
    dose, site = np.array([35, -35, 0, 0]), np.array([0, 0, 0.7, -0.7])

    def alpha(doses, is_b):
        return 0.6 * np.exp(np.outer(doses - 0.02, dose) + np.outer(is_b, site))

    def shares(doses=table["dose"], is_b=table["site"] == "b"):
        return softmax(np.log(alpha(doses, is_b)), axis=1).mean(axis=0)

    names = np.array([[f"{letter}{n}" for n in range(words)] for letter in "wxyz"]).ravel()
    phi = np.array(
        [rng.dirichlet(0.02 + 2 * row) for row in np.kron(np.eye(topics), np.ones(words))]
    )
    theta = [rng.dirichlet(row) for row in alpha(table["dose"], table["site"] == "b")]
    table["text"] = [list(rng.choice(names, rng.integers(10, 80), p=mix @ phi)) for mix in theta]
    truth = {
        "dose": (shares(table["dose"] + 1e-6) - shares()) / 1e-6,
        "site[b]": shares(is_b=np.ones(rows)) - shares(is_b=np.zeros(rows)),
    }
    return table, pd.DataFrame(truth | {"site[c]": 0.0, "noise": 0.0}, list("wxyz")).T.stack()


def centred(truth):
    """Effects on shares sum to zero, and those on log shares are reported so."""
    return truth - truth.groupby(level=0).transform("mean")


def report_coverage(name, fits):
    """`fits` yields each data set's effects, by term and label, and their true values."""
    effects = pd.concat(
        [fitted.assign(planted=truth, truth=centred(truth)) for fitted, truth in fits]
    )
    covered = effects["truth"].between(effects["lower"], effects["upper"])
    is_null = effects["planted"] == 0
    real = effects[~is_null]
    products = (real["mean"] * real["truth"]).groupby(level=0).sum()
    ratios = products / (real["truth"] ** 2).groupby(level=0).sum()
    print(
        f"{name}: 95% intervals cover {covered[~is_null].mean():.1%} of {len(real)} true effects "
        f"and {covered[is_null].mean():.1%} of {is_null.sum()} null ones. "
        f"Estimates over truths: {ratios.round(2).to_dict()}."
    )


def summarised(model, table, seed, chains, tune, draws, thin):
    """Return a summary of the kernel's draws, and its states. A whole fit would take far longer."""
    data = model.prepare(table)
    kernel = model.kernel_for(data)
    rng = np.random.default_rng(seed)
    rows = []
    states = []
    for chain in range(chains):
        state = kernel.start(rng, chain)
        states.append(state)
        kernel.sweep(state, rng, tune)
        for _ in range(draws):
            kernel.sweep(state, rng, thin)
            rows.append(kernel.draw(state, rng, []) | kernel.record(state, rng))
    last = "topic" if "order" in rows[0] else "category"
    dims = {"coefficient": ["column", last], "effect_scale": ["term"], "theta": ["group", last]}
    dims["local_variance"] = ["term", last]
    posterior = xr.Dataset()
    for name in rows[0]:
        values = np.reshape([row[name] for row in rows], (chains, draws, *rows[0][name].shape))
        posterior[name] = ["chain", "draw", *dims.get(name, [last] * (values.ndim - 2))], values
    posterior.coords["term"] = model.reader.design(data).terms
    return model.summary(model, data, xr.DataTree.from_dict({"posterior": posterior})), states


def count_coverage(name, seeds, prior="student-t", **planting):
    def one(seed):
        table, truth = planted_counts(np.random.default_rng(seed), **planting)
        model = zoo.get("overhypotheses", covariates=FORMULA, **PRIORS[prior])
        summary, _ = summarised(model, table, seed, chains=1, tune=100, draws=500, thin=1)
        return summary.effects.on_log_shares().set_index("category", append=True), truth

    report_coverage(name, map(one, seeds))


def counts():
    count_coverage("overhypotheses", SEEDS, rows=60, categories=6)


def truths():
    """Other patterns of effects, under both priors."""
    plantings = {
        "one large among 50": {"categories": 51, "pattern": [2] + [0] * 50},
        "many small": {"categories": 20, "pattern": [0.2, -0.2]},
        "rare categories": {"categories": 12, "spread": 2.5},
        "few rows": {"rows": 12, "categories": 6},
    }
    for name, planting in plantings.items():
        for prior in PRIORS:
            count_coverage(f"{name}, {prior}", SEEDS[:8], prior, **{"rows": 60} | planting)


def topics():
    def one(seed):
        table, truth = planted_topics(np.random.default_rng(seed))
        model = zoo.get("lda", topics=4, covariates=FORMULA)
        summary, states = summarised(model, table, seed, chains=4, tune=100, draws=60, thin=5)
        groups = TopicSummary.groups(summary, states, np.random.default_rng(seed))
        summary = model.summary(model, summary.data, xr.DataTree.from_dict(groups))
        effects, firsts = summary.effects.on_shares(), summary.topics["top_word"].values[:, 0]
        effects["topic"] = [summary.data.words[firsts[k - 1]][0] for k in effects["topic"]]
        return effects.set_index("topic", append=True), truth

    report_coverage("lda", map(one, SEEDS))


def dune():
    table = pd.read_csv(real_data() / "counts/dune.csv")
    model = zoo.get("overhypotheses", covariates="Management")
    rng = np.random.default_rng(1)
    for run in range(21):
        summary, states = summarised(model, table, run, chains=1, tune=100, draws=500, thin=1)
        summary.idata["term_evidence"] = summary.last_groups(states, rng)["term_evidence"]
        term = terms_table(summary.idata).frame.iloc[0]
        effects = summary.effects.on_log_shares()
        print(
            f"{'shuffled' if run else 'real'}: log Bayes factor {term['log_bayes_factor']:.1f} "
            f"(se {term['se']:.1f}), matters: {term['matters']}; "
            f"{(effects['lower'] * effects['upper'] > 0).sum()} intervals exclude zero"
        )
        table["Management"] = rng.permutation(table["Management"])


def nuts(draws=500):
    """Effective draws for each CPU second, with warm-up and without compiling, in one chain."""
    import pymc as pm

    table, _ = planted_counts(np.random.default_rng(1), 500, 50)
    names = ["alpha", "beta", "effect_scale", "coefficient"]
    rates = {}
    for sampler, tune in (("zoo", 300), ("NUTS", draws)):
        times = []
        with zoo.get("overhypotheses", covariates=FORMULA).build(table):
            posterior = pm.sample(
                draws,
                tune=tune,
                step=zoo.step() if sampler == "zoo" else None,
                nuts_sampler="pymc",
                chains=1,
                random_seed=1,
                quiet=True,
                compute_convergence_checks=False,
                callback=lambda times=times, **_: times.append(time.process_time()),
            )["posterior"]
        columns = np.hstack([posterior[name].values.reshape(draws, -1) for name in names])
        ess = np.array([mean_ess(column[None]) for column in columns.T])
        seconds = times[-1] - times[0]
        rates[sampler] = np.array([np.median(ess), ess.min()]) / seconds
        print(f"{sampler}: {seconds:.1f} s, median ESS {np.median(ess):.0f}, least {ess.min():.0f}")
    print("times NUTS's ESS a second, median and least:", (rates["zoo"] / rates["NUTS"]).round(1))


def sweeps(count=200):
    """CPU time of a sweep of the State of the Union, the updates of the priors included."""
    import tomotopy

    def seconds(advance):
        advance(50)
        start = time.process_time()
        advance(count)
        return (time.process_time() - start) / count

    def ours(topics, formula):
        model, rng = zoo.get("lda", topics=topics, covariates=formula), np.random.default_rng(1)
        kernel = model.kernel_for(model.prepare())
        state = kernel.start(rng, 0)
        return seconds(lambda sweeps: kernel.sweep(state, rng, sweeps))

    corpus = zoo.get("lda", carry="party").prepare()
    starts, words = corpus.tokens()
    for topics in (20, 100):
        peer, plain = tomotopy.DMRModel(k=topics, seed=1), ours(topics, None)
        for document, party in zip(
            np.split(words.astype(str), starts[1:-1]), corpus.others.cells["party"], strict=True
        ):
            peer.add_doc(document.tolist(), metadata=party)
        theirs = seconds(lambda sweeps, peer=peer: peer.train(sweeps, workers=1))
        print(
            f"{topics} topics: no covariates {1e3 * plain:.2f} ms, "
            f"DMRModel by party {1e3 * theirs:.2f} ms"
        )
        for formula in ("party", "party * spline(year)"):
            own = ours(topics, formula)
            print(f"  {formula}: {own / plain:.2f} times none, {own / theirs:.2f} times DMRModel")


if __name__ == "__main__":
    logging.getLogger("zoo").setLevel(logging.ERROR)
    parts = {part.__name__: part for part in (nuts, sweeps, counts, truths, topics, dune)}
    for name in sys.argv[1:] or parts:
        parts[name]()
