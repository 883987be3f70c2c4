"""The simulated Mellanox agent: GeneralInfo, and registers over each carrier."""

from __future__ import annotations

from functools import lru_cache

from ibmad.errors import InputError
from ibmad.fabric.hardware import Hardware
from ibmad.sim import beacon, pcie, phy, saved_inventory
from ibmad.sim.chips import CHIP_ID
from ibmad.sim.exchange import DATA, Exchange
from ibmad.sim.hardware import serial_number
from ibmad.sim.modules import cable_in, module_memory
from ibmad.sim.nodes import SimChassis
from ibmad.sim.phy import local
from ibmad.sim.phy_diagnostics import speed_bit
from ibmad.wire import registers as r
from ibmad.wire.mad import ClassPortInfo, Method, MgmtClass, Status, data_offset
from ibmad.wire.phy import PDDR, PPCNT, PortRegister, layout_of
from ibmad.wire.port_codes import PhysicalState
from ibmad.wire.vendor import BLOCK, REGISTER_TLVS, GeneralInfo, PlainRegister, RegisterTlvs, TlvStatus, VendorMad

_VENDOR_DATA = data_offset(VendorMad)
_CONFIG_SPACE, _CONFIG_SPACE_SMP = 0x0050, 0xFF50
SMP_ATTRIBUTES = (REGISTER_TLVS, _CONFIG_SPACE_SMP)
_NO_SUCH_REGISTER = 0x14
_READ, _WRITE = 1, 2
_OPERATION = RegisterTlvs.mask_of("operation")
_CONFIG_SPACE_DWORDS = 56
_BOARD_SENSORS = ("asic", "inlet")


def _facts(x: Exchange, chassis: SimChassis) -> r.DeviceFacts:
    if chassis.saved:
        return saved_inventory.facts(chassis.saved.hardware or Hardware(), x.node.device_id)
    facts = r.DeviceFacts(hardware_revision=0xA0, device_id=x.node.device_id, uptime=int(x.now - chassis.started_at))
    return facts.replace(month=0x05, day=0x03, year=0x2023, psid=chassis.psid, version=chassis.firmware)


def _temperature(chassis: SimChassis, asked: r.MTMP) -> r.Register | None:
    index = asked.sensor_index
    module = index - r.FIRST_MODULE_SENSOR
    if index < len(_BOARD_SENSORS):
        name, limit = _BOARD_SENSORS[index], 105
    elif not 0 <= module < chassis.module_count:
        return None
    elif chassis.is_optical(module):
        name, limit = "", 70
    else:
        return asked  # passive copper has no sensor
    now = int(chassis.temperature(index) * r.EIGHTHS)
    high = limit * r.EIGHTHS
    return asked.replace(
        temperature=now,
        peak=now + 3 * r.EIGHTHS,
        high_threshold=high,
        low_threshold=high - 5 * r.EIGHTHS,
        sensor_name=name,
    )


def _module(chassis: SimChassis, asked: r.MCIA) -> r.Register | None:
    start, end = asked.byte_address, asked.byte_address + asked.count
    in_one_page = start // 128 == (end - 1) // 128
    if not 0 < asked.count <= 48 or not in_one_page:
        return None
    cable = cable_in(chassis, asked.module)
    if cable is None:
        return None
    if cable.status == "ok":
        return asked.replace(data=module_memory(cable, asked.page)[start:end])
    status = r.ModuleStatus.__members__.get(cable.status.upper().replace(" ", "_"))
    return None if status is None else asked.replace(status=status)


def _supply(x: Exchange, index: int, *, good: bool) -> r.SupplyBlock:
    supply = r.SupplyBlock(serial_number=serial_number(x.node.guid + index, "SP"), part_number="SIM-PSU-AC")
    if good:
        return supply.replace(state=r.SUPPLY_GOOD, dc_state=r.DC_GOOD, fan_state=r.SUPPLY_FAN_GOOD, watts=140)
    return supply.replace(state=1, dc_state=0, fan_state=r.SUPPLY_FAN_GOOD, watts=0)


@lru_cache(4096)
def _question(register_id: int, data: bytes) -> r.Register | None:
    """A sweep asks every device the same ones."""
    kind = layout_of(register_id, data)
    return kind.received(data) if kind else None


