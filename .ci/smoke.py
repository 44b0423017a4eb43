"""Uses every dependency once, so that the lowest versions in pyproject.toml are known to work."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import arviz as az
import distributed
import numpy as np
import pandas as pd

import zoo
from zoo.readers.sentences import transcripts

CHAT = """@UTF8
@Begin
@Participants:\tMOT Mother
@ID:\teng|Test|MOT|||||Mother|||
*MOT:\tthe dog barks .
%mor:\tdet:art|the n|dog v|bark-3S .
*MOT:\tthree words here .
%mor:\tn|word .
@End
"""
CONLLU = "1\tdogs\tdog\tNOUN\tNNS\tNumber=Plur\t0\troot\t_\t_\n"
TABLE = pd.DataFrame({"bag": ["é", "b", "c"], "red": [3, 0, 2], "blue": [1, 4, 2]})


def read_tables() -> None:
    TABLE.to_excel("table.xlsx", index=False)
    TABLE.to_parquet("table.parquet")
    TABLE.to_csv("table.csv", index=False, encoding="cp1252")
    for path in Path().glob("table.*"):
        data = zoo.get("overhypotheses").prepare(path)
        assert (data.groups, data.matrix.sum()) == (("é", "b", "c"), 12), path
    model = zoo.get("overhypotheses", covariates="site + depth")
    data = model.prepare(TABLE.assign(site=["x", "x", "y"], depth=[0.5, 1.5, 4]))
    assert model.reader.design(data).matrix.shape == (3, 2)


def read_text() -> None:
    chinese = zoo.get("lda", stop_words="none").prepare(
        ["我们喜欢学习中文", "他们喜欢学习历史"] * 5
    )
    assert "喜欢" in chinese.words
    assert not {"the", "taxing"} & set(zoo.get("lda", stem=True).prepare().words)
    Path("a.cha").write_text(CHAT)
    Path("b.conllu").write_text(CONLLU)
    spoken, _ = transcripts.utterances(transcripts.files_in(Path()), notes := [])
    assert [(each.role, len(each.words)) for each in spoken] == [("Mother", 3), ("", 1)], spoken
    assert "line 7" in notes[0]


def command(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "zoo", *arguments], check=True, stdout=subprocess.DEVNULL)


def fit_and_report() -> None:
    command("data", "list")
    command("fit", "overhypotheses", "table.csv", "--seed=1", "--out=fit.nc")
    assert zoo.load("fit.nc").diagnose().converged
    zoo.load("fit.nc").report("fit.html")
    assert az.from_netcdf("fit.nc")["posterior"].sizes["chain"] == 4
    # So many groups that the file leaves the log likelihood out.
    counts = np.random.default_rng(1).multinomial(9, [0.3, 0.7], 260)
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None) as client:
        fit = zoo.fit("dirichlet-multinomial", counts, seed=1, scheduler=client)
    fit.save("large.nc")
    assert az.loo(zoo.load("large.nc").idata).elpd == az.loo(fit.idata).elpd


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        read_tables()
        read_text()
        fit_and_report()
    import pooch  # noqa: F401 (only a download uses it)
