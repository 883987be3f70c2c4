"""firmware and environment."""

from __future__ import annotations

from dataclasses import replace

from ibmad.audit.declaration import check
from ibmad.audit.findings import Finding, NotChecked, Results, cable_of, on_node
from ibmad.audit.options import AuditOptions
from ibmad.audit.standing import Standing, among_peers, named_like, standing_in
from ibmad.fabric import facets
from ibmad.fabric.hardware import CableModule, Hardware, Temperature
from ibmad.fabric.labels import cages
from ibmad.fabric.model import Fabric, Node, Port
from ibmad.fabric.severity import Measure
from ibmad.text import counted, natural


def _known(fabric: Fabric) -> dict[Node, Hardware]:
    return {node: node.hardware for node in fabric.nodes if node.hardware}


@check(
    "firmware", needs=[facets.INVENTORY], order=220, needs_crew=False, omission="firmware versions were not compared"
)
def firmware(fabric: Fabric, options: AuditOptions) -> Results:
    """Warn of firmware that differs from that of the node's peers.

    Peers have one model, PSID and tier, and the patterns of their names may split them. A version that a quarter of the
    peers also have is `info`. On a tie, the newer version counts as the usual one.
    """
    known = _known(fabric)
    yield from _firmware(known, standing_in(fabric, options))
    if lacking := sum(found.firmware is None for found in known.values()):
        yield NotChecked("firmware", f"no version from {counted(lacking, 'node')}")


@check(
    "environment",
    needs=[facets.INVENTORY],
    order=230,
    omission="fans, power supplies and temperatures were not checked",
)
def environment(fabric: Fabric, options: AuditOptions) -> Results:
    """Find hot sensors, failed fans and failed power supplies.

    A temperature over the device's own limit is an error, and so is a failed fan. A failed supply is a warning, and an
    empty supply bay is `info`. A device without readings in known units is not checked. An acceptance can limit each
    sensor's `NAME.celsius`, and each part's `NAME.failed` or `NAME.absent`.
    """
    known = _known(fabric)
    for node, found in known.items():
        yield from _environment(node, found)
    if lacking := sum(found.via != "registers" for found in known.values()):
        yield NotChecked("environment", f"no readings in known units from {counted(lacking, 'node')}")
    for part in ("temperatures", "fans", "supplies"):
        if lacking := sum(part in found.unread for found in known.values()):
            yield NotChecked("environment", f"the {part} of {counted(lacking, 'node')} were not read")


def _firmware(known: dict[Node, Hardware], standing: Standing) -> Results:
    models: dict[object, dict[Node, str]] = {}
    for node, found in known.items():
        if found.firmware:
            models.setdefault((node.vendor_id, node.device_id, found.psid), {})[node] = found.firmware
    unjudged = 0
    for versions in models.values():
        odd, alone = among_peers(versions, standing.of_node, named_like, order=natural)
        unjudged += len(alone) + (len(versions) == 1)
        for node, (usual, agreeing, is_design) in odd.items():
            psid = f" with PSID {known[node].psid}" if known[node].psid else ""
            what = f"firmware is {versions[node]}, but {usual} on {agreeing:,} of this model{psid}"
            if is_design:
                yield on_node("firmware", "info", node, what, "If that is not meant, bring them to one version.")
            else:
                yield on_node("firmware", "warning", node, what, "Bring them to one version.")
    if unjudged:
        yield NotChecked("firmware", f"{counted(unjudged, 'node has', 'nodes have')} no peers")


def _environment(node: Node, found: Hardware) -> Results:
    for reading in found.temperatures:
        if reading.too_hot and reading.celsius is not None:
            yield _too_hot(node, reading).measuring(
                Measure(f"{reading.name.removesuffix('?')}.celsius", reading.celsius)
            )
    for fan in found.fans:
        if fan.fault:
            what = f"{fan.name} is {fan.fault}" + (f" at {fan.rpm:,} rpm" if fan.rpm else "")
            finding = on_node("environment", "error", node, what, "Replace the fan.", "a fan has failed")
            yield finding.measuring(Measure(f"{fan.name}.failed", 1))
    for supply in found.power_supplies:
        if supply.failed:
            what = f"{supply.name} seems to have failed: it does not report the state of a working one"
            advice = "Look at its light and its cord."
            finding = on_node("environment", "warning", node, what, advice, "a supply has failed")
            yield finding.measuring(Measure(f"{supply.name}.failed", 1))
        elif not supply.present:
            what = f"{supply.name} seems to be absent, so the switch has no spare"
            finding = on_node(
                "environment", "info", node, what, "Fit one, if it should have two.", "a supply is absent"
            )
            yield finding.measuring(Measure(f"{supply.name}.absent", 1))


def cage_of(node: Node, sensor: Temperature) -> CableModule | None:
    """That of the module which the sensor is in, if its ports are known."""
    count = node.hardware.module_count if node.hardware else None
    return next((cage for cage in cages(node, count) if cage.module == sensor.module and cage.ports), None)


def port_in(node: Node, cage: CableModule) -> Port:
    """One with a link, if the cage has any."""
    return max(map(node.port, cage.ports), key=lambda port: port.is_linked)


def _too_hot(node: Node, reading: Temperature) -> Finding:
    what = f"{reading.name} of {node} is at {reading.celsius:g} °C, over its limit of {reading.high_threshold:g} °C"
    finding = on_node("environment", "error", node, what, "Check the airflow.", "a sensor is over its limit")
    cage = cage_of(node, reading)
    if cage is None:
        return finding
    port = port_in(node, cage)
    ends = cable_of(port)
    where = ("" if cage.mapping_sure else "probably ") + " <-> ".join(map(str, ends))
    return replace(
        finding, where=where, ports=tuple(ends), about=port, advice="Check the airflow, or replace the cable."
    )
