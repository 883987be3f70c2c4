"""Tells a host that is starting from one that is stuck, by giving the subnet manager time to make its link Active.

A manager gives a port its LID, then routes the subnet, and only then arms and activates the link. One reading in
between looks just like a link that the manager has given up on.
"""

from __future__ import annotations

from ibmad.engine.request import get
from ibmad.engine.tasks import sleep, together
from ibmad.errors import MadError
from ibmad.fabric.facets import Facet
from ibmad.fabric.managers import masters
from ibmad.fabric.model import Fabric, Failure, Link, Port
from ibmad.procedures.survey import Survey, Visit, cross
from ibmad.wire.port_codes import PortState
from ibmad.wire.smp import PortInfo

MOST_SECONDS = 5
LOOKS_A_SECOND = 4
_ON_THE_WAY = (PortState.INITIALIZE, PortState.ARMED)


def _waiting_links(fabric: Fabric) -> list[Link]:
    """The links from a switch to a host with a LID that are yet to be Active. Without a master, none will be."""
    inactive = [link for link in fabric.plane_links() if link.a.state in _ON_THE_WAY or link.b.state in _ON_THE_WAY]
    waiting = [link for link in inactive if link.a.node.is_switch and link.b.node.is_host and link.b.lids]
    return waiting if waiting and masters(fabric) else []


async def await_activation(survey: Survey, fabric: Fabric, visit: Visit | None) -> None:
    """Read anew each starting host's port whose link becomes Active in time. The others stay as they were read."""
    renewed: set[Port] = set()

    async def renew(link: Link) -> None:
        if not await _becomes_active(survey, link):
            return
        renewed.add(link.b)
        await survey.read_port_info(link.a)
        await survey.read_port_info(link.b)
        if visit:
            await visit(survey, link.b)

    def is_outdated(failure: Failure) -> bool:
        return isinstance(failure.unknown, Facet) and bool(failure.ports) and renewed.issuperset(failure.ports)

    await together(map(renew, _waiting_links(fabric)))
    fabric.failures = [failure for failure in fabric.failures if not is_outdated(failure)] + survey.failures


async def _becomes_active(survey: Survey, link: Link) -> bool:
    """Only the switch is polled, since a host that goes off again would cost a timeout each time."""
    switch_port, host_port = link
    try:
        for _ in range(MOST_SECONDS * LOOKS_A_SECOND):
            await sleep(1 / LOOKS_A_SECOND)
            info = await get(PortInfo, switch_port.endpoint.address, switch_port.number)
            if info.port_state == PortState.ACTIVE:
                far = await cross(survey.address_beyond(switch_port))
                return (far.node_guid, far.local_port_num) == (host_port.node.guid, host_port.number)
    except MadError:
        pass  # the first reading stands, and is reported
    return False
