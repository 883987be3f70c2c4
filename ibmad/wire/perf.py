"""Performance management: the two attributes that every counter query starts from (IBA 16.1)."""

from __future__ import annotations

from ibmad.wire.codes import Mask
from ibmad.wire.fields import hexed, reserved, uint
from ibmad.wire.mad import Attribute, MgmtClass

ALL_PORTS = 255


class PerfCapability(Mask):
    ALL_PORT_SELECT = 1 << 8
    EXTENDED_WIDTH = 1 << 9
    EXTENDED_WIDTH_NO_IETF = 1 << 10
    SAMPLES_ONLY = 1 << 11
    PORT_XMIT_WAIT = 1 << 12
    RS_FEC_COUNTERS = 1 << 14
    QP1_DROPPED = 1 << 15


class PerfCapability2(Mask):
    PM_KEY = 1 << 0
    ADDITIONAL_PORT_COUNTERS_EXTENDED = 1 << 1


class PerfAttribute(Attribute):
    MGMT_CLASS = MgmtClass.PERF


class CounterSet(PerfAttribute, size=4):
    """How most of the class's attributes begin. The port goes here, not in the modifier."""

    _0 = reserved(8)
    port_select: int = uint(8)
    counter_select: int = hexed(16)


class PortCounters(CounterSet, size=44, attribute_id=0x12):
    symbol_error_counter: int = uint(16)
    link_error_recovery_counter: int = uint(8)
    link_downed_counter: int = uint(8)
    port_rcv_errors: int = uint(16)
    port_rcv_remote_physical_errors: int = uint(16)
    port_rcv_switch_relay_errors: int = uint(16)
    port_xmit_discards: int = uint(16)
    port_xmit_constraint_errors: int = uint(8)
    port_rcv_constraint_errors: int = uint(8)
    counter_select2: int = hexed(8)
    local_link_integrity_errors: int = uint(4)
    excessive_buffer_overrun_errors: int = uint(4)
    qp1_dropped: int = uint(16)
    vl15_dropped: int = uint(16, "VL15Dropped")
    port_xmit_data: int = uint(32)
    port_rcv_data: int = uint(32)
    port_xmit_pkts: int = uint(32)
    port_rcv_pkts: int = uint(32)
    port_xmit_wait: int = uint(32)


class PortCountersExtended(CounterSet, size=184, attribute_id=0x1D):
    """The error counters are valid only with ADDITIONAL_PORT_COUNTERS_EXTENDED."""

    counter_select2: int = hexed(32)
    port_xmit_data: int = uint(64)
    port_rcv_data: int = uint(64)
    port_xmit_pkts: int = uint(64)
    port_rcv_pkts: int = uint(64)
    port_unicast_xmit_pkts: int = uint(64)
    port_unicast_rcv_pkts: int = uint(64)
    port_multicast_xmit_pkts: int = uint(64)
    port_multicast_rcv_pkts: int = uint(64)
    symbol_error_counter: int = uint(64)
    link_error_recovery_counter: int = uint(64)
    link_downed_counter: int = uint(64)
    port_rcv_errors: int = uint(64)
    port_rcv_remote_physical_errors: int = uint(64)
    port_rcv_switch_relay_errors: int = uint(64)
    port_xmit_discards: int = uint(64)
    port_xmit_constraint_errors: int = uint(64)
    port_rcv_constraint_errors: int = uint(64)
    local_link_integrity_errors: int = uint(64)
    excessive_buffer_overrun_errors: int = uint(64)
    vl15_dropped: int = uint(64, "VL15Dropped")
    port_xmit_wait: int = uint(64)
    qp1_dropped: int = uint(64)


_SELECTORS = {*CounterSet.FIELDS, "counter_select2"}
COUNTERS = tuple(name for name in PortCountersExtended.FIELDS if name not in _SELECTORS)

# Each group is in the order of its bits in the reset masks.
BASIC_TRAFFIC_COUNTERS = ("port_xmit_data", "port_rcv_data", "port_xmit_pkts", "port_rcv_pkts")
IETF_COUNTERS = (
    "port_unicast_xmit_pkts",
    "port_unicast_rcv_pkts",
    "port_multicast_xmit_pkts",
    "port_multicast_rcv_pkts",
)
TRAFFIC_COUNTERS: tuple[str, ...] = BASIC_TRAFFIC_COUNTERS + IETF_COUNTERS
EVENT_COUNTERS = tuple(name for name in COUNTERS if name not in TRAFFIC_COUNTERS)
OPTIONAL_EVENT_COUNTERS: tuple[str, ...] = ("port_xmit_wait", "qp1_dropped")
"""Each has a capability bit, and neither counts errors."""
ERROR_COUNTERS = tuple(name for name in EVENT_COUNTERS if name not in OPTIONAL_EVENT_COUNTERS)
COUNTER_LABELS = {name: PortCountersExtended.FIELDS[name].label for name in COUNTERS}
