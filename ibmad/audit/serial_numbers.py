"""Cables' serial numbers on findings."""

from dataclasses import replace

from ibmad.audit.findings import Finding, cable_of
from ibmad.fabric.model import Port


def with_serial_number(finding: Finding) -> Finding:
    """A finding about one cable gains the number that is printed on it."""
    if not finding.ports or not isinstance(finding.ports[0], Port):
        return finding
    ends = cable_of(finding.ports[0])
    if tuple(ends) != finding.ports:
        return finding
    cables = [
        cable
        for port in ends
        if port.node.hardware
        for cable in port.node.hardware.cables
        if port.number in cable.ports and cable.serial_number
    ]
    if not cables:
        return finding
    cable = max(cables, key=lambda cable: cable.mapping_sure)
    doubt = "" if cable.mapping_sure else "probably "
    where = f"{finding.where} (cable {doubt}{cable.serial_number})"
    return replace(finding, where=where, cable_serial_number=cable.serial_number)
