"""Runs the examples in the docs, and the notebooks."""

import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run(page, tmp_path):
    """Every Python block, and every `zoo` command in a shell block."""
    lines = [line.removeprefix("uv run ") for b in blocks(page, "sh") for line in b.splitlines()]
    commands = "\n".join(line for line in lines if line.startswith("zoo "))
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for program in (
        ["bash", "-ec", commands],
        [sys.executable, "-c", "".join(blocks(page, "python"))],
    ):
        done = subprocess.run(
            program, cwd=tmp_path, env=os.environ | path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists()


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_small_and_shows_its_pictures(path):
    assert path.stat().st_size < 400_000
    assert "image/png" in path.read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs(path, tmp_path):
    notebook = NotebookClient(nbformat.read(path, 4), timeout=900).execute(cwd=tmp_path)
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
