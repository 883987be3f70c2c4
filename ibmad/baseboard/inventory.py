"""Fills in a node's hardware, from its registers or from its baseboard agent."""

from __future__ import annotations

from collections.abc import Awaitable, Collection
from dataclasses import replace
from typing import TypeVar

from ibmad.baseboard.cables import ModuleError, cages, read_cable
from ibmad.baseboard.hardware import Cable, Fan, Hardware, PowerSupply, Temperature, given
from ibmad.baseboard.register_access import ROOM, Registers, is_mellanox
from ibmad.baseboard.vpd import Baseboard
from ibmad.engine.request import Request, class_port_info, get
from ibmad.engine.tasks import gather
from ibmad.errors import BusyError, MadError, NoAnswerError, RefusedError, UnsupportedError
from ibmad.fabric.model import Node
from ibmad.fabric.perf import UnaddressedError, routed_address
from ibmad.fabric.survey import Survey
from ibmad.transport import Address
from ibmad.wire import registers as r
from ibmad.wire import vpd_regions
from ibmad.wire.bm import BmAttribute, BmStatus
from ibmad.wire.mad import Status
from ibmad.wire.smp import NodeInfo

T = TypeVar("T")

_NO_SUCH_REGION = (Status.INVALID_VALUE, BmStatus.NO_SUCH_DEVICE << 8, BmStatus.OFFSET_OUT_OF_RANGE << 8)
_EMPTY_CAGE = (r.ModuleStatus.UNPLUGGED, r.ModuleStatus.NO_EEPROM, r.ModuleStatus.DISABLED, r.ModuleStatus.UNSUPPORTED)


