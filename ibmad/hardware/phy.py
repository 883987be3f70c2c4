"""Reads link quality: from the physical layer's registers, or from the standard counters of a device without them.

Every port that is asked for gets a record. What the device says that it lacks is absent, with the reason; what failed
is absent too, and makes the record `unread`.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from enum import Enum
from functools import cache, cached_property
from typing import Any, TypeVar

from ibmad.engine.tasks import together
from ibmad.errors import MadError, MalformedError, NoAnswerError, NoCarrierError, UnsupportedError
from ibmad.fabric.facets import PHY
from ibmad.fabric.model import Fabric, Node, Port
from ibmad.fabric.places import Place
from ibmad.fabric.quality.limits import has_fault
from ibmad.fabric.quality.records import LinkQuality
from ibmad.hardware import phy_records
from ibmad.hardware.carriers import Registers, has_registers
from ibmad.hardware.port_map import Boards, plane_index, read_port_map
from ibmad.procedures.counters.optional import StandardCounters
from ibmad.procedures.counters.perf import general_address
from ibmad.procedures.locating.identity import by_endpoint, check_lid
from ibmad.procedures.survey import Survey
from ibmad.wire import phy
from ibmad.wire.phy_codes import Fec, PortNumbering, PowerUnit
from ibmad.wire.port_codes import PortState
from ibmad.wire.record import per_layout
from ibmad.wire.vendor import BLOCK

R = TypeVar("R", bound=phy.PortRegister)

_DETAILS = ("histogram", "retransmission", "diagnosis", "last_down")
_BEFORE_THE_REGISTERS = frozenset({0xBD36, *range(0xC738, 0xC73C), *range(0x1003, 0x1011)})
"""InfiniScale IV, SwitchX and ConnectX-3, whose silence in the vendor class would look like a fault."""
_NO_REGISTERS = "the device has no link quality registers"
_LINK_DOWN = "the link is down"
_FAILED_PORTS = 2
"""After so many in a row, a switch's other ports are not asked."""


class Extent(Enum):
    """How much of a port is read."""

    STATISTICS = ("ber",)
    """One register, for a second sample. The record keeps the other parts of the port's earlier one."""
    BRIEF = ("ber", "fec", "module")
    """Three registers, which hold all that a verdict needs. A port that looks bad is then read in full."""
    FULL = (*BRIEF, *_DETAILS)


async def read_fabric(survey: Survey, fabric: Fabric, extent: Extent = Extent.BRIEF) -> None:
    """The linked ports, and the down ports that have counted errors."""
    await read_ports(survey, [port for port in fabric.counted_ports() if not port.serves_sharp], extent)


async def read_ports(
    survey: Survey,
    ports: Iterable[Port],
    extent: Extent = Extent.FULL,
    *,
    just_located: bool = False,
    boards: Boards | None = None,
) -> None:
    """Put a `LinkQuality` on each of these ports, which may be down, and of any nodes."""
    groups = by_endpoint(dict.fromkeys(ports))
    boards = {} if boards is None else boards
    await together(_Device(survey, group[0].endpoint, boards).read(group, extent, just_located) for group in groups)


