"""Today's cabling as a plan."""

from __future__ import annotations

from collections import Counter

from ibmad.fabric.model import Fabric, Link, Node
from ibmad.formats.ibnetdiscover.writer import INCOMPLETE
from ibmad.formats.plan.ends import HEADER
from ibmad.formats.spreadsheet import format_csv, survives
from ibmad.text import guid_text, natural


def format_plan(fabric: Fabric) -> str:
    """Today's cabling as CSV."""
    return format_csv([HEADER, *plan_rows(fabric), *incomplete_rows(fabric)])


def incomplete_rows(fabric: Fabric) -> list[list[object]]:
    """The last row of a plan that may lack cables: the file outlives any message about that."""
    return [[INCOMPLETE + "part of the fabric was not read"]] if fabric.failures else []


def plan_rows(fabric: Fabric) -> list[list[object]]:
    """Under HEADER. A GUID is given only where the name will not do, so that a replaced device still fits."""
    holders = Counter(" ".join(node.name.casefold().split()) for node in fabric.nodes)

    def guid(node: Node) -> str:
        will_do = holders[" ".join(node.name.casefold().split())] == 1 and survives(node.name.strip())
        return "" if will_do and not node.has_factory_name else guid_text(node.guid)

    def order(link: Link) -> tuple[object, ...]:
        return natural(link.a.node.name), link.a.node.guid, link.a.number

    return [
        [a.node.name.strip().lstrip("# "), a.number, b.node.name.strip(), b.number, guid(a.node), guid(b.node)]
        for a, b in sorted((link for link in fabric.links() if not link.is_internal), key=order)
    ]
