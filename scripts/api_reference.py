"""Writes the API reference as HTML, from the docstrings: to build/api, or to the folder given."""

import sys
import warnings
from pathlib import Path

import pdoc
import pdoc.render

FOR_USERS = ["zoo", "zoo.api", "zoo.results", "zoo.checks"]
FOR_MODEL_WRITERS = ["zoo.contract", "zoo.findings", "zoo.options", "zoo.priors"]
PARTS_TO_BUILD_ON = ["zoo.data", "zoo.readers", "zoo.numerics", "zoo.families", "zoo.distributions"]

folder = Path(sys.argv[1] if sys.argv[1:] else "build/api")
warnings.filterwarnings("error", "Error importing")
pdoc.render.configure(docformat="numpy", show_source=False)
pdoc.pdoc(*FOR_USERS, *FOR_MODEL_WRITERS, *PARTS_TO_BUILD_ON, "zoo.models", output_directory=folder)
print(f"Wrote {folder / 'index.html'}.")
