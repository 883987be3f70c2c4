"""Events, and what makes one: a notice, or a difference between two sweeps."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from math import inf
from typing import Any, Literal, NamedTuple

from ibmad.errors import FailureKind
from ibmad.fabric.diff import Change, Kind, is_renamed
from ibmad.fabric.diff.cables import KnownCables, detached_port
from ibmad.fabric.diff.change import Value
from ibmad.fabric.elements import by_chassis
from ibmad.fabric.facets import Part
from ibmad.fabric.model import Fabric, Failure, Link, Node, Port
from ibmad.fabric.planes.cables import planes_text, planes_up
from ibmad.procedures.sa.notices import NoticedPort
from ibmad.text import counted, duration
from ibmad.wire import notice as wire
from ibmad.wire.mad import MgmtClass
from ibmad.wire.notice import Notice, Trap
from ibmad.wire.port_codes import PortState
from ibmad.wire.port_traits import PortCapability

SeenBy = Literal["notice", "poll"]


class Sighting(NamedTuple):
    """When a change was seen, and how."""

    clock: float
    """On the connection's clock."""
    seen_by: SeenBy


@dataclass(frozen=True, kw_only=True)
class Event(Change):
    """A change with its time. For a link, `ports` are both ends."""

    time: float
    """In seconds since 1970: when its notice arrived, or else when a poll found it."""
    clock: float
    """The same moment on the connection's clock, which never jumps."""
    seen_by: SeenBy
    """ "notice" if the SA told of it, or "poll" if ibmad saw it itself."""

    def to_json(self) -> dict[str, Any]:
        """The event as a line of `ibmad events --json` holds it."""
        return {"time": self.time, **super().to_json(), "seen_by": self.seen_by}


def _presence(ports: tuple[Port, ...], message: str, *, is_in: bool) -> Change:
    node = ports[0].node
    if is_in:
        return Change(Kind.SWITCH_IN if node.is_switch else Kind.HOST_IN, None, node, message, ports)
    return Change(Kind.SWITCH_OUT if node.is_switch else Kind.HOST_OUT, node, None, message, ports)


def detached(event: Event) -> Event:
    """A copy that can wait long, since it keeps no fabric alive."""

    def light(value: Value) -> Value:
        if isinstance(value, Link):
            return Link(*map(detached_port, value))
        if isinstance(value, Node):
            return detached_port(next(iter(value.ports.values()))).node
        return value

    ports = tuple(map(detached_port, event.ports))
    return replace(event, old=light(event.old), new=light(event.new), ports=ports)


def name_of(endpoint: Port) -> str:
    node = endpoint.node
    return node.label if node.is_switch or node.has_planes else str(endpoint)


def _guid_of(endpoint: Port) -> int:
    """The GUID by which it comes and goes: an XDR adapter does so as one, though its planes may have their own."""
    return endpoint.node.guid if endpoint.node.has_planes else endpoint.guid


def _runs_manager(endpoint: Port) -> bool:
    return endpoint.info is not None and PortCapability.IS_SM in endpoint.info.capability_mask


class _Master(NamedTuple):
    lid: int
    endpoint: Port | None
    """None: it is in a part of the fabric that was not read."""

    def __str__(self) -> str:
        return name_of(self.endpoint) if self.endpoint else f"LID {self.lid}"

    def is_same(self, other: _Master) -> bool:
        if self.endpoint and other.endpoint:
            return _guid_of(self.endpoint) == _guid_of(other.endpoint)
        return self.lid == other.lid


@dataclass(eq=False, slots=True)
class _Followed:
    """A link, and how it was last seen."""

    link: Link
    is_up: bool
    planes: set[int]
    fell_at: float | None = None


