"""One small query is nearly all start-up. A module or a plain class costs it about 0.1%, and an enum up to 1%."""

import json
import sys

from tests.support.outside import SMALL, Ibsim

MOST_MODULES = 61
MOST_CLASSES = 136
OTHER_MODULES = {"_ctypes", "_heapq", "ctypes", "ctypes._endian", "gc", "heapq", "select"}
"""Beyond those that click and construct load."""

SCRIPT = """
import atexit, sys
import click, construct

before = set(sys.modules)

@atexit.register
def tell():
    loaded = set(sys.modules) - before
    classes = [
        f"{name}.{kind.__name__}"
        for name in loaded
        for kind in vars(sys.modules[name]).values()
        if isinstance(kind, type) and kind.__module__ == name
    ]
    import json
    print(json.dumps([sorted(loaded), sorted(classes)]))

from ibmad_cli.__main__ import main
main()
"""


def ours(names):
    return [name for name in names if name.startswith("ibmad")]


def test_one_query_loads_little():
    with Ibsim(SMALL, sm="stay") as lab:
        result = lab.run(sys.executable, "-c", SCRIPT, "portcounters", 1, 1)
    assert result.returncode == 0, result.stderr
    modules, classes = json.loads(result.stdout.splitlines()[-1])
    assert "ibmad.procedures.sa_request" in modules, "the SA was not asked for the path"
    assert len(ours(modules)) <= MOST_MODULES
    assert len(ours(classes)) <= MOST_CLASSES
    if sys.version_info < (3, 12):  # the standard library's own imports differ by release
        assert set(modules) - set(ours(modules)) <= OTHER_MODULES
