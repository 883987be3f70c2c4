"""GIDs, partition keys, path selectors and the packet headers in front of a MAD (IBA 4.1, 7.7, 8.3, 9.2)."""

from __future__ import annotations

from ipaddress import IPv6Address
from typing import cast

from ibmad.wire.codes import Code
from ibmad.wire.fields import converted, flag, hexed, reserved, uint
from ibmad.wire.rates import FDR, FDR10, QDR, Rate
from ibmad.wire.record import Record


class Scope(Code):
    LINK_LOCAL = 0x2
    SITE_LOCAL = 0x5
    ORGANIZATION_LOCAL = 0x8
    GLOBAL = 0xE


class Gid(IPv6Address):
    """`is_multicast`, `is_link_local` and `is_site_local` are as in IPv6."""

    @classmethod
    def of(cls, subnet_prefix: int, guid: int) -> Gid:
        return cls(subnet_prefix << 64 | guid)

    @property
    def subnet_prefix(self) -> int:
        return int(self) >> 64

    @property
    def guid(self) -> int:
        return int(self) & (1 << 64) - 1

    @property
    def scope(self) -> Scope:
        if self.is_multicast:
            return Scope(self.packed[1] & 0xF)
        if self.is_link_local:
            return Scope.LINK_LOCAL
        return Scope.SITE_LOCAL if self.is_site_local else Scope.GLOBAL


def gid(label: str = "") -> Gid:
    return cast(Gid, converted(128, label, "gid", Gid, int))


class PKey(int):
    @property
    def base(self) -> int:
        return self & 0x7FFF

    @property
    def is_full_member(self) -> bool:
        return bool(self & 0x8000)

    @property
    def is_valid(self) -> bool:
        return self.base != 0

    def admits(self, other: PKey) -> bool:
        """Two limited members cannot talk."""
        return self.is_valid and self.base == other.base and (self.is_full_member or other.is_full_member)


class Selector(Code):
    GREATER_THAN = 0
    LESS_THAN = 1
    EXACTLY = 2
    BEST = 3


class PathRate(Code):
    """Nominal Gb/s. The codes are not in order of speed."""

    GBPS_2_5 = 2
    GBPS_10 = 3
    GBPS_30 = 4
    GBPS_5 = 5
    GBPS_20 = 6
    GBPS_40 = 7
    GBPS_60 = 8
    GBPS_80 = 9
    GBPS_120 = 10
    GBPS_14 = 11
    GBPS_56 = 12
    GBPS_112 = 13
    GBPS_168 = 14
    GBPS_25 = 15
    GBPS_100 = 16
    GBPS_200 = 17
    GBPS_300 = 18
    GBPS_28 = 19
    GBPS_50 = 20
    GBPS_400 = 21
    GBPS_600 = 22
    GBPS_800 = 23
    GBPS_1200 = 24

    @property
    def gbps(self) -> float | None:
        return float(self.name.removeprefix("GBPS_").replace("_", ".")) if self.known else None

    def _spell(self) -> str:
        return f"{self.gbps:g} Gbps"

    @classmethod
    def of(cls, rate: Rate) -> PathRate | None:
        if not rate.width or not rate.speed:
            return None
        lane = rate.speed.signal_gbps if rate.speed <= QDR else {FDR10: 10, FDR: 14}.get(rate.speed)
        return next((code for code in cls if code.gbps == rate.width * (lane or rate.speed.data_gbps)), None)

    def inter_packet_delay(self, port_rate: PathRate) -> int | None:
        """How many packet times a port must idle after each packet to keep to this rate."""
        return max(-int(-port_rate.gbps // self.gbps) - 1, 0) if self.gbps and port_rate.gbps else None


class LocalRouteHeader(Record, size=8):
    vl: int = uint(4)
    link_version: int = uint(4)
    sl: int = uint(4)
    _1 = reserved(2)
    next_header: int = uint(2)
    dlid: int = uint(16)
    _2 = reserved(5)
    packet_length: int = uint(11)
    slid: int = uint(16)


class GlobalRouteHeader(Record, size=40):
    ip_version: int = uint(4)
    traffic_class: int = uint(8)
    flow_label: int = uint(20)
    payload_length: int = uint(16)
    next_header: int = uint(8)
    hop_limit: int = uint(8)
    sgid: Gid = gid("SGID")
    dgid: Gid = gid("DGID")


class DatagramHeader(Record, size=20):
    """The base transport header and the datagram extension after it."""

    op_code: int = hexed(8)
    solicited_event: bool = flag()
    migration_request: bool = flag()
    pad_count: int = uint(2)
    transport_version: int = uint(4)
    p_key: int = hexed(16)
    _1 = reserved(8)
    destination_qp: int = hexed(24)
    _2 = reserved(8)
    packet_sequence_number: int = uint(24)
    q_key: int = hexed(32)
    _3 = reserved(8)
    source_qp: int = hexed(24)
