"""Asks a device where its IB ports are: each one's local port (PLIB), label (PLLP) and module (PMLP).

PLIB leads only from a local port to its IB port, so a port is searched for. The node remembers every answer, until
it has restarted or the port may have been split or joined.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from typing import TypeVar

from ibmad.errors import BusyError, NotFoundError, RefusedError
from ibmad.fabric import labels
from ibmad.fabric.diff.outages import link_downed
from ibmad.fabric.elements import QUANTUM_3
from ibmad.fabric.labels import label_on, only_port, panel_of, parse_label
from ibmad.fabric.model import Fabric, Node, Port
from ibmad.fabric.places import Label, Place, PortMap
from ibmad.hardware.carriers import ROOM, Registers, has_registers
from ibmad.procedures.locating.identity import check_lid
from ibmad.procedures.survey import Survey
from ibmad.wire.phy import PLIB, PLLP, PMLP, PortRegister
from ibmad.wire.record import per_layout

R = TypeVar("R", bound=PortRegister)
Board = dict[int, Place | None]
"""Where the first switch to be asked has each IB port. None: it has not answered yet, or does not place it."""
Boards = dict[tuple[object, ...], Board]

ADAPTERS_LOCAL_PORT = 1
"""Whichever port of an adapter is asked, that port is local port 1."""
_LOCAL_PORTS = {
    labels.SWITCH_IB: 36,
    labels.SWITCH_IB_2: 36,
    labels.QUANTUM: 82,
    labels.QUANTUM_2: 130,
    QUANTUM_3: 148,
}
_REFUSALS_WITHOUT_PLIB = 12
"""A switch that refuses this many local ports before it has answered for one is taken to lack the register."""
_CLOCK_SLACK = 10
"""Seconds. A restart moves a device's time of start by more, and a slow answer by less."""


def plane_index(port: Port) -> int:
    """Return the plane to ask for. An XDR adapter's planes are one local port; a switch's chip has one, and takes 0."""
    return port.number if port.node.has_planes else 0


class PortMaps:
    """Keeps the nodes' maps for a long run, in which each discovery makes new nodes."""

    def __init__(self) -> None:
        self._maps: dict[tuple[int, int], PortMap] = {}

    def lay_over(self, fabric: Fabric) -> None:
        """Give each node without a map its earlier one, and forget those of nodes that are gone or share their GUID."""
        holders = Counter(node.guid for node in fabric.nodes)
        # A switch that is made ready for splits numbers its ports anew, and has more of them.
        nodes = {(node.guid, node.num_ports): node for node in fabric.nodes if holders[node.guid] == 1}
        self._maps = {key: node.port_map or self._maps.get(key) or PortMap() for key, node in nodes.items()}
        for key, node in nodes.items():
            if node.port_map is not self._maps[key]:
                node.port_map = self._maps[key]
                _show(node, node.port_map)


async def read_port_map(
    registers: Registers, endpoint: Port, numbers: Collection[int] | None = None, boards: Boards | None = None
) -> dict[int, Place]:
    """The places of these IB ports, or of all. `registers` are the endpoint's, after `general_info`.

    A port that the device does not place is left out; silence raises MadError. An adapter places only the endpoint.
    Switches that are given the same `boards` share the search.
    """
    node = endpoint.node
    known = node.port_map = node.port_map or PortMap()
    _forget_outdated(node, known, registers.started_at)
    if node.is_switch:
        # A search for SHARP's port, which has no cage, would try every local port.
        panel = panel_of(node.device_id, node.num_ports)
        last = panel.port_count if panel else node.num_ports
        wanted = range(1, last + 1) if numbers is None else sorted(filter(None, numbers))
    else:
        wanted = [endpoint.number]
    if missing := [number for number in wanted if number not in known.places]:
        try:
            if node.is_switch:
                await _place_ports(registers, node, known, missing, _board_of(node, registers, boards))
            else:
                lanes = await _if_given(registers, PMLP, ADAPTERS_LOCAL_PORT, plane_index(endpoint))
                known.places[endpoint.number] = _place(ADAPTERS_LOCAL_PORT, None, lanes)
        finally:
            _show(node, known)
    return {number: known.places[number] for number in wanted if number in known.places}