class Tracker:
    """Follows a fabric through notices and sweeps, and tells each change once, whichever shows it first.

    With `partial` the fabrics hold only some of the subnet, so that what is missing from one is not gone.
    """

    def __init__(self, tell: Callable[[Sighting, Change], None], *, partial: bool = False) -> None:
        self._tell, self._partial = tell, partial
        self.by_lid: dict[int, Port] = {}
        self.changed_at: dict[int, float] = {}
        """When a link of each node last changed, by its GUID."""
        self._cables = KnownCables(self._follow)
        self._is_up: dict[int, dict[int, bool]] = {}
        """What notices have told since the last sweep, by node GUID and port number."""
        self._endpoints: dict[int, Port] = {}
        self._out: set[int] = set()
        self._managers: set[int] = set()
        """These three go by port GUID."""
        self._was_whole = False
        self._master: _Master | None = None
        self.origin: Port | None = None
        self.cut_off: Failure | None = None
        """What cannot be seen while our part of the fabric has lost the larger rest."""

    def states(self, node: Node) -> dict[int, bool]:
        """Whether each of its ports that was read is up."""
        read = {number: port.state != PortState.DOWN for number, port in node.ports.items() if number and port.state}
        return read | self._is_up.get(node.guid, {})

    def changed_lately(self, node: Node, since: float) -> bool:
        return self.changed_at.get(node.guid, -inf) >= since

    def port_changed(self, node: Node, change: NoticedPort, moment: Sighting) -> bool:
        """Take in a port's new state. Return whether only a sweep can tell who is new, or which routes still hold."""
        if node.plane:
            return True  # each chip tells only of its own plane
        key = node.guid, change.number
        cable = self._cables.at(node.own_port(change.number))
        if cable is None or cable.planes:
            return True
        if change.is_up and {key, change.peer} != {(end.node.guid, end.number) for end in cable.link}:
            return True
        self._set(cable, moment, is_up=change.is_up)
        return cable.link.b.node.is_switch

    def _set(self, cable: _Followed, moment: Sighting, *, is_up: bool) -> None:
        if cable.is_up == is_up:
            return
        cable.is_up, link = is_up, cable.link
        for end in link:
            self._is_up.setdefault(end.node.guid, {})[end.number] = is_up
        if is_up:
            after = "" if cable.fell_at is None else f" after {duration(max(moment.clock - cable.fell_at, 0))}"
            self._tell_of_link(moment, Change(Kind.LINK_UP, None, link, f"{link} came up{after}", tuple(link)))
        else:
            cable.fell_at = moment.clock
            self._tell_of_link(moment, Change(Kind.LINK_DOWN, link, None, f"{link} went down", tuple(link)))
        if not link.b.node.is_switch and link.a.node.is_switch:
            self._endpoints.setdefault(_guid_of(link.b), link.b)
            self.presence(_guid_of(link.b), moment, is_in=is_up)

    def _tell_of_link(self, moment: Sighting, change: Change) -> None:
        self.changed_at |= {chip.guid: moment.clock for end in change.ports for chip in end.node.chips or [end.node]}
        self._tell(moment, change)

    def gid_changed(self, guid: int, moment: Sighting, *, is_in: bool) -> bool:
        """Take in a GID that came or went. Return whether that takes a sweep: a manager cut off with us sees all go.

        A notice may be of one plane alone, so an XDR adapter goes with its cable, and a chip by a sweep.
        """
        endpoint = self._endpoints.get(guid)
        if endpoint is None or endpoint.node.has_planes or endpoint.node.plane:
            return False
        if is_in:
            self.presence(guid, moment, is_in=True)
        return not is_in and guid not in self._out

    def presence(self, guid: int, moment: Sighting, *, is_in: bool) -> None:
        """Tell that an endpoint joined or left. One that no sweep has found is virtual, or comes with its link."""
        endpoint = self._endpoints.get(guid)
        if endpoint is None or is_in == (guid not in self._out):
            return
        self._out ^= {guid}
        if not endpoint.node.is_aggregation_node:
            message = f"{name_of(endpoint)} {'joined' if is_in else 'left'} the fabric"
            self._tell(moment, _presence((endpoint,), message, is_in=is_in))

    def capabilities(self, endpoint: Port, mask: PortCapability, moment: Sighting) -> None:
        runs = PortCapability.IS_SM in mask
        if runs == (_guid_of(endpoint) in self._managers):
            return
        self._managers ^= {_guid_of(endpoint)}
        message = f"a subnet manager {'started' if runs else 'stopped'} on {name_of(endpoint)}"
        self._tell(moment, Change(Kind.SUBNET_MANAGER, not runs, runs, message, (endpoint,)))

    def take(
        self, fabric: Fabric, polled: Sighting, noticed: Mapping[int, Sighting], left: Mapping[int, Sighting]
    ) -> None:
        """Compare with a sweep, which is to explain some notices.

        `noticed` has those of links, by their switches' LIDs, and `left` those of ports that left, by their GUIDs.
        """
        is_whole = not self._partial and not any(failure.hides_links for failure in fabric.failures)

        def moment_of(link: Link) -> Sighting:
            lids = [chip.ports[0].lid for end in link for chip in end.node.chips] + [end.lid for end in link]
            return min((noticed[lid] for lid in lids if lid in noticed), default=polled)

        self._keep_names(fabric)
        present = {_guid_of(endpoint): endpoint for endpoint in fabric.endpoints()}
        if fabric.has_planes:
            present |= {_guid_of(endpoint): endpoint for endpoint in filter(_runs_manager, fabric.endpoints())}
        self._learn_endpoints(present, polled)
        self._take_cables(fabric, moment_of, is_whole=is_whole)
        self.origin = fabric.origin or self.origin
        unseen = self._endpoints.keys() - present.keys() - self._out
        sees_most = len(unseen) <= len(present)
        if is_whole:
            self._take_reach(0 if sees_most else len(unseen), polled)
        is_whole = is_whole and sees_most
        self._take_boxes(present, polled, is_whole=is_whole)
        for guid, endpoint in self._endpoints.items():
            if guid not in present:
                self._endpoints[guid] = detached_port(endpoint)
                if is_whole or (sees_most and guid in left):
                    self.presence(guid, left.get(guid, polled), is_in=False)
            elif endpoint.node.is_switch or endpoint.is_linked:
                self.presence(guid, polled, is_in=True)
        self.by_lid = {lid: endpoint for endpoint in fabric.endpoints() for lid in endpoint.lids}
        self._is_up, self._was_whole = {}, is_whole

    def _take_reach(self, beyond_reach: int, moment: Sighting) -> None:
        """Tell when the fabric falls in two. The smaller part is the one that has left, even if it is ours."""
        if self.origin is None:
            return
        own = (self.origin.peer or self.origin).endpoint if self.origin.number else self.origin
        was_cut_off, self.cut_off = self.cut_off is not None, None
        if beyond_reach:
            unseen = counted(beyond_reach, "node")
            message = f"{name_of(own)} is cut off from the fabric, and this host with it: {unseen} cannot be seen"
            self.cut_off = Failure(FailureKind.NOT_FOUND, "", "", message)
        else:
            message = f"{name_of(own)} joined the fabric, and this host with it"
        if was_cut_off != bool(beyond_reach):
            self._tell(moment, _presence((own,), message, is_in=was_cut_off))

    def take_master(self, lid: int, moment: Sighting) -> None:
        """Tell if the master has moved. Call it after `take`: a new master may have given out every LID anew."""
        endpoint = self.by_lid.get(lid)
        if endpoint is None and self._was_whole:
            return  # there is none, or the LIDs are still being assigned
        if not lid or (endpoint and endpoint.info and not _runs_manager(endpoint)):
            return
        old, new = self._master, _Master(lid, endpoint and detached_port(endpoint))
        if old and not new.is_same(old):
            ports = tuple(filter(None, (new.endpoint, old.endpoint)))
            message = f"the master subnet manager is now on {new}; it was on {old}"
            self._tell(moment, Change(Kind.SUBNET_MANAGER, old.endpoint, new.endpoint, message, ports))
        elif old and endpoint is None:
            return  # its name is kept
        self._master = new

    def _keep_names(self, fabric: Fabric) -> None:
        """Fill in unread names: a link that falls during a sweep can hide one, just when an event needs it."""
        unnamed = (port for failure in fabric.failures if failure.unknown is Part.NAME for port in failure.ports)
        for endpoint in unnamed:
            if old := self._endpoints.get(_guid_of(endpoint)):
                endpoint.node.description = old.node.description
                endpoint.node.shares_name = old.node.shares_name

    def _take_boxes(self, present: Mapping[int, Port], moment: Sighting, *, is_whole: bool) -> None:
        """Tell once of an XDR switch whose chips all come or go together."""
        guids = {endpoint.node: guid for guid, endpoint in self._endpoints.items() if endpoint.node.plane}
        for box in by_chassis(guids):
            chips = {guids[chip]: chip.ports[0] for chip in box}
            ports = tuple(sorted(chips.values(), key=lambda port: port.node.plane))
            first = ports[0].node
            name = first.label if first.has_factory_name else first.short_name
            if all(guid in present and guid in self._out for guid in chips):
                self._out.difference_update(chips)
                self._tell(moment, _presence(ports, f"{name} joined the fabric", is_in=True))
            elif is_whole and not any(guid in present or guid in self._out for guid in chips):
                self._out.update(chips)
                self._tell(moment, _presence(ports, f"{name} left the fabric", is_in=False))

    def _learn_endpoints(self, present: Mapping[int, Port], moment: Sighting) -> None:
        for guid, endpoint in present.items():
            old = self._endpoints.get(guid)
            self._endpoints[guid] = endpoint
            if old is None:
                if self._was_whole:
                    self._out.add(guid)  # so that it is told of as joining
                if _runs_manager(endpoint):
                    self._managers.add(guid)
                continue
            if is_renamed(old.node, endpoint.node) and old.node.name and endpoint.node.name:
                message = f"{name_of(old)} is now called {endpoint.node}"
                self._tell(moment, Change(Kind.RENAMED, old.node.name, endpoint.node.name, message, (endpoint,)))
            if endpoint.info:
                self.capabilities(endpoint, endpoint.info.capability_mask, moment)

    def _follow(self, link: Link) -> _Followed:
        """A link that was only unread until now is no news."""
        return _Followed(link, not self._was_whole and self._cables.was_unread(link), planes_up(link))

    def _take_cables(self, fabric: Fabric, moment_of: Callable[[Link], Sighting], *, is_whole: bool) -> None:
        self._cables.take(fabric)
        for cable, link, fate, _ in self._cables.missing:
            if fate is not Kind.CABLE_UNREACHABLE:
                self._set(cable, moment_of(cable.link), is_up=False)
            cable.link = link
        for link, cable in self._cables.present.items():
            cable.link = link
            if not cable.is_up:
                cable.planes = planes_up(link)
                self._set(cable, moment_of(link), is_up=True)
            elif link.a.planes and is_whole:
                self._take_planes(cable, moment_of(link))

    def _take_planes(self, cable: _Followed, moment: Sighting) -> None:
        link, before = cable.link, cable.planes
        cable.planes = now = planes_up(link)
        for kind, verb, numbers in ((Kind.PLANE_DOWN, "lost", before - now), (Kind.PLANE_UP, "regained", now - before)):
            if numbers:
                message = f"{link} {verb} {planes_text(sorted(numbers))}, and runs at {link.rate}"
                self._tell_of_link(moment, Change(kind, before, now, message, tuple(link)))


