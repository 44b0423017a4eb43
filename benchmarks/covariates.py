"""Covariates: speed beside peers, coverage of planted effects, and shuffled labels.

Name the parts to run: nuts, sweeps, counts, truths, topics, groups, ratings, shuffles.
`sweeps` needs tomotopy.
"""

import logging
import sys
import time
from itertools import cycle, repeat

import numpy as np
import pandas as pd
import xarray as xr
from measure import real_data
from scipy.special import softmax

import zoo
from zoo.checks.agreement import mean_ess
from zoo.families.regression.evidence import term_evidence
from zoo.families.regression.prior import FIXED, GROUP_LEVEL
from zoo.models.lda.summary import TopicSummary
from zoo.models.overhypotheses.regression_unshrunk import unshrunk_effects
from zoo.runtime import tasks

FORMULA = "dose + site + noise"
SEEDS = range(100, 150)  # the prior was chosen on seeds below these
FRESH = range(1000, 1050)  # and everything else about counts on seeds below these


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
    is_found = real["lower"] * real["upper"] > 0
    products = (real["mean"] * real["truth"]).groupby(level=0).sum()
    ratios = products / (real["truth"] ** 2).groupby(level=0).sum()
    print(
        f"{name}: 95% intervals cover {covered[~is_null].mean():.1%} of {len(real)} true effects "
        f"and {covered[is_null].mean():.1%} of {is_null.sum()} null ones. "
        f"{is_found.mean():.1%} of the former exclude 0. "
        f"Estimates over truths: {ratios.round(2).to_dict()}.",
        flush=True,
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
    own = "direction" if getattr(data, "is_ordered", False) else last
    dims = {"theta": ["group", last]}
    for names in (FIXED, GROUP_LEVEL):
        dims[names.scale] = [names.term_dim]
        dims[names.variance] = [names.term_dim, own]
        dims[names.coefficient] = [names.coefficient_dim, own]
    posterior = xr.Dataset()
    for name in rows[0]:
        values = np.reshape([row[name] for row in rows], (chains, draws, *rows[0][name].shape))
        posterior[name] = ["chain", "draw", *dims.get(name, [last] * (values.ndim - 2))], values
    posterior.coords.update(model.reader.design(data).coords)
    return model.summary(model, data, xr.DataTree.from_dict({"posterior": posterior})), states


def add_groups(summary, groups):
    for name, group in groups.items():
        summary.idata[name] = group


def count_coverage(name, seeds, **planting):
    def one(seed):
        table, truth = planted_counts(np.random.default_rng(seed), **planting)
        model = zoo.get("overhypotheses", covariates=FORMULA, transpose=False)
        summary, states = summarised(model, table, seed, chains=1, tune=100, draws=400, thin=1)
        add_groups(summary, unshrunk_effects(summary, states, np.random.default_rng(seed)))
        return summary.tables()[1].frame.set_index("category", append=True), truth

    report_coverage(name, map(one, seeds))


def counts():
    count_coverage("overhypotheses", FRESH[:25], rows=60, categories=6)


def truths():
    """Other patterns of effects, each with its number of tables."""
    plantings = {
        "one large among 50": (16, {"categories": 51, "pattern": [2] + [0] * 50}),
        "many small": (6, {"categories": 20, "pattern": [0.2, -0.2]}),
        "rare categories": (20, {"categories": 12, "spread": 2.5}),
        "few rows": (12, {"rows": 12, "categories": 6}),
        "a long tail": (3, {"categories": 600, "spread": 2.5, "pattern": [1, -1] + [0] * 8}),
    }
    for name, (tables, planting) in plantings.items():
        count_coverage(name, FRESH[:tables], **{"rows": 60} | planting)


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


def judged(table, formula, seed, **options):
    """Return the first term's row of `terms`, its effects and the design, from one short chain."""
    model = zoo.get("overhypotheses", covariates=formula, **options)
    summary, states = summarised(model, table, seed, chains=1, tune=100, draws=400, thin=1)
    rng = np.random.default_rng(seed)
    add_groups(summary, term_evidence(summary, states, rng, max_trips=3))
    add_groups(summary, unshrunk_effects(summary, states, rng))
    terms, effects, _ = summary.tables()
    return terms.frame.iloc[0], effects.frame, summary.design


def report_verdicts(name, fits, truth=0):
    """`fits` yields what `judged` does. `truth` has each category's effect, or one for all."""
    terms, effects, designs = zip(*fits, strict=True)
    terms = pd.DataFrame(terms)
    effects = pd.concat(effects)
    true = effects["category"].map(truth) if isinstance(truth, dict) else truth
    is_missed = (true < effects["lower"]) | (true > effects["upper"])
    is_large = terms["log_bayes_factor"] - 2 * terms["se"].fillna(0) > np.log(10)
    added = pd.Series([" + ".join(map(str, design.groupings)) or "none" for design in designs])
    print(
        f"{name}: of {len(terms)} fits, matters {terms['matters'].value_counts().to_dict()}; "
        f"{is_large.sum()} by the Bayes factor alone, whose greatest log is "
        f"{terms['log_bayes_factor'].max():.1f}. {is_missed.mean():.1%} of {len(effects)} "
        f"intervals miss the truth. Group-level terms: {added.value_counts().to_dict()}.",
        flush=True,
    )


def grouped_counts(rng, sizes, sds, effect):
    """Return rows within groups within groups, of which the outermost are treated or not.

    `sizes` are how many there are at each depth, and `sds` those of all but the rows' effects.
    """
    rows = np.prod(sizes)
    table = pd.DataFrame({"row": np.char.add("r", np.arange(rows).astype(str))})
    logs = np.zeros((rows, len(effect))) + rng.normal(0, 0.5, len(effect))
    for depth, (name, sd) in enumerate(sds.items()):
        codes = np.arange(rows) // np.prod(sizes[depth + 1 :])
        table[name] = np.char.add(name, codes.astype(str))
        logs += rng.normal(0, sd, (codes[-1] + 1, len(effect)))[codes]
    is_treated = np.arange(rows) >= rows // 2
    table["treatment"] = np.where(is_treated, "B", "A")
    shares = softmax(logs + np.outer(is_treated, effect), axis=1)
    theta = np.array([rng.dirichlet(50 * row) for row in shares])
    return table.join(pd.DataFrame(rng.multinomial(30, theta)).add_prefix("c"))


def groups():
    """The formula is `treatment` alone, so the groups have to be noticed."""
    designs = {
        "12 subjects of 10 rows, sd 0.5": ((12, 10), {"subject": 0.5}),
        "12 subjects of 10 rows, sd 0.15": ((12, 10), {"subject": 0.15}),
        "6 sites of 4 plots of 3 rows": ((6, 4, 3), {"site": 0.4, "plot": 0.3}),
    }
    for name, (sizes, sds) in designs.items():
        for size, seeds in ((0, FRESH), (1.2, FRESH[:10])):
            effect = size * np.array([1, -1, 0, 0, 0])
            tables = [grouped_counts(np.random.default_rng(n), sizes, sds, effect) for n in seeds]
            fits = map(judged, tables, repeat("treatment"), seeds)
            truth = {f"c{place}": value for place, value in enumerate(effect)}
            report_verdicts(f"{name}, effect {size}", fits, truth)


def ratings():
    """One answer from each of 400 people, cut from a logistic variable, as the model's are not."""

    def one(seed, shift):
        rng = np.random.default_rng(seed)
        is_treated = np.arange(400) % 2
        answers = 1 + np.digitize(rng.logistic(shift * is_treated), [-2, -0.7, 0.6, 1.9])
        table = pd.DataFrame({"arm": np.array(["A", "B"])[is_treated], "answer": answers})
        return judged(table, "arm", seed, layout="observations")

    report_verdicts("ratings, no shift", map(one, FRESH, repeat(0)))
    report_verdicts("ratings, shift 0.7 (a miss is of 0)", map(one, FRESH[:15], repeat(0.7)))


def shuffles():
    """Real tables, with a real covariate and then with ones that are given to the rows by lot."""
    folder = real_data() / "counts"
    dune = pd.read_csv(folder / "dune.csv", index_col=0)
    soil = pd.read_csv(folder / "mite-environment.csv", index_col=0, keep_default_na=False)
    twins = pd.read_csv(folder / "twins.csv", index_col=0).T
    halves = pd.DataFrame({"half": np.resize(["a", "b"], len(twins))}, twins.index)
    tables = {
        "dune": (dune.iloc[:, 2:], dune[["Management"]], FRESH),
        "mite": (pd.read_csv(folder / "mite.csv", index_col=0), soil, range(1000, 1150)),
        "twins": (twins, halves, FRESH[:20]),
    }
    for name, (counts, columns, seeds) in tables.items():

        def one(seed, column, counts=counts, columns=columns):
            values = columns[column].to_numpy()
            values = np.random.default_rng(seed).permutation(values) if seed else values
            return judged(counts.assign(x=values), "x", seed, transpose=False)

        for column in [] if columns is halves else columns:
            term, _, _ = one(0, column)
            print(f"{name} by {column}: {term.map(lambda value: str(value)[:6]).to_dict()}")
        report_verdicts(f"{name}, shuffled", map(one, seeds, cycle(columns)))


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
        unused = "year" if formula == "party" else None  # or it becomes a group-level term
        model = zoo.get("lda", topics=topics, covariates=formula, ignore=unused)
        rngs = np.random.default_rng(1).spawn(16)
        kernel = model.kernel_for(model.prepare())
        with tasks.placed(cores=1):
            states = kernel.start_abreast(rngs, range(16))
            return (
                seconds(lambda count: kernel.sweep_abreast(states, rngs, count, tuning=True)) / 16
            )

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
    parts = {
        part.__name__: part
        for part in (nuts, sweeps, counts, truths, topics, groups, ratings, shuffles)
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