def _show(node: Node, known: PortMap) -> None:
    """Add the map's labels and modules to the node's."""
    texts, modules = dict(node.labels), dict(node.modules)
    for number, place in sorted(known.places.items()):
        if place.label and (text := place.label.text(number)) != str(number):
            texts[number] = text
        if place.module is not None:
            modules[number] = place.module
    node.labels, node.modules = texts, modules


def _forget_outdated(node: Node, known: PortMap, started_at: float | None) -> None:
    """Forget what may have been reconfigured since the node was last asked."""
    relinked = _note_links(node, known)
    earlier = known.started_at
    if started_at is not None:
        known.started_at = started_at
    if earlier is None or started_at is None:
        may_have_restarted = bool(relinked)
    else:
        may_have_restarted = abs(started_at - earlier) > _CLOCK_SLACK
    if may_have_restarted:
        _forget(node, known, set(known.places))
    elif relinked and _splits_while_running(node):
        # The second half of a port that was not split has no place, and is in the module of the port before it.
        near = (known.places.get(number - back) for number in relinked for back in (0, 1))
        modules = {place.module for place in near if place}
        _forget(node, known, {number for number, place in known.places.items() if place.module in modules})


def _note_links(node: Node, known: PortMap) -> list[int]:
    """Return the ports whose link is new, has another width or has been down. At the first look there are none."""
    earlier, known.links, relinked = known.links, {}, []
    for number, port in node.ports.items():
        if not (number and port.is_linked):
            continue
        width, downs = port.rate.width, link_downed(port)
        old_width, old_downs = earlier.get(number, (0, None))
        if downs is None:
            downs = old_downs
        known.links[number] = width, downs
        if earlier and (width != old_width or old_downs not in (None, downs)):
            relinked.append(number)
    return relinked


def _splits_while_running(node: Node) -> bool:
    """Making a switch ready for splits takes a restart. After that, a managed one only takes the port down."""
    panel = panel_of(node.device_id, node.num_ports)
    return node.is_switch and (panel is None or panel.split_ready)


def _forget(node: Node, known: PortMap, numbers: set[int]) -> None:
    """Forget these ports, and which local ports led nowhere."""
    known.places = {number: place for number, place in known.places.items() if number not in numbers}
    known.ib_ports = {place.local_port: number for number, place in known.places.items()}
    known.without_lanes = set()
    node.labels = {number: text for number, text in node.labels.items() if number not in numbers}
    node.modules = {number: module for number, module in node.modules.items() if number not in numbers}


def _board_of(node: Node, registers: Registers, boards: Boards | None) -> Board:
    """Return what is known of switches that are wired and numbered as this one is.

    The chips of one box may share its PSID but not their wiring. Their GUIDs' distance from the box's tells them
    apart, but for Quantum-3, of which that is not known.
    """
    facts = registers.facts
    if boards is None or facts is None or not facts.psid or node.device_id == QUANTUM_3:
        return {}
    chip = node.guid - node.system_guid
    make = node.device_id, facts.hardware_revision, facts.psid, facts.firmware
    return boards.setdefault((*make, chip, node.num_ports), {})


async def _place_ports(registers: Registers, node: Node, known: PortMap, numbers: list[int], board: Board) -> None:
    """Search for the ports that no other switch has taken on, and then confirm what the others have found.

    On one board, a local port with the same lanes of the same module is the same socket: PMLP alone shows that.
    """
    left = []
    for number in numbers:
        if number in board:
            left.append(number)
        else:
            board[number] = None
            await _search(registers, node, known, number)
            board[number] = known.places.get(number)
    for number in left:
        if (place := board[number]) and _may_be_at(known, number, place):
            lanes = await _if_given(registers, PMLP, place.local_port)
            if _place(place.local_port, place.label, lanes) == place:
                known.places[number], known.ib_ports[place.local_port] = place, number
                continue
        await _search(registers, node, known, number)
        board[number] = known.places.get(number)


def _may_be_at(known: PortMap, number: int, place: Place) -> bool:
    """Whether another switch's place is whole, and this one has said nothing against it."""
    local = place.local_port
    is_free = known.ib_ports.get(local, number) == number and local not in known.without_lanes
    return bool(place.label and place.lanes and is_free)


@per_layout
def _question(kind: type[R], local: int, plane: int) -> R:
    return kind.of(local, plane=plane) if plane else kind.of(local)


