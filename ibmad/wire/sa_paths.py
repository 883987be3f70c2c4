"""The SA's path records, which load apart from its other records."""

from __future__ import annotations

from ibmad.wire.addressing import Gid, PathRate, Selector, gid
from ibmad.wire.fields import array, coded, components, flag, guid, hexed, reserved, uint
from ibmad.wire.port_traits import Mtu
from ibmad.wire.sa_frame import SaRecord


class PathRecord(SaRecord, size=64, attribute_id=0x35):
    COMPUTED = True
    service_id: int = components(2, guid())
    dgid: Gid = gid("DGID")
    sgid: Gid = gid("SGID")
    dlid: int = uint(16)
    slid: int = uint(16)
    raw_traffic: bool = flag()
    _1 = reserved(3)
    flow_label: int = uint(20)
    hop_limit: int = uint(8)
    traffic_class: int = uint(8, "TClass")
    reversible: bool = flag()
    numb_path: int = uint(7)
    p_key: int = hexed(16)
    qos_class: int = uint(12, "QoSClass")
    sl: int = uint(4)
    mtu_selector: Selector = coded(2, Selector)
    mtu: Mtu = coded(6, Mtu)
    rate_selector: Selector = coded(2, Selector)
    rate: PathRate = coded(6, PathRate)
    packet_life_time_selector: Selector = coded(2, Selector)
    packet_life_time: int = uint(6)
    preference: int = uint(8)
    _2 = reserved(48)


class MultiPathRecord(SaRecord, size=200, attribute_id=0x3A):
    """A query alone: the answers are PathRecords. `gids` holds the sources, then the destinations."""

    COMPUTED = True
    raw_traffic: bool = flag()
    _1 = reserved(3)
    flow_label: int = uint(20)
    hop_limit: int = uint(8)
    traffic_class: int = uint(8, "TClass")
    reversible: bool = flag()
    numb_path: int = uint(7)
    p_key: int = hexed(16)
    qos_class: int = uint(12, "QoSClass")
    sl: int = uint(4)
    mtu_selector: Selector = coded(2, Selector)
    mtu: Mtu = coded(6, Mtu)
    rate_selector: Selector = coded(2, Selector)
    rate: PathRate = coded(6, PathRate)
    packet_life_time_selector: Selector = coded(2, Selector)
    packet_life_time: int = uint(6)
    service_id_8msb: int = hexed(8)
    independence_selector: int = uint(2)
    _2 = reserved(6)
    sgid_count: int = uint(8, "SGIDCount")
    dgid_count: int = uint(8, "DGIDCount")
    service_id_56lsb: int = hexed(56)
    gids: tuple[Gid, ...] = components(0, array(11, gid(), "GID"))