class Stocktaking:
    """One node's inventory. What the device lacks is left out; what it fails to give is a failure."""

    def __init__(self, survey: Survey, node: Node) -> None:
        self._survey, self._node = survey, node
        self._endpoint = max(node.endpoints, key=lambda port: port.state or 0)
        self._found = node.hardware = node.hardware or Hardware()
        self._unrouted: MadError | None = None
        self._routed: Address | None = None
        try:
            self._routed = routed_address(survey, self._endpoint)
        except UnaddressedError as error:
            self._unrouted = error
        self._registers = Registers(self._endpoint.address, self._routed)

    async def _ask(self, job: Awaitable[T]) -> T | None:
        try:
            return await job
        except UnsupportedError:
            return None
        except MadError as error:
            self._fail(error)
            return None

    def _fail(self, error: MadError) -> None:
        # One failure a node: a silent one would otherwise list every register.
        if self._found.status != "partial" and (self._found.via or not self._found.note):
            self._survey.fail(error, self._endpoint)
            self._found.note = f"{error.attribute}: {error.reason}".removeprefix(": ")
        self._found.status = "partial" if self._found.via else "unread"

    async def take(self) -> None:
        try:
            if not (is_mellanox(self._node) and await self._by_registers()):
                await self._by_baseboard()
        except MadError as error:
            self._fail(error)
        if self._unrouted and self._found.via:
            self._fail(self._unrouted)

    async def _by_registers(self) -> bool:
        found, registers = self._found, self._registers
        general = await registers.general_info()
        if general:
            found.status, found.via = "ok", "registers"
        sensors = await self._ask(registers.read(r.MTCAP()))
        if not general and not registers.answered:
            return False
        found.status, found.via = "partial" if found.note else "ok", "registers"
        # A register cut to fit an SMP still has the serial number, and 12 characters of the part number.
        whole = registers.room >= r.MSGI.SIZE
        if board := await self._ask(registers.read(r.MSGI(), 0 if whole else ROOM["smp"])):
            found.serial_number, found.revision = given(board.serial_number), given(board.revision)
            found.product_name = given(board.product_name)
            found.part_number = given(board.part_number) if whole or len(board.part_number) < 12 else None
        device = general if general and general.facts.firmware else await self._ask(registers.read(r.MGIR()))
        if device:
            facts = device.facts
            found.firmware, found.psid, found.uptime_seconds = facts.firmware, given(facts.psid), facts.uptime
        if self._node.is_switch:
            if layout := await self._ask(registers.read(r.MGPIR())):
                found.module_count = layout.modules_in_system or layout.modules or None
            await self._fans()
            await self._supplies()
        await self._temperatures(sensors)
        return True

    async def _temperatures(self, sensors: r.MTCAP | None) -> None:
        present = sensors.sensor_map or (1 << sensors.sensor_count) - 1 if sensors else 1
        modules = [cage.module for cage in cages(self._node, self._found.module_count)] if self._node.is_switch else []
        board = [index for index in range(r.FIRST_MODULE_SENSOR) if present >> index & 1]
        for index in board + [r.FIRST_MODULE_SENSOR + module for module in modules]:
            reading = await self._ask(self._registers.read(r.MTMP(sensor_index=index)))
            module = index - r.FIRST_MODULE_SENSOR if index >= r.FIRST_MODULE_SENSOR else None
            # An empty cage or a passive cable reads as zero.
            if reading and (module is None or reading.temperature):
                name = f"module {module}" if module is not None else given(reading.sensor_name)
                self._found.temperatures.append(
                    Temperature(
                        name or (f"sensor {index}" if index else "asic"),
                        reading.temperature / r.EIGHTHS,
                        peak=reading.peak / r.EIGHTHS if reading.peak_valid else None,
                        high_threshold=reading.high_threshold / r.EIGHTHS or None,
                        low_threshold=reading.low_threshold / r.EIGHTHS or None,
                        module=module,
                    )
                )

    async def _fans(self) -> None:
        control = await self._ask(self._registers.read(r.MFCR()))
        if not control or not control.tachometers:
            return
        limits = await self._ask(self._registers.read(r.FORE())) or r.FORE()
        for index in (index for index in range(16) if control.tachometers >> index & 1):
            speed = await self._ask(self._registers.read(r.MFSM(tachometer=index)))
            rpm = speed.rpm if speed else None
            slow, fast = (mask >> index & 1 for mask in (limits.too_slow, limits.too_fast))
            fault = "stopped" if rpm == 0 else "too slow" if slow else "too fast" if fast else None
            self._found.fans.append(Fan(f"fan {index}", rpm, fault))

    async def _supplies(self) -> None:
        register = await self._ask(self._registers.read(r.MSPS()))
        self._found.power_supplies = [
            PowerSupply(
                f"supply {index}",
                ok=block.state == r.SUPPLY_GOOD,
                dc_ok=block.dc_state == r.DC_GOOD,
                fan_ok=None if block.fan_state == r.SUPPLY_FAN_UNREPORTED else block.fan_state == r.SUPPLY_FAN_GOOD,
                watts=block.watts or None,
                serial_number=given(block.serial_number),
                part_number=given(block.part_number),
            )
            for index, block in enumerate(register.supplies if register else ())
            if block.bits
        ]

    async def _by_baseboard(self) -> None:
        found = self._found
        if self._unrouted or not self._routed:
            raise self._unrouted or NoAnswerError("it has no LID")
        (probe,) = await gather([Request(class_port_info(BmAttribute), self._routed)])
        if isinstance(probe, NoAnswerError):
            await get(NodeInfo, self._endpoint.address)  # raises if the whole node has gone
            found.status, found.note = "unsupported", "it answers neither; a wrong VS_Key or B_Key looks the same"
            return
        if isinstance(probe, RefusedError) and not isinstance(probe, BusyError):
            found.status, found.note = "unsupported", "it has neither registers nor a baseboard agent"
            return
        if isinstance(probe, MadError):
            raise probe
        board = Baseboard(self._routed)
        serial = await self._region(board.region(vpd_regions.Serial), first=True)
        found.status, found.via = "ok", "baseboard"
        found.serial_number = given(serial.serial_number) if serial else None
        if (firmware := await self._region(board.region(vpd_regions.Firmware))) and not _is_blank(firmware):
            found.firmware = firmware.version
        for name, kind in (("module", vpd_regions.Module), ("chassis", vpd_regions.Chassis)):
            region = await self._region(board.region(kind))
            readings = region.readings() if region and not _is_blank(region) else {}
            for index, raw in enumerate(readings.get("temperature", ()), 1):
                found.temperatures.append(Temperature(f"{name} sensor {index}", None, raw=raw))
            for index, raw in enumerate(readings.get("fan", ()), 1):
                found.fans.append(Fan(f"{name} fan {index}", None, raw=raw))
            for index, raw in enumerate(readings.get("power", ()), 1):
                found.power_supplies.append(PowerSupply(f"{name} supply {index}", raw=raw))

    async def _region(self, job: Awaitable[T], *, first: bool = False) -> T | None:
        try:
            return await job
        except MadError as error:
            if error.status not in _NO_SUCH_REGION:
                if first:
                    raise
                self._fail(error)
            return None

    async def take_cables(self, ports: Collection[int] | None = None) -> None:
        """After `take`. Every module, or only those of these ports."""
        found = self._found
        if found.via != "registers":
            return
        if not self._registers.answered:
            await self._ask(self._registers.general_info())
        wanted = [c for c in cages(self._node, found.module_count) if ports is None or set(c.ports) & set(ports)]
        found.cables = [await self._cable(cage) for cage in wanted]

    async def _cable(self, cage: Cable) -> Cable:
        try:
            return await read_cable(self._registers, cage)
        except UnsupportedError:
            return replace(cage, status="unsupported")
        except MadError as error:
            if not (isinstance(error, ModuleError) and error.status in _EMPTY_CAGE):
                self._fail(error)
            return replace(cage, status=error.reason if isinstance(error, ModuleError) else "unread")


def _is_blank(region: vpd_regions.Region) -> bool:
    return set(bytes(region)) in ({0}, {0xFF})


async def take_inventory(survey: Survey, node: Node, *, cables: bool) -> None:
    node.hardware = None
    stocktaking = Stocktaking(survey, node)
    await stocktaking.take()
    if cables:
        await stocktaking.take_cables()
