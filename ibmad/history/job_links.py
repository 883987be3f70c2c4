"""The links that a job may have used, and the times at which the history did not see them.

A history keeps no routes, so they are the hosts' own links and every shortest path between the hosts.
"""

from __future__ import annotations

from collections.abc import Iterator

from ibmad.fabric import facets
from ibmad.fabric.facets import Part
from ibmad.fabric.job import job_part
from ibmad.fabric.model import Fabric
from ibmad.formats.snapshot import schema
from ibmad.history.file import BlindSpell, History
from ibmad.history.outages import StoredCable
from ibmad.history.states import HEADER, WHOLE_NODE, Key, socket_number

_CUTTING_OFF = (Part.TOPOLOGY, Part.NEIGHBOR, Part.PORT_STATE)
"""What lies behind such a failure is missing from the reading."""
_BESIDE_THE_POINT = (facets.MANAGERS.name, facets.PARTITIONS.name, facets.INVENTORY.name, facets.PHY.name)


class JobLinks:
    """Those of these hosts between two times. Make and use it within one of the history's transactions."""

    def __init__(self, history: History, hosts: list[str], start: float, end: float) -> None:
        self._history, self._db, self._start, self._end = history, history.db, start, end
        query = "SELECT id, box FROM nodes WHERE NOT is_switch"
        self._adapters: dict[str, set[int]] = {host: set() for host in hosts}
        for id, host in self._db.execute(query):
            if host in self._adapters:
                self._adapters[host].add(id)  # one whose link is down is in no reading
        self._sockets: set[Key] = set()
        self.ports: set[Key] = set()
        """With each plane's own."""
        self.lanes: dict[Key, int | None] = {}
        """Each port's width at the start."""
        self.stuck: list[str] = []
        """The ports whose LinkDownedCounter could count no further."""
        query = (
            "SELECT id, a_node, a_port, b_node, b_port FROM cables WHERE coalesce(retired, ?1) >= ?1 "
            "AND first_seen <= ?2"
        )
        cables = [StoredCable(row[0], row[1:3], row[3:]) for row in self._db.execute(query, (start, end))]
        for fabric in self._fabrics():
            self._take(fabric)
        self.adapters = {id for ids in self._adapters.values() for id in ids}
        self.own = {cable.id for cable in cables if {cable.a[0], cable.b[0]} & self.adapters}
        """The cables of the hosts themselves."""
        self.cables = {
            cable.id: cable for cable in cables if cable.id in self.own or {cable.a, cable.b} <= self._sockets
        }
        self.at = {end: (cable.a, cable.b) for cable in self.cables.values() for end in (cable.a, cable.b)}
        """Both ends of the cable in each port."""
        self.ports.update(self.at)
        cabled = {node for node, _ in self.at}
        self.unknown_hosts = [host for host, ids in self._adapters.items() if cabled.isdisjoint(ids)]
        """Those that had no cable then, as far as the history knows."""

    def _fabrics(self) -> Iterator[Fabric]:
        """As it was at the start, and with each cable that came up later, since that may open other paths."""
        span = self._history.span
        if span is None or span[0] > self._end:
            return
        start = max(self._start, span[0])
        yield self._history.fabric_at(start)
        query = """
            SELECT a_node, a_port, b_node, up FROM outages JOIN cables ON cables.id = cable
            WHERE down <= ?1 AND up > ?1 AND up <= ?2
            UNION SELECT a_node, a_port, b_node, first_seen FROM cables WHERE first_seen > ?1 AND first_seen <= ?2
        """
        switches = {id for (id,) in self._db.execute("SELECT id FROM nodes WHERE is_switch")}
        relevant = switches.union(*self._adapters.values())
        rows = self._db.execute(query, (start, self._end)).fetchall()
        moments = {self._read_as_up((a, port), time) for a, port, b, time in rows if {a, b} <= relevant}
        yield from filter(None, map(self._history.states.fabric_at, sorted(filter(None, moments))))

    def _read_as_up(self, socket: Key, time: float) -> float | None:
        """The nearest time at which a reading found a cable in the port."""
        query = "SELECT since FROM states WHERE node = ? AND port = ? ORDER BY abs(since - ?)"
        for (since,) in self._db.execute(query, (*socket, time)).fetchall():
            record = self._history.states.records_at([socket], since).get(socket)
            if isinstance(record, schema.SavedPort) and record.peer:
                return float(since)
        return None

    def _take(self, fabric: Fabric) -> None:
        ids = {node.guid: id for node, id in self._history.states.ids_of(fabric).items() if id}
        part = job_part(fabric, list(self._adapters))
        for host, adapters in part.adapters.items():
            self._adapters[host].update(ids[node.box.guid] for node in adapters)
        for port in part.ports():
            self.ports.add((ids[port.node.guid], port.number))
            self.lanes.setdefault((ids[port.node.guid], port.number), port.rate.width)
            self._sockets.add((ids[port.node.box.guid], socket_number(port)))
        for link in part.links():
            if all(end.counters and "link_downed_counter" in end.counters.saturated for end in link):
                self.stuck += [] if str(link) in self.stuck else [str(link)]

    def gaps(self) -> list[BlindSpell]:
        """When nobody looked, or these links were not all read. What was unread elsewhere does not matter."""
        unread: list[BlindSpell] = []
        for began, ended in self._unread():
            if unread and unread[-1].ended >= began:
                began = unread.pop().began
            unread.append(BlindSpell(max(began, self._start), min(ended, self._end), True))
        return sorted([*unread, *(gap for gap in self._history.gaps(self._start, self._end) if not gap.is_partial)])

    def _unread(self) -> Iterator[tuple[float, float]]:
        """The time around each reading that lacks something of these links, from the one before to the one after."""
        query = """
            SELECT since, (SELECT coalesce(max(time), since) FROM readings WHERE time < since),
                lead(since, 1, (SELECT max(time) FROM readings)) OVER (ORDER BY since)
            FROM states WHERE node = ? AND port = ?
        """
        for time, began, ended in self._db.execute(query, HEADER).fetchall():
            if began < self._end and ended > self._start and self._is_partial(time):
                yield began, ended

    def _is_partial(self, time: float) -> bool:
        states = self._history.states
        header = states.records_at([HEADER], time)[HEADER]
        assert isinstance(header, schema.Snapshot)
        if facets.COUNTERS.name not in header.read or any(map(self._hides, header.failures)):
            return True
        if not any(failure.unknown in _CUTTING_OFF for failure in header.failures):
            return False
        nodes = {(node, WHOLE_NODE) for node, _ in self.ports}
        return len(states.records_at(nodes, time)) < len(nodes)

    def _hides(self, failure: schema.SavedFailure) -> bool:
        if failure.unknown in _BESIDE_THE_POINT:
            return False
        return not failure.ports or not self.ports.isdisjoint(failure.ports)
