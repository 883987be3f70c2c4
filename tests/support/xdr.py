"""Two-tier XDR fabrics, as ibnetdiscover would print them. No real dump is public, so these are made up.

A switch is four chips, one for each plane, joined by the management ring. Hosts are `gpu1`, `gpu2`, ... on the first
ports of `leaf1`, `leaf2`, ...; a leaf's port 73 and those after it lead to `spine1`, `spine2`, ...
A cable is named by its lower end: `"gpu3"`, or `("leaf1", 73)`.
"""

from dataclasses import dataclass, field

PLANES = (1, 2, 3, 4)
FIRST_UPLINK, RING_OUT, RING_IN, CHIP_PORTS = 73, 146, 147, 149
SWITCH_GUIDS, HOST_GUIDS = 0x0002C90310000000, 0x0002C90320000000
RATE = "1xXDR"


@dataclass(eq=False)
class _Node:
    name: str
    guid: int
    system_guid: int
    is_switch: bool
    lids: dict
    port_guids: dict
    peers: dict = field(default_factory=dict)

    @property
    def id(self):
        return f'"{"S" if self.is_switch else "H"}-{self.guid:016x}"'

    def lid(self, port):
        return self.lids[0 if self.is_switch else port]

    def end(self, port):
        return f"[{port}]" if self.is_switch else f"[{port}]({self.port_guids[port]:x}) "


def chip_name(box, plane):
    return f"MF0;{box}:Q3400_RA/U{plane}"


def xdr_fabric(leaves=2, spines=2, hosts=3, uplinks=1, *, own_guids=False, ring=True, lost=(), crossed=(), slow=()):
    """`hosts` are on each leaf, and `uplinks` join each leaf to each spine. The dump starts at gpu1.

    With `own_guids` an adapter's planes have a GUID and a LID each. `lost` and `slow` hold (cable, plane), and
    `crossed` holds (cable, plane, other plane).
    """
    lids = iter(range(1, 0xC000))
    names = [f"leaf{n + 1}" for n in range(leaves)] + [f"spine{n + 1}" for n in range(spines)]
    boxes = {name: _box(name, SWITCH_GUIDS + 0x100 * index, lids, ring) for index, name in enumerate(names)}
    adapters = [_adapter(n + 1, lids, own_guids) for n in range(leaves * hosts)]

    def lay(cable, lower_ends, upper_box, upper_port):
        upper_planes = {plane: plane for plane in PLANES}
        for which, one, other in crossed:
            if which == cable:
                upper_planes |= {one: other, other: one}
        for plane, (node, port) in zip(PLANES, lower_ends, strict=True):
            if (cable, plane) not in lost:
                rate = "1xNDR" if (cable, plane) in slow else RATE
                _join(node, port, boxes[upper_box][upper_planes[plane] - 1], upper_port, rate)

    for index, adapter in enumerate(adapters):
        leaf, port = divmod(index, hosts)
        lay(f"gpu{index + 1}", [(adapter, plane) for plane in PLANES], names[leaf], port + 1)
    for leaf, name in enumerate(names[:leaves]):
        for index in range(spines * uplinks):
            spine, nth = divmod(index, uplinks)
            port = FIRST_UPLINK + index
            lay((name, port), [(chip, port) for chip in boxes[name]], names[leaves + spine], 1 + leaf * uplinks + nth)

    first = adapters[0]
    head = f"#\n# Topology file: made up\n#\n# Initiated from node {first.guid:016x} "
    head += f"port {first.port_guids[min(first.peers)]:016x}\n"
    chips = [chip for box in boxes.values() for chip in box]
    return "\n".join([head, *(_record(node) for node in chips + adapters if node.peers)])


def _box(name, guid, lids, ring):
    chips = [_Node(chip_name(name, plane), guid + 0x10 * plane, guid, True, {0: next(lids)}, {}) for plane in PLANES]
    if ring:
        for chip, following in zip(chips, chips[1:] + chips[:1], strict=True):
            _join(chip, RING_OUT, following, RING_IN, RATE)
    return chips


def _adapter(number, lids, own_guids):
    guid = HOST_GUIDS + 0x10 * number
    if own_guids:
        own_lids, guids = {plane: next(lids) for plane in PLANES}, {plane: guid + plane for plane in PLANES}
    else:
        own_lids, guids = dict.fromkeys(PLANES, next(lids)), dict.fromkeys(PLANES, guid)
    return _Node(f"gpu{number} mlx5_0", guid, guid, False, own_lids, guids)


def _join(a, a_port, b, b_port, rate):
    a.peers[a_port], b.peers[b_port] = (b, b_port, rate), (a, a_port, rate)


def _record(node):
    lines = ["vendid=0x2c9", f"devid={0xD2F4 if node.is_switch else 0x1023:#x}", f"sysimgguid={node.system_guid:#x}"]
    if node.is_switch:
        lines.append(f"switchguid={node.guid:#x}({node.guid:x})")
        lines.append(f'Switch\t{CHIP_PORTS} {node.id}\t\t# "{node.name}" enhanced port 0 lid {node.lid(0)} lmc 0')
    else:
        lines += [f"caguid={node.guid:#x}", f'Ca\t{len(PLANES)} {node.id}\t\t# "{node.name}"']
    for port, (peer, far, rate) in sorted(node.peers.items()):
        own = "" if node.is_switch else f"lid {node.lid(port)} lmc 0 "
        lines.append(f'{node.end(port)}\t{peer.id}{peer.end(far)}\t\t# {own}"{peer.name}" lid {peer.lid(far)} {rate}')
    return "\n".join(lines) + "\n"
