"""discover, links, nodes and plan."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import click

import ibmad
from ibmad import Fabric, InputError, Link, Node
from ibmad.text import guid_text
from ibmad_cli.options import Command, host_options
from ibmad_cli.output import Table, note
from ibmad_cli.session import Session

# Each is looked up when it is called, so that only the chosen writer is imported.
_WRITERS: dict[str, Callable[[Fabric], str]] = {
    "ibnetdiscover": lambda fabric: ibmad.format_topology(fabric),
    "dot": lambda fabric: ibmad.format_dot(fabric),
    "name-map": lambda fabric: ibmad.format_name_map(fabric),
}
_SLURM_WRITERS: dict[str, Callable[[ibmad.SlurmTree], str]] = {
    "slurm": lambda tree: ibmad.format_slurm(tree),
    "slurm-yaml": lambda tree: ibmad.format_slurm_yaml(tree),
}


def _node(node: Node) -> dict[str, Any]:
    return {
        "guid": guid_text(node.guid),
        "name": node.name,
        "type": node.kind,
        "lids": [port.lid for port in node.endpoints],
        "num_ports": node.num_ports,
        "vendor_id": node.vendor_id,
        "device_id": node.device_id,
        "system_image_guid": guid_text(node.system_guid),
    }


def _link(link: Link) -> dict[str, Any]:
    (width, speed), state = link.rate, link.state
    return {
        "a": link.a.to_json(),
        "b": link.b.to_json(),
        "width": width,
        "speed": speed.name if speed else None,
        "state": state.label if state else None,
    }


def _link_table(fabric: Fabric) -> Table:
    rows = []
    for link in sorted(fabric.links(), key=lambda link: (link.a.node.name, link.a.node.guid, link.a.number)):
        ends = [cell for end in link for cell in (end.node.name, guid_text(end.node.guid), end.lid, end.number)]
        rows.append([*ends, str(link.rate), link.state.label if link.state else None])
    header = [f"{end}_{column}" for end in "ab" for column in ("name", "guid", "lid", "port")]
    return Table([*header, "rate", "state"], rows)


def _node_table(fabric: Fabric) -> Table:
    rows = [
        [
            node.name,
            guid_text(node.guid),
            node.kind,
            " ".join(str(port.lid) for port in node.endpoints),
            node.num_ports,
            len(node.linked_ports),
            f"{node.vendor_id:#x}",
            f"{node.device_id:#x}",
        ]
        for node in sorted(fabric.nodes, key=lambda node: (not node.is_switch, node.name))
    ]
    return Table(("name", "guid", "type", "lid", "ports", "linked", "vendor_id", "device_id"), rows)


def _formatted(fabric: Fabric, form: str, roots: tuple[str, ...]) -> str:
    if form in _WRITERS:
        return _WRITERS[form](fabric)
    tree = ibmad.slurm_tree(fabric, roots)
    for remark in tree.notes:
        note(remark)
    return _SLURM_WRITERS[form](tree)


@click.command(cls=Command)
@click.option(
    "--format",
    "form",
    type=click.Choice([*_WRITERS, *_SLURM_WRITERS], case_sensitive=False),
    help="The default is ibnetdiscover. dot is for Graphviz; slurm is topology.conf, and slurm-yaml topology.yaml.",
)
@click.option("--dot", is_flag=True, help="Short for --format dot.")
@click.option(
    "--roots", multiple=True, metavar="NAMES", help="For Slurm: the top tier's switches, if not found unaided."
)
@click.pass_obj
def discover(session: Session, form: str | None, dot: bool, roots: tuple[str, ...]) -> int:
    """Print the topology in ibnetdiscover's format, or for Graphviz, for Slurm or as a node-name map.

    It goes by directed route, so it needs no subnet manager.

    \b
    Example: ibmad discover --demo
    """
    if form and (session.settings.json or session.settings.csv):
        raise InputError("choose one of --format, --json and --csv")
    if dot and form not in (None, "dot"):
        raise InputError("choose --dot or --format, not both")
    if roots and form not in _SLURM_WRITERS:
        raise InputError("--roots goes with --format slurm or slurm-yaml")
    if dot:
        form = "dot"
    fabric = session.topology()
    return session.report(
        fabric.failures,
        json=lambda: {"nodes": list(map(_node, fabric.nodes)), "links": list(map(_link, fabric.links()))},
        text=lambda: [_formatted(fabric, form or "ibnetdiscover", roots)],
        table=lambda: _link_table(fabric),
    )


def _job_links(session: Session, hosts: list[str]) -> Fabric:
    saved = session.saved_fabric()
    part = ibmad.job_part(saved, hosts) if saved else session.connect().sweep_job(hosts)
    if part.left_out:
        note(f"the links between switches are left out: {part.left_out}")
    return part


@click.command(cls=Command)
@host_options
@click.pass_obj
def links(session: Session, hosts: list[str] | None) -> int:
    """List each cable once, with both ends and its rate.

    \b
    Example: ibmad links --demo --csv
    """
    fabric = _job_links(session, hosts) if hosts else session.topology()
    return session.report(
        fabric.failures,
        json=lambda: {"links": list(map(_link, fabric.links()))},
        table=lambda: _link_table(fabric),
    )


@click.command(cls=Command)
@click.pass_obj
def nodes(session: Session) -> int:
    """List the switches, adapters and routers.

    \b
    Example: ibmad nodes --demo
    """
    fabric = session.topology()
    return session.report(
        fabric.failures,
        json=lambda: {"nodes": list(map(_node, fabric.nodes))},
        table=lambda: _node_table(fabric),
    )


@click.command(cls=Command)
@click.pass_obj
def plan(session: Session) -> int:
    """Print today's cabling as a CSV file to edit, and to give to `audit --plan`.

    \b
    Example: ibmad plan --demo
    """
    from ibmad.formats.plan import HEADER, incomplete_rows, plan_rows

    fabric = session.topology()
    rows = plan_rows(fabric)
    session.settings.csv = not session.settings.json
    return session.report(
        fabric.failures,
        json=lambda: {"cables": [dict(zip(HEADER, row, strict=True)) for row in rows]},
        table=lambda: Table(HEADER, [*rows, *incomplete_rows(fabric)]),
    )
