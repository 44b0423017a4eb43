"""Does word-learning recover lexicons that were not drawn from its prior?

`python -m benchmarks.recovery_words` compares the two kinds of filler on them.
"""

from functools import partial

import numpy as np
import pandas as pd

import zoo

RIGHT_FROM = 0.8
TRUTHS = {
    "8 objects, 150 utterances": {"objects": 8, "size": 150, "fillers": 60},
    "20 objects, 700 utterances": {"objects": 20, "size": 700, "fillers": 400},
    "names are a fifth as common": {"objects": 8, "size": 600, "fillers": 150, "naming": 0.15},
    "stock phrases": {"objects": 15, "size": 600, "fillers": 300, "naming": 0.5, "habit": 0.3},
    "fillers equally common": {"objects": 10, "size": 300, "fillers": 50, "zipf": 0},
    "no names": {"objects": 8, "size": 200, "fillers": 80, "naming": 0},
}


def planted(seed, objects, size, fillers, naming=0.75, zipf=1.0, habit=0.0):
    """Return situations, and the links that they use.

    Unlike in the model, objects stay in view for a while, an utterance has at most one name, a
    third of the objects have a rarer second name, and fillers follow Zipf's law. With probability
    `habit`, an utterance holds one of the meant object's two stock phrases, such as "put it on".
    """
    rng = np.random.default_rng(seed)
    frequency = 1 / np.arange(1, fillers + 1) ** zipf
    frequency /= frequency.sum()
    presence = 1 / np.arange(3, objects + 3)
    presence /= presence.sum()
    phrases = rng.choice(fillers, (objects, 2, 3), p=frequency)
    rows = []
    links = set()
    for row in range(size):
        if row % 3 == 0:
            scene = rng.choice(objects, rng.integers(1, 5), replace=False, p=presence)
        meant = rng.choice(scene)
        said = rng.choice(fillers, 1 + rng.poisson(3), p=frequency)
        if rng.random() < habit:
            said = [*phrases[meant, rng.integers(2)], *said[3:]]
        words = [f"filler{number}" for number in said]
        if rng.random() < naming:
            is_second_name = meant % 3 == 0 and rng.random() < 0.3
            name = f"name{meant}b" if is_second_name else f"name{meant}"
            words.insert(rng.integers(len(words) + 1), name)
            links.add((name, f"OBJECT{meant}"))
        rows.append((" ".join(words), " ".join(f"OBJECT{number}" for number in scene)))
    return pd.DataFrame(rows, columns=["utterance", "objects"]), links


def experiment(seed, objects=18, each_trial=4, rounds=6):
    """Return the trials of a laboratory study, where every word names an object in view."""
    rng = np.random.default_rng(seed)
    order = np.concatenate([rng.permutation(objects) for _ in range(rounds)])
    rows = [
        (
            " ".join(f"name{number}" for number in scene),
            " ".join(f"OBJECT{number}" for number in scene),
        )
        for scene in map(np.unique, order.reshape(-1, each_trial))
    ]
    links = {(f"name{number}", f"OBJECT{number}") for number in range(objects)}
    return pd.DataFrame(rows, columns=["utterance", "objects"]), links


def f_score(fit, truth):
    """Return the F of the links that are more likely than not: 1 if both sets are empty."""
    lexicon = fit.findings()["lexicon"]
    likely = set(lexicon.index[lexicon["probability"] > 0.5])
    return 2 * len(likely & truth) / (len(likely) + len(truth)) if likely or truth else 1.0


def trials(seeds, fillers=None, **sampling):
    """Yield the outcome of a fit to each planted lexicon, with each seed."""
    makers = {name: partial(planted, **design) for name, design in TRUTHS.items()}
    for name, make in (makers | {"4 words and 4 objects a trial": experiment}).items():
        for seed in seeds:
            situations, truth = make(seed)
            model = zoo.get("word-learning", fillers=fillers)
            fit = zoo.fit(model, situations, seed=seed, **sampling)
            score = f_score(fit, truth)
            yield {
                "model": "word-learning",
                "truth": name,
                "seed": seed,
                "right": score >= RIGHT_FROM,
                "covered": None,
                "passed": fit.reportable,
                "score": score,
            }


if __name__ == "__main__":
    short = {"chains": 2, "tune": 100, "draws": 110, "thin": 2}
    rows = [
        trial | {"fillers": fillers}
        for fillers in ("learned", "uniform")
        for trial in trials([0], fillers, **short)
    ]
    print(pd.DataFrame(rows).pivot_table("score", "truth", "fillers", sort=False).round(2))
