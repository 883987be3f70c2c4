"""link-state and mtu."""

from __future__ import annotations

from ibmad.audit.checks.management import never_managed
from ibmad.audit.checks.planes import left_to_plane
from ibmad.audit.checks.shape import ports_named
from ibmad.audit.declaration import check
from ibmad.audit.findings import RESEAT, Finding, Measure, NotChecked, Results, on_cable
from ibmad.audit.options import AuditOptions
from ibmad.audit.told import TRAINING
from ibmad.fabric import facets
from ibmad.fabric.model import Fabric, Link, Port
from ibmad.text import counted, listed
from ibmad.wire.port_codes import PhysicalState, PortState
from ibmad.wire.smp import PortInfo

_MTU_BITS = PortInfo.mask_of("neighbor_mtu")
_PHYSICAL_BITS = PortInfo.mask_of("port_physical_state")
_LINK_UP = PortInfo(port_physical_state=PhysicalState.LINK_UP).bits
_ACTIVE = PortState.ACTIVE


@check("link-state", needs=[facets.PORTS], order=30)
def link_state(fabric: Fabric, options: AuditOptions) -> Results:
    unmanaged = "subnet-manager" not in options.skip and never_managed(fabric)
    seen: set[Port] = set(left_to_plane(fabric, options)["link-state"])
    disabled = []
    if fabric.is_listing and not any(port.physical_state for port in fabric.ports()):
        yield NotChecked("link-state", "ports that are down: the file lists only links")
    for node in fabric.nodes:
        for port in node.ports.values():
            if port.state == _ACTIVE and port.info and port.info.bits & _PHYSICAL_BITS == _LINK_UP:
                continue
            if not port.number or port in seen or not _was_read(fabric, port):
                continue
            physical = port.physical_state
            if port.state == PortState.DOWN:
                if node.chips and (physical in TRAINING or physical == PhysicalState.DISABLED):
                    seen.update(_down_planes(port))
                if physical and physical in TRAINING:
                    yield on_cable("link-state", "warning", port, f"the link is stuck in {physical.label}", RESEAT)
                elif physical == PhysicalState.DISABLED:
                    disabled.append(port)
            elif unmanaged:
                continue
            elif port.state and port.state != PortState.ACTIVE:
                seen.update(_whole_cable(port))
                what = f"the link is in {port.state.label} and carries no traffic"
                advice = "See in the subnet manager's log why it has not made the link Active."
                yield on_cable("link-state", "error", port, what, advice)
            elif physical == PhysicalState.DISABLED:
                seen.update(_whole_cable(port))
                yield on_cable("link-state", "error", port, f"{port} is disabled", "Enable it, or pull the cable.")
    # A plan says which of them should have a link, and plan-missing names those.
    if disabled and options.plan is None:
        uplinks = ports_named(fabric, options)
        if others := [port for port in disabled if port not in uplinks]:
            yield _disabled(others)


def _whole_cable(port: Port) -> tuple[Port, ...]:
    return (port.peer, *port.planes, *port.peer.planes) if port.peer else ()


def _down_planes(port: Port) -> list[Port]:
    """The same port on each chip of an XDR switch, where it is down."""
    ports = [chip.ports.get(port.number) for chip in port.node.chips]
    return [other for other in ports if other and other.state == PortState.DOWN]


def _was_read(fabric: Fabric, port: Port) -> bool:
    """A sweep copies the state of a link to an end that it has not asked."""
    return port.info is not None or (fabric.is_listing and port.state is not None)


def _disabled(ports: list[Port]) -> Finding:
    what = f"{counted(len(ports), 'port is', 'ports are')} disabled"
    advice = "If that is not meant, use `ibmad port enable`."
    return Finding("link-state", "info", what, listed(list(map(str, ports)), 3), advice, tuple(ports))


@check("mtu", needs=[facets.PORTS], order=60)
def mtu(fabric: Fabric, options: AuditOptions) -> Results:
    if fabric.is_listing:
        yield NotChecked("mtu", "the file holds no MTUs")
    sizes: dict[tuple[int, int], list[Link]] = {}
    unlike_planes = left_to_plane(fabric, options)["mtu"]
    for link in fabric.links():
        a, b = link
        if a in unlike_planes:
            continue
        if a.info and b.info and a.state == b.state == _ACTIVE and not b.node.is_aggregation_node:
            sizes.setdefault((a.info.bits & _MTU_BITS, b.info.bits & _MTU_BITS), []).append(link)
    usual = max(sizes, key=lambda pair: (len(sizes[pair]), pair), default=(0, 0))[0]
    for (near, far), links in sizes.items():
        near_size, far_size, usual_size = (PortInfo.from_bits(bits).neighbor_mtu.label for bits in (near, far, usual))
        if near == far and near >= usual:
            continue
        measure = Measure("mtu", 128 << PortInfo.from_bits(min(near, far)).neighbor_mtu, less_is_worse=True)
        for link in links:
            if near != far:
                what = f"the MTU is {near_size} at {link.a} and {far_size} at {link.b}"
                advice = "Reset the port, so that the subnet manager sets both ends again."
                yield on_cable("mtu", "error", link.a, what, advice, "the ends of a link differ in MTU").measuring(
                    measure
                )
            else:
                what = f"the MTU is {near_size}, but {usual_size} on most links"
                advice = "Check MtuCap at both ends: it limits every path through here."
                yield on_cable("mtu", "warning", link.a, what, advice).measuring(measure)
