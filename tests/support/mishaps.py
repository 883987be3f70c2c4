"""What may befall a simulated fabric, each at a place that a Random chooses, and what two readings must share."""

from ibmad.wire.port_codes import PortState
from ibmad.wire.rates import EDR, FDR10, QDR, Rate


def facts(fabric):
    """All that a discovery tells of nodes and ports."""
    return {
        (node.guid, node.name, node.type, node.num_ports, node.system_guid, node.device_id): {
            port.number: (
                port.endpoint.guid,
                port.lid,
                port.state,
                port.rate,
                (port.peer.node.guid, port.peer.number) if port.peer else port.physical_state,
            )
            for port in node.ports.values()
        }
        for node in fabric.nodes
    }, len(fabric.nodes)


def holes(fabric):
    return {(failure.unknown, port.node.guid, port.number) for failure in fabric.failures for port in failure.ports}


def _hosts(network):
    ports = [port for node in network.nodes if not node.is_switch for port in node.ports if port.peer]
    return [port for port in ports if port is not network.origin]


def _switch_ports(network, *, linked):
    ports = [port for node in network.nodes if node.is_switch for port in node.ports[1:]]
    return [port for port in ports if bool(port.peer) == linked and port.peer is not network.origin]


def flap(network, port, rate=None):
    far, rate = port.peer, rate or port.rate
    network.unlink(port)
    network.link(port, far, rate)


def hang_host(network, random):
    random.choice(_hosts(network)).node.silent = True


def hang_switch(network, random):
    own = network.origin.peer.node
    random.choice([node for node in network.nodes if node.is_switch and node is not own]).silent = True


def pull_cable(network, random):
    network.unplug(random.choice(_switch_ports(network, linked=True)))


def add_cable(network, random):
    network.link(*random.sample(_switch_ports(network, linked=False), 2), network.origin.rate)


def move_cable(network, random):
    port = random.choice(_switch_ports(network, linked=True))
    far, rate, free = port.peer, port.rate, random.choice(_switch_ports(network, linked=False))
    network.unplug(port)
    network.link(free, far, rate)


def swap_cables(network, random):
    first, second = random.sample(_switch_ports(network, linked=True), 2)
    if first.peer is not second:
        ends = [(first, second.peer, second.rate), (second, first.peer, first.rate)]
        network.unplug(first)
        network.unplug(second)
        for cable in ends:
            network.link(*cable)


def slow_link(network, random):
    flap(network, random.choice(_switch_ports(network, linked=True)), Rate(1, EDR))


def rename(network, random):
    random.choice(network.nodes).description = b"renamed%d mlx5_0" % random.randrange(100)


def share_lid(network, random):
    taker, holder = random.sample(_hosts(network), 2)
    taker.lid = holder.lid


def change_lid(network, random):
    node = random.choice([node for node in network.nodes if node is not network.origin.node])
    node.endpoints[0].lid = 900 + random.randrange(100)


def share_guid(network, random):
    """A device takes another GUID only as it starts."""
    are_switches = random.random() < 0.5
    others = (network.origin.node, network.origin.peer.node)
    taker, holder = random.sample([n for n in network.nodes if n.is_switch == are_switches and n not in others], 2)
    taker.guid, taker.endpoints[0].guid = holder.guid, holder.endpoints[0].guid
    for port in taker.ports:
        if port.peer:
            flap(network, port)


def hide_in_partition(network, random):
    network.origin.p_keys = (0x7FFF,)
    for port in random.sample(_hosts(network), 3):
        port.p_keys = (0x7FFF, 0x8005)


def disable_empty_port(network, random):
    network.disable(random.choice(_switch_ports(network, linked=False)))


def leave_armed(network, random):
    port = random.choice(_switch_ports(network, linked=True))
    flap(network, port)
    port.state = port.peer.state = PortState.ARMED


def run_at_fdr10(network, random):
    flap(network, random.choice(_switch_ports(network, linked=True)), Rate(4, random.choice([QDR, FDR10])))


OF_LINKS = [pull_cable, add_cable, move_cable, swap_cables, slow_link, run_at_fdr10, leave_armed]
MISHAPS = [
    *OF_LINKS,
    *(hang_host, hang_switch, rename, share_lid, change_lid, share_guid, hide_in_partition, disable_empty_port),
]
