"""On planted languages, does the search find the type, and a grammar as good as the true one?"""

import logging
import random
import re

import pandas as pd

import zoo

SIZES = (60, 120, 250, 500, 1000)
LONGEST = 20

# Each language's type, and its grammar. Rules without weights are equally likely.
LANGUAGES = {
    "six sayings": (
        "flat",
        "S -> 'the' 'early' 'bird' 'sings' | 'rain' 'fell' 'all' 'night' | 'who' 'knows'"
        " | 'up' 'we' 'go' | 'the' 'night' 'is' 'young' | 'all' 'is' 'well' 'now'",
    ),
    "anything goes": (
        "one-state",
        "S -> 'a' S [0.3] | 'b' S [0.05] | 'c' S [0.25] | 'd' S [0.1]"
        " | 'a' [0.02] | 'b' [0.15] | 'c' [0.03] | 'd' [0.1]",
    ),
    "independent words": (
        "regular",
        "S -> W S [0.75] | W [0.25]\nW -> 'a' | 'b' | 'c' | 'd' | 'e' | 'f' | 'g' | 'h'",
    ),
    "repeated pairs": (
        "regular",
        "S -> P S [0.7] | P [0.3]\nP -> 'a' 'a' | 'b' 'b' | 'c' 'c' | 'd' 'd'",
    ),
    "Reber": (
        "regular",
        "S -> 't' A | 'p' B\nA -> 's' A | 'x' C\nB -> 't' B | 'v' D\n"
        "C -> 'x' B | 's'\nD -> 'p' C | 'v'",
    ),
    "right-branching": (
        "regular",
        "S -> NP 'v' NP [0.5] | NP 'v' [0.2] | NP 'says' S [0.3]\n"
        "NP -> 'pro' [0.3] | 'det' N [0.5] | 'det' N 'prep' NP [0.2]\n"
        "N -> 'n' [0.7] | 'adj' N [0.3]",
    ),
    "palindromes": ("context-free", "S -> 'a' S 'a' [0.4] | 'b' S 'b' [0.4] | 'c' [0.2]"),
    "mirror": (
        "context-free",
        "S -> 'a' S 'a' [0.35] | 'b' S 'b' [0.35] | 'a' 'a' [0.15] | 'b' 'b' [0.15]",
    ),
    "arithmetic": (
        "context-free",
        "E -> T [0.6] | T '+' E [0.4]\nT -> 'x' [0.4] | 'y' [0.3] | '(' E ')' [0.3]",
    ),
    "relative clauses": (
        "context-free",
        "S -> NP V\nNP -> N [0.55] | N 'that' NP V [0.45]\n"
        "N -> 'name' | 'det' 'n' | 'det' 'adj' 'n'\nV -> 'v' | 'aux' 'v'",
    ),
}


def sample(text, size, seed):
    """Return that many sentences of the grammar, leaving out the few that run too long."""
    rng = random.Random(seed)
    rules = {}
    for left, rights in (line.split(" -> ") for line in text.split("\n")):
        parts = [re.fullmatch(r"(.*?)(?: \[(.*)\])?", right) for right in rights.split(" | ")]
        rules[left] = [part[1].split() for part in parts], [float(part[2] or 1) for part in parts]
    sentences = []
    while len(sentences) < size:
        words = []
        waiting = [text.split()[0]]
        while waiting and len(words) + len(waiting) <= LONGEST:
            if (symbol := waiting.pop()) in rules:
                waiting += reversed(rng.choices(*rules[symbol])[0])
            else:
                words.append(symbol.strip("'"))
        if not waiting:
            sentences.append(" ".join(words))
    return sentences


def trial(truth, seed):
    """Fit one sample with the default search; the seed also sets the number of sentences."""
    kind, text = LANGUAGES[truth]
    size = SIZES[seed % len(SIZES)]
    sentences = sample(text, size, seed)
    # The distinct sentences of a one-state source have too few short ones to be one-state.
    count = "tokens" if kind == "one-state" else "types"
    fit = zoo.fit(zoo.get("grammar-selection", count=count), sentences, seed=seed)
    best = fit.findings()["types"].iloc[0]
    decided = fit.summarised.facts()["decided"]
    known = zoo.get("grammar-selection", count=count, grammar=text)
    [true] = zoo.exact(known, sentences).findings()["candidates"].itertuples()
    return {
        "model": "grammar-selection",
        "truth": truth,
        "seed": seed,
        "right": best.name == kind or not decided,  # "undecided" claims nothing wrong
        "covered": None,
        "passed": fit.reportable,
        "score": best["log_posterior"] - true.log_prior - true.log_evidence,
        "decided": decided,
        "size": size,
    }


def trials(seeds):
    """Yield a result for each language and seed. `score` is nats ahead of the true grammar."""
    for seed in seeds:
        for truth in LANGUAGES:
            yield trial(truth, seed)


if __name__ == "__main__":
    logging.getLogger("zoo").setLevel(logging.ERROR)
    frame = pd.DataFrame(trials(range(5)))
    print(frame.to_string())
    print(
        f"Right or undecided {frame['right'].mean():.0%}, decided "
        f"{frame['decided'].mean():.0%}, at worst {frame['score'].min():.1f} nats from the truth."
    )
