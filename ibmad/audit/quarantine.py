"""Chooses the faulty links that the fabric can spare. It reads nothing and changes nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

from ibmad.audit.past import Socket, TakenOut, socket_at
from ibmad.fabric import facets
from ibmad.fabric.impact import Losses
from ibmad.fabric.managers import managers_of
from ibmad.fabric.model import Fabric, Link, Node, Port, spread
from ibmad.fabric.plan.model import End
from ibmad.fabric.shape.tree import shape_of
from ibmad.text import counted
from ibmad.wire.port_codes import PhysicalState, PortState

UPLINKS_KEPT = Fraction(3, 4)
MOST_OUT, MOST_OUT_SHARE = 10, Fraction(5, 1000)
"""Whichever is more. UFM's plugin for isolating ports has the same limit."""
WATCH = 300.0
"""Seconds for which a released link is watched."""

Sockets = frozenset[Socket]
"""A cable, by its ends."""


def sockets_of(ends: Iterable[Port | End]) -> Sockets:
    return frozenset(socket_at(end) if isinstance(end, Port) else (end.guid or 0, end.number or 1) for end in ends)


class Suspect(NamedTuple):
    """A link with faults of its own."""

    a: Port
    b: Port
    falls: int
    """0 unless it flaps."""
    errors: int
    evidence: str


class Evidence(NamedTuple):
    suspects: Sequence[Suspect] = ()
    trunks: Collection[Sockets] = ()
    """The cables between switches that the fabric should have."""
    fallen: Collection[Sockets] = ()
    """The cables that have just fallen by themselves, if only once."""


class Isolation(NamedTuple):
    """A link that is to be taken out, is held back or is out, and why."""

    a: Port
    """One end of the link."""
    b: Port | None
    """None for a port that was disabled without a cable."""
    reason: str
    """Why it is taken out, or held back."""
    who: str | None = None
    """The user who took it out, if it is out."""
    time: float | None = None
    """These two are known once it is out."""

    @property
    def sockets(self) -> Sockets:
        """@private What tells this link from others."""
        return sockets_of(filter(None, (self.a, self.b)))

    def to_json(self) -> dict[str, Any]:
        """The link as `ibmad quarantine --json` prints it."""
        return self._asdict() | {"a": self.a.to_json(), "b": self.b.to_json() if self.b else None}

    def __str__(self) -> str:
        return f"{self.a} <-> {self.b}" if self.b else str(self.a)


class Proposal(NamedTuple):
    proposed: list[Isolation]
    held_back: list[Isolation]


def choose(fabric: Fabric, evidence: Evidence, out: Sequence[TakenOut]) -> Proposal:
    """Worst first. Each limit holds for all that is proposed, together with what is out or down already."""
    spare = _Spare(fabric, evidence, out)
    proposal = Proposal([], [])
    veto = _veto(fabric, evidence, spare.most_out)
    for suspect in sorted(evidence.suspects, key=lambda each: (-each.falls, -each.errors)):
        cable = sockets_of((suspect.a, suspect.b))
        if cable in spare.out and cable not in spare.up:
            continue
        if objection := veto or spare.objection(suspect):
            proposal.held_back.append(Isolation(suspect.a, suspect.b, f"{suspect.evidence}, but {objection}"))
        else:
            spare.lost.add(cable)
            proposal.proposed.append(Isolation(suspect.a, suspect.b, suspect.evidence))
    return proposal


def _veto(fabric: Fabric, evidence: Evidence, most_out: int) -> str | None:
    """Why no link at all may be taken."""
    if not fabric.complete or fabric.origin is None:
        return "the fabric was not wholly read"
    if facets.MANAGERS in fabric.read and not managers_of(fabric).in_state("master"):
        return "there is no master subnet manager to route around it"
    failing = {*evidence.fallen, *(sockets_of((each.a, each.b)) for each in evidence.suspects)}
    count = len(failing.intersection(evidence.trunks))
    if count > most_out:
        return f"{count} links between switches fail at once, so look for a common cause"
    return None


def _is_enabled(link: Link) -> bool:
    return all(end.physical_state != PhysicalState.DISABLED for end in link)


