"""Generated clusters whose true shape is known, and cables to cut, move and swap in them.

`cluster.fabric()` gives the model, and `cluster.text()` a dump for `World` or ibsim. A fault takes a
`random.Random` to choose by, as in `cluster.cut(rng.choice(cluster.uplinks()))`.
"""

from ibmad.fabric.model import Fabric, Node
from ibmad.formats.ibnetdiscover.writer import format_topology
from ibmad.wire.port_codes import NodeType, PortState
from ibmad.wire.rates import HDR, Rate
from ibmad.wire.smp import MELLANOX

QUANTUM, CONNECTX6 = 0xD2F0, 0x101B
FIRST_GUID = 0x0002C90300100000
RATE = Rate(4, HDR)
SPARE_PORTS = 2
"""On each switch, for a cable to be moved to."""


class Cluster:
    def __init__(self):
        self.nodes = []
        self.leaves, self.spines, self.cores = [], [], []
        self.pods = []
        """The leaves and spines of each."""
        self.units = []
        """The leaves of each, by rail."""
        self.hosts = {}
        """The adapters of each, by rail."""

    def __getitem__(self, name):
        return next(node for node in self.nodes if node.name == name)

    def switch(self, name, ports):
        return self._add(name, NodeType.SWITCH, ports + SPARE_PORTS, QUANTUM)

    def host(self, name, leaf_ports):
        """One adapter for each port."""
        self.hosts[name] = [self._add(f"{name} mlx5_{n}", NodeType.CA, 1, CONNECTX6) for n in range(len(leaf_ports))]
        for adapter, port in zip(self.hosts[name], leaf_ports, strict=True):
            self.connect(port, adapter.port(1))

    def _add(self, name, node_type, ports, device_id):
        lid = len(self.nodes) + 1
        guid = FIRST_GUID + 4 * lid
        node = Node(guid, node_type, ports, name, vendor_id=MELLANOX, device_id=device_id, system_guid=guid)
        endpoint = node.port(0 if node.is_switch else 1)
        endpoint.base_lid, endpoint.guid = lid, guid + endpoint.number
        self.nodes.append(node)
        return node

    def connect(self, a, b):
        assert a.peer is None and b.peer is None
        a.connect(b)
        for end in (a, b):
            end.rate, end.state = RATE, PortState.ACTIVE

    def uplinks(self, switches=None):
        """The ports of these switches, or of the leaves, that lead to a higher tier."""
        tier = {switch: n for n, row in enumerate((self.leaves, self.spines, self.cores)) for switch in row}
        ports = [port for switch in switches or self.leaves for port in switch.linked_ports]
        return [port for port in ports if tier.get(port.peer.node, -1) > tier[port.node]]

    def spare_port(self, switch):
        """Its highest port that is empty."""
        return next(switch.port(n) for n in range(switch.num_ports, 0, -1) if switch.port(n).peer is None)

    def cut(self, port):
        """Pull the cable, and give its two ends."""
        ends = port, port.peer
        for end in ends:
            end.peer, end.state = None, PortState.DOWN
        return ends

    def move(self, port, switch):
        """Move the plug in this port to a spare port of the switch, and give that port."""
        spare = self.spare_port(switch)
        _, far = self.cut(port)
        self.connect(spare, far)
        return spare

    def swap(self, a, b):
        """Swap the plugs in two ports."""
        (_, far_a), (_, far_b) = self.cut(a), self.cut(b)
        self.connect(a, far_b)
        self.connect(b, far_a)

    def remove(self, node):
        """Switch it off."""
        for port in node.linked_ports:
            self.cut(port)

    def fabric(self):
        """What has a link, as discovery would find it. Its nodes are the cluster's own."""
        nodes = [node for node in self.nodes if node.linked_ports]
        origin = next(node for node in nodes if not node.is_switch).ports[1]
        return Fabric(nodes, [], origin, "file")

    def text(self):
        return format_topology(self.fabric())


def two_tier(leaves=6, spines=4, hosts=8, parallel=1, rng=None):
    """`hosts` on each leaf, and `parallel` cables from it to each spine. With `rng`, leaves are part-filled."""
    return rail_fabric(leaves, 1, hosts, spines, parallel, rng, prefix="node")


def rail_fabric(units=3, rails=4, hosts=8, spines=4, parallel=1, rng=None, prefix="gpu"):
    """Two tiers. Adapter r of each of a unit's hosts is on the unit's leaf r."""
    cluster = Cluster()
    for _ in range(units):
        _add_unit(cluster, rails, hosts, spines * parallel, rng, prefix)
    _add_pod(cluster, cluster.leaves, spines, hosts, parallel, 0)
    return cluster


def three_tier(pods=4, leaves=4, spines=4, cores=2, hosts=4, parallel=1, rng=None, rails=1):
    """`leaves` and `spines` in each pod. Spine s of each pod leads to the `cores` cores of group s.

    With `rails`, a pod holds `leaves` units of that many leaves.
    """
    cluster = Cluster()
    for _ in range(pods):
        first = len(cluster.leaves)
        for _ in range(leaves):
            _add_unit(cluster, rails, hosts, spines * parallel, rng, "gpu" if rails > 1 else "node")
        _add_pod(cluster, cluster.leaves[first:], spines, hosts, parallel, cores)
    downlinks = leaves * rails * parallel
    for group in range(spines):
        for index in range(cores):
            core = cluster.switch(f"core{len(cluster.cores) + 1:02}", pods)
            cluster.cores.append(core)
            for number, spine in enumerate(cluster.spines[group::spines], 1):
                cluster.connect(spine.port(downlinks + index + 1), core.port(number))
    return cluster


def _add_unit(cluster, rails, hosts, uplinks, rng, prefix):
    leaves = [cluster.switch(f"leaf{len(cluster.leaves) + n + 1:02}", hosts + uplinks) for n in range(rails)]
    cluster.leaves += leaves
    cluster.units.append(leaves)
    numbers = range(1, hosts + 1)
    if rng:
        numbers = sorted(rng.sample(numbers, rng.randint(min(3, hosts), hosts)))
    for number in numbers:
        cluster.host(f"{prefix}{len(cluster.hosts) + 1:03}", [leaf.port(number) for leaf in leaves])


def _add_pod(cluster, leaves, count, hosts, parallel, uplinks):
    size = len(leaves) * parallel + uplinks
    spines = [cluster.switch(f"spine{len(cluster.spines) + n + 1:02}", size) for n in range(count)]
    cluster.spines += spines
    cluster.pods.append([*leaves, *spines])
    for row, leaf in enumerate(leaves):
        for column, spine in enumerate(spines):
            for n in range(1, parallel + 1):
                cluster.connect(leaf.port(hosts + column * parallel + n), spine.port(row * parallel + n))
