"""What an audit holds a fabric to."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ibmad.wire.rates import NO_RATE, Rate

LIFETIME_LIMITS = {
    "symbol_error_counter": 10,
    "link_error_recovery_counter": 10,
    "link_downed_counter": 10,
    "port_rcv_errors": 10,
    "port_rcv_remote_physical_errors": 100,
    "port_rcv_switch_relay_errors": 100,
    "port_xmit_discards": 100,
    "port_xmit_constraint_errors": 100,
    "port_rcv_constraint_errors": 100,
    "local_link_integrity_errors": 10,
    "excessive_buffer_overrun_errors": 10,
    "vl15_dropped": 100,
}
"""The values that infiniband-diags ships, commented out, in error_thresholds."""


@dataclass(frozen=True)
class AuditOptions:
    expect: Rate = NO_RATE
    """The least width and speed of any link."""
    thresholds: Mapping[str, int] = field(default_factory=dict)
    """By counter, in place of LIFETIME_LIMITS. A counter is reported when it is above its threshold."""
