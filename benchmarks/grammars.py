"""Sentence probabilities beside NLTK's inside parser, and the study of the speech to Adam."""

import logging
import sys
import tempfile
import time

import numpy as np
import pandas as pd
from measure import ZOO, real_data, run

import zoo
from zoo import datasets
from zoo.families.grammars.inside import log_probabilities
from zoo.families.grammars.parsing import parse
from zoo.families.grammars.reader import read_grammars
from zoo.families.grammars.substrings import Substrings

ADAM = real_data() / "speech/adam-chat"


def speed():
    import nltk

    [grammar] = read_grammars(["english-compact"], []).values()
    lines = datasets.get("synthetic-speech").location.read_text().splitlines()
    sentences = list(dict.fromkeys(tuple(line.split()) for line in lines))
    for _ in range(2):  # the first compiles
        start = time.perf_counter()
        ours = log_probabilities(parse(grammar, Substrings(sentences)), np.log(grammar.weights))
        spent = time.perf_counter() - start
    peer = nltk.InsideChartParser(
        nltk.PCFG.fromstring(datasets.get("english-compact").location.read_text())
    )
    start = time.perf_counter()
    theirs = np.log([sum(tree.prob() for tree in peer.parse(words)) for words in sentences])
    seconds = time.perf_counter() - start
    print(
        f"{len(sentences)} sentences: zoo {spent * 1e3:.1f} ms, NLTK {seconds:.1f} s: "
        f"{seconds / spent:.0f} times; largest difference {abs(ours - theirs).max():.1e}"
    )


def study():
    with tempfile.TemporaryDirectory() as folder:
        command = *ZOO, "fit", "grammar-selection", ADAM, "--seed=1", "--out", f"{folder}/fit.nc"
        outcome = run(*command, "--levels=8,37,67,268,465,2336", "--all", memory=True)
        fit = zoo.load(f"{folder}/fit.nc")
    print(f"{outcome.seconds:.0f} s, {outcome.megabytes:.0f} MB")
    print(*(line for line in outcome.output.splitlines() if not line.startswith("theta")), sep="\n")
    print(pd.DataFrame(fit.predict().attrs["coverage"]).T)


if __name__ == "__main__":
    logging.getLogger("zoo").setLevel(logging.ERROR)
    for part in sys.argv[1:] or ["speed", "study"]:
        globals()[part]()
