import json
import logging
import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from zoo.cli import main

settings.register_profile(
    "zoo",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("zoo")
logging.getLogger("zoo.compiling").disabled = True  # or a test's notices would depend on the cache


@pytest.fixture(scope="session")
def real_data():
    """Data that may not be redistributed; see docs/development.md."""
    if "ZOO_TEST_DATA" not in os.environ:
        pytest.skip("ZOO_TEST_DATA is not set")
    return Path(os.environ["ZOO_TEST_DATA"])


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda name: pytest.fail(f"{name} in JSON"))


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run the command in this process, on an 80-column terminal."""
    monkeypatch.setenv("COLUMNS", "80")
    for name, attribute in [("zoo", "handlers"), ("zoo", "propagate"), ("zoo.verdict", "disabled")]:
        logger = logging.getLogger(name)
        monkeypatch.setattr(logger, attribute, getattr(logger, attribute))

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["zoo", *map(str, args)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return run