def _read(x: Exchange, chassis: SimChassis, register_id: int, data: bytes) -> r.Register | bytes | None:
    asked = _question(register_id, data)
    if asked is None:
        return read(x, chassis, register_id, data)
    try:
        if isinstance(asked, PortRegister):
            return phy.read(x, chassis, asked, data) or read(x, chassis, register_id, data)
        if isinstance(asked, r.MLCR):
            return beacon.read(x, chassis, asked)
        if isinstance(asked, r.MPEIN):
            return None if x.node.is_switch else pcie.read(chassis, asked)
        if chassis.saved and not isinstance(asked, r.MCIA):
            return saved_inventory.read(chassis.saved.hardware or Hardware(), x.node.device_id, asked)
        return _inventory(x, chassis, asked)
    except (InputError, ValueError):
        if chassis.saved:
            return None  # an edited snapshot holds a value that no register can
        raise


def _inventory(x: Exchange, chassis: SimChassis, asked: r.Register) -> r.Register | None:
    node, fans = x.node, dict(enumerate(chassis.fans, 1))
    match asked:
        case r.MSGI():
            product = f"Simulated {'switch' if node.is_switch else 'adapter'}"
            part = f"SIM-{node.device_id:04X}"
            return r.MSGI(serial_number=serial_number(node.guid), part_number=part, revision="A1", product_name=product)
        case r.MGIR():
            return r.MGIR(facts=_facts(x, chassis))
        case r.MTCAP():
            return r.MTCAP(sensor_count=len(_BOARD_SENSORS))
        case r.MTMP() as sensor:
            return _temperature(chassis, sensor)
        case r.MCIA() as module:
            return _module(chassis, module)
        case r.MGPIR() if node.is_switch:
            return r.MGPIR(modules=chassis.module_count)
        case r.MFCR() if fans:
            return r.MFCR(tachometers=sum(1 << index for index in fans))
        case r.MFSM() as fan if fan.tachometer in fans:
            return fan.replace(rpm=fans[fan.tachometer])
        case r.FORE() if fans:
            return r.FORE(too_slow=sum(1 << index for index, rpm in fans.items() if rpm < 3000))
        case r.MSPS() if node.is_switch:
            return r.MSPS(supplies=(_supply(x, 0, good=True), _supply(x, 1, good=not chassis.supply_failed)))
    return None


def _by_tlvs(x: Exchange, chassis: SimChassis, start: int) -> bytes | None:
    tlvs = RegisterTlvs.parse(x.mad, start)
    if tlvs.register_id in chassis.ignored_registers:
        return None
    if (tlvs.operation, tlvs.register_id) == (_WRITE, r.MLCR.REGISTER_ID):
        beacon.write(x, chassis, x.mad[start + tlvs.SIZE :])
    elif tlvs.operation != _READ:
        return x.refuse(Status.INVALID_VALUE)
    size = min(tlvs.register_size, 44 if start == DATA else 204)
    register = _read(x, chassis, tlvs.register_id, x.mad[start + tlvs.SIZE :][:size])
    return x.reply(_answered(tlvs, found=bool(register)) + bytes(register or b"")[:size], offset=start)


@lru_cache(256)
def _answered(tlvs: RegisterTlvs, *, found: bool) -> bytes:
    status = TlvStatus.OK if found else TlvStatus.REGISTER_NOT_SUPPORTED
    # Our layout builds only reads, so the operation is put back afterwards.
    head = tlvs.replace(response=True, status=status, operation=_READ).bits
    return (head & ~_OPERATION | tlvs.bits & _OPERATION).to_bytes(tlvs.SIZE)


def _config_space(x: Exchange, chassis: SimChassis) -> bytes:
    high, dwords, low = x.modifier >> 24, x.modifier >> 16 & 0xFF, x.modifier & 0xFFFF
    return chassis.chip.config_space(high << 16 | low, min(dwords, _CONFIG_SPACE_DWORDS))