class _Spare:
    """What the fabric can still do without."""

    def __init__(self, fabric: Fabric, evidence: Evidence, out: Sequence[TakenOut]) -> None:
        self._fabric = fabric
        self._links = {sockets_of(link): link for link in fabric.links() if link.is_cable}
        self.up = {cable for cable, link in self._links.items() if _is_enabled(link)}
        self.out = {sockets_of(each.ends) for each in out if each.peer}
        own = (cable for cable, link in self._links.items() if link.a.node.is_switch and link.b.node.is_switch)
        self._trunks = {*evidence.trunks, *own}
        self._trunks_at: dict[int, list[Sockets]] = defaultdict(list)
        for cable in self._trunks:
            for guid, _ in cable:
                self._trunks_at[guid].append(cable)
        active = {cable for cable in self.up if self._links[cable].state in (PortState.ACTIVE, None)}
        # One that is on record as out counts even while it is up: the Set of a killed run may yet take effect.
        self.lost = self.out | (self._trunks - active)
        self.most_out = max(MOST_OUT, int(MOST_OUT_SHARE * len(self._links)))
        self._tiers = {node.box.guid: tier for node, tier in shape_of(fabric).tier_of.items()}

    @cached_property
    def _losses(self) -> Losses:
        return Losses(self._fabric)

    def objection(self, suspect: Suspect) -> str | None:
        cable = sockets_of((suspect.a, suspect.b))
        if not (suspect.a.node.is_switch and suspect.b.node.is_switch):
            return "it is a host's link"
        if cable not in self.up:
            return "it is down now"
        link, lost = self._links[cable], self.lost | {cable}
        if link.a.planes:
            return "it is an XDR cable, and disabling one plane is not known to take out the others"
        if len(lost) > self.most_out:
            return f"{counted(len(lost) - 1, 'link')} would be out or down already, and {self.most_out} is the most"
        if self._is_the_last_way(link, lost):
            return "it is the last way to a part of the fabric"
        for name, left, full in self._thinned(link, lost):
            if left < UPLINKS_KEPT * full:
                return f"{name} would keep only {left} of its {counted(full, 'uplink')}"
        return None

    def _thinned(self, link: Link, lost: set[Sockets]) -> Iterator[tuple[str, int, int]]:
        """What the link is an uplink of, with the uplinks left and in all: by the history, and by its peers."""
        for near, far in (link, link[::-1]):
            switch = near.node.box
            if self._leads_up(switch.guid, far.node.box.guid):
                uplinks = self._uplinks(switch)
                yield switch.label, len(uplinks - lost), len(uplinks)
        others = [self._links[each] for each in lost if each in self._links and self._links[each] != link]
        before = self._losses.thinned_by(others) if others else []
        for each in self._losses.thinned_by([*others, link]):
            if each not in before:
                yield each.name, each.uplinks_left, each.usual

    def _leads_up(self, switch: int, peer: int) -> bool:
        """Where the tiers do not tell, as in a mesh, every link to another switch counts as an uplink."""
        if switch not in self._tiers or peer not in self._tiers:
            return True
        return self._tiers[peer] >= self._tiers[switch]

    def _uplinks(self, switch: Node) -> set[Sockets]:
        """Also those that are down, which the switch's peers would not show if they had all lost some."""
        own = self._trunks_at[switch.guid]
        return {cable for cable in own if all(self._leads_up(switch.guid, guid) for guid, _ in cable)}

    def _is_the_last_way(self, link: Link, lost: set[Sockets]) -> bool:
        """Whether, without the lost, we would reach only one of its ends."""
        neighbours = {end: [far for cable, far in ways if cable not in lost] for end, ways in self._ways.items()}
        origin = self._fabric.origin
        reached = spread(origin.planes or [origin.endpoint], neighbours) if origin else {}
        return (link.a.endpoint in reached) != (link.b.endpoint in reached)

    @cached_property
    def _ways(self) -> dict[Port, list[tuple[Sockets, Port]]]:
        """For each endpoint, its cables and the endpoints that they lead to."""
        ways = defaultdict(list)
        for link in self._fabric.plane_links():
            cable = sockets_of(link)
            for near, far in (link, link[::-1]):
                ways[near.endpoint].append((cable, far.endpoint))
        return ways
