"""The subnet managers of a fabric, and whether they work.

OpenSM's ActCount is the number of SMPs that it has sent, and that includes its answers to us and to the standbys. So
the count of a master that no longer sweeps still creeps up, just as that of a healthy one with nothing to do. What
tells them apart is work left undone: a switch's PortStateChange, which the master clears in the sweep that follows.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ibmad.errors import InputError
from ibmad.fabric import facets
from ibmad.fabric.model import Basis, Fabric, Failure, Node, Port
from ibmad.fabric.names.hosts import host_name
from ibmad.fabric.names.lists import NameFilter
from ibmad.text import duration, listed, natural
from ibmad.wire.smp_tables import SMState

STUCK_AFTER = 30.0
"""Seconds: three of OpenSM's usual periods between sweeps."""

Activity = Literal["moving", "idle", "still", "restarted"]

_STATES: dict[int, str] = {
    SMState.MASTER: "master",
    SMState.STANDBY: "standby",
    SMState.DISCOVERING: "discovering",
    SMState.NOT_ACTIVE: "not-active",
}
_ORDER = (*_STATES.values(), "unknown")


class Pulse(NamedTuple):
    """What one moment shows of the managers' work, to hold a later one against."""

    time: float
    """In seconds since 1970."""
    counts: Mapping[int, int]
    """Each manager's ActCount, by port GUID."""
    master: int | None
    """Its port GUID, if there is just one."""
    changed: frozenset[int]
    """The GUIDs of the switches with a change of state that no sweep has taken up."""


@dataclass(frozen=True)
class Manager:
    """One subnet manager."""

    port: Port
    """The port that it runs on."""
    state: str
    """`master`, `standby`, `discovering`, `not-active`; `unknown` if it does not answer."""
    priority: int | None = None
    """From 0 to 15. The highest should be the master."""
    act_count: int | None = None
    """Its activity count, which grows while it works."""
    act_growth: int | None = None
    """Since the earlier sample. None without one, or if the count fell."""
    activity: Activity | None = None
    """`idle`: it has only answered us. None without an earlier sample."""
    stuck: str | None = None
    """What shows that this master does not do its work."""

    @property
    def host(self) -> str:
        """For a manager on a switch, the switch's name."""
        return host_name(self.port.node) or self.port.node.name

    def to_json(self) -> dict[str, Any]:
        """The manager as `ibmad sm --json` prints it."""
        facts = ("host", "state", "priority", "act_count", "act_growth", "activity", "stuck")
        return self.port.to_json() | {"lid": self.port.lid} | {name: getattr(self, name) for name in facts}


class Managers(NamedTuple):
    """A subnet's managers, as `Connection.managers` and `managers_of` return them."""

    managers: list[Manager]
    """Masters first, then by falling priority."""
    failures: list[Failure]
    """Whatever was not read may hold another."""

    def in_state(self, state: str) -> list[Manager]:
        """The managers in this state, such as "master" or "standby"."""
        return [manager for manager in self.managers if manager.state == state]

    @property
    def status(self) -> int:
        """Of what was read: 2 unless there is one master, 1 if it seems stuck, else 0."""
        masters = self.in_state("master")
        if len(masters) != 1:
            return 2
        return 1 if masters[0].stuck else 0


def masters(fabric: Fabric) -> list[Port]:
    return [port for port in fabric.endpoints() if port.sm_info and port.sm_info.sm_state == SMState.MASTER]


def pulse_of(fabric: Fabric) -> Pulse | None:
    """Takes the managers' pulse. None where counts say nothing: the SA gives copies, and its answers move none."""
    if facets.MANAGERS not in fabric.read or fabric.basis is Basis.SA or not fabric.time:
        return None
    infos = {port.guid: port.sm_info for port in fabric.endpoints() if port.sm_info}
    master_guids = {port.guid for port in masters(fabric)}
    return Pulse(
        fabric.time,
        {guid: info.act_count for guid, info in infos.items()},
        master_guids.pop() if len(master_guids) == 1 else None,
        frozenset(switch.guid for switch in changed_switches(fabric)),
    )


def changed_switches(fabric: Fabric) -> list[Node]:
    return [switch for switch in fabric.switches if switch.switch_info and switch.switch_info.port_state_change]


def managers_of(fabric: Fabric, earlier: Fabric | Pulse | None = None) -> Managers:
    """Every manager of a sweep or a snapshot. With an `earlier` one, also how their counts have moved since."""
    if facets.MANAGERS not in fabric.read:
        raise InputError("this fabric holds no subnet managers: they are in a snapshot, but not in a topology dump")
    before = pulse_of(earlier) if isinstance(earlier, Fabric) else earlier
    if fabric.basis is Basis.SA:
        before = None
    silent = {port for failure in fabric.failures if failure.unknown is facets.MANAGERS for port in failure.ports}
    found = [_manager(fabric, port, before) for port in fabric.endpoints() if port.sm_info or port in silent]
    found.sort(key=lambda each: (_ORDER.index(each.state), -(each.priority or 0), natural(each.port.node.name)))
    return Managers(found, fabric.failures)


def _manager(fabric: Fabric, port: Port, before: Pulse | None) -> Manager:
    if (info := port.sm_info) is None:
        return Manager(port, "unknown")
    state = _STATES.get(info.sm_state, "unknown")
    if before is None or port.guid not in before.counts:
        return Manager(port, state, info.priority, info.act_count)
    growth = info.act_count - before.counts[port.guid]
    if growth < 0:
        return Manager(port, state, info.priority, info.act_count, None, "restarted")
    stuck = None
    if state == "master" and before.master == port.guid:
        stuck = _why_stuck(fabric, before, growth)
    return Manager(port, state, info.priority, info.act_count, growth, _activity(growth), stuck)


def _activity(growth: int) -> Activity:
    if growth == 0:
        return "still"
    return "idle" if growth == 1 else "moving"


def _why_stuck(fabric: Fabric, before: Pulse, growth: int) -> str | None:
    seconds = (fabric.time or 0) - before.time
    if seconds < STUCK_AFTER:
        return None
    if growth == 0:
        return f"its activity count has not moved in {duration(seconds)}"
    waiting = [switch.label for switch in changed_switches(fabric) if switch.guid in before.changed]
    # A link that flaps sets the flag anew, but each sweep that clears it sends an SMP over every link.
    if waiting and growth < len(fabric.links()):
        return f"for {duration(seconds)} it has not taken up a port's change of state on {listed(waiting, 3)}"
    return None


class AllowedHosts:
    """Where the master may run: names, lists, patterns and GUIDs. With none, anywhere."""

    def __init__(self, hosts: str | list[str] | tuple[str, ...]) -> None:
        texts = [hosts] if isinstance(hosts, str) else hosts
        if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
            raise InputError('give the hosts where the master may run as in expect_sm=["ufm[1-2]"]')
        self._filters = [NameFilter(text) for text in texts]

    def __bool__(self) -> bool:
        return bool(self._filters)

    def __str__(self) -> str:
        return ",".join(hosts.text for hosts in self._filters)

    def allow(self, port: Port) -> bool:
        return not self._filters or any(hosts.matches(port.node, [port]) for hosts in self._filters)
