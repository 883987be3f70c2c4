"""Device management (IBA 16.3)."""

from __future__ import annotations

from ibmad.wire.codes import Code, Mask
from ibmad.wire.fields import array, coded, flag, guid, hexed, reserved, text, uint
from ibmad.wire.mad import Attribute, MgmtClass
from ibmad.wire.record import Record, nested


class Slot(Code):
    EMPTY = 0
    PRESENT = 1
    NO_SUCH_SLOT = 0xF


class ControllerOperations(Mask):
    SEND_TO = 0x01
    SEND_FROM = 0x02
    READ_TO = 0x04
    READ_FROM = 0x08
    WRITE_TO = 0x10
    WRITE_FROM = 0x20
    ATOMIC_TO = 0x40
    ATOMIC_FROM = 0x80


class DmAttribute(Attribute):
    MGMT_CLASS = MgmtClass.DEV_MGT


class IOUnitInfo(DmAttribute, size=132, attribute_id=0x10):
    change_id: int = uint(16)
    max_controllers: int = uint(8)
    _1 = reserved(6)
    diag_device_id: bool = flag()
    option_rom: bool = flag("OptionROM")
    controller_list: tuple[Slot, ...] = array(256, coded(4, Slot), "Controller")


class IOControllerProfile(DmAttribute, size=128, attribute_id=0x11):
    MODIFIER = "slot, from 1"
    DEFAULT_MODIFIER = 1
    guid: int = guid()
    vendor_id: int = hexed(24)
    _1 = reserved(8)
    device_id: int = hexed(32)
    device_version: int = hexed(16)
    _2 = reserved(16)
    subsystem_vendor_id: int = hexed(24)
    _3 = reserved(8)
    subsystem_id: int = hexed(32)
    io_class: int = hexed(16)
    io_subclass: int = hexed(16)
    protocol: int = hexed(16)
    protocol_version: int = hexed(16)
    _4 = reserved(32)
    send_message_depth: int = uint(16)
    _5 = reserved(8)
    rdma_read_depth: int = uint(8, "RDMAReadDepth")
    send_message_size: int = uint(32)
    rdma_transfer_size: int = uint(32, "RDMATransferSize")
    controller_operations: ControllerOperations = coded(8, ControllerOperations)
    _6 = reserved(8)
    service_entries: int = uint(8)
    _7 = reserved(72)
    id_string: str = text(64)


class ServiceEntry(Record, size=48):
    service_name: str = text(40)
    service_id: int = guid()


class ServiceEntries(DmAttribute, size=192, attribute_id=0x12):
    MODIFIER = "slot << 16 | last entry << 8 | first entry"
    DEFAULT_MODIFIER = 1 << 16
    entries: tuple[ServiceEntry, ...] = array(4, nested(ServiceEntry), "Entry")
