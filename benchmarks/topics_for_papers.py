"""Do families come back, does `--topics auto` find planted topics, and is wording quiet by chance?

Name the parts to run: families, auto, shuffles. Each takes minutes.
"""

import logging
import sys
from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
from recovery_topics import Design, planted

import zoo
from zoo.data.columns import Columns
from zoo.families.topics.summaries.families import membership

SEEDS = range(201, 206)
PLANTED = (3, 7, 12, 25, 40)
SHUFFLES = 20


def wholes(fit, groups):
    """Return the words' probabilities, and the share, of each group of a fit's topics."""
    shares = fit.findings()["topics"]["share"].to_numpy()
    phi = fit.idata["topics"]["phi"].values
    sizes = np.array([shares[group].sum() for group in groups])
    return np.array([shares[group] @ phi[group] for group in groups]) / sizes[:, None], sizes


def report_families(fits):
    """Match each family with the likest set of up to three topics in every other fit.

    Unstable topics by themselves, and pairs of them that are no family, are matched in the same
    way, to show how much of a match comes from the freedom to choose.
    """
    topics = range(fits[0].model.topics)
    sets = [list(group) for size in (1, 2, 3) for group in combinations(topics, size)]
    candidates = [wholes(fit, sets) for fit in fits]
    overlaps = {"families": [], "unstable topics": [], "pairs of those": []}
    covered = []
    for own, other in permutations(range(len(fits)), 2):
        fit = fits[own]
        members = membership(fit.summarised.topics)
        found = [list(np.flatnonzero(members[name])) for name in members]
        unstable = np.flatnonzero(fit.summarised.topics["status"] == "unstable")
        pairs = [list(pair) for pair in combinations(unstable, 2) if list(pair) not in found]
        phi, shares = candidates[other]
        for kind, groups in zip(overlaps, (found, [[k] for k in unstable], pairs), strict=True):
            for place, row in enumerate(wholes(fit, groups)[0] if groups else ()):
                with_each = np.minimum(row, phi).sum(axis=1)
                overlaps[kind].append(with_each.max())
                if kind == "families":
                    bounds = fit.findings()["families"].iloc[place]
                    covered.append(bounds["lower"] <= shares[with_each.argmax()] <= bounds["upper"])
    for kind, values in overlaps.items():
        back = ", ".join(f"{np.sum(np.array(values) >= least)} at {least}" for least in (0.7, 0.8))
        print(f"{kind}: of {len(values)}, back {back}; median overlap {np.median(values):.2f}")
    print(f"families' shares covered: {sum(covered)} of {len(covered)}")


def families():
    report_families([zoo.fit("lda", seed=seed, cores=1) for seed in SEEDS])


def auto():
    for count in PLANTED:
        design = Design(count, count, documents=max(300, 30 * count), words=max(400, 40 * count))
        counts = planted(design, np.random.default_rng(count))[0]
        # The last fit has no part in the choice, so it has few chains.
        fit = zoo.fit(
            zoo.get("lda", topics="auto"), counts, seed=count, cores=1, chains=2, draws=40
        )
        print(f"{count} planted: {fit.data.notes[-1]}", flush=True)


def report_shuffles(fit, count):
    """Groups have no part in the sampling, so one fit serves for every shuffle of them."""
    column = fit.model.reader.content
    rng = np.random.default_rng(1)
    cells = fit.data.others.cells[column]
    clear = []
    for groups in [cells, *(rng.permutation(cells) for _ in range(count))]:
        data = replace(fit.data, others=Columns({column: groups}))
        wording = fit.model.summary(fit.model, data, fit.idata)._wording
        clear.append(int(np.sum(wording["lower"] > 0)))
    print(f"clear words by {column}, of {len(wording)} rows: {clear[0]}; shuffled: {clear[1:]}")


def shuffles():
    report_shuffles(zoo.fit(zoo.get("lda", content="party"), seed=105, cores=1), SHUFFLES)


if __name__ == "__main__":
    logging.getLogger("zoo").setLevel(logging.ERROR)
    for part in (families, auto, shuffles):
        if part.__name__ in sys.argv[1:]:
            part()
