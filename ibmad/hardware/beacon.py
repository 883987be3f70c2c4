"""Blinks a light through MLCR, and reads it back. This is the only place that builds the write of a register."""

from __future__ import annotations

from typing import NamedTuple

from ibmad.engine.request import Operation, Request
from ibmad.errors import InputError, MadError, NoCarrierError, NotChangedError, UnsupportedError
from ibmad.fabric.model import Port
from ibmad.hardware.carriers import Carrier, Registers, has_registers, read_request, tlv_error
from ibmad.hardware.port_map import ADAPTERS_LOCAL_PORT, read_port_map
from ibmad.procedures.changes.ports import PATIENCE, read_until, send_once
from ibmad.procedures.locating.identity import check_identity, check_lid, check_name
from ibmad.procedures.survey import Survey
from ibmad.transport import Address
from ibmad.wire.mad import Method, MgmtClass, data_offset
from ibmad.wire.registers import FOR_EVER, MLCR, Light
from ibmad.wire.vendor import PlainRegister, RegisterTlvs, TlvStatus

LONGEST = FOR_EVER - 1
_WRITE = 2
_OPERATION_AT, _DURATION_AT = 6, 6
"""Byte offsets, in RegisterTlvs and in MLCR."""


class Beacon(NamedTuple):
    """A light that `Connection.locate` was asked to blink."""

    port: Port
    """A switch's port 0 stands for the box."""
    seconds: int
    """How long it was asked to blink."""
    before: int
    """The seconds that it had left. 65535 is for ever, which another tool may have set."""
    with_box: bool
    """True: the firmware cannot blink a port's light without the box's."""
    after: int | None = None
    """None: nothing was sent."""


def check_seconds(seconds: int) -> None:
    if type(seconds) is not int or not 0 <= seconds <= LONGEST:
        raise InputError(f"a light blinks for 1 to {LONGEST} whole seconds, and 0 ends it: not {seconds!r}")


async def plan_beacon(survey: Survey, port: Port, seconds: int) -> Beacon:
    _, _, state = await _reach(survey, port)
    with_box = port.node.is_switch and port.number > 0 and not state.tells_lights_apart
    return Beacon(port, seconds, state.seconds_left, with_box)


async def set_beacon(survey: Survey, beacon: Beacon) -> Beacon:
    """One write, by the carrier that has just read the register."""
    seconds = beacon.seconds
    check_seconds(seconds)
    registers, index, state = await _reach(survey, beacon.port)
    if not state.tells_lights_apart:
        index = index.replace(light=Light.BOTH)
    trouble = await send_once(_write_request(*registers.last_used, index, seconds))

    def shows(now: MLCR) -> bool:
        if not seconds:
            return not now.seconds_left
        return max(seconds - 2 * PATIENCE, 1) <= now.seconds_left <= seconds

    try:
        after = await read_until(lambda: registers.read(index), shows)
    except MadError as error:
        error.reason = f"the change was sent to {beacon.port}, but is not verified: {error.reason}"
        raise
    if not shows(after):
        now = f"has {after.seconds_left} s left" if after.seconds_left else "is off"
        cause = f"failed: {trouble.reason}" if trouble else "was acknowledged"
        raise NotChangedError(f"its beacon {now}; the write {cause}", target=str(beacon.port))
    return beacon._replace(before=state.seconds_left, after=after.seconds_left)


async def _reach(survey: Survey, port: Port) -> tuple[Registers, MLCR, MLCR]:
    """Make sure of the node. Gives its registers, the light's index fields, and its state."""
    node, endpoint = port.node, port.endpoint
    check_name(node)
    if not has_registers(node):
        raise UnsupportedError("only Mellanox devices have a beacon that ibmad can start", target=str(node))
    await check_identity(survey, node, endpoint.address)
    await check_lid(survey, endpoint, just_located=True)
    registers = Registers(survey, endpoint)
    await registers.general_info()
    index = await _index(registers, port)
    try:
        return registers, index, await registers.read(index)
    except (UnsupportedError, NoCarrierError) as error:
        raise UnsupportedError(f"it offers no beacon in band: {error.reason}", target=str(node)) from None


async def _index(registers: Registers, port: Port) -> MLCR:
    if not port.node.is_switch:
        return MLCR(light=Light.PORT, local_port=ADAPTERS_LOCAL_PORT)
    if not port.number:
        return MLCR(light=Light.BOX)
    place = (await read_port_map(registers, port.endpoint, [port.number])).get(port.number)
    if place is None:
        # A guess could send the crew to another cable.
        raise UnsupportedError("the switch does not say which light is this port's", target=str(port))
    high, low = divmod(place.local_port, 256)
    return MLCR(light=Light.PORT, local_port=low, local_port_high=high)


def _write_request(carrier: Carrier, address: Address, index: MLCR, seconds: int) -> Request[None]:
    """Patch the bytes of a read, since no layout can hold a write."""
    read = read_request(carrier, index, MLCR.SIZE, address)
    asking, data = read.operation, bytearray(read.data)
    at = _DURATION_AT + (PlainRegister.SIZE if carrier == "plain" else RegisterTlvs.SIZE)
    data[at : at + 2] = seconds.to_bytes(2)
    if carrier != "plain":
        data[_OPERATION_AT] = _WRITE

    def acknowledged(mad: bytes) -> None:
        if carrier != "plain" and (status := RegisterTlvs.parse(mad, data_offset(asking.frame)).status) != TlvStatus.OK:
            raise tlv_error(status)

    operation = Operation(
        MgmtClass(asking.mgmt_class),
        Method.SET,
        asking.attribute_id,
        MLCR.title(),
        acknowledged,
        frame=asking.frame,
        optional=True,
        repeatable=False,
    )
    return Request(operation, address, read.modifier, bytes(data))