_THRESHOLDS: dict[int, str] = {
    Trap.LINK_INTEGRITY: "has too many link integrity errors",
    Trap.BUFFER_OVERRUN: "has too many buffer overruns",
    Trap.FLOW_CONTROL_WATCHDOG: "has missed its flow control updates",
}


def describe(notice: Notice, by_lid: Mapping[int, Port]) -> Change:
    """What a notice tells that is not about a link's state or a port's presence."""

    def name(lid: int) -> str:
        return name_of(by_lid[lid]) if lid in by_lid else f"LID {lid}"

    def change(kind: Kind, message: str, *lids: int) -> Change:
        return Change(kind, None, None, message, tuple(by_lid[lid] for lid in lids if lid in by_lid))

    trap, issuer = notice.trap_number, notice.issuer_lid
    match notice.details(MgmtClass.SUBN_ADM):
        case wire.GidChanged(gid=gid) if trap == Trap.GROUP_CREATED:
            return Change(Kind.GROUP_CREATED, None, str(gid), f"the multicast group {gid} was made")
        case wire.GidChanged(gid=gid) if trap == Trap.GROUP_DELETED:
            return Change(Kind.GROUP_DELETED, str(gid), None, f"the multicast group {gid} was deleted")
        case wire.PortThresholdReached(lid=lid, port=number):
            port = by_lid[lid].node.ports.get(number) if lid in by_lid else None
            where = port or f"LID {lid} port {number}"
            return Change(Kind.LINK_ERRORS, None, trap, f"{where} {_THRESHOLDS[trap]}", (port,) if port else ())
        case wire.BadMKey(dr_notice=True):
            return change(Kind.BAD_KEY, f"{name(issuer)} was sent a wrong M_Key by directed route", issuer)
        case wire.BadMKey(lid=lid):
            return change(Kind.BAD_KEY, f"{name(issuer)} was sent a wrong M_Key by {name(lid)}", issuer, lid)
        case wire.BadPacketKey(lid1=source, lid2=goal) | wire.BadSwitchPKey(lid1=source, lid2=goal):
            key = "Q_Key" if trap == Trap.BAD_Q_KEY else "P_Key"
            return change(Kind.BAD_KEY, f"a packet from {name(source)} to {name(goal)} had a wrong {key}", source, goal)
        case wire.SystemImageGuidChanged(lid=lid):
            return change(Kind.NOTICE, f"{name(lid)} has a new system image GUID", lid)
    what = f"trap {trap}" if notice.is_generic else "a notice of its vendor's"
    return change(Kind.NOTICE, f"{name(issuer)} sent {what}", issuer)
