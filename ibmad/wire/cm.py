"""Communication management (IBA 12.6, 12.11), for decoding."""

from __future__ import annotations

from ibmad.wire.addressing import Gid, PathRate, gid
from ibmad.wire.codes import Code
from ibmad.wire.fields import coded, flag, guid, hexed, raw, reserved, uint
from ibmad.wire.mad import Attribute, MadHeader, MgmtClass
from ibmad.wire.port_traits import Mtu
from ibmad.wire.record import Record, nested


class RejectReason(Code):
    NO_QP_AVAILABLE = 1
    NO_EEC_AVAILABLE = 2
    NO_RESOURCES_AVAILABLE = 3
    TIMEOUT = 4
    UNSUPPORTED_REQUEST = 5
    INVALID_COMMUNICATION_ID = 6
    INVALID_COMMUNICATION_INSTANCE = 7
    INVALID_SERVICE_ID = 8
    INVALID_TRANSPORT_SERVICE_TYPE = 9
    STALE_CONNECTION = 10
    RDC_DOES_NOT_EXIST = 11
    PRIMARY_GID_REJECTED = 12
    PRIMARY_LID_REJECTED = 13
    PRIMARY_SL_REJECTED = 14
    PRIMARY_TRAFFIC_CLASS_REJECTED = 15
    PRIMARY_HOP_LIMIT_REJECTED = 16
    PRIMARY_PACKET_RATE_REJECTED = 17
    ALTERNATE_GID_REJECTED = 18
    ALTERNATE_LID_REJECTED = 19
    ALTERNATE_SL_REJECTED = 20
    ALTERNATE_TRAFFIC_CLASS_REJECTED = 21
    ALTERNATE_HOP_LIMIT_REJECTED = 22
    ALTERNATE_PACKET_RATE_REJECTED = 23
    PORT_AND_CM_REDIRECTION = 24
    PORT_REDIRECTION = 25
    INVALID_PATH_MTU = 26
    INSUFFICIENT_RESPONDER_RESOURCES = 27
    CONSUMER_REJECT = 28
    RNR_RETRY_COUNT_REJECT = 29
    DUPLICATE_LOCAL_COMMUNICATION_ID = 30
    UNSUPPORTED_CLASS_VERSION = 31
    INVALID_PRIMARY_FLOW_LABEL = 32
    INVALID_ALTERNATE_FLOW_LABEL = 33


class SidrStatus(Code):
    VALID = 0
    SERVICE_ID_NOT_SUPPORTED = 1
    REJECTED = 2
    NO_QP_AVAILABLE = 3
    REDIRECT = 4
    UNSUPPORTED_CLASS_VERSION = 5


class TransportService(Code):
    RC = 0
    UC = 1
    RD = 2


class Message(Code):
    REQUEST = 0
    REPLY = 1
    OTHER = 2


class CmMad(MadHeader, size=256):
    data: bytes = raw(232)


class CmAttribute(Attribute):
    MGMT_CLASS = MgmtClass.COM_MGT
    FRAME = CmMad


class ConnectionPath(Record, size=44):
    local_port_lid: int = uint(16)
    remote_port_lid: int = uint(16)
    local_port_gid: Gid = gid()
    remote_port_gid: Gid = gid()
    flow_label: int = uint(20)
    _1 = reserved(6)
    packet_rate: PathRate = coded(6, PathRate)
    traffic_class: int = uint(8)
    hop_limit: int = uint(8)
    sl: int = uint(4)
    subnet_local: bool = flag()
    _2 = reserved(3)
    local_ack_timeout: int = uint(5)
    _3 = reserved(3)


class REQ(CmAttribute, size=232, attribute_id=0x10):
    local_communication_id: int = hexed(32)
    _1 = reserved(32)
    service_id: int = guid()
    local_ca_guid: int = guid()
    _2 = reserved(32)
    local_q_key: int = hexed(32)
    local_qpn: int = hexed(24)
    responder_resources: int = uint(8)
    local_eecn: int = hexed(24, "LocalEECN")
    initiator_depth: int = uint(8)
    remote_eecn: int = hexed(24, "RemoteEECN")
    remote_cm_response_timeout: int = uint(5)
    transport_service_type: TransportService = coded(2, TransportService)
    end_to_end_flow_control: bool = flag()
    starting_psn: int = hexed(24, "StartingPSN")
    local_cm_response_timeout: int = uint(5)
    retry_count: int = uint(3)
    partition_key: int = hexed(16)
    path_packet_payload_mtu: Mtu = coded(4, Mtu)
    rdc_exists: bool = flag()
    rnr_retry_count: int = uint(3)
    max_cm_retries: int = uint(4)
    srq: bool = flag("SRQ")
    extended_transport_type: int = uint(3)
    primary: ConnectionPath = nested(ConnectionPath)
    alternate: ConnectionPath = nested(ConnectionPath)
    private_data: bytes = raw(92)


class _Established(CmAttribute, size=8):
    local_communication_id: int = hexed(32)
    remote_communication_id: int = hexed(32)


class MRA(_Established, size=232, attribute_id=0x11):
    message_mraed: Message = coded(2, Message, "MessageMRAed")
    _1 = reserved(6)
    service_timeout: int = uint(5)
    _2 = reserved(3)
    private_data: bytes = raw(222)


class REJ(_Established, size=232, attribute_id=0x12):
    message_rejected: Message = coded(2, Message)
    _1 = reserved(6)
    reject_info_length: int = uint(7)
    _2 = reserved(1)
    reason: RejectReason = coded(16, RejectReason)
    additional_reject_information: bytes = raw(72)
    private_data: bytes = raw(148)


class REP(_Established, size=232, attribute_id=0x13):
    local_q_key: int = hexed(32)
    local_qpn: int = hexed(24)
    _1 = reserved(8)
    local_eecn: int = hexed(24, "LocalEECN")
    _2 = reserved(8)
    starting_psn: int = hexed(24, "StartingPSN")
    _3 = reserved(8)
    responder_resources: int = uint(8)
    initiator_depth: int = uint(8)
    target_ack_delay: int = uint(5)
    failover_accepted: int = uint(2)
    end_to_end_flow_control: bool = flag()
    rnr_retry_count: int = uint(3)
    srq: bool = flag("SRQ")
    _4 = reserved(4)
    local_ca_guid: int = guid()
    private_data: bytes = raw(196)


class RTU(_Established, size=232, attribute_id=0x14):
    private_data: bytes = raw(224)


class DREQ(_Established, size=232, attribute_id=0x15):
    remote_qpn: int = hexed(24)
    _1 = reserved(8)
    private_data: bytes = raw(220)


class DREP(_Established, size=232, attribute_id=0x16):
    private_data: bytes = raw(224)


class SIDRREQ(CmAttribute, size=232, attribute_id=0x17):
    request_id: int = hexed(32)
    partition_key: int = hexed(16)
    _1 = reserved(16)
    service_id: int = guid()
    private_data: bytes = raw(216)


class SIDRREP(CmAttribute, size=232, attribute_id=0x18):
    request_id: int = hexed(32)
    status: SidrStatus = coded(8, SidrStatus)
    additional_information_length: int = uint(8)
    _1 = reserved(16)
    qpn: int = hexed(24)
    _2 = reserved(8)
    service_id: int = guid()
    q_key: int = hexed(32)
    additional_information: bytes = raw(72)
    private_data: bytes = raw(136)
