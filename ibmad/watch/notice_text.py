"""Words for the notices that change nothing in the topology. None repeats a key, or bytes of unknown meaning."""

from __future__ import annotations

from collections.abc import Mapping

from ibmad.fabric.model import Port
from ibmad.watch.changes import name_of
from ibmad.wire import notice as wire
from ibmad.wire.mad import MgmtClass
from ibmad.wire.notice import Notice, Trap

_THRESHOLDS: dict[int, str] = {
    Trap.LINK_INTEGRITY: "has too many link integrity errors",
    Trap.BUFFER_OVERRUN: "has too many buffer overruns",
    Trap.FLOW_CONTROL_WATCHDOG: "has missed its flow control updates",
}


def describe(notice: Notice, by_lid: Mapping[int, Port]) -> tuple[str, str, tuple[Port, ...]]:
    """An event's kind, message and ports."""

    def name(lid: int) -> str:
        return name_of(by_lid[lid]) if lid in by_lid else f"LID {lid}"

    def ports(*lids: int) -> tuple[Port, ...]:
        return tuple(by_lid[lid] for lid in lids if lid in by_lid)

    trap, issuer = notice.trap_number, notice.issuer_lid
    match notice.details(MgmtClass.SUBN_ADM):
        case wire.GidChanged(gid=gid) if trap == Trap.GROUP_CREATED:
            return "group-created", f"the multicast group {gid} was made", ()
        case wire.GidChanged(gid=gid) if trap == Trap.GROUP_DELETED:
            return "group-deleted", f"the multicast group {gid} was deleted", ()
        case wire.PortThresholdReached(lid=lid, port=number):
            port = by_lid[lid].node.ports.get(number) if lid in by_lid else None
            where = port or f"LID {lid} port {number}"
            return "link-errors", f"{where} {_THRESHOLDS[trap]}", (port,) if port else ()
        case wire.BadMKey(lid=lid, dr_notice=is_directed):
            if is_directed:
                return "bad-key", f"{name(issuer)} was sent a wrong M_Key by directed route", ports(issuer)
            return "bad-key", f"{name(issuer)} was sent a wrong M_Key by {name(lid)}", ports(issuer, lid)
        case wire.BadPacketKey(lid1=source, lid2=goal) | wire.BadSwitchPKey(lid1=source, lid2=goal):
            key = "Q_Key" if trap == Trap.BAD_Q_KEY else "P_Key"
            return "bad-key", f"a packet from {name(source)} to {name(goal)} had a wrong {key}", ports(source, goal)
        case wire.SystemImageGuidChanged(lid=lid):
            return "notice", f"{name(lid)} has a new system image GUID", ports(lid)
    what = f"trap {trap}" if notice.is_generic else "a notice of its vendor's"
    return "notice", f"{name(issuer)} sent {what}", ports(issuer)
