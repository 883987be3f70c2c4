"""`import ibmad` gives what a script needs, to the interpreter and to a type checker alike."""

import pkgutil
import re
import subprocess
import sys

import pytest

import ibmad
from ibmad import errors
from tests.support.outside import ROOT


def shown_in_the_manual():
    """The code in its text and examples."""
    pages = [page.read_text() for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))]
    return "\n".join(code for page in pages for code in re.findall(r"```.*?```|`[^`]+`", page, re.DOTALL))


def test_every_name_loads():
    assert [name for name in ibmad.__all__ if not hasattr(ibmad, name)] == []
    assert {"connect", "Exporter", "facets"} < set(ibmad.__all__) < set(dir(ibmad))


def test_every_name_in_the_manual_is_exported():
    names = set(re.findall(r"(?<![\w/.-])ibmad\.(\w+)", shown_in_the_manual()))
    modules = {module.name for module in pkgutil.iter_modules(ibmad.__path__)}
    file_suffixes = {"prom", "rules", "py"}
    assert "connect" in names
    assert names - modules - file_suffixes - set(ibmad.__all__) == set()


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
