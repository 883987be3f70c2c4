"""inventory."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import replace
from math import log10

import click

from ibmad import InputError, Node, Target
from ibmad.fabric.hardware import CableModule, Fan, Hardware, PcieLink, PowerSupply, Temperature
from ibmad.fabric.views import saved_inventory
from ibmad.text import guid_text
from ibmad_cli.options import Command, host_options
from ibmad_cli.output.streams import Table, dotted
from ibmad_cli.session import Session

_IDENTITY = ("serial_number", "part_number", "revision", "firmware", "psid")
Stock = dict[Node, Hardware]


@click.command(cls=Command)
@click.argument("target", required=False)
@click.option("--cables", is_flag=True, help="Read the cables' modules too.")
@host_options
@click.pass_obj
def inventory(session: Session, target: str | None, cables: bool, hosts: list[str] | None) -> int:
    """List serial numbers, firmware, temperatures, fans, supplies and PCIe links, of some nodes or all.

    With --from it lists those that a snapshot holds, as of a switch that has died since.

    \b
    Example: ibmad inventory leaf03 --cables --demo
    \f
    STATUS OF A NODE

    ok means that the device gave all that it has, and unsupported that it has neither registers nor a baseboard agent.
    Both end with status 0. With partial, `unread` names the missing parts and `note` says why; the status is 3, or 0 if
    the device has no way to send them. With unread it gave nothing, as happens with a wrong VS_Key or B_Key, and on
    ibsim; the status is 3. With a TARGET, only that target's failures count.

    A power supply is confirmed if its state matches that of real, working supplies. The codes of a failed supply are
    not public, so any other state is only a warning in the audit. An empty bay beside a filled one is an info. A switch
    that is powered by its rack lists no supplies. An adapter's PCIe link is listed if its firmware gives it.

    CABLES

    --cables adds each SFF-8636 or CMIS module's vendor, part, serial number, length, temperature and optical power. If
    the device does not say which ports use which module, ibmad pairs them in order and marks them with a question
    mark. Text names a module by its cage, as in cage 12. In JSON and CSV, `module` counts from 0.

    CARRIERS

    Mellanox and NVIDIA devices, including those that Bull sells, are read through registers, and others through the
    baseboard agent. A carrier is a kind of MAD that can hold a register. ibmad tries three, in mstflint's order, and
    gives up on one that fails before it has ever worked.

    The first is a Set with TLVs in the vendor class, which needs a LID and the VS_Key. The second is a Get in that
    class, which also needs bit 20 of GeneralInfo's capabilities. The third is an SMP Set with TLVs, which needs the
    M_Key, and holds temperatures, fans, cables and the serial number, but not supplies. All three only read here.

    An SMP Set with a wrong M_Key raises trap 256, even on a port that answers Gets. ibmad therefore reads PortInfo
    first, and skips the third carrier if the port has a key that ibmad was not given. It never retries the first SMP
    Set, or the first Set to a vendor class that has not answered.
    """
    node = None if target is None else session.target(target)
    if hosts is not None:
        if node is not None:
            raise InputError("give a TARGET, --hosts or --job, but only one")
        node = Target("name", name=",".join(hosts))
    saved = session.saved_fabric()
    if saved:
        nodes, failures = saved_inventory(saved, node, cables=cables)
    else:
        fabric = session.connect().inventory(node, cables=cables)
        nodes, failures = fabric.nodes, fabric.failures
    ordered = sorted(nodes, key=lambda node: (not node.is_switch, node.name))
    stock = {node: node.hardware for node in ordered if node.hardware}
    if not cables:
        stock = {node: replace(found, cables=[]) for node, found in stock.items()}  # a snapshot holds them anyway

    def text() -> Iterator[str]:
        if target is None or len(nodes) > 1:
            yield from _nodes(stock).lines()
        else:
            for node, found in stock.items():
                yield from dotted(f"Inventory: {node} ({guid_text(node.guid)})", _details(found))
                if any(sensor.name.endswith("?") for sensor in found.temperatures):
                    yield "# ?: the device does not say which cage a module is in, so they are counted in order"
        if cables:
            yield ""
            yield from _by_cage(_cables(stock)).lines()
            if not all(cable.mapping_sure for found in stock.values() for cable in found.cables):
                yield "# ?: the device does not say which ports are on this module"
        if saved and saved.time:
            yield f"# as it was on {time.strftime('%Y-%m-%d %H:%M %Z', time.localtime(saved.time))}"

    return session.report(
        failures,
        json=lambda: {
            "nodes": [
                {
                    "guid": guid_text(node.guid),
                    "name": node.name,
                    "type": node.kind,
                    **found.to_json(),
                    "labels": {str(number): label for number, label in sorted(node.labels.items())},
                }
                for node, found in stock.items()
            ]
        },
        text=text,
        table=lambda: _cables(stock) if cables else _nodes(stock),
    )


def _nodes(stock: Stock) -> Table:
    rows = [
        [
            str(node),
            guid_text(node.guid),
            found.via if found.status == "ok" else found.status,
            *(getattr(found, name) for name in _IDENTITY),
            None if found.uptime_seconds is None else found.uptime_seconds // 86400,
            max((reading.celsius for reading in found.temperatures if reading.celsius is not None), default=None),
            ", ".join(found.alarms),
            found.pcie_text or None,
        ]
        for node, found in stock.items()
    ]
    return Table(("name", "guid", "via", *_IDENTITY, "days_up", "celsius", "alarms", "pcie"), rows)


def _details(found: Hardware) -> Iterator[tuple[str, object]]:
    yield "Status", found.status + (f": {found.note}" if found.note else "")
    labels = ("Via", "ProductName", "SerialNumber", "PartNumber", "Revision", "Firmware", "PSID", "UptimeSeconds")
    values = (getattr(found, name) for name in ("via", "product_name", *_IDENTITY, "uptime_seconds"))
    yield from ((label, value) for label, value in zip(labels, values, strict=True) if value is not None)
    parts: list[Temperature | Fan | PowerSupply] = [*found.temperatures, *found.fans, *found.power_supplies]
    for part in parts:
        yield part.name, _reading(part) if part.raw is None else f"{part.raw} (raw)"
    for link in found.pcie:
        yield f"PCIe {link.address}", _pcie(link)


def _pcie(link: PcieLink) -> str:
    facts = [
        link,
        link.lanes_enabled and link.generation_enabled and f"card Gen{link.generation_enabled} x{link.lanes_enabled}",
        link.slot_generation and f"slot Gen{link.slot_generation}",
        link.watts and f"{link.watts} W",
    ]
    return ", ".join(str(fact) for fact in facts if fact) + (": TOO LITTLE POWER" if link.enough_power is False else "")


def _reading(part: Temperature | Fan | PowerSupply) -> str:
    if isinstance(part, Temperature):
        limit = "" if part.high_threshold is None else f", limit {part.high_threshold:g}"
        peak = "" if part.peak is None else f", peak {part.peak:g}"
        return f"{part.celsius:g} °C{peak}{limit}{': TOO HOT' * part.too_hot}"
    if isinstance(part, Fan):
        return ("unread" if part.rpm is None else f"{part.rpm} rpm") + (f": {part.fault.upper()}" if part.fault else "")
    if not part.present:
        return "seems absent"
    state = "seems to have FAILED" if part.failed else "ok"
    facts = [state, part.watts and f"{part.watts} W", part.part_number, part.serial_number]
    return ", ".join(str(fact) for fact in facts if fact)


def _dbm(milliwatts: tuple[float, ...] | None) -> str | None:
    if not milliwatts:
        return None
    return "/".join(f"{10 * log10(power):.1f}" if power else "dark" for power in milliwatts)


def _cable_row(node: Node, cable: CableModule) -> list[object]:
    ports = ",".join(map(str, cable.ports))
    if not cable.mapping_sure:
        ports += "?"
    labels = " ".join(node.labels[number] for number in cable.ports if number in node.labels)
    cage = cable.name.removeprefix("cage ") if node.is_switch else None
    facts = (cable.vendor, cable.part_number, cable.serial_number, cable.length_m, cable.celsius)
    return [
        str(node),
        ports,
        cable.module,
        cable.status,
        *facts,
        _dbm(cable.rx_power_mw),
        _dbm(cable.tx_power_mw),
        cage,
        labels,
    ]


def _by_cage(table: Table) -> Table:
    """People look for the cage on the box, so it takes the place of the module's number, which counts from 0."""
    header, rows = table
    columns = ["name", "cage", "ports", "labels", *header[header.index("status") : header.index("cage")]]
    if not any(row[header.index("labels")] for row in rows):
        columns.remove("labels")
    indexes = [header.index(column) for column in columns]
    return Table(columns, [[row[index] for index in indexes] for row in rows])


def _cables(stock: Stock) -> Table:
    header = ("name", "ports", "module", "status", "vendor", "part_number", "serial_number", "metres", "celsius")
    rows = [_cable_row(node, cable) for node, found in stock.items() for cable in found.cables]
    return Table((*header, "rx_dbm", "tx_dbm", "cage", "labels"), rows)
