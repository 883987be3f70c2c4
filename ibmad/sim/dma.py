"""The simulated device management agent: one SRP storage controller."""

from __future__ import annotations

from ibmad.sim.exchange import Exchange
from ibmad.wire.dm import ControllerOperations, IOControllerProfile, IOUnitInfo, ServiceEntries, ServiceEntry, Slot
from ibmad.wire.mad import ClassPortInfo, Method, Status

_NO_CONTROLLER = 0x0100


def answer(x: Exchange) -> bytes | None:
    node = x.node
    if not node.io_unit or x.method != Method.GET:
        return x.refuse(Status.ATTRIBUTE_UNSUPPORTED)
    if x.attribute_id == ClassPortInfo.ATTRIBUTE_ID:
        return x.reply(ClassPortInfo().replace(base_version=1, class_version=1))
    if x.attribute_id == IOUnitInfo.ATTRIBUTE_ID:
        slots = (Slot.PRESENT, *[Slot.NO_SUCH_SLOT] * 255)
        return x.reply(IOUnitInfo(change_id=1, max_controllers=1, controller_list=slots))
    if x.attribute_id == IOControllerProfile.ATTRIBUTE_ID:
        profile = IOControllerProfile().replace(
            guid=node.guid,
            vendor_id=node.vendor_id,
            io_class=0x0100,
            io_subclass=0x609E,
            protocol=0x0108,
            protocol_version=1,
            controller_operations=ControllerOperations(0x2B),
            service_entries=1,
            id_string="Simulated SRP target",
        )
        return x.reply(profile) if x.modifier & 0xFF == 1 else x.refuse(_NO_CONTROLLER)
    if x.attribute_id == ServiceEntries.ATTRIBUTE_ID:
        entry = ServiceEntry(service_name=f"SRP.T10:{node.guid:016x}", service_id=node.guid)
        return x.reply(ServiceEntries(entries=(entry,))) if x.modifier >> 16 == 1 else x.refuse(_NO_CONTROLLER)
    return x.refuse(Status.ATTRIBUTE_UNSUPPORTED)
