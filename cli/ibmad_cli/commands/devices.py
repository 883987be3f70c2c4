"""devices."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import click

from ibmad import Failure, InputError, LocalPortError
from ibmad.formats.config import load_config
from ibmad.text import guid_text, printable
from ibmad.transport import LocalPort
from ibmad.umad import library, verbs
from ibmad.umad.choice import Choice, choose, verdict
from ibmad.umad.resources import QueuePair, queue_pairs
from ibmad_cli.options import Command
from ibmad_cli.output import Table
from ibmad_cli.session import Session

_COLUMNS = ("port", "link_layer", "state", "physical_state", "rate_gbps", "lid", "sm_lid", "guid", "verdict")


@click.command(cls=Command)
@click.option("--qps", is_flag=True, help="Also the host's queue pairs.")
@click.pass_obj
def devices(session: Session, qps: bool) -> int:
    """List the local adapters and ports, and say which would be used and why.

    \b
    Example: ibmad devices --demo
    """
    real, given = session.source == "fabric", session.settings.connection
    if qps and not real:
        raise InputError("--qps asks this host's kernel, which a simulated fabric is not in")
    adapters = library.adapters() if real else [library.Adapter("sim0", (session.connect().local_port,), "simulated")]
    ports = [port for adapter in adapters for port in adapter.ports]
    choice, failures = None, [Failure(LocalPortError.kind, "", a.name, a.problem) for a in adapters if a.problem]
    try:
        named = load_config(given.get("config"), usual=real).local_port(given.get("ca"), given.get("port"))
        choice = choose(adapters, *named)
    except LocalPortError as error:
        failures.append(Failure(error.kind, "", "", str(error)))
    with_verbs = real and verbs.available()
    entries: list[dict[str, Any]] = [
        {
            "name": adapter.name,
            "model": adapter.model,
            "firmware": adapter.firmware,
            "guid": guid_text(adapter.node_guid),
            "ports": [_port(port, ports, choice) for port in adapter.ports],
            "verbs": verbs.describe(adapter.name, [port.number for port in adapter.ports]) if with_verbs else None,
        }
        for adapter in adapters
    ]

    pairs: list[QueuePair] = []
    if qps:
        try:
            pairs = queue_pairs()
        except LocalPortError as error:
            failures.append(Failure(error.kind, "", "", str(error)))
        else:
            for entry in entries:
                entry["qps"] = [pair._asdict() for pair in pairs if pair.device == entry["name"]]

    def table() -> Table:
        rows = [
            [entry["name"], entry["model"], entry["firmware"], *(port[column] for column in _COLUMNS)]
            for entry in entries
            for port in entry["ports"]
        ]
        return Table(("device", "model", "firmware", *_COLUMNS), rows)

    def text() -> Iterator[str]:
        yield from table().lines() if ports else ()
        for entry in entries:
            yield from map(printable, _verbs_lines(entry["name"], entry["verbs"]))
        yield from ("", *Table(QueuePair._fields, pairs).lines()) if pairs else ()
        if real and not with_verbs:
            yield f"# {verbs.HOW_TO_GET}"

    return session.report(
        failures,
        json=lambda: {"devices": entries},
        text=text,
        table=(lambda: Table(QueuePair._fields, pairs)) if qps else table,
    )


def _port(port: LocalPort, ports: list[LocalPort], choice: Choice | None) -> dict[str, Any]:
    return {
        "port": port.number,
        "link_layer": port.link_layer,
        "state": port.state.label,
        "physical_state": port.physical_state.label,
        "rate_gbps": port.rate_gbps,
        "lid": port.lid,
        "sm_lid": port.sm_lid,
        "guid": guid_text(port.guid),
        "p_keys": [key for key in port.p_keys if key & 0x7FFF],
        "chosen": choice is not None and port == choice.port,
        "verdict": verdict(port, ports, choice),
    }


def _verbs_lines(device: str, facts: dict[str, Any] | None) -> Iterator[str]:
    if facts and "error" in facts:
        yield f"{device}: {facts['error']}"
    elif facts:
        yield f"{device}: " + " ".join(f"{name}={value}" for name, value in facts["limits"].items())
        for port in facts["ports"]:
            yield f"{device} port {port['port']}: MTU {port['active_mtu']} of {port['max_mtu']}"
            yield from (f"  GID {entry['index']}: {entry['gid']}" for entry in port["gids"])
