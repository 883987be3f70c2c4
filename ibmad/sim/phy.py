"""The simulated link quality registers: which port a request means, where that port is, and what it tells."""

from __future__ import annotations

from ibmad.sim import phy_counters, phy_diagnostics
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
    numbering = getattr(asked, "numbering", PortNumbering.LOCAL)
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
    match asked:
        case phy.PLIB() if x.node.is_switch:
            return asked.replace(ib_port=port.number)
        case phy.PLLP() if x.node.is_switch:
            return _label(chassis, port, asked)
        case phy.PMLP():
            module, lanes = chassis.module_of(port.number), lanes_of(chassis, port.number)
            mappings = tuple(phy.LaneMapping(module=module, lane=lane) for lane in lanes)
            return asked.replace(width=len(lanes), lanes=mappings)
        case phy.PPCNT() | phy.PPHCR():
            return phy_counters.read(chassis, port, asked, x.now)
        case phy.PDDR():
            return phy_diagnostics.read(chassis, port, asked)
    return None


def _label(chassis: SimChassis, port: SimPort, asked: phy.PLLP) -> phy.PLLP:
    cage, place = divmod(port.number - 1, chassis.ports_per_module)
    in_cage, split = divmod(place, 2) if chassis.is_split_ready else (place, 0)
    label = asked.replace(cage=cage + 1, split=split, log_splits=int(split or chassis.is_split(port.number)))
    if chassis.chip.ports_per_cage == 1:
        return label
    return label.replace(port_in_cage=in_cage + 1, log_ports_in_cage=1)
