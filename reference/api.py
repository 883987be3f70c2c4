"""The Python API and the checks, as HTML pages."""

import inspect
import re
from pathlib import Path
from types import ModuleType

from pdoc import doc, extract, render

import ibmad
from ibmad.wire.record import Record
from reference import checks

ROOT = Path(__file__).parents[1]
ALWAYS = ("ibmad", "ibmad.errors", "ibmad.fabric.facets")
PLUMBING = ("ibmad.wire.codec", "ibmad.wire.fields")
"""Their annotations are generic only to a type checker, so pdoc cannot read them."""
ATTRIBUTES = "ibmad.wire."


def module_names() -> list[str]:
    """The package, the attributes and registers, and every other module that the manual names."""
    manual = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/*.md"))
    named = set(re.findall(r"\bibmad(?:\.\w+)+", manual))
    named |= {name.rpartition(".")[0] for name in named}
    named |= {".".join(Path(path).parts) for path in re.findall(r"\b(ibmad/[\w/]+)\.py", manual)}
    files = (file.relative_to(ROOT).with_suffix("") for file in ROOT.glob("ibmad/**/*.py"))
    present = {".".join(file.parts).removesuffix(".__init__") for file in files} - {*PLUMBING}
    return sorted(name for name in present if name in ALWAYS or name in named or name.startswith(ATTRIBUTES))


def modules() -> dict[str, doc.Module]:
    inspect.getmembers(ibmad)  # pdoc looks only at the names that are loaded
    found = {name: doc.Module(extract.load_module(name)) for name in module_names()}
    for name, module in found.items():
        module.submodules = []
        for member in module.members.values():
            if isinstance(member, doc.Class):
                _complete(member, with_inherited=name == "ibmad")
    for name, home in vars(ibmad)["_MODULE_OF"].items():
        if isinstance(value := found["ibmad"].members.get(name), doc.Variable):  # its text stays where it is assigned
            value.docstring = doc.Module.from_name(home).members[name].docstring
    sections = "".join(f"\n\n## {names}\n\n{text}" for names, text in checks.described().items())
    return found | {"checks": doc.Module(ModuleType("checks", checks.SUMMARY + sections))}


def _complete(kind: doc.Class, *, with_inherited: bool) -> None:
    """Add what pdoc cannot know: where a record's fields lie, and the members of bases that have no page."""
    if issubclass(kind.obj, Record):
        for field in kind.obj.named_fields():
            if member := kind.members.get(field.name):
                place = f"`{field.label}`: {field.width} bit{'s' * (field.width > 1)} from bit {field.offset}."
                member.docstring = f"{place} {member.docstring}"
    if hasattr(kind.obj, "_fields"):
        kind.obj.__new__.__annotations__ = {}  # a NamedTuple's cannot be resolved, and its fields show them anyway
    if with_inherited:
        kind.own_members = [member for member in kind.members.values() if member.taken_from[0].startswith("ibmad")]


def pages() -> dict[str, str]:
    """Each file's text, by its path."""
    render.configure(docformat="markdown", show_source=False, footer_text=f"ibmad {ibmad.__version__}")
    found = modules()
    html = {f"api/{name.replace('.', '/')}.html": render.html_module(module, found) for name, module in found.items()}
    return html | {"api/index.html": render.html_index(found), "api/search.js": render.search_index(found)}
