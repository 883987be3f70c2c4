"""link-state, link-width, link-speed and mtu."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from ibmad.audit.findings import NotChecked, Results, on_cable
from ibmad.audit.management import never_managed
from ibmad.audit.options import AuditOptions
from ibmad.fabric.model import Fabric, Link
from ibmad.wire.port_codes import PhysicalState, PortState
from ibmad.wire.rates import LinkStatus
from ibmad.wire.smp import PortInfo

_TRAINING = (PhysicalState.PORT_CONFIGURATION_TRAINING, PhysicalState.LINK_ERROR_RECOVERY)
_MTU_BITS = PortInfo.mask_of("neighbor_mtu")
_RESEAT = "Reseat the cable at both ends, and replace it if that does not help."


def link_state(fabric: Fabric, options: AuditOptions) -> Results:
    if "ports" not in fabric.read:
        yield NotChecked("link-state", "the file holds no port states")
        return
    seen, unmanaged = set(), never_managed(fabric) and "subnet-manager" not in options.skip
    for node in fabric.nodes:
        for port in node.ports.values():
            if not port.number or port.info is None or port in seen:
                continue
            physical = port.info.port_physical_state
            if port.state == PortState.DOWN:
                if physical in _TRAINING:
                    yield on_cable("link-state", "warning", port, f"the link is stuck in {physical.label}", _RESEAT)
            elif unmanaged:
                continue
            elif port.state != PortState.ACTIVE:
                seen.add(port.peer)
                what = f"the link is in {port.info.port_state.label} and carries no traffic"
                advice = "See in the subnet manager's log why it has not made the link Active."
                yield on_cable("link-state", "error", port, what, advice)
            elif physical == PhysicalState.DISABLED:
                seen.add(port.peer)
                yield on_cable("link-state", "error", port, f"{port} is disabled", "Enable it, or pull the cable.")


class _Aspect(NamedTuple):
    check: str
    place: int
    """Its place in a Rate."""
    enabled: Callable[[LinkStatus], frozenset[Any]]
    spell: Callable[[Any], str]


_WIDTH = _Aspect("link-width", 0, lambda status: status.widths_enabled, lambda lanes: f"{lanes}x")
_SPEED = _Aspect("link-speed", 1, lambda status: status.speeds_enabled, str)


def link_rates(fabric: Fabric, options: AuditOptions) -> Results:
    """Links are judged by kind, since a fabric has thousands of links and few kinds."""
    kinds: dict[object, dict[tuple[Any, ...], list[Link]]] = {}
    models = {node: (node.type, node.vendor_id, node.device_id) for node in fabric.nodes}
    for link in fabric.links():
        a, b = link
        # SHARP's link is inside the switch: there is no cable to pull.
        if b.node.is_switch or not b.node.is_aggregation_node:
            alike = kinds.setdefault(frozenset((models[a.node], models[b.node])), {})
            alike.setdefault((link.rate, a.status, b.status), []).append(link)
    for aspect in (_WIDTH, _SPEED):
        unknown = 0
        for alike in kinds.values():
            tally: Counter[Any] = Counter()
            for (rate, _, _), links in alike.items():
                tally[rate[aspect.place]] += len(links)
            for (rate, near, far), links in alike.items():
                value = rate[aspect.place]
                if not _known(value):
                    unknown += len(links)
                else:
                    best = _best(aspect, near, far) if near and far else None
                    yield from _judge(aspect, links, value, best, options.expect[aspect.place], tally)
        if unknown:
            yield NotChecked(aspect.check, f"it is unknown for {unknown:,} of the links")


def _known(value: Any) -> bool:
    return value is not None and getattr(value, "data_gbps", 1) > 0


@cache
def _best(aspect: _Aspect, near: LinkStatus, far: LinkStatus) -> Any:
    return max(aspect.enabled(near) & aspect.enabled(far), default=None)


def _judge(aspect: _Aspect, links: list[Link], value: Any, best: Any, expected: Any, tally: Counter[Any]) -> Results:
    spell, advice = aspect.spell, _RESEAT
    above = Counter({other: count for other, count in tally.items() if _known(other) and other > value})
    if best is not None and value < best:
        reason = f"both ends enable {spell(best)}"
    elif expected is not None and value < expected:
        reason = f"{spell(expected)} is expected"
    elif above and 2 * above.total() >= tally.total():
        reason = f"most links between such devices run at {spell(above.most_common(1)[0][0])}"
    else:
        return
    if value == best:
        advice = "One end enables no more than this: check the ports' settings, and what the cable is rated for."
    # Split ports (HDR100, NDR200) are 2x by design.
    split = aspect is _WIDTH and value == 2 and reason.startswith("most")
    what = f"the link runs at {spell(value)}, but {reason}"
    for link in links:
        if split:
            yield on_cable(aspect.check, "info", link.a, what, "That is right for a split port.")
        else:
            yield on_cable(aspect.check, "error", link.a, what, advice)


def mtu(fabric: Fabric, options: AuditOptions) -> Results:
    if "ports" not in fabric.read:
        yield NotChecked("mtu", "the file holds no MTUs")
        return
    sizes: dict[tuple[int, int], list[Link]] = {}
    for link in fabric.links():
        a, b = link
        if a.info and b.info and a.state == b.state == PortState.ACTIVE and not b.node.is_aggregation_node:
            sizes.setdefault((a.info.bits & _MTU_BITS, b.info.bits & _MTU_BITS), []).append(link)
    usual = max(sizes, key=lambda pair: (len(sizes[pair]), pair), default=(0, 0))[0]
    for (near, far), links in sizes.items():
        near_size, far_size, usual_size = (PortInfo.from_bits(bits).neighbor_mtu.label for bits in (near, far, usual))
        for link in links if near != far or near < usual else ():
            if near != far:
                what = f"the MTU is {near_size} at {link.a} and {far_size} at {link.b}"
                advice = "Reset the port, so that the subnet manager sets both ends again."
                yield on_cable("mtu", "error", link.a, what, advice, "the ends of a link differ in MTU")
            else:
                what = f"the MTU is {near_size}, but {usual_size} on most links"
                yield on_cable(
                    "mtu", "warning", link.a, what, "Check MtuCap at both ends: it limits every path through here."
                )