class _Device:
    """A switch, or one port of an adapter: each of those answers for itself, at its own LID."""

    def __init__(self, survey: Survey, endpoint: Port, boards: Boards) -> None:
        self._survey, self._endpoint, self._boards = survey, endpoint, boards
        self.registers: Registers | None = None
        self.places: dict[int, Place] = {}

    @cached_property
    def standard(self) -> StandardCounters:
        return StandardCounters(self._survey, self._endpoint)

    async def read(self, ports: list[Port], extent: Extent, just_located: bool) -> None:
        error: MadError | None = None
        failed_in_a_row = 0
        try:
            await self._open(ports, just_located)
        except MadError as failure:
            error, failed_in_a_row = failure, _FAILED_PORTS
        for port in ports:
            reading = _PortReading(self, port, extent)
            if failed_in_a_row < _FAILED_PORTS:
                error = await reading.take()
                failed_in_a_row = failed_in_a_row + 1 if error else 0
            PHY.put(port, reading.record(error))
            # That an adapter's down port cannot answer is no failure: its link is read from the other end.
            if error and not (port is self._endpoint and port.state == PortState.DOWN):
                self._survey.fail(error, port, unknown=PHY)

    async def _open(self, ports: list[Port], just_located: bool) -> None:
        survey, endpoint = self._survey, self._endpoint
        await general_address(survey, endpoint)
        await check_lid(survey, endpoint, just_located=just_located)
        if not _may_have_registers(endpoint.node):
            return
        registers = Registers(survey, endpoint)
        info = await registers.general_info()
        if silence := registers.silence:
            reason = "no answer in the vendor class, which is what a wrong VS_Key gets"
            raise NoAnswerError(reason, attribute=silence.attribute, target=silence.target)
        if info and info.register_access:
            self.places = await read_port_map(registers, endpoint, [port.number for port in ports], self._boards)
            self.registers = registers


def _may_have_registers(node: Node) -> bool:
    return has_registers(node) and node.device_id not in _BEFORE_THE_REGISTERS


@per_layout
def _question(kind: type[R], port: int, plane: int, numbering: PortNumbering, unit: PowerUnit) -> R:
    if kind is phy.ModuleInfo:
        return kind.of(port, plane=plane, numbering=numbering, power_unit=unit)
    return kind.of(port, plane=plane, numbering=numbering)


@cache
def _fec_label(fec: Fec) -> str:
    return fec.label


def _lane_count(port: Port, place: Place | None) -> int:
    """How many lanes the link uses. The others may be dark by design."""
    if port.is_linked and (width := port.rate.width):
        return width
    return len(place.lanes) if place and place.lanes else 4


