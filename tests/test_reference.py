"""`make docs` gives every exported name, check and command its text, in pages that work offline."""

import html
import inspect
import os
import re
import subprocess
import sys
from importlib.util import find_spec

import pytest

import ibmad
from ibmad.audit import CHECKS
from ibmad.audit.declaration import built_in
from ibmad_cli.options import COMMON
from tests.cli.test_interface import commands
from tests.support.outside import ROOT, need, require
from tests.support.world import command

pytestmark = pytest.mark.slow
PATHS = [(), *commands()]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    for tool in ("pdoc", "click_man"):
        require(find_spec(tool), tool)
    folder = tmp_path_factory.mktemp("reference")
    result = subprocess.run([sys.executable, "-m", "reference", folder], cwd=ROOT, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return folder


@pytest.fixture(scope="module")
def texts(built):
    """The text under each name of the package's page, such as `Port` and `Port.peer`."""
    page = (built / "api/ibmad.html").read_text()
    parts = re.split(r'<(?:section id="([\w.]+)"|div id="([\w.]+)" class="classattr")>', page)
    found = {}
    for name, member, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        text = body.partition('<div class="docstring">')[2]
        found[name or member] = html.unescape(re.sub(r"<[^>]*>", "", text)).strip()
    return found


def man(built, *path):
    need("man", "groff")
    env = os.environ | {"MANWIDTH": "80", "LC_ALL": "C.UTF-8"}
    words = ["man", "--warnings=w", "-M", built, "-".join(("ibmad", *path))]
    result = subprocess.run(words, env=env, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def words(text):
    return " ".join(text.split())


def test_every_name_method_and_field_has_its_text(texts):
    assert set(ibmad.__all__) - texts.keys() == {"facets"}  # a module, which has its own page
    assert {"Connection.audit", "Connection.close", "Port.peer", "PortInfo.lid"} <= texts.keys()
    # A class without a docstring gets its signature for one, and a NamedTuple's field its number.
    made_up = re.compile(r"\w+\(.*\)|Alias for field.*|", re.DOTALL)
    lacking = {name for name, text in texts.items() if made_up.fullmatch(text) and not name.endswith(".__init__")}
    assert lacking == set()


def test_no_class_has_only_the_text_of_its_base():
    classes = [kind for name in ibmad.__all__ if inspect.isclass(kind := getattr(ibmad, name))]
    assert [kind.__name__ for kind in classes if not vars(kind).get("__doc__")] == []


def test_attributes_that_are_set_together_are_shown(texts):
    """pdoc passes over `self.a, self.b = a, b`."""
    wanted = "Node.guid Node.vendor_id Port.node Port.number Fabric.failures Fabric.source MadError.target"
    assert set(wanted.split()) <= texts.keys()


def test_a_field_of_an_attribute_says_where_it_lies(texts):
    assert texts["PortInfo.lid"].startswith("Lid: 16 bits from bit 128.")


def test_the_modules_that_the_manual_uses_have_pages(built):
    for name in ("errors", "fabric/facets", "wire/sa", "wire/registers", "engine/request", "engine/tasks"):
        assert 'class="docstring"' in (built / f"api/ibmad/{name}.html").read_text()


def test_the_pages_load_nothing_from_the_network(built):
    pages = list(built.glob("api/**/*.html"))
    assert pages
    loads = re.compile(r"""(?:\bsrc\s*=|<link\b[^>]*\bhref=|url\(|@import|\bimport\b.*\bfrom)\s*["']?(?:https?:)?//""")
    assert [page.name for page in pages if loads.search(page.read_text())] == []


def test_every_check_is_described(built):
    assert [check.names for check in built_in() if not check.function.__doc__] == []
    for page in (man(built, "checks"), (built / "api/checks.html").read_text()):
        assert set(CHECKS) <= set(re.findall(r"[\w-]+", page))


def test_every_metric_is_described(built):
    metrics = re.findall(r"^# TYPE (ibmad_\w+)", command("exporter", "--once", "--demo").out, re.MULTILINE)
    assert metrics
    pages = [*ROOT.glob("docs/*.md"), *built.glob("api/**/*.html")]
    described = man(built, "exporter") + "".join(page.read_text() for page in pages)
    assert [name for name in metrics if name not in described] == []


@pytest.mark.parametrize("path", PATHS, ids=lambda path: " ".join(path) or "ibmad")
def test_a_man_page_says_all_that_the_help_does(built, path):
    page, help_text = man(built, *path), command(*path, "--help").out
    description = re.split(r"\n\n(?=\S)", help_text)[0].partition("\n\n")[2]
    # --help breaks lines at hyphens too.
    assert "".join(description.split()) in "".join(page.split())
    assert set(re.findall(r"(?<![\w-])--\w[\w-]*\w(?![\w-])", help_text)) <= options_in(page)
    assert "\nEXIT STATUS\n" in page
    assert "\b" not in page


@pytest.mark.parametrize("path", PATHS, ids=lambda path: " ".join(path) or "ibmad")
def test_all_that_the_help_lists_as_options_are_options_with_text(path):
    listed = command(*path, "--help").out.partition("\nOptions:\n")[2].partition("\n\n")[0]
    entries = re.split(r"^  (?=\S)", listed, flags=re.MULTILINE)[1:]
    assert entries
    assert [entry for entry in entries if not re.match(r"-.*?\s{2,}\S", entry, re.DOTALL)] == []


def options_in(page):
    return {*re.findall(r"--[\w-]+", page), *(name for option in COMMON for name in option.opts if "ibmad(1)" in page)}


def test_a_man_page_lists_the_attributes(built):
    assert "\n         NodeInfo\n" in man(built, "smp")


def test_an_example_keeps_its_lines(built):
    lines = [line.strip() for line in man(built, "sim", "serve").splitlines()]
    first = lines.index("Example: ibmad sim serve --socket lab &")
    assert lines[first + 1] == "IBSIM_SOCKNAME=lab ibsim-run perfquery 1 3"


def test_the_first_page_explains_what_is_common_and_the_help_stays_short(built):
    page = words(man(built))
    assert "IBMAD_M_KEY, IBMAD_SA_KEY" in page
    assert "ibmad-audit(1)" in page
    assert "IBMAD_M_KEY, IBMAD_SA_KEY" not in command("--help").out


@pytest.mark.parametrize(
    "line",
    """audit; cable leaf02 11; devices; discover; history; impact leaf01; inventory; links; locate leaf01 --dry-run;
    multicast; nodes; partitions; plan; portcounters 1; portinfo 1; quarantine; routes leaf01; sa NodeRecord; shape; sm;
    smp NodeInfo 1; trace node01 node11""".split(";"),  # noqa: SIM905
    ids=str.strip,
)
def test_a_man_page_names_the_keys_of_its_json(built, line):
    keys = command("--demo", "--json", *line.split()).json.keys()
    described = re.findall(r"`(\w+)`", man(built, line.split()[0]) + man(built))
    assert keys - set(described) == set()
