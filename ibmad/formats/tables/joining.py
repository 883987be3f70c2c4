"""Puts listed tables on the switches of a topology, and says where they are absent, partial or of another time."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from ibmad.errors import FailureKind, InputError
from ibmad.fabric import facets
from ibmad.fabric.model import Fabric, Failure, Node, Port
from ibmad.formats.tables.reader import ListedTable, parse_tables
from ibmad.text import counted, guid_text
from ibmad.wire.smp_tables import NO_ROUTE


def add_listings(fabric: Fabric, files: Iterable[tuple[str, object]]) -> None:
    """Each is a file's text and its name."""
    add_tables(fabric, (table for text, name in files for table in parse_tables(text, name)))


def add_tables(fabric: Fabric, tables: Iterable[ListedTable]) -> None:
    """Give the switches their tables. One that contradicts the topology is not used, since it would show false faults.

    A LID without an entry is a dead end only if the table is whole and covers that LID. The route is unknown instead if
    the table is absent, cut short or for other LIDs, if its LIDs contradict the topology, or if two listings of it
    differ. A LinearFDBTop that is too low looks like a cut table, and `ibroute` and `dump_fts` leave out the highest
    LID if it is a multiple of 64. With `-n` and in `.fdbs`, only the switch's own LID can be compared with the
    topology.
    """
    if facets.ROUTES in fabric.read:
        raise InputError("the snapshot has forwarding tables of its own: give other tables beside a dump")
    by_guid: dict[int, list[ListedTable]] = {}
    for table in tables:
        by_guid.setdefault(table.guid, []).append(table)
    joining = _Joining(fabric)
    known: set[int] = set()
    for switch in fabric.switches:
        known.update((switch.guid, switch.ports[0].guid))
        joining.add(switch, by_guid.get(switch.guid) or by_guid.get(switch.ports[0].guid, []))
    for guid, (table, *_) in by_guid.items():
        if guid not in known:
            joining.fail(table.where, f"this table is of the switch {guid_text(guid)}, which the topology lacks")
    joining.tell_strangers()
    fabric.read.add(facets.ROUTES)


class _Joining:
    def __init__(self, fabric: Fabric) -> None:
        self._fabric = fabric
        self._is_whole = not any(failure.hides_links for failure in fabric.failures)
        self._by_guid = {port.guid: port for port in fabric.endpoints() if port.guid}
        self._by_lid: dict[int, list[Port]] = {}
        for port in fabric.endpoints():
            for lid in port.lids:
                self._by_lid.setdefault(lid, []).append(port)
        self._lids = np.array(sorted(self._by_lid), np.int32)
        self._verdicts: dict[int, str] = {}
        """By the id of a table's notes, which most tables share."""
        self._strangers: dict[int, str] = {}
        """The port GUIDs that only the tables have, with the first table of each."""

    def fail(self, where: str, reason: str, *ports: Port) -> None:
        self._fabric.failures.append(
            Failure(FailureKind.INCOMPLETE_FILE, "", where, reason, ports, unknown=facets.ROUTES)
        )

    def add(self, switch: Node, tables: list[ListedTable]) -> None:
        endpoint = switch.ports[0]
        subject = f"the forwarding table of {switch.label}"
        if not tables:
            self.fail(guid_text(switch.guid), f"{subject} is in none of the files", endpoint)
            return
        merged, *others = sorted(tables, key=lambda table: table.covers.start)
        for table in tables:
            if reason := _other_own_lid(endpoint, table) or self._other_holder(table):
                self.fail(table.where, f"{subject} contradicts the topology, and is not used: {reason}", endpoint)
                return
        for table in others:
            if (lid := _first_difference(merged, table)) is not None:
                reason = f"{subject} is not used: it differs at LID {lid} from the one in {merged.where}"
                self.fail(table.where, reason, endpoint)
                return
            merged = _merged(merged, table)

        if merged.ports or merged.covers:
            switch.forwarding, switch.table_covers = merged.ports, merged.covers
        unknown = self._lids[~_is_known(merged, self._lids)]
        if len(unknown):
            lids = f"LID {unknown[0]}" if len(unknown) == 1 else f"{len(unknown):,} LIDs from {unknown[0]} on"
            self.fail(merged.where, f"{subject} {merged.limit}, so its way to {lids} is unknown", endpoint)

    def _other_holder(self, table: ListedTable) -> str:
        key = id(table.holders)
        if key not in self._verdicts:
            self._verdicts[key] = self._compare_holders(table.holders, table.where)
        return self._verdicts[key]

    def _compare_holders(self, holders: Mapping[int, int], where: str) -> str:
        for lid, guid in holders.items():
            ports, port = self._by_lid.get(lid), self._by_guid.get(guid)
            if port and holders.get(port.lid) == guid:
                # It may show at further LIDs: not every listing gives the LMC, and ibroute names whoever answers
                # for a LID that is misrouted.
                continue
            if ports:
                if all(each.guid not in (0, guid) for each in ports):
                    return f"it gives LID {lid} to the port {guid_text(guid)}, and the topology to {ports[0]}"
            elif port is None:
                self._strangers.setdefault(guid, where)
            else:
                return f"it gives {port} LID {lid}, and the topology LID {port.lid}"
        return ""

    def tell_strangers(self) -> None:
        if self._strangers and self._is_whole:
            guid, where = next(iter(self._strangers.items()))
            count = counted(len(self._strangers), "port")
            self.fail(where, f"the tables lead to {count} that the topology lacks, such as {guid_text(guid)}")


def _other_own_lid(endpoint: Port, table: ListedTable) -> str:
    """A table shows its switch's LID in its heading, or else by the entry for port 0."""
    own = table.lid
    if own is None and table.ports[endpoint.lid : endpoint.lid + 1] != b"\0" and 0 in table.ports[1:]:
        own = table.ports.index(0, 1)
    if own is None or own in endpoint.lids:
        return ""
    return f"it gives the switch LID {own}, and the topology LID {endpoint.lid}"


def _entries(table: ListedTable, lids: np.ndarray) -> np.ndarray:
    return np.frombuffer(table.ports + bytes([NO_ROUTE]), np.uint8).take(lids, mode="clip")


def _is_known(table: ListedTable, lids: np.ndarray) -> np.ndarray:
    is_covered = (lids >= table.covers.start) & (lids < table.covers.stop)
    return np.asarray(is_covered | (_entries(table, lids) != NO_ROUTE))


def _first_difference(a: ListedTable, b: ListedTable) -> int | None:
    lids = np.arange(1, max(len(a.ports), len(b.ports)))
    differing = lids[_is_known(a, lids) & _is_known(b, lids) & (_entries(a, lids) != _entries(b, lids))]
    return int(differing[0]) if len(differing) else None


def _merged(a: ListedTable, b: ListedTable) -> ListedTable:
    """Two listings of one table that agree, where `b` does not begin before `a`."""
    lids = np.arange(max(len(a.ports), len(b.ports)))
    ports = np.minimum(_entries(a, lids), _entries(b, lids)).tobytes()
    wider = max(a, b, key=lambda table: len(table.covers))
    if a.covers and b.covers.start <= a.covers.stop:
        covers = range(a.covers.start, max(a.covers.stop, b.covers.stop))
        return wider._replace(ports=ports, covers=covers)
    return wider._replace(ports=ports)
