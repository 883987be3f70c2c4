"""`import ibmad` gives what a script needs, to the interpreter and to a type checker alike."""

import ast
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import ibmad
from ibmad import errors


def test_type_checkers_see_the_names_that_scripts_get():
    tree = ast.parse(Path(ibmad.__file__).read_text())
    (typed,) = [node.body for node in tree.body if isinstance(node, ast.If)]
    homes = {alias.asname: line.module for line in typed for alias in line.names}
    assert sorted(homes) == ibmad.__all__
    for name, module in homes.items():
        assert getattr(ibmad, name) is getattr(import_module(module), name)
    assert set(homes) < set(dir(ibmad))


def test_every_error_is_exported():
    kinds = {name for name, kind in vars(errors).items() if isinstance(kind, type) and issubclass(kind, Exception)}
    assert "WriteError" in kinds
    assert kinds < set(ibmad.__all__)


def test_a_misspelt_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="Reprot"):
        _ = ibmad.Reprot


def test_importing_the_package_loads_none_of_its_modules():
    script = "import sys, ibmad; print(*[name for name in sys.modules if name.startswith('ibmad.')])"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.split() == []
