"""Nothing that we write replaces a user's work, or tells more than it should."""

import os
import signal
import subprocess
import sys

import pytest

import zoo
from tests.helpers import QUICK
from zoo.inference import gibbs
from zoo.storage import checkpoints

SHORT = [f"--{key}={value}" for key, value in QUICK.items()]
MODEL = "dirichlet-multinomial"
TABLE = "red,blue\n3,4\n"


@pytest.fixture
def folder(tmp_path, monkeypatch, write):
    monkeypatch.chdir(tmp_path)
    zoo.fit(MODEL, write(TABLE, "table.csv"), out="fit.nc", **QUICK)
    return tmp_path


def writers(target):
    return {
        "fit": ["fit", MODEL, "table.csv", *SHORT, "--out", target],
        "simulate": ["simulate", MODEL, "table.csv", "--seed=1", "--out", target],
        "report": ["report", "fit.nc", "--out", target],
        "export": ["export", "fit.nc", "."],
    }


@pytest.mark.parametrize("command", writers(""))
def test_a_users_file_is_replaced_only_on_request(command, folder, cli):
    (mine := folder / "summary.csv").write_text("mine")
    before = set(folder.iterdir())
    status, _, err = cli(*writers(mine.name)[command])
    assert status == 2 and "--overwrite" in err
    assert mine.read_text() == "mine" and set(folder.iterdir()) == before
    assert cli(*writers(mine.name)[command], "--overwrite").status == 0
    assert mine.read_bytes() != b"mine"


@pytest.mark.parametrize(
    ("command", "target"),
    [
        ("fit", "table.csv"),
        ("simulate", "link.csv"),
        ("report", "fit.nc"),
        ("export", "summary.csv"),
    ],
)
def test_an_input_is_never_replaced(command, target, folder, cli):
    (folder / "link.csv").symlink_to("table.csv")
    os.link("fit.nc", "summary.csv")
    before = (folder / target).read_bytes()
    status, _, err = cli(*writers(target)[command], "--overwrite")
    assert status == 2 and "an input" in err and (folder / target).read_bytes() == before


def test_a_vocabulary_and_the_texts_of_a_folder_are_inputs(write, cli):
    corpus, words = write("2 0:2 1:1\n1 1:3\n", "tiny.ldac"), write("cat\ndog\n", "tiny.vocab")
    text, stop = write("cats and dogs", "texts/a.txt"), write("and\n", "stop.txt")
    write("taxes and votes", "texts/b.txt")
    for data, target in [(corpus, words), (text.parent, text), (text.parent, stop)]:
        flags = ["--stop-words", stop, "--out", target, "--overwrite"]
        assert "an input" in cli("fit", "lda", data, "--topics=2", *SHORT, *flags).err
    fit = zoo.fit(zoo.get("lda", topics=2), corpus, **QUICK)
    with pytest.raises(zoo.InputError, match="an input"):
        fit.save(words, overwrite=True)


def test_our_own_files_are_replaced_by_their_own_kind_alone(folder, cli):
    for _ in range(2):
        assert cli(*writers("fit.nc")["fit"]).status == 0
        assert cli(*writers("page.html")["report"]).status == 0
    assert (
        "not a saved fit of overhypotheses" in cli("fit", "overhypotheses", "--out", "fit.nc").err
    )
    with pytest.raises(zoo.InputError, match="not a saved fit"):
        zoo.load("fit.nc").save("page.html")


def test_a_refit_spares_the_finished_fit_until_it_is_finished_itself(folder, monkeypatch):
    def interrupt(self, chains):
        offer(self, chains)
        if chains[0].sweeps > 30:
            raise KeyboardInterrupt

    other = QUICK | {"seed": 2}
    before, offer = (folder / "fit.nc").read_bytes(), checkpoints.Checkpoints.offer
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(gibbs, "_LEAST_SECONDS_A_TASK", 0)
        patch.setattr(checkpoints.Checkpoints, "offer", interrupt)
        zoo.fit(MODEL, "table.csv", out="fit.nc", **other)
    assert (folder / "fit.nc").read_bytes() == before
    assert zoo.resume("fit.nc").summary().equals(zoo.fit(MODEL, "table.csv", **other).summary())
    assert zoo.load("fit.nc").settings.seed == 2
    assert {path.name for path in folder.iterdir()} == {"fit.nc", "table.csv"}


KILLED_IN_MID_SAVE = """
import os, signal, sys
from zoo.cli import main
os.fsync = lambda descriptor: os.kill(os.getpid(), signal.SIGKILL)
for command in sys.argv[1:]:
    if not (child := os.fork()):
        sys.argv = ["zoo", *command.split(), "--overwrite"]
        main()
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def test_a_kill_in_mid_save_leaves_the_old_file_whole(folder):
    (mine := folder / "summary.csv").write_text("mine")
    before = (folder / "fit.nc").read_bytes()
    commands = [*map(" ".join, writers(mine.name).values()), "resume fit.nc --draws=50"]
    program = [sys.executable, "-c", f"import pymc, arviz{KILLED_IN_MID_SAVE}", *commands]
    done = subprocess.run(program, capture_output=True, text=True, timeout=300)
    assert done.stdout.split() == [str(-signal.SIGKILL)] * 5, done.stderr
    assert mine.read_text() == "mine" and (folder / "fit.nc").read_bytes() == before
    assert list(folder.glob(".*.partial"))
    zoo.load("fit.nc").save("fit.nc")
    assert not list(folder.glob(".*"))


@pytest.mark.parametrize("command", ["fit", "report", "simulate"])
def test_a_second_writer_corrupts_nothing(command, folder, monkeypatch, cli):
    """The second starts and ends while the first has its file half written."""
    assert cli(*writers("alone")[command]).status == 0
    with monkeypatch.context() as patch:
        patch.setattr(
            os,
            "fsync",
            lambda descriptor: (patch.undo(), cli(*writers("both")[command], "--overwrite")),
        )
        cli(*writers("both")[command])
    if command == "fit":
        assert zoo.load("both").summary().equals(zoo.load("alone").summary())
    else:
        assert len((folder / "both").read_bytes()) == len((folder / "alone").read_bytes())
    assert {path.name for path in folder.iterdir()} == {"fit.nc", "table.csv", "both", "alone"}


def test_a_report_quotes_no_document_and_nothing_saved_holds_a_path(write, cli, tmp_path):
    saved = tmp_path / "fit.nc"
    texts = write("my secret is apples and pears\npears and plums\ntaxes and votes\n", "texts.txt")
    flags = ["--stop-words", write("and\nis\n", "stop.txt"), "--reference", texts, "--topics=2"]
    assert cli("fit", "lda", texts, *flags, *SHORT, "--out", saved).status == 0
    assert cli("report", saved).status == cli("predict", saved, "plums").status == 0
    page = saved.with_suffix(".html")
    assert "my secret is" not in page.read_text()
    assert all(os.fsencode(tmp_path) not in path.read_bytes() for path in (saved, page))
    assert cli("report", saved, "--excerpts").status == 0 and "my secret is" in page.read_text()
