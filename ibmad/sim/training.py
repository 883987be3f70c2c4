"""The widths and speeds that a Set has enabled on a simulated port, and the rate that its link then trains to."""

from __future__ import annotations

from ibmad.sim.nodes import SimPort
from ibmad.wire.link_modes import EXTENDED_SPEEDS2_OFF, LinkModes, changed_fields, enabled_modes
from ibmad.wire.port_codes import EXTENDED_SPEEDS_OFF
from ibmad.wire.rates import FDR10, HDR, LANES, SPEEDS, Rate
from ibmad.wire.smp import EVERY_SPEED, PortInfo

_FIELDS = (
    # Enabled, supported, and the values that mean "all" and "off".
    ("link_width_enabled", "link_width_supported", 255, None),
    ("link_speed_enabled", "link_speed_supported", 15, None),
    ("link_speed_ext_enabled", "link_speed_ext_supported", 31, EXTENDED_SPEEDS_OFF),
    ("link_speed_ext_enabled2", "link_speed_ext_supported2", 7, EXTENDED_SPEEDS2_OFF),
)


def _up_to(rate: Rate) -> LinkModes:
    return LinkModes(
        frozenset(lanes for lanes in LANES.values() if lanes <= (rate.width or 4)),
        frozenset(speed for speed in SPEEDS.values() if speed <= (rate.speed or HDR)),
    )


def _modes(port: SimPort) -> LinkModes:
    return port.modes or _up_to(port.best or port.rate)


def _enable(port: SimPort, modes: LinkModes) -> None:
    for end in filter(None, (port, port.far_end)):
        end.best = end.best or end.rate
        end.cable_rate = end.cable_rate or end.rate
    port.modes = modes


def with_modes(port: SimPort, info: PortInfo) -> PortInfo:
    if port.modes is None:
        return info
    return info.replace(**changed_fields(enabled_modes(info, EVERY_SPEED, None), port.modes))


def set_enabled(port: SimPort, now: PortInfo, wanted: PortInfo) -> bool:
    """False, and nothing changes, if the Set names what the port does not support."""
    fields = {}
    for enabled, supported, every, off in _FIELDS:
        value, possible = int(getattr(wanted, enabled)), int(getattr(now, supported))
        if value == every:
            fields[enabled] = possible
        elif value != off and value & ~possible:
            return False
        elif value:
            fields[enabled] = value
    if fields:
        modes = enabled_modes(now.replace(**fields), EVERY_SPEED, None)
        _enable(port, modes._replace(speeds=modes.speeds | (_modes(port).speeds & {FDR10})))
    return True


def set_fdr10(port: SimPort, *, enabled: bool) -> None:
    modes = _modes(port)
    _enable(port, modes._replace(speeds=modes.speeds | {FDR10} if enabled else modes.speeds - {FDR10}))


def trained_rate(port: SimPort, far: SimPort) -> Rate | None:
    """None: the ends have nothing in common."""
    if port.cable_rate is None:
        return port.rate
    near, cable = _modes(port), _up_to(port.cable_rate)
    return LinkModes(near.widths & cable.widths, near.speeds & cable.speeds).best_with(_modes(far))