class _PortReading:
    """One port's record, as it is filled in."""

    def __init__(self, device: _Device, port: Port, extent: Extent) -> None:
        self._device, self._port, self._extent = device, port, extent
        self._place = device.places.get(port.number)
        self._lanes = _lane_count(port, self._place)
        self._fields: dict[str, Any] = {}
        self._absent: dict[str, str] = {}
        self._left: list[str] = list(extent.value)
        if extent is Extent.STATISTICS and (earlier := PHY.of(port)):
            self._keep(earlier)

    def _keep(self, earlier: LinkQuality) -> None:
        self._fields = vars(replace(earlier, ber=None, time=None, bits_per_second=None))
        others = {part: why for part, why in earlier.absent.items() if part != "ber"}
        if earlier.unread:
            self._left += [part for part in others if part in Extent.FULL.value]
        else:
            self._absent = others

    def record(self, error: MadError | None = None) -> LinkQuality:
        absent = self._absent | dict.fromkeys(self._left, error.reason) if error else self._absent
        return LinkQuality(**{**self._fields, "absent": absent, "unread": error is not None})

    async def take(self) -> MadError | None:
        """Read the port's parts. It stops at the first failure, which it returns."""
        try:
            await self._read_left()
            if self._extent is Extent.BRIEF and self._device.registers and self._looks_bad():
                self._left += _DETAILS
                await self._read_left()
        except MadError as error:
            return error
        return None

    def _looks_bad(self) -> bool:
        fields = self._fields
        return not self._port.is_linked or has_fault(fields.get("ber"), fields.get("fec_code"), fields.get("module"))

    async def _read_left(self) -> None:
        while self._left:
            part = self._left[0]
            try:
                if self._fields.get(part) is None:
                    await _READERS[part](self)
            except UnsupportedError as error:
                self._absent[part] = error.reason
            del self._left[0]

    async def _ask(self, kind: type[R], unit: PowerUnit = PowerUnit.MICROWATTS) -> R:
        registers, port = self._device.registers, self._port
        if registers is None:
            raise UnsupportedError(_NO_REGISTERS)
        if self._place:
            question = _question(kind, self._place.local_port, plane_index(port), PortNumbering.LOCAL, unit)
        elif port.is_linked or not _has_plib(port.node):
            question = _question(kind, port.number, 0, PortNumbering.INFINIBAND, unit)
        else:
            raise UnsupportedError("the switch gives this port no lanes")
        # All but the end of a long message lies in the first block.
        size = kind.SIZE if kind is phy.Troubleshooting else min(kind.SIZE, BLOCK)
        try:
            answer = await registers.read(question, size)
        except (UnsupportedError, NoCarrierError):
            raise UnsupportedError("the firmware does not give it") from None
        if answer.port != question.port:
            raise MalformedError("the answer is about another port", attribute=kind.title())
        return answer

    @property
    def _module_lanes(self) -> tuple[int, ...]:
        """The port's lanes in its module's page, which also holds those of the ports that share the module."""
        if self._place and self._place.lanes:
            return self._place.lanes[: self._lanes]
        if plane := plane_index(self._port):
            return (plane - 1,)
        return tuple(range(self._lanes))

    def _require_link(self) -> None:
        if self._port.state == PortState.DOWN:
            raise UnsupportedError(_LINK_DOWN)

    async def read_ber(self) -> None:
        try:
            counts = await self._ask(phy.Statistics)
        except UnsupportedError as lack:
            await self._read_standard_counters(lack.reason)
            return
        assert self._device.registers
        self._fields["time"] = self._device.registers.sent_at
        self._fields["ber"] = phy_records.ber_of(counts, self._port.node.device_id, self._lanes)

    async def _read_standard_counters(self, why: str) -> None:
        try:
            found = await self._device.standard.read(self._port)
        except UnsupportedError as error:
            raise UnsupportedError(f"{why}, and {error.reason}") from None
        self._fields.update(ber=found.ber, time=found.time, bits_per_second=found.bits_per_second)
        if found.fec and not self._device.registers:
            self._fields["fec"] = found.fec

    async def read_fec(self) -> None:
        self._require_link()
        fec = (await self._ask(phy.OperationInfo)).fec
        self._fields.update(fec=_fec_label(fec), fec_code=int(fec))

    async def read_module(self) -> None:
        page = await self._ask(phy.ModuleInfo)
        unit = phy_records.power_unit_of(page)
        if unit is None:
            in_dbm = await self._ask(phy.ModuleInfo, PowerUnit.DBM)
            ignores_unit = phy_records.powers_of(in_dbm) == phy_records.powers_of(page)
            unit = PowerUnit.DBM if ignores_unit else PowerUnit.MICROWATTS
        rx_lanes = self._place.rx_lanes[: self._lanes] if self._place else ()
        self._fields["module"] = phy_records.module_of(page, self._module_lanes, unit, rx_lanes)

    async def read_histogram(self) -> None:
        self._require_link()
        ranges = await self._ask(phy.PPHCR)
        if not ranges.code or not ranges.bin_count:
            raise UnsupportedError("the link's error correction keeps none")
        self._fields["histogram"] = phy_records.histogram_of(ranges, await self._ask(phy.Histogram))

    async def read_retransmission(self) -> None:
        code = self._fields.get("fec_code")
        if code is not None and Fec(code).known and not Fec(code).retransmits:
            raise UnsupportedError("the link does not retransmit")
        self._fields["retransmission"] = phy_records.retransmission_of(await self._ask(phy.Retransmission))

    async def read_diagnosis(self) -> None:
        self._fields["diagnosis"] = phy_records.diagnosis_of(await self._ask(phy.Troubleshooting))

    async def read_last_down(self) -> None:
        self._fields["last_down"] = phy_records.last_down_of(await self._ask(phy.LinkDown))


_READERS = {
    "ber": _PortReading.read_ber,
    "fec": _PortReading.read_fec,
    "module": _PortReading.read_module,
    "histogram": _PortReading.read_histogram,
    "retransmission": _PortReading.read_retransmission,
    "diagnosis": _PortReading.read_diagnosis,
    "last_down": _PortReading.read_last_down,
}


def _has_plib(node: Node) -> bool:
    return node.port_map is not None and any(node.port_map.ib_ports.values())
