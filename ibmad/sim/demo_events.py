"""What happens on the demo cluster while its events are watched. Afterwards it is as before."""

from __future__ import annotations

from functools import partial
from ipaddress import IPv6Address

from ibmad.sim.network import Network
from ibmad.sim.nodes import SimPort
from ibmad.wire.addressing import Gid
from ibmad.wire.notice import GidChanged, Trap

ROUND_SECONDS = 20.0
_GROUP = int(IPv6Address("ff12:401b:ffff::fb"))


def play_events(network: Network, host: SimPort, uplink: SimPort) -> None:
    """A host drops out, an uplink falls and returns, and a group comes and goes."""
    group = GidChanged(gid=Gid(_GROUP))
    for seconds, happen in (
        (0.5, partial(network.disable, host)),
        (2.0, partial(network.enable, host)),
        (3.0, partial(network.notices.send, Trap.GROUP_CREATED, group)),
        (4.0, partial(network.disable, uplink)),
        (7.0, partial(network.enable, uplink)),
        (9.0, partial(network.notices.send, Trap.GROUP_DELETED, group)),
        (ROUND_SECONDS, partial(play_events, network, host, uplink)),
    ):
        network.schedule(network.now + seconds, happen)
