"""Run the notebooks and store their outputs: `uv run scripts/refresh_notebooks.py [NAME ...]`."""

import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

for path in sorted(Path(__file__).parent.parent.glob("notebooks/*.ipynb")):
    if path.stem in (sys.argv[1:] or [path.stem]):
        with tempfile.TemporaryDirectory() as folder:
            client = NotebookClient(nbformat.read(path, 4), timeout=900, record_timing=False)
            nbformat.write(client.execute(cwd=folder), path)
