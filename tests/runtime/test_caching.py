"""The compile cache, tried on tiny functions in a package that holds only what caching needs."""

import importlib
import inspect
import os
import shutil
from pathlib import Path

import pytest
from numba.core.dispatcher import Dispatcher

from tests.helpers import ROOT, python
from zoo.runtime import sources

MODULES = {
    "kernel": """
from numba import njit
from zoo.anywhere import callee
from zoo.anywhere.reader import Table, read

@njit(cache=True)
def total(pair: Table):
    return callee.scaled(pair.first)

def plain():
    return read()
""",
    "callee": """
from numba import njit
from .constants import SCALE

@njit
def scaled(value):
    return SCALE * value
""",
    "constants": "SCALE = 2",
    "reader": "class Table: pass\ndef read(): pass",
    "caller": "from typing import NamedTuple\nclass Pair(NamedTuple): first: int; second: int",
    "__init__": "",
}
RUN = """
from zoo.anywhere import caller, kernel
[pair] = [value for name, value in vars(caller).items() if name.endswith("Pair")]
result = kernel.total(pair(first=1, second=10))
print(result, "loaded" if kernel.total.stats.cache_hits else "compiled")
"""
FULL_DISK = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))  # room for an index, but not for code
"""


class Package:
    def __init__(self, root):
        self.root = root
        self.folder = root / "zoo/anywhere"
        self.folder.mkdir(parents=True)
        shutil.copytree(ROOT / "zoo/runtime", root / "zoo/runtime")
        (root / "zoo/__init__.py").write_text("from zoo.runtime import startup")
        for name, source in MODULES.items():
            (self.folder / f"{name}.py").write_text(source)

    def edit(self, name, old, new):
        (self.folder / f"{name}.py").write_text(MODULES[name].replace(old, new))

    def run(self, code=RUN, **variables):
        usual = {"NUMBA_CACHE_DIR": "", "PYTHONDONTWRITEBYTECODE": "1"}
        return python(code, cwd=self.root, env=os.environ | usual | variables).strip()

    def files(self):
        return sorted(self.root.rglob("*.nb[ci]*"))


@pytest.fixture
def package(tmp_path):
    return Package(tmp_path)


def zeroed(content):
    middle = len(content) // 4
    return content[:middle] + bytes(512) + content[middle + 512 :]


def test_a_damaged_file_is_compiled_again(package):
    assert package.run() == "2 compiled"
    for damage in (lambda content: content[:50], zeroed):
        for file in package.files():
            file.write_bytes(damage(file.read_bytes()))
        assert package.run() == "2 compiled"
    assert package.run() == "2 loaded"


def test_a_failed_write_leaves_no_stale_code_and_superseded_files_go(package):
    package.run()
    [before] = package.files()
    package.edit("constants", "2", "3")
    assert package.run(FULL_DISK + RUN) == "3 compiled"
    assert package.run() == "3 compiled"
    [after] = package.files()
    assert after != before


def test_a_named_tuple_may_be_reordered_or_renamed(package):
    package.run()
    package.edit("caller", "first: int; second: int", "second: int; first: int")
    assert package.run() == "2 compiled"
    package.edit("caller", "Pair", "OtherPair")
    assert package.run() == "2 compiled"


def test_only_what_compiled_code_uses_is_in_the_fingerprint(package):
    code = "from zoo.runtime.sources import *; "
    code += "print(*sorted(f.stem for f in compiled_from(PACKAGE / 'anywhere/kernel.py')))"
    assert package.run(code) == "callee constants kernel"


def test_every_compiled_function_has_its_callees_in_its_fingerprint():
    checked = 0
    for path in sources.PACKAGE.rglob("*.py"):
        name = ".".join(path.relative_to(sources.PACKAGE.parent).with_suffix("").parts)
        module = importlib.import_module(name.removesuffix(".__init__"))
        for function in vars(module).values():
            if not isinstance(function, Dispatcher) or function.__module__ != name:
                continue
            uses = inspect.getclosurevars(function.py_func).globals.values()
            callees = {Path(inspect.getfile(u.py_func)) for u in uses if isinstance(u, Dispatcher)}
            files = sources.compiled_from(path).keys()
            assert callees <= files and sources.PACKAGE / "contract.py" not in files, function
            if function.stats.cache_path:  # so it was decorated after our cache was installed
                assert function._cache._cache_file.fingerprint == sources.fingerprint(path)
                checked += 1
    assert checked > 50


GRAPH = """
import zoo, pytensor, pytensor.tensor as pt
x = pt.dscalar()
print(pytensor.function([x], 2 * x, mode="NUMBA")(1.0))
"""


def test_a_damaged_file_of_pytensors_is_compiled_again(package):
    flags = {"PYTENSOR_FLAGS": f"base_compiledir={package.root / 'pytensor'}"}
    package.run(GRAPH, **flags)
    assert package.files()
    for file in package.files():
        file.write_bytes(file.read_bytes()[:50])
    assert package.run(GRAPH, **flags) == "2.0"


def test_the_cache_can_be_moved(package):
    package.run(NUMBA_CACHE_DIR=str(package.root / "moved"))
    [file] = package.files()
    assert package.root / "moved" in file.parents


def test_an_unwritable_home_and_package_cost_only_a_compilation(package):
    (blocked := package.folder / "__pycache__").write_text("a file, so nothing can go under it")
    (temporary := package.root / "temporary").mkdir()
    unset = ["PYTENSOR_FLAGS", "MPLCONFIGDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"]
    code = f"import os, sys; sys.stderr = sys.stdout; [os.environ.pop(v, 0) for v in {unset}]"
    code += RUN + GRAPH + "import arviz, pymc, matplotlib.pyplot"
    assert package.run(code, HOME=str(blocked / "home"), TMPDIR=str(temporary)) == "2 compiled\n2.0"
    assert not list(temporary.glob("zoo-*"))
