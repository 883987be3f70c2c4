"""Mellanox's adaptive routing settings. The layout is that of the openly licensed `ib_types.h` of NVIDIA's OpenSM.

Its group and forwarding tables are left out, since no open source says how their modifiers are packed.
"""

from __future__ import annotations

from ibmad.wire.codes import Mask
from ibmad.wire.fields import coded, flag, hexed, reserved, uint
from ibmad.wire.smp import SubnAttribute


class Transports(Mask):
    UD = 1
    RC = 2
    UC = 4
    DC = 8


class ARInfo(SubnAttribute, size=64, attribute_id=0xFF20):
    _1 = reserved(2)
    by_transport_supported: bool = flag()
    by_sl_enabled: bool = flag()
    by_sl_supported: bool = flag()
    global_groups: bool = flag()
    _2 = reserved(14)
    sub_groups_active: int = uint(4)
    _3 = reserved(2)
    notifications_enabled: bool = flag()
    fast_recovery_enabled: bool = flag()
    fast_recovery_supported: bool = flag()
    _4 = reserved(2)
    enabled: bool = flag()
    _5 = reserved(4)
    group_table_cap: int = uint(4)
    group_top: int = uint(12)
    group_cap: int = uint(12)
    sl_mask: int = hexed(16)
    sub_groups_supported: int = uint(8)
    _6 = reserved(4)
    version: int = uint(4)
    _7 = reserved(24)
    excluded_transports: Transports = coded(8, Transports)
    ageing_microseconds: int = uint(32)
    hashing_supported: bool = flag()
    weighted_hashing_supported: bool = flag()
    _8 = reserved(14)
    hashing_enabled: bool = flag()
    weighted_hashing_enabled: bool = flag()
    _9 = reserved(30)
    hashing_sl_mask: int = hexed(16)
    _10 = reserved(288)
