"""What the entries of one block of a table stand for, which only the block's number tells."""

from __future__ import annotations

from ibmad.wire import sa
from ibmad.wire.congestion import CongestionControlTable, SwitchPortCongestionSetting
from ibmad.wire.dm import ServiceEntries
from ibmad.wire.mad import MAX_UNICAST_LID
from ibmad.wire.record import Record
from ibmad.wire.smp_tables import (
    GUIDInfo,
    LinearForwardingTable,
    MulticastForwardingTable,
    PKeyTable,
    VLArbitrationTable,
)

_PORTS_IN_MASK = 16


def entry_labels(record: Record, modifier: int) -> list[str]:
    """For `to_lines`. An SA record holds its block's number itself. Empty for a record that is no such block."""
    match record:
        case LinearForwardingTable():
            return _numbered("Lid", modifier, record.ports)
        case MulticastForwardingTable():
            return _multicast(record, modifier >> 28, modifier & 0x1FF)
        case PKeyTable():
            return _numbered("PKey", modifier & 0xFFFF, record.p_keys)
        case GUIDInfo():
            return _numbered("GUID", modifier, record.guids)
        case VLArbitrationTable():
            return _arbitration(record, modifier >> 16)
        case sa.LinearForwardingTableRecord() | sa.PKeyTableRecord():
            return entry_labels(record.table, record.block_num)
        case sa.MulticastForwardingTableRecord():
            return _multicast(record.table, record.position, record.block_num)
        case sa.GUIDInfoRecord():
            return entry_labels(record.guid_info, record.block_num)
        case sa.VLArbitrationTableRecord():
            return _arbitration(record.table, record.block_num)
        case SwitchPortCongestionSetting():
            return _numbered("Port", modifier & 0xFF, record.ports)
        case CongestionControlTable():
            return _numbered("Entry", modifier & 0xFF, record.entries)
        case ServiceEntries():
            return [f"Entry{(modifier & 0xFF) + index}" for index in range(len(record.entries))]
    return []


def _indexes(block: int, entries: tuple[object, ...]) -> range:
    return range(block * len(entries), (block + 1) * len(entries))


def _numbered(word: str, block: int, entries: tuple[object, ...]) -> list[str]:
    return [f"{word}{index}" for index in _indexes(block, entries)]


def _multicast(table: MulticastForwardingTable, position: int, block: int) -> list[str]:
    first = position * _PORTS_IN_MASK
    ports = f"Ports{first}to{first + _PORTS_IN_MASK - 1}"
    return [f"Mlid{MAX_UNICAST_LID + 1 + index:#x}{ports}" for index in _indexes(block, table.port_masks)]


def _arbitration(table: VLArbitrationTable, block: int) -> list[str]:
    """Blocks 2 and 4 are the second halves of the tables of low and of high priority."""
    return _numbered("Entry", int(block in (2, 4)), table.entries)
