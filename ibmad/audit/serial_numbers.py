"""Cables' serial numbers on findings."""

from dataclasses import replace

from ibmad.audit.findings import Finding, cable_of
from ibmad.fabric import facets
from ibmad.fabric.model import Port


def module_serial_number(port: Port) -> str | None:
    quality = facets.PHY.of(port)
    return quality.module.serial_number if quality and quality.module else None


def with_serial_number(finding: Finding) -> Finding:
    """A finding about one cable gains the number that is printed on it."""
    if not finding.ports or not isinstance(finding.ports[0], Port):
        return finding
    ends = cable_of(finding.ports[0])
    if tuple(ends) != finding.ports:
        return finding
    if any(finding.where == end.node.label for end in ends):
        return finding  # it is about a whole node, and the cable only leads there
    number, is_sure = serial_number_of(ends, finding.cable_serial_number)
    if not number:
        return finding
    doubt = "" if is_sure else "probably "
    return replace(finding, where=f"{finding.where} (cable {doubt}{number})", cable_serial_number=number)


def serial_number_of(ends: tuple[Port, ...], named: str | None = None) -> tuple[str, bool]:
    """The cable's number or nothing, and whether it surely belongs to these ports.

    Separable modules have a number each, and a check may have `named` that of the end at fault.
    """
    numbers = [number for number in map(module_serial_number, ends) if number]
    if numbers:
        return named or numbers[0], True
    cables = [
        cable
        for port in ends
        if port.node.hardware
        for cable in port.node.hardware.cables
        if port.number in cable.ports and cable.serial_number
    ]
    cable = max(cables, key=lambda cable: cable.mapping_sure, default=None)
    if cable is None or named not in (None, cable.serial_number):
        return named or "", True
    return cable.serial_number or "", cable.mapping_sure
