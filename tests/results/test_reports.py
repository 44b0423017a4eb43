import os
import shlex
import shutil
import subprocess
from html.parser import HTMLParser

import pandas as pd
import pytest

import zoo
from tests.helpers import QUICK
from zoo.drawing import rendered
from zoo.results import pages

LABELS = ["<script>document.title='run'</script>", "$x^{$", "=1+1", "猫"]
TABLE = pd.DataFrame([[5, 1, 2, 9], [1, 4, 4, 0], [2, 2, 0, 1], [0, 3, 1, 1]], LABELS, LABELS)
AWKWARD = {
    "dirichlet-multinomial": ({}, TABLE),
    "overhypotheses": ({}, TABLE),
    "kinds": ({}, TABLE),
    "lda": ({"topics": 2}, {label: LABELS[n:] * 3 for n, label in enumerate(LABELS)}),
    "dp-mixture": ({}, (TABLE * 1.5).assign(kind=LABELS)),
    "grammar-selection": ({"effort": 0.01}, [LABELS, LABELS[1:], LABELS[::-1]]),
    "bayesian-mlp": ({"hidden": 0, "effort": 0.1}, TABLE.assign(label=LABELS)),
    "word-learning": ({}, {"utterance": [LABELS, LABELS[1:]], "objects": [LABELS, LABELS[:2]]}),
}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text, self.drawn = [], [], "", ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for key, value in attributes if key.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data
        self.drawn += data * (self.tags[-1:] == ["text"])


@pytest.mark.parametrize("name", AWKWARD)
def test_labels_stay_text_in_pages_plots_and_tables(name, tmp_path):
    options, data = AWKWARD[name]
    fit = zoo.fit(zoo.get(name, **options), data, **QUICK)
    fit.report(tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert all(label in page.text for label in LABELS)
    assert "$x^{$" in page.drawn
    assert "script" not in page.tags + Page(fit._repr_html_() + fit.model._repr_html_()).tags
    assert all(link.startswith(("#", "data:")) for link in page.links)
    headline = fit.diagnose().lead()[1]
    assert page.text.index(headline) < page.text.index("Findings") < page.text.index("zoo fit")
    for file in fit.export(tmp_path / "tables"):
        if file.suffix == ".csv":
            cells = pd.read_csv(file, header=None, dtype=str).stack().dropna()
            assert not cells.str.match(r"=|Evidence\(").any()


def test_the_reported_command_repeats_the_fit(cli, write, monkeypatch):
    monkeypatch.chdir(write("it's $HOME; ls,b,c\nx,1,2\ny,5,0\n", "my bags.csv").parent)
    model = zoo.get("overhypotheses", group="it's $HOME; ls", beta_prior=(1, 2), keep_theta=True)
    fit = zoo.fit(model, "my bags.csv", **QUICK)
    again = cli(*shlex.split(pages.command(fit.model, fit.data, fit.settings))[1:], "--json").json
    assert again["quantities"]["alpha"]["mean"] == fit.summary().loc["alpha", "mean"]


def test_topics_can_be_browsed_in_a_browser(cli, tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    texts = [f"{LABELS[0]} apples and pears", "pears and plums", "taxes and votes"]
    zoo.fit(zoo.get("lda", topics=2), texts, out=tmp_path / "fit.nc", **QUICK)
    assert cli("report", tmp_path / "fit.nc", "--out", tmp_path / "fit.nc").status == 2
    report = "report", tmp_path / "fit.nc", "--out", tmp_path / "report.html", "--excerpts"
    assert cli(*report).status == 0
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += f" disable-component-update disable-sync user-data-dir={tmp_path}/profile dump-dom"
    flags += " no-sandbox" * (os.geteuid() == 0)
    command = [
        browser,
        *(f"--{flag}" for flag in flags.split()),
        (tmp_path / "report.html").as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    page = Page(dom)
    assert "<title>lda: report</title>" in dom and "script" not in page.tags
    assert page.tags.count("details") == 5  # two for each topic, and one for the verdict
    assert page.tags.count("svg") >= 5
    assert texts[0] in page.text


def test_pictures_by_name():
    fit = zoo.fit("overhypotheses", **QUICK)
    assert list(fit.plot("joint")) == ["joint"]
    with pytest.raises(zoo.InputError, match="Did you mean 'traces'"):
        fit.plot("trace")
    [bands] = zoo.calibrate("dirichlet-multinomial", replicates=20, seed=1, cores=1).plot().values()
    assert rendered(bands, "png").startswith(b"\x89PNG")
