"""Asks the SA which nodes may have some names. Its word is a hint, which the nodes themselves must confirm."""

from __future__ import annotations

from collections.abc import Sequence

from ibmad.engine.request import get
from ibmad.engine.tasks import gather_all
from ibmad.fabric.model import Fabric
from ibmad.procedures.sa import query, sa_address
from ibmad.procedures.sa_view import endpoints_of
from ibmad.procedures.survey import Survey
from ibmad.transport import LOCAL
from ibmad.wire.port_codes import NodeType
from ibmad.wire.sa import NodeRecord
from ibmad.wire.smp import NodeDescription

DEVICE_SERIES = (tuple(f"mlx5_{n}" for n in range(18)), tuple(f"HCA-{n}" for n in range(1, 17)))
"""As rdma-ndd and as OFED's start-up script number them."""
USUAL_DEVICES = tuple(device for series in DEVICE_SERIES for device in series)
WIDEST_GAP = 8
"""So many numbers in a row may be missing among a host's devices, as Ethernet ports take numbers too."""
MOST_ASKED_SINGLY = 16
MOST_HOSTS_GUESSED = 128
"""Beyond this, a discovery is likely to cost less."""


async def candidates(survey: Survey, names: Sequence[str]) -> Fabric | None:
    """Nodes without links, among them all that the SA has under these names. None if it cannot tell."""
    records = await _records(survey, names)
    if records is None:
        return None
    return Fabric(list(dict.fromkeys(port.node for port in endpoints_of(survey, records, []).values())), [])


async def _records(survey: Survey, names: Sequence[str]) -> list[NodeRecord] | None:
    is_mapped = _is_mapped(survey, names)
    exact: list[NodeRecord] | None = None
    if len(names) <= MOST_ASKED_SINGLY and not is_mapped:
        exact = await _described_as(survey, names)
        if exact and not _possible_hosts(names, exact):
            return exact  # this spares a large subnet's SA its whole table
    table = await query(sa_address(survey.local), NodeRecord, {})
    if table.complete:
        return table.records
    if is_mapped or len(names) > MOST_HOSTS_GUESSED:
        return None
    if exact is None:
        exact = await _described_as(survey, names)
    if exact is None or not await _names_are_usual(survey, table.records):
        return None
    seen = {record.node_description.partition(" ")[2] for record in table.records}
    likeliest_first = sorted(DEVICE_SERIES, key=seen.isdisjoint)
    guessed = await gather_all(_guessed(survey, host, likeliest_first) for host in _possible_hosts(names, exact))
    if None in guessed:
        return None
    return exact + [record for adapters in guessed for record in adapters or ()]


async def _guessed(survey: Survey, host: str, every_series: Sequence[tuple[str, ...]]) -> list[NodeRecord] | None:
    """The host's adapters, which one program has named and so are of one series. None if it cannot tell."""
    adapters: list[NodeRecord] = []
    for series in every_series:
        gap = 0
        for device in series:
            found = await _described_as(survey, [f"{host} {device}"])
            if found is None or (found and device == series[-1]):
                return None  # the numbers may go on
            adapters += found
            gap = 0 if found else gap + 1
            if adapters and gap > WIDEST_GAP:
                break
        if adapters:
            break
    return adapters


def _is_mapped(survey: Survey, names: Sequence[str]) -> bool:
    """Whether the node-name map, of which the SA knows nothing, may give a node one of these names."""
    wanted = {name.casefold() for name in names}
    aliases = (alias.strip().casefold() for alias in survey.names.values())
    return any(alias in wanted or alias.partition(" ")[0] in wanted for alias in aliases)


def _possible_hosts(names: Sequence[str], exact: list[NodeRecord]) -> list[str]:
    """The names but those that are known to be the whole name of a switch or of one device."""
    settled = {
        record.node_description
        for record in exact
        if record.node_info.node_type != NodeType.CA or " " in record.node_description
    }
    return [name for name in names if name not in settled]


async def _described_as(survey: Survey, descriptions: Sequence[str]) -> list[NodeRecord] | None:
    """None if an answer was cut short, as when two nodes have one description."""
    address = sa_address(survey.local)
    fitting = (text for text in descriptions if text.isprintable() and len(text.encode()) <= NodeDescription.SIZE)
    tables = await gather_all(query(address, NodeRecord, {"node_description": text}, patient=False) for text in fitting)
    if not all(table.complete for table in tables):
        return None
    return [record for table in tables for record in table.records]


async def _names_are_usual(survey: Survey, seen: list[NodeRecord]) -> bool:
    """Whether the adapters seen so far, and our own, have device names that the guesses would find."""
    descriptions = [record.node_description for record in seen if record.node_info.node_type == NodeType.CA]
    descriptions.append((await get(NodeDescription, LOCAL._replace(guid=survey.local.guid))).node_string)
    return all(text.partition(" ")[2] in ("", *USUAL_DEVICES) for text in descriptions)
