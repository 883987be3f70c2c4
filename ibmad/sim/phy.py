"""The simulated link quality registers: which port a request means, where that port is, and what it tells."""

from __future__ import annotations

from functools import lru_cache
from itertools import zip_longest

from ibmad.fabric.labels import label_from_text
from ibmad.fabric.model import Node
from ibmad.fabric.places import Label
from ibmad.sim import phy_counters, phy_diagnostics, saved_phy
from ibmad.sim.exchange import Exchange
from ibmad.sim.modules import lanes_of
from ibmad.sim.nodes import SimChassis, SimPort
from ibmad.wire import phy
from ibmad.wire.phy_codes import PortNumbering
from ibmad.wire.registers import Register, actions_in


def local(x: Exchange, chassis: SimChassis, local_port: int) -> SimPort | None:
    """On an adapter, local port 1 is the port that was asked."""
    if x.node.is_switch:
        return chassis.port_at(local_port)
    return x.port if local_port == 1 else None


def _port(x: Exchange, chassis: SimChassis, asked: phy.PortRegister) -> SimPort | None:
    numbering, plane = getattr(asked, "numbering", PortNumbering.LOCAL), getattr(asked, "plane", 0)
    if x.node.has_planes:
        # The index chooses the plane, and the LID does not. The whole port is given its first plane's counts.
        return x.node.ports[plane or 1] if asked.port == 1 and plane < len(x.node.ports) else None
    if plane:
        return None
    if numbering == PortNumbering.LOCAL:
        return local(x, chassis, asked.port)
    if numbering == PortNumbering.INFINIBAND and chassis.takes_ib_ports and 1 <= asked.port <= chassis.caged_ports:
        return x.node.ports[asked.port]
    return None


def read(x: Exchange, chassis: SimChassis, asked: phy.PortRegister, data: bytes) -> Register | None:
    port = _port(x, chassis, asked) if chassis.chip.has_phy_registers else None
    if port is None:
        return None
    if isinstance(asked, phy.PPCNT) and actions_in(asked.REGISTER_ID, data):
        port.phy.clear(x.now)  # a Get does it, and may disturb every group
        return asked
    match asked:
        case phy.PLIB() if x.node.is_switch:
            return asked.replace(ib_port=port.number)
        case phy.PLLP() if x.node.is_switch:
            label = _saved_label(chassis.saved, port.number) if chassis.saved else _label(chassis, port.number)
            return _printed(label, asked) if label else None
        case phy.PMLP():
            return _lanes(chassis, port, asked)
        case _ if port.phy.saved:
            return saved_phy.read(port, port.phy.saved, asked)
        case _ if chassis.saved:
            return None
        case phy.PPCNT() | phy.PPHCR():
            return phy_counters.read(chassis, port, asked, x.now)
        case phy.PDDR():
            return phy_diagnostics.read(chassis, port, asked)
    return None


def _label(chassis: SimChassis, number: int) -> Label:
    cage, place = divmod(number - 1, chassis.ports_per_module)
    in_cage, half = divmod(place, 2) if chassis.is_split_ready else (place, 0)
    port = in_cage + 1 if chassis.chip.ports_per_cage > 1 else 0
    return Label(cage + 1, port, half + 1 if half or chassis.is_split(number) else 0)


def _saved_label(saved: Node, number: int) -> Label | None:
    if text := saved.labels.get(number):
        return label_from_text(text, saved)
    return Label(number) if number in saved.modules else None


def _printed(label: Label, asked: phy.PLLP) -> phy.PLLP:
    answer = asked.replace(cage=label.cage, port_in_cage=label.port, log_ports_in_cage=int(label.port > 0))
    return answer.replace(split=label.split - 1, log_splits=1) if label.split else answer


def _lanes(chassis: SimChassis, port: SimPort, asked: phy.PMLP) -> phy.PMLP | None:
    module, lanes = chassis.module_of(port.number), lanes_of(chassis, port.number)
    if port.node.has_planes and not asked.plane:
        lanes = range(len(port.planes))
    if chassis.saved:
        if port.number not in chassis.saved.modules:
            return None
        # A snapshot holds a port's readings, but not which of the module's lanes they are of.
        saved = port.phy.saved.module if port.phy.saved else None
        label = _saved_label(chassis.saved, port.number)
        width = len(saved.rx_power_dbm or ()) if saved else 0
        least = 2 if label and label.split else 4
        module, lanes = chassis.saved.modules[port.number], range(max(width or port.rate.width or 0, least))
    return _mapped(asked, module, lanes, port.phy.rx_lanes)


@lru_cache(1024)
def _mapped(asked: phy.PMLP, module: int, lanes: range, rx_lanes: tuple[int, ...]) -> phy.PMLP:
    pairs = zip_longest(lanes, rx_lanes, fillvalue=0)
    mapped = tuple(phy.LaneMapping(module=module, lane=lane, rx_lane=rx_lane) for lane, rx_lane in pairs)
    return asked.replace(width=len(lanes), lanes=mapped, has_rx_lanes=bool(rx_lanes))
