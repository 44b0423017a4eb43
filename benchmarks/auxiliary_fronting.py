"""The odds that each grammar gives to "can eagles that are alive fly" over its ungrammatical twin.

Each corpus is searched twice: as it was heard, and with its complex questions withheld.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from measure import real_data

import zoo
from zoo import datasets
from zoo.families.grammars import variational
from zoo.families.grammars.coverage import extended, trimmed
from zoo.families.grammars.grammar import flat, one_state
from zoo.families.grammars.inside import log_probabilities
from zoo.families.grammars.parsing import parse
from zoo.families.grammars.problem import Problem
from zoo.families.grammars.search import best, restart, starts
from zoo.families.grammars.substrings import Substrings

SIMPLE = [tuple(s.split()) for s in ("n aux vi", "aux n vi", "n comp aux adj aux vi")]
PAIR = Substrings([tuple(s.split()) for s in ("aux n comp aux adj vi", "aux n comp adj aux vi")])


def odds(grammar):
    question, twin = log_probabilities(parse(grammar, PAIR), np.log(grammar.weights))
    if np.isfinite(question + twin):
        return f"{float(f'{np.exp(question - twin):.2g}'):g}"
    return "only" if question > twin else "twin" if twin > question else "-"


def parsed(grammar, substrings):
    return Problem(grammar, parse(grammar, substrings), np.ones(len(substrings.sentences)), 1.0)


def fitted(grammar, substrings):
    problem = parsed(grammar, substrings)
    uses = variational.optimum(problem, np.ones(len(grammar.rules))).uses
    return replace(grammar, weights=tuple(problem.mean_given(uses)))


def column(sentences, seeds):
    """Return each grammar's odds; for the searched ones, restart by restart from the best."""
    substrings = Substrings(sentences)
    english = starts.english(sentences)
    fixed = {"flat": flat(sentences), "one-state": one_state(substrings.terminals)}
    for name, grammar in english.items():
        fixed[f"{name}, cut down"] = trimmed(parsed(extended(grammar, substrings), substrings))
    cells = {name: odds(fitted(grammar, substrings)) for name, grammar in fixed.items()}

    given = {f"from-{name}": grammar for name, grammar in english.items()}
    size = len(sentences)
    counts = np.ones(size, int)
    runs = best.restarts(sentences, counts, [size], alpha=1.0, starts=given, effort=1, seeds=seeds)
    for name in [*restart.AUTOMATA, *restart.PHRASE_STRUCTURE, *given, restart.UNROLLED_START]:
        ends = sorted((run[name] for run in runs[size] if name in run), key=lambda end: -end.score)
        cells[name] = " ".join(odds(fitted(end.grammar, substrings)) for end in ends)
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", help="files or data sets; Adam and UD by default")
    parser.add_argument("--types", type=int, default=465)
    parser.add_argument("--restarts", type=int, default=4)
    given = parser.parse_args()
    for source in given.corpora or [
        real_data() / "speech" / n for n in ("adam-chat", "ud-childes")
    ]:
        counts = zoo.get("grammar-selection").reader.read_sentences(datasets.resolve(source)).counts
        heard = [sentence for sentence, _ in counts.most_common(given.types)]
        simple = [s for s in heard if s[0] not in ("aux", "wh") or "comp" not in s]
        versions = {"as heard": heard, "withheld": list(dict.fromkeys([*simple, *SIMPLE]))}
        table = {
            f"{name} ({len(sentences)} types)": column(sentences, range(given.restarts))
            for name, sentences in versions.items()
        }
        print(source, pd.DataFrame(table).to_string(), sep="\n", flush=True)
    print("only: it accepts the question alone. twin: the twin alone. -: neither.")


if __name__ == "__main__":
    main()
