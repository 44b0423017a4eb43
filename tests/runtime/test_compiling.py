"""What is compiled, by which process, and what the user is told, on tiny functions."""

import pytest

from tests.runtime.test_caching import Package
from zoo.runtime import linking

KERNEL = """
import numpy as np
from numba import njit

@njit(cache=True)
def doubled(values):
    if not len(values):
        raise ValueError("no values")
    return 2 * values[0]

@njit(cache=True)
def total(values):
    return doubled(values) + 1
"""
CALLEE = """
import numpy as np
from zoo.anywhere.kernel import doubled, total
print(total(np.ones(1)), len(doubled.signatures))
try:
    total(np.ones(0))
except ValueError as error:
    print(error)
"""
WORKERS = """
import logging, multiprocessing, sys
from zoo.anywhere.work import work
from zoo.runtime import tasks
multiprocessing.set_start_method("{method}")
logging.getLogger("zoo").addHandler(logging.StreamHandler(sys.stdout))
with tasks.placed({cores}):
    print(sum(tasks.run([work] * 3, "Working")))
"""
WORK = """
import os
import numpy as np
from zoo.anywhere.kernel import total
from zoo.runtime import waiting

def work():
    waiting._SECONDS_IN_A_MOMENT = float(os.environ["MOMENT"])
    before = total.stats.cache_misses.total()
    total(np.ones(1))
    return total.stats.cache_misses.total() - before
"""


@pytest.fixture
def package(tmp_path):
    package = Package(tmp_path)
    (package.folder / "kernel.py").write_text(KERNEL)
    (package.folder / "work.py").write_text(WORK)
    (tmp_path / "zoo/errors.py").write_text("class InputError(Exception): pass")
    return package


@pytest.mark.skipif(not linking.LINKS_CALLEES, reason="This release of Numba links as usual.")
def test_a_callee_is_compiled_only_into_its_caller_and_python_can_still_call_it(package):
    assert package.run(CALLEE) == "3.0 0\nno values"
    assert [file.name.partition("-")[0] for file in package.files()] == ["kernel.total"]
    assert package.run(CALLEE + "print(doubled(np.ones(1)))") == "3.0 0\nno values\n2.0"


@pytest.mark.parametrize(
    ("cores", "method"),
    [
        (3, "fork"),
        pytest.param(1, "fork", marks=pytest.mark.slow),
        pytest.param(3, "spawn", marks=pytest.mark.slow),
    ],
)
def test_one_process_compiles_and_the_user_is_told_once(package, cores, method):
    code = WORKERS.format(cores=cores, method=method)
    notice, compilations = package.run(code, MOMENT="0").splitlines()
    assert notice.startswith("Compiling") and compilations == "1"
    assert not list(package.root.rglob("*.lock"))
    assert package.run(code, MOMENT="0") == "0"


def test_a_moment_of_compiling_passes_in_silence(package):
    assert package.run(WORKERS.format(cores=1, method="fork"), MOMENT="1000") == "1"
