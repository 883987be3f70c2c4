"""Imports point down the layers, and a single query loads nothing large."""

import ast
import subprocess
import sys

from tests.support.outside import ROOT

LAYERS = (
    "ibmad_cli",
    "report watch",
    "__init__",
    "opening",
    "connection simulation",
    "audit",
    "formats",
    "fabric baseboard",
    "engine demo",
    "umad sim",
    "transport",
    "wire",
    "text",
    "errors",
)
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}


def layer_of(module):
    parts = module.split(".")
    return {"ibmad": [*parts, "__init__"][1], "ibmad_cli": "ibmad_cli"}.get(parts[0])


def imports(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import"
            yield node.module


def test_imports_point_down():
    files = [(file, file.relative_to(ROOT).parts[1].removesuffix(".py")) for file in ROOT.glob("ibmad/**/*.py")]
    edges = [(file, own, layer) for file, own in files for layer in map(layer_of, imports(file)) if layer]
    assert len(edges) > 300
    assert [(str(file), layer) for file, own, layer in edges if DEPTH[layer] < DEPTH[own]] == []


def test_the_library_does_not_print_or_parse_commands():
    for file in ROOT.glob("ibmad/**/*.py"):
        calls = [node.func for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.Call)]
        assert not [call for call in calls if getattr(call, "id", "") == "print"], file
        assert not {"click", "rich"} & {module.partition(".")[0] for module in imports(file)}, file


def test_a_single_query_loads_no_large_library():
    script = "import sys, ibmad_cli.main, ibmad_cli.commands.counters, ibmad.umad.transport; print(*sys.modules)"
    loaded = set(subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split())
    assert "click" in loaded
    assert not loaded & {"charset_normalizer", "dpkt", "jinja2", "msgspec", "numpy", "rich"}
