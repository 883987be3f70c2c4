"""The command `shape`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import click

from ibmad import Outline, Shape, outline_of
from ibmad.fabric.short_names import ShortNames
from ibmad.text import counted, listed, printable
from ibmad_cli.options import Command
from ibmad_cli.output.streams import Table
from ibmad_cli.session import Session


@click.command(cls=Command)
@click.option("--roots", metavar="SWITCHES", multiple=True, help="The top tier: names, patterns, lists or GUIDs.")
@click.pass_obj
def shape(session: Session, roots: tuple[str, ...]) -> int:
    """Show the tiers, pods, rails and oversubscription, and what is irregular.

    The roots, or top tier, are the switches that reach three quarters of the adapters in the fewest hops, and the
    others are ranked down from them, in up to five tiers. Oversubscription is a tier's Gb/s downward divided by its
    Gb/s upward, as cabled today. SHARP's nodes are left out.

    What is irregular does not set the status here, as it does in `ibmad audit`.

    \b
    Example: ibmad shape --demo
    """
    fabric = session.topology()
    outline = outline_of(fabric, roots)
    return session.report(
        fabric.failures, json=outline.to_json, text=lambda: _lines(outline, roots), table=lambda: _tiers(outline.shape)
    )


def _tiers(shape: Shape) -> Table:
    rows = []
    for tier, switches in enumerate(shape.tiers):
        capacity = shape.capacity(tier)
        down, up = (round(gbps) if gbps else None for gbps in capacity)
        ratio = None if capacity.oversubscription is None else round(capacity.oversubscription, 2)
        rows.append([shape.tier_name(tier), len(switches), down, up, ratio])
    return Table(("tier", "switches", "down_gbps", "up_gbps", "oversubscription"), rows)


def _lines(outline: Outline, roots: tuple[str, ...]) -> Iterator[str]:
    shape, fabric = outline.shape, outline.shape.fabric
    short = ShortNames(fabric.nodes).by_box
    size = f"{counted(len(fabric.boxes), 'switch', 'switches')} and {counted(len(fabric.hosts), 'adapter')}"
    if shape.kind == "tree":
        yield f"A tree of {counted(len(shape.tiers), 'tier')}, with {size}\n"
        yield from _tiers(shape).lines()
    elif roots:
        yield f"No tree: {size}."
    else:
        yield f"No tree: {size}. If it is one, name its top tier with --roots."
    yield ""
    for label, text in _facts(outline):
        yield printable(f"{label + ':':<13}{short(text)}")
    if outline.irregular:
        yield "\nIrregular:"
    for finding in outline.irregular:
        yield printable(f"{finding.severity:<8} {finding.check}  {short(finding.where)}: {short(finding.what)}")


def _facts(outline: Outline) -> Iterator[tuple[str, str]]:
    shape, rails = outline.shape, outline.rails
    if shape.roots:
        yield "Roots", listed([root.label for root in shape.roots], 3)
    for tier, groups in enumerate(shape.groups):
        sizes = Counter((len(group.lower), len(group.upper)) for group in groups)
        kinds = [f"{count} of {lower}+{upper}" for (lower, upper), count in sizes.most_common()]
        title = "Pods" if tier == 0 else "Core groups"
        yield title, f"{len(groups)} ({shape.tier_name(tier)}+{shape.tier_name(tier + 1)}: {listed(kinds)})"
    if shape.directors:
        yield "Directors", listed([f"{name} ({len(chips)} chips)" for name, chips, _ in shape.directors])
    adapters = Counter(len(host.adapters) for host in outline.hosts.values())
    kinds = [f"{count:,} with {counted(each, 'adapter')}" for each, count in adapters.most_common()]
    yield "Hosts", f"{len(outline.hosts):,} ({listed(kinds)})" if kinds else "none with a name"
    yield "Rails", f"{rails.count}, in {counted(len(rails.units), 'unit')}" if rails.count else "none"
