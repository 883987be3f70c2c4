"""Today's cabling as a plan."""

from __future__ import annotations

from collections import Counter

from ibmad.fabric.model import Fabric, Link, Port
from ibmad.fabric.plan.model import planned_end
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
    names = [node.name for node in fabric.nodes] + [box.short_name for box in fabric.boxes if box.chips]
    holders = Counter(" ".join(name.casefold().split()) for name in names)

    def guid(port: Port) -> str:
        end = planned_end(port)
        will_do = holders[" ".join(end.name.casefold().split())] == 1 and survives(end.name)
        return "" if will_do and not port.node.has_factory_name else guid_text(end.guid or 0)

    def order(link: Link) -> tuple[object, ...]:
        box = link.a.node.box
        return natural(box.name), box.guid, link.a.number

    def row(link: Link) -> list[object]:
        a, b = map(planned_end, link)
        return [a.name.lstrip("# "), a.number, b.name, b.number, guid(link.a), guid(link.b)]

    cables = [link for link in fabric.links() if not link.is_internal and link.a is not link.b]  # a plug is no cable
    return list(map(row, sorted(cables, key=order)))
