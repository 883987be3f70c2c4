"""The calls of a connection. Each hands over to a function, and imports its module if few commands need that."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, overload

from ibmad.connection.ports import Wanted, change_port, port_counters, port_info, read_ports, reset_counters
from ibmad.connection.subnet import SubnetCalls

if TYPE_CHECKING:
    from ibmad.baseboard.change import VpdChange
    from ibmad.baseboard.vpd import Vpd
    from ibmad.connection.baseboard import AgentOptions, WriteOptions
    from ibmad.fabric.counters import Counters
    from ibmad.fabric.model import Port, Reading
    from ibmad.fabric.targets import TargetLike
    from ibmad.formats.files import FilePath
    from ibmad.procedures.attributes import Answer
    from ibmad.procedures.port_state import Action, PortChange
    from ibmad.procedures.sa import Table
    from ibmad.wire.bm import BKeyInfo
    from ibmad.wire.mad import Attribute, MgmtClass
    from ibmad.wire.registers import Register
    from ibmad.wire.sa import SaRecord
    from ibmad.wire.smp import PortInfo
    from ibmad.wire.vpd_regions import Region

A = TypeVar("A", bound="Attribute")
G = TypeVar("G", bound="Region")
R = TypeVar("R", bound="Register")
S = TypeVar("S", bound="SaRecord")
T = TypeVar("T")
Confirm = Callable[[T], bool] | None
"""Is shown a change before it is made, and may say no."""


class Connection(SubnetCalls):
    """One local port, for one thread at a time.

    A call about one port raises MadError if it gets no result. A call about many returns its failures.
    """

    # Chosen ports

    def read_ports(self, targets: Iterable[Wanted], *, counters: bool = False) -> Reading:
        """PortInfo of each target or (target, port number), all asked at once.

        A switch alone gives all its ports; with `counters`, those that are linked or have counted errors.
        """
        return read_ports(self, targets, counters=counters)

    def port_info(self, target: TargetLike, port: int | None = None) -> PortInfo:
        """One port's state, rate and settings."""
        return port_info(self, target, port)

    def port_counters(self, target: TargetLike, port: int | None = None) -> Counters:
        """One port's traffic and error counters."""
        return port_counters(self, target, port)

    def reset_counters(
        self, ports: Iterable[Port], names: Iterable[str] = ("all",), *, confirm: Confirm[list[Port]] = None
    ) -> Reading:
        """Clear counters by name, or `errors`, `traffic` or `all`, on those ports that were just read with them."""
        return reset_counters(self, ports, names, confirm)

    def change_port(
        self, target: TargetLike, port: int, action: Action, *, force: bool = False, confirm: Confirm[PortChange] = None
    ) -> PortChange:
        """Enable, disable or reset a port, and verify it.

        It takes `force` to cut the way to the port, or to disable one that this host, the master SM or a switch needs.
        """
        return change_port(self, target, port, action, force=force, confirm=confirm)

    # Any attribute, register or SA record

    def get(self, kind: type[A], target: TargetLike, selector: int | None = None) -> A:
        """One attribute. `selector` is its modifier, or for a counter attribute the port."""
        from ibmad.connection.protocol import get

        return get(self, kind, target, selector)

    def read_attribute(
        self, mgmt_class: MgmtClass, kind: type[Attribute] | str, target: TargetLike, selector: int | None = None
    ) -> Answer:
        """Like `get`, but by name too, and with the fields that the agent does not support."""
        from ibmad.connection.protocol import read_attribute

        return read_attribute(self, mgmt_class, kind, target, selector)

    def read_register(self, target: TargetLike, register: R) -> R:
        """A Mellanox register with these index fields, such as `MTMP(sensor_index=0)`. There is no way to write."""
        from ibmad.connection.protocol import read_register

        return read_register(self, target, register)

    @overload
    def sa(self, kind: type[S], /, **filters: object) -> Table[S]: ...
    @overload
    def sa(self, kind: str, /, **filters: object) -> Table[Any]: ...
    def sa(self, kind: type[SaRecord] | str, /, **filters: object) -> Table[Any]:
        """The SA's records that have these values: `ib.sa(NodeRecord, lid=12).records`."""
        from ibmad.connection.protocol import ask_sa

        return ask_sa(self, kind, filters)

    # The baseboard

    def read_vpd(
        self, target: TargetLike, device: int, offset: int, length: int, **options: Unpack[AgentOptions]
    ) -> Vpd:
        """The result is `bytes`, with the `dialect` that the agent spoke."""
        from ibmad.connection.baseboard import read_vpd

        return read_vpd(self, target, device, offset, length, **options)

    def write_vpd(
        self, target: TargetLike, device: int, offset: int, data: bytes | FilePath, **options: Unpack[WriteOptions]
    ) -> VpdChange:
        """Back up, write and read back; or raise WriteError. A backup's path, as `data`, fits only its own place."""
        from ibmad.connection.baseboard import write_vpd

        return write_vpd(self, target, device, offset, data, **options)

    def restore_vpd(self, target: TargetLike, file: FilePath, **options: Unpack[WriteOptions]) -> VpdChange:
        """Write a backup to the device and offset in its name, provided that it was taken from this node."""
        from ibmad.connection.baseboard import restore_vpd

        return restore_vpd(self, target, file, **options)

    def read_region(self, target: TargetLike, kind: type[G], *, dialect: str | None = None) -> G:
        """One of IBIS's fixed regions: see ibmad.wire.vpd_regions."""
        from ibmad.connection.baseboard import read_region

        return read_region(self, target, kind, dialect)

    def module_status(self, target: TargetLike) -> bytes:
        """The raw reply to GetModuleStatus."""
        from ibmad.connection.baseboard import module_status

        return module_status(self, target)

    def set_b_key(self, target: TargetLike, wanted: BKeyInfo, *, confirm: Confirm[Port] = None) -> BKeyInfo | None:
        """Send it with the connection's B_Key, and read it back with the new one. None: `confirm` said no."""
        from ibmad.connection.baseboard import set_b_key

        return set_b_key(self, target, wanted, confirm)
