"""What a stored failure means, whether an earlier or a later release wrote it."""

from __future__ import annotations

from ibmad.errors import FailureKind
from ibmad.fabric import facets
from ibmad.fabric.facets import FACETS, Part, Subject
from ibmad.formats.snapshot import schema

_KINDS = {kind.value: kind for kind in FailureKind}
_PARTS = {part.value: part for part in Part}

_BY_ATTRIBUTE: dict[str, Subject] = {
    "PortInfo": Part.PORT_STATE,
    "NodeDescription": Part.NAME,
    "MlnxExtPortInfo": Part.SPEED,
    "SwitchInfo": Part.SWITCH_INFO,
    "SMInfo": facets.MANAGERS,
    "SMInfoRecord": facets.MANAGERS,
    "PKeyTable": facets.PARTITIONS,
    "LinearForwardingTable": facets.ROUTES,
    "SLtoVLMappingTable": facets.ROUTES,
}
_COUNTER_ATTRIBUTES = ("PortCounters", "PortCountersExtended", "ClassPortInfo")


def kind_of(saved: schema.SavedFailure) -> FailureKind:
    return _KINDS.get(saved.kind, FailureKind.ERROR)


def unknown_of(saved: schema.SavedFailure) -> Subject:
    """What we have no name for counts as topology, so that nothing unread is taken for absent."""
    if saved.unknown is None:
        return _inferred(saved)
    return FACETS.get(saved.unknown) or _PARTS.get(saved.unknown, Part.TOPOLOGY)


def _inferred(saved: schema.SavedFailure) -> Subject:
    """The first release stored only the attribute that it had asked for."""
    if saved.beyond and saved.ports:
        return Part.NEIGHBOR
    if saved.kind == FailureKind.INCOMPLETE_FILE:
        return Part.TOPOLOGY
    if saved.attribute in _BY_ATTRIBUTE:
        return _BY_ATTRIBUTE[saved.attribute]
    if not saved.ports or saved.kind == FailureKind.NOT_SENT:
        return Part.TOPOLOGY
    if saved.attribute == "NodeRecord":
        return Part.PORT_STATE
    if saved.kind == FailureKind.NO_LID or saved.attribute in _COUNTER_ATTRIBUTES:
        return facets.COUNTERS
    return facets.INVENTORY