async def _if_given(registers: Registers, kind: type[R], local: int, plane: int = 0) -> R | None:
    # Cut to fit an SMP, PMLP still has its eight lanes.
    size = min(kind.SIZE, ROOM["smp"]) if registers.room < kind.SIZE else 0
    try:
        return await registers.read(_question(kind, local, plane), size)
    except BusyError:
        raise
    except RefusedError:
        return None


async def _search(registers: Registers, node: Node, known: PortMap, number: int) -> None:
    last = max(_LOCAL_PORTS.get(node.device_id, 2 * node.num_ports), node.num_ports)
    while number not in known.places:
        # PLIB may have named it while another port was searched for.
        named = [local for local, ib_port in known.ib_ports.items() if ib_port == number]
        if unread := [local for local in named if local not in known.without_lanes]:
            await _read_place(registers, node, known, number, unread[0])
            continue
        lacks_plib = len(known.ib_ports) >= _REFUSALS_WITHOUT_PLIB and not any(known.ib_ports.values())
        if named or len(known.ib_ports) >= last or lacks_plib:
            return
        step = 2 if last > 1.5 * node.num_ports else 1  # a port that may be split has two local ports
        local = _nearest_untried(known, _likely_local_port(known, number, step), last)
        answer = await _if_given(registers, PLIB, local)
        known.ib_ports[local] = answer.ib_port if answer else 0


def _nearest_untried(known: PortMap, likely: int, last: int) -> int:
    if 1 <= likely <= last and likely not in known.ib_ports:
        return likely
    untried = (local for local in range(1, last + 1) if local not in known.ib_ports)
    return min(untried, key=lambda local: abs(local - likely))


def _likely_local_port(known: PortMap, number: int, step: int) -> int:
    """Guess a port's local port: neighbours on the box tend to be neighbours on the chip."""
    pairs = [(ib_port, local) for local, ib_port in known.ib_ports.items() if ib_port]
    if not pairs:
        # After a miss, the low local ports are the likeliest to exist.
        return 1 if known.ib_ports else 1 + (number - 1) * step
    (ib_port, local), *others = sorted(pairs, key=lambda pair: abs(pair[0] - number))
    if others and others[0][0] != ib_port:
        other_ib_port, other_local = others[0]
        step = round((local - other_local) / (ib_port - other_ib_port))  # a board may count down
    return local + (number - ib_port) * step


async def _read_place(registers: Registers, node: Node, known: PortMap, number: int, local: int) -> None:
    lanes = await _if_given(registers, PMLP, local)
    if lanes and not lanes.width:
        known.without_lanes.add(local)
        return
    printed = await _if_given(registers, PLLP, local)
    label = _label(node, printed) if printed else None
    known.places[number] = _place(local, label, lanes)


def _label(node: Node, printed: PLLP) -> Label | None:
    if not printed.cage:
        return None
    split = printed.split + 1 if printed.log_splits else 0
    return label_on(node, printed.cage, printed.port_in_cage if printed.log_ports_in_cage else 0, split)


@lru_cache(maxsize=4096)
def _place(local: int, label: Label | None, lanes: PMLP | None) -> Place:
    if not lanes or not lanes.width:
        return Place(local, label)
    used = lanes.lanes[: lanes.width]
    rx_lanes = tuple(lane.rx_lane for lane in used) if lanes.has_rx_lanes else ()
    return Place(local, label, used[0].module, tuple(lane.lane for lane in used), rx_lanes)


async def number_of(survey: Survey, endpoint: Port, text: str) -> int:
    """The IB port that has this label. Only the device's own word counts: a formula just says where to ask first."""
    typed, node = parse_label(text), endpoint.node
    if not node.is_switch or not has_registers(node):
        raise NotFoundError(f"its ports have no labels such as {text}: give the port's number", target=str(node))
    await check_lid(survey, endpoint, just_located=True)
    registers = Registers(survey, endpoint)
    await registers.general_info()
    panel = panel_of(node.device_id, node.num_ports)
    places = await read_port_map(registers, endpoint, panel.numbers(text) if panel else [])
    if not any(label.fits(typed) for label in _labels_of(places).values()):
        places = await read_port_map(registers, endpoint)
    return only_port(node, text, _labels_of(places))


def _labels_of(places: dict[int, Place]) -> dict[int, Label]:
    return {number: place.label for number, place in places.items() if place.label}
