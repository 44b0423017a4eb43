"""How does word-learning compare with people in cross-situational experiments?

`python -m benchmarks.word_experiments FOLDER` needs `human-accuracy.csv`, with the columns
`condition`, `word` and `accuracy`, and each condition's trials in `CONDITION.csv`. The word `w7`
names the object `O7`.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import zoo


def compared(trials, people):
    """Return the model's and people's accuracy in one condition, given people's for each word."""
    fit = zoo.fit(zoo.get("word-learning"), trials, seed=1, cores=1)
    choices = fit.predict(forced_choice=True)
    right = choices.loc[[(word, f"O{word[1:]}") for word in people.index]]
    return {
        "trials": len(fit.data.rows),
        "model": right["probability"].mean(),
        "mcse at most": right["mcse"].mean(),
        "people": people.mean(),
        "correlation by word": np.corrcoef(right["probability"], people)[0, 1],
        "converged": fit.diagnose().converged,
        "reportable": fit.reportable,
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    accuracy = pd.read_csv(folder / "human-accuracy.csv", index_col="word")
    rows = {
        condition: compared(folder / f"{condition}.csv", people)
        for condition, people in accuracy.groupby("condition")["accuracy"]
    }
    print(pd.DataFrame.from_dict(rows, orient="index").round(3).to_string())