def answer(x: Exchange) -> bytes | None:
    chassis = x.node.chassis
    if chassis is None:
        return x.refuse(Status.ATTRIBUTE_UNSUPPORTED)
    if x.method == Method.GET:
        return _get(x, chassis)
    if x.method == Method.SET and x.attribute_id in (_CONFIG_SPACE, _CONFIG_SPACE_SMP):
        return x.reply()  # mstflint's semaphore and mailbox, which need no state here
    is_plain_beacon = (x.attribute_id, x.modifier) == (PlainRegister.ATTRIBUTE_ID, r.MLCR.REGISTER_ID)
    if x.method == Method.SET and is_plain_beacon and "plain" in chassis.carriers:
        beacon.write(x, chassis, x.mad[_VENDOR_DATA + PlainRegister.SIZE :])
        return _get(x, chassis)
    if x.mgmt_class == MgmtClass.VENDOR:
        carrier, start = "tlv", _VENDOR_DATA
    else:
        carrier, start = "smp", DATA
    if x.method == Method.SET and x.attribute_id == REGISTER_TLVS and carrier in chassis.carriers:
        return _by_tlvs(x, chassis, start)
    return x.refuse(Status.ATTRIBUTE_UNSUPPORTED)


def _get(x: Exchange, chassis: SimChassis) -> bytes | None:
    has_plain = "plain" in chassis.carriers
    if x.attribute_id == _CONFIG_SPACE_SMP:
        return x.reply(bytes(8) + chassis.chip.config_space(CHIP_ID, 1))
    if x.attribute_id == _CONFIG_SPACE:
        data = _config_space(x, chassis)
    elif x.attribute_id == ClassPortInfo.ATTRIBUTE_ID:
        data = bytes(ClassPortInfo(base_version=1, class_version=1))
    elif x.attribute_id == GeneralInfo.ATTRIBUTE_ID:
        data = bytes(GeneralInfo(facts=_facts(x, chassis), register_access=has_plain))
    elif x.attribute_id == PlainRegister.ATTRIBUTE_ID and has_plain:
        if x.modifier in chassis.ignored_registers:
            return None
        register = _read(x, chassis, x.modifier, x.mad[_VENDOR_DATA + PlainRegister.SIZE :])
        if register is None:
            return x.refuse(_NO_SUCH_REGISTER)
        head = PlainRegister.parse(x.mad, _VENDOR_DATA)
        data = bytes(head) + bytes(register)[head.block * BLOCK :][:BLOCK]
    else:
        return x.refuse(Status.ATTRIBUTE_UNSUPPORTED)
    return x.reply(data, offset=_VENDOR_DATA)


_PTYS, _PAOS, _PMAOS, _SLTP, _MPIR = 0x5004, 0x5006, 0x5012, 0x5027, 0x9059
_PCIE_NUMBERING = 3
_PORT_COUNTERS_GROUP, _LATCHED_FLAGS_PAGE = 0x20, 9
_UP, _DOWN = 1, 2
_SERDES_VERSIONS = {28: 1, 16: 3, 7: 4, 5: 5}
"""By the chip's nanometres."""
_SIZE = 256


def read(x: Exchange, chassis: SimChassis, register_id: int, data: bytes) -> bytes | None:
    if not chassis.chip.has_phy_registers:
        return None
    register = bytearray(data[:8].ljust(_SIZE, b"\0"))
    if register_id == _PMAOS:
        register[2:4] = _UP, _UP if chassis.plugged(register[1]) else _DOWN
        return bytes(register)
    if register_id == _MPIR and not x.node.is_switch:
        return bytes(register) if register[1] < len(chassis.pcie) else None
    is_of_pcie = not x.node.is_switch and register_id == _SLTP and register[2] >> 6 == _PCIE_NUMBERING
    port = x.port if is_of_pcie else local(x, chassis, register[1])
    if port is None:
        return None
    if register_id == _SLTP:
        register[0] = _SERDES_VERSIONS[chassis.chip.nanometres]
    elif register_id == _PAOS:
        register[2] = _DOWN if port.physical_state == PhysicalState.DISABLED else _UP
        register[3] = _UP if port.is_up else _DOWN
    elif register_id == _PTYS:
        if port.is_up:
            register[0x28:0x2C] = (port.rate.width or 4).to_bytes(2) + speed_bit(port.rate.speed).to_bytes(2)
    elif register_id == PPCNT.REGISTER_ID and PPCNT.received(data).group == _PORT_COUNTERS_GROUP:
        counts = port.counts(x.now)
        register[10:12] = (
            min(counts.get(name, 0), 255) for name in ("link_error_recovery_counter", "link_downed_counter")
        )
    elif register_id != PDDR.REGISTER_ID or PDDR.received(data).page != _LATCHED_FLAGS_PAGE:
        return None
    return bytes(register)
