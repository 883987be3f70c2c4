"""discover, links, nodes and plan."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import click

import ibmad
from ibmad import Fabric, InputError, Link, Node, Port, Target
from ibmad.connection.ports import read_counters_of_down
from ibmad.errors import FailureKind
from ibmad.fabric.model import KINDS, Failure
from ibmad.fabric.views import down_ports, find_cable, links_of, neighborhood_in, shows_a_link
from ibmad.text import guid_text, listed, moment
from ibmad_cli.commands.ports import port_cell
from ibmad_cli.options import FILE, Command, host_options
from ibmad_cli.output.streams import Table, note
from ibmad_cli.session import Session
from ibmad_cli.shared_options import history_option, optional_history

if TYPE_CHECKING:
    from ibmad.fabric.diff.outages import GoneHost
    from ibmad.history.file import History
    from ibmad.history.past import Former

PortCell = Callable[[Port], object]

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


def _lids(node: Node) -> list[int]:
    lids = [port.lid for port in node.endpoints]
    return list(dict.fromkeys(lids)) if node.has_planes else lids


def _cable_count(node: Node) -> int:
    """Each chip of an XDR switch has a part in every cable."""
    if node.has_planes:
        return sum(port.stands_for_cable for port in node.linked_ports)
    return sum(not port.is_inside_box for port in node.linked_ports)


def _node(node: Node) -> dict[str, Any]:
    return {
        "guid": guid_text(node.guid),
        "name": node.name,
        "type": node.kind,
        "lids": _lids(node),
        "num_ports": node.num_ports,
        "vendor_id": node.vendor_id,
        "device_id": node.device_id,
        "system_image_guid": guid_text(node.system_guid),
    }


def _number(port: Port) -> int:
    return port.number


def _link(link: Link) -> dict[str, Any]:
    (width, speed), state = link.rate, link.state
    return {
        "a": link.a.to_json(),
        "b": link.b.to_json(),
        "width": width,
        "speed": speed.name if speed else None,
        "state": state.label if state else None,
    }


def _link_table(cables: list[Link], cell: PortCell = _number) -> Table:
    rows = []
    for link in sorted(cables, key=lambda link: (link.a.node.box.name, link.a.node.box.guid, link.a.number)):
        ends = [value for end in link for value in (end.node.name, guid_text(end.node.guid), end.lid, cell(end))]
        rows.append([*ends, str(link.rate), link.state.label if link.state else None])
    header = [f"{end}_{column}" for end in "ab" for column in ("name", "guid", "lid", "port")]
    return Table([*header, "rate", "state"], rows)


def _node_table(chosen: list[Node]) -> Table:
    rows = [
        [
            node.name,
            guid_text(node.guid),
            node.kind,
            " ".join(map(str, _lids(node))),
            node.num_ports,
            _cable_count(node),
            f"{node.vendor_id:#x}",
            f"{node.device_id:#x}",
        ]
        for node in sorted(chosen, key=lambda node: (not node.is_switch, node.name))
    ]
    return Table(("name", "guid", "type", "lid", "ports", "linked", "vendor_id", "device_id"), rows)


def _formatted(fabric: Fabric, form: str, roots: tuple[str, ...], absent: list[GoneHost] | None) -> str:
    if form in _WRITERS:
        return _WRITERS[form](fabric)
    tree = ibmad.slurm_tree(fabric, roots, absent)
    for remark in tree.notes:
        note(remark)
    return _SLURM_WRITERS[form](tree)


def _absent_hosts(fabric: Fabric, plan: ibmad.Plan | None, history: History | None) -> list[GoneHost] | None:
    """By the plan, or else by the history. None if there is neither."""
    if plan is None and history is None:
        return None
    from ibmad.audit.checks.hosts import absent_hosts  # it loads the whole audit

    if plan or history is None:
        return absent_hosts(fabric, ibmad.AuditOptions(plan=plan))
    from ibmad.history.past import absences  # sqlite3 stays off the start-up path

    history.refuse_other(fabric)
    return absent_hosts(fabric, ibmad.AuditOptions(past=absences(history, fabric)))


def _unplaced(absent: list[GoneHost]) -> list[Failure]:
    """A file without these hosts must not replace a whole one."""
    names = [host.name for host in absent if not host.links]
    if not names:
        return []
    return [Failure(FailureKind.NOT_FOUND, "", listed(names), "no switch is there to list them under")]


def _name_as_planned(fabric: Fabric, plan: ibmad.Plan) -> list[Failure]:
    from ibmad.fabric.plan.stand_ins import name_as_planned  # it loads the whole comparison of fabrics

    undecided = [each.end.label for each in name_as_planned(fabric, plan)]
    if not undecided:
        return []
    reason = "its neighbours do not show which of the nameless switches it is"
    return [Failure(FailureKind.NOT_FOUND, "", listed(undecided), reason)]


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
@click.option(
    "--plan",
    "plans",
    type=FILE,
    metavar="FILE",
    multiple=True,
    help="For name-map: name the switches as the plan does. For Slurm: also list its hosts that are off.",
)
@history_option
@click.pass_obj
def discover(
    session: Session,
    form: str | None,
    dot: bool,
    roots: tuple[str, ...],
    plans: tuple[str, ...],
    history_path: str | None,
) -> int:
    """Print the topology in ibnetdiscover's format, or for Graphviz, for Slurm or as a node-name map.

    It takes the links from the SA and confirms them at the nodes. With --walk, or where there is no subnet manager,
    it follows every link by directed route. For Slurm, a plan or a history adds the hosts that are off, and
    the status is 3 if their switches are absent too.

    \b
    Example: ibmad discover --demo
    """
    if form and (session.settings.json or session.settings.csv):
        raise InputError("choose one of --format, --json and --csv")
    if dot and form not in (None, "dot"):
        raise InputError("choose --dot or --format, not both")
    if roots and form not in _SLURM_WRITERS:
        raise InputError("--roots goes with --format slurm or slurm-yaml")
    if plans and form not in ("name-map", *_SLURM_WRITERS):
        raise InputError("--plan goes with --format name-map, slurm or slurm-yaml")
    if dot:
        form = "dot"
    plan = ibmad.read_plans(plans) if plans else None
    fabric = session.topology()
    failures, absent = list(fabric.failures), None
    if form in _SLURM_WRITERS:
        absent = _absent_hosts(fabric, plan, None if plan else optional_history(session, history_path, failures))
        failures += _unplaced(absent or [])
    elif plan:
        failures += _name_as_planned(fabric, plan)
    return session.report(
        failures,
        json=lambda: {"nodes": list(map(_node, fabric.nodes)), "links": list(map(_link, fabric.links()))},
        text=lambda: [_formatted(fabric, form or "ibnetdiscover", roots, absent)],
        table=lambda: _link_table(fabric.links()),
    )


def _job_links(session: Session, hosts: list[str]) -> Fabric:
    saved = session.saved_fabric()
    part = ibmad.job_part(saved, hosts) if saved else session.connect().sweep_job(hosts)
    if part.left_out:
        note(f"{part.left_out}, so every shortest path between the hosts is listed")
    return part


class _Down(NamedTuple):
    port: Port
    former: Former | None
    had_link: bool

    def to_json(self) -> dict[str, Any]:
        port, former = self.port, self.former
        out = former.out if former else None
        return port.to_json() | {
            "lid": port.lid,
            "state": port.state.label if port.state else None,
            "physical_state": port.physical_state.label if port.physical_state else None,
            "peer": port.peer.to_json() if port.peer else None,
            "had_link": self.had_link,
            "former_peer": former.peer.to_json() if former else None,
            "since": former.since if former else None,
            "disabled_by": out.who if out else None,
            "reason": out.reason if out else None,
        }

    def cells(self, cell: PortCell) -> dict[str, Any]:
        port, former = self.port, self.former
        return self.to_json() | {
            "port": cell(port),
            "peer": str(port.peer) if port.peer else None,
            "had_link": "yes" if self.had_link else None,
            "former_peer": str(former.peer) if former else None,
            "since": moment(former.since) if former and former.since else None,
        }


def _down_table(ports: list[_Down], cell: PortCell = _number) -> Table:
    keys = ["name", "guid", "lid", "port", "state", "physical_state", "peer", "had_link"]
    if any(each.former for each in ports):
        keys += ["former_peer", "since", "disabled_by", "reason"]
    return Table(keys, [list(map(each.cells(cell).get, keys)) for each in ports])


def _report_down(session: Session, ports: list[Port], history_path: str | None, failures: list[Failure]) -> int:
    """The links that were there come before the ports that never had one."""
    if history := optional_history(session, history_path, failures):
        from ibmad.history.past import former_links  # off the start-up path

        former = former_links(history, [port for port in ports if not port.peer])
        down = [_Down(port, former.get(port), port in former or port.is_linked) for port in ports]
    else:
        if not session.settings.saved:
            read_counters_of_down(session.connect(), ports)
        down = [_Down(port, None, shows_a_link(port)) for port in ports]
    down.sort(key=lambda each: (not each.had_link, each.port.node.name, each.port.node.guid, each.port.number))
    return session.report(
        failures,
        json=lambda: {"ports": [each.to_json() for each in down]},
        text=lambda: _down_table(down, port_cell).lines(),
        table=lambda: _down_table(down),
    )


@click.command(cls=Command)
@click.argument("target", required=False)
@click.option("--down", is_flag=True, help="List the ports that are down or not active instead.")
@history_option
@host_options
@click.pass_obj
def links(session: Session, target: str | None, down: bool, history_path: str | None, hosts: list[str] | None) -> int:
    """List each cable once, with both ends and its rate: all, or those of a node, a host or a list.

    --down lists first the ports that had a link. A history tells those, with the former peer and since when; without
    one, their counters and a file's modules do.

    \b
    Example: ibmad links leaf01 --demo --csv
    """
    wanted = None if target is None else session.target(target)
    if hosts and (wanted is not None or down):
        raise InputError("--hosts and --job go with neither a TARGET nor --down")
    if wanted is None:
        fabric = _job_links(session, hosts) if hosts else session.topology()
        chosen, failures, cables = fabric.nodes, fabric.failures, fabric.links()
    else:
        saved = session.saved_fabric()
        chosen, fabric, failures = neighborhood_in(saved, wanted) if saved else session.connect().neighborhood(wanted)
        cables = links_of(chosen)
        if ends := find_cable(fabric, wanted):
            cables = [cable for cable in cables if any(port in ends for port in cable.a.planes or (cable.a,))]
    if down:
        return _report_down(session, down_ports(fabric, chosen), history_path, list(failures))
    return session.report(
        failures,
        json=lambda: {"links": list(map(_link, cables))},
        text=lambda: _link_table(cables, port_cell).lines(),
        table=lambda: _link_table(cables),
    )


@click.command(cls=Command)
@click.option(
    "--type",
    "kinds",
    multiple=True,
    type=click.Choice([*KINDS.values(), "host"], case_sensitive=False),
    help="Only these. host is ca without SHARP's aggregation nodes. Repeatable.",
)
@host_options
@click.pass_obj
def nodes(session: Session, kinds: tuple[str, ...], hosts: list[str] | None) -> int:
    """List the switches, adapters and routers.

    \b
    Example: ibmad nodes --type switch --demo
    """
    fabric = session.topology()
    chosen, failures = fabric.nodes, fabric.failures
    if hosts is not None:
        chosen, _, failures = neighborhood_in(fabric, Target("name", name=",".join(hosts)))
    if kinds:
        chosen = [node for node in chosen if node.kind in kinds or ("host" in kinds and node.is_host)]
    return session.report(failures, json=lambda: {"nodes": list(map(_node, chosen))}, table=lambda: _node_table(chosen))


@click.command(cls=Command)
@click.pass_obj
def plan(session: Session) -> int:
    """Print today's cabling as a CSV file to edit, and to give to `audit --plan`.

    Devices go by name, so that a replaced one still fits. A GUID is added only for a name that repeats, comes from the
    factory or would not survive a spreadsheet. If part of the fabric could not be read, the last row says so.

    \b
    Example: ibmad plan --demo
    """
    from ibmad.formats.plan.ends import HEADER
    from ibmad.formats.plan.writer import incomplete_rows, plan_rows

    fabric = session.topology()
    rows = plan_rows(fabric)
    session.settings.csv = not session.settings.json
    return session.report(
        fabric.failures,
        json=lambda: {"cables": [dict(zip(HEADER, row, strict=True)) for row in rows]},
        table=lambda: Table(HEADER, [*rows, *incomplete_rows(fabric)]),
    )
