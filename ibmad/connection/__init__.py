"""The calls of a connection. Each hands over to a function, and imports its module if few commands need that."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, overload

from ibmad.connection.base import Base
from ibmad.connection.ports import Wanted, change_port, port_counters, port_info, read_ports, reset_counters
from ibmad.fabric.counters import Counters
from ibmad.fabric.facets import COUNTERS, INVENTORY, ROUTES, Facet, usual
from ibmad.fabric.model import Fabric, Port, Reading
from ibmad.fabric.names.targets import Target, TargetLike
from ibmad.wire.mad import Attribute, MgmtClass
from ibmad.wire.smp import PortInfo

if TYPE_CHECKING:
    from ibmad.audit import AuditOptions, Report
    from ibmad.audit.cables import CableReport
    from ibmad.audit.declaration import Check
    from ibmad.audit.quarantine import Isolation
    from ibmad.baseboard.vpd import Vpd, VpdChange
    from ibmad.connection.baseboard import AgentOptions, WriteOptions
    from ibmad.connection.ping import Pings
    from ibmad.connection.quarantine import Quarantine, Release
    from ibmad.fabric.job import HostList, JobPart
    from ibmad.fabric.managers import Managers
    from ibmad.fabric.multicast_groups import MulticastGroups
    from ibmad.fabric.partitions import Partitions
    from ibmad.fabric.routing.tables import RouteTable, Trace
    from ibmad.fabric.views import Neighborhood
    from ibmad.formats.files import FilePath
    from ibmad.hardware.beacon import Beacon
    from ibmad.history.file import History
    from ibmad.procedures.attributes import Answer
    from ibmad.procedures.changes.ports import Action, ModeChange, PortChange
    from ibmad.procedures.sa.query import SaTable
    from ibmad.procedures.scope import Scope
    from ibmad.wire.bm import BKeyInfo
    from ibmad.wire.link_modes import Choice
    from ibmad.wire.registers import Register
    from ibmad.wire.sa import SaRecord
    from ibmad.wire.vpd_regions import Region

A = TypeVar("A", bound="Attribute")
G = TypeVar("G", bound="Region")
R = TypeVar("R", bound="Register")
S = TypeVar("S", bound="SaRecord")
T = TypeVar("T")
Confirm = Callable[[T], bool] | None
"""Is shown a change before it is made, and may say no."""


class Connection(Base):
    """One local port, for one thread at a time.

    A call about one port raises MadError if it gets no result. A call about many returns its failures.

    A `target` is a LID, a GUID, a `Node`, a `Port`, a `Target`, or any text that the commands take. A `port` is a
    number or a label. A call with one result, or a change, raises NotFoundError for a host with several adapters.

    A change asks only if it is given `confirm`: a function that is shown the change, and returns whether to make it.
    """

    # Chosen ports

    def read_ports(self, targets: Iterable[Wanted], *, counters: bool = False) -> Reading:
        """PortInfo of each target or (target, port number or label), all asked at once.

        A switch alone gives all its ports; with `counters`, those that are linked or have counted errors.
        """
        return read_ports(self, targets, counters=counters)

    def port_info(self, target: TargetLike, port: int | str | None = None) -> PortInfo:
        """One port's state, rate and settings."""
        return port_info(self, target, port)

    def port_counters(self, target: TargetLike, port: int | str | None = None) -> Counters:
        """One port's traffic and error counters."""
        return port_counters(self, target, port)

    def reset_counters(
        self, ports: Iterable[Port], names: Iterable[str] = ("all",), *, confirm: Confirm[list[Port]] = None
    ) -> Reading:
        """Clear counters by name, or `errors`, `traffic` or `all`, on those ports that were just read with them."""
        return reset_counters(self, ports, names, confirm)

    def change_port(
        self,
        target: TargetLike,
        port: int | str,
        action: Action,
        *,
        force: bool = False,
        confirm: Confirm[PortChange] = None,
        history: History | None = None,
        reason: str | None = None,
    ) -> PortChange:
        """Enable, disable or reset a port, and verify it.

        It takes `force` to cut the way to the port, or to disable one that this host, the master SM or a switch needs.
        A `history` keeps who did it and when, with the `reason`.
        """
        return change_port(self, target, port, action, force=force, confirm=confirm, history=history, reason=reason)

    def quarantine(
        self, history: History, *, options: AuditOptions | None = None, confirm: Confirm[Quarantine] = None
    ) -> Quarantine:
        """Add a reading to the history, and take out the faulty links between switches that the fabric can spare.

        With a `confirm` that says no, it only proposes. `options` gives the flapping rule and the limits on errors.
        """
        from ibmad.connection.quarantine import quarantine

        return quarantine(self, history, options, confirm)

    def release(
        self,
        history: History,
        target: TargetLike,
        port: int | str,
        *,
        verify: float | None = None,
        options: AuditOptions | None = None,
        confirm: Confirm[Isolation] = None,
    ) -> Release:
        """Enable a link that is out, and take it out again at its first fault in `verify` seconds, or five minutes.

        Traffic may cross it meanwhile.
        """
        from ibmad.connection.quarantine import release

        return release(self, history, target, port, verify, options, confirm)

    def set_port(
        self,
        target: TargetLike,
        port: int | str,
        *,
        widths: Choice | None = None,
        speeds: Choice | None = None,
        force: bool = False,
        confirm: Confirm[ModeChange] = None,
        history: History | None = None,
        reason: str | None = None,
    ) -> ModeChange:
        """Enable these widths and speeds, such as "1x,4x", ["EDR"] or "all". They count from the next training."""
        from ibmad.connection.protocol import set_port

        return set_port(
            self, target, port, widths, speeds, force=force, confirm=confirm, history=history, reason=reason
        )

    def locate(
        self, target: TargetLike, port: int | str | None = None, *, seconds: int = 300, confirm: Confirm[Beacon] = None
    ) -> Beacon:
        """Blink a switch's light, or a port's, for so many seconds. 0 ends it."""
        from ibmad.connection.beacon import locate

        return locate(self, target, port, seconds, confirm)

    def ping(
        self,
        target: TargetLike,
        *,
        count: int = 4,
        interval: float = 1.0,
        smp: bool = False,
        progress: Callable[[Pings], None] | None = None,
    ) -> Pings:
        """Time the answers of the target's nodes. Each probe is sent once, and `progress` is told of each round."""
        from ibmad.connection.ping import ping

        return ping(self, target, count, interval, smp=smp, progress=progress)

    # The whole fabric

    def discover(self, *, counters: bool = False) -> Fabric:
        """Every node and link; with `counters`, every linked port's counters too.

        The links come from the SA where the switches confirm them, so a switch's port may have a state and a rate but
        no `info`. `sweep` reads every port's.
        """
        from ibmad.connection.sweeping import topology

        return topology(self, counters=counters)

    def sweep(
        self,
        *facets: Facet[Any],
        scope: Scope | TargetLike | None = None,
        counters: bool = True,
        traffic: bool = True,
        cables: bool = False,
    ) -> Fabric:
        """These facets; with none, all that an audit needs. `facets.every()` gives those of `--full`.

        A `scope` is some targets, nodes, ports or links. `cables` adds the modules to an inventory.
        """
        from ibmad.connection.sweeping import sweep

        wanted = [facet for facet in facets or usual() if counters or facet is not COUNTERS]
        return sweep(self, wanted, scope, traffic=traffic, cables=cables)

    def neighborhood(self, target: int | str | Target) -> Neighborhood:
        """A target's nodes with the far ends of their links, without a discovery where the routes lead to them."""
        from ibmad.connection.sweeping import stamped
        from ibmad.procedures.locating.cables import find_neighborhood

        found = self.run(lambda survey: find_neighborhood(survey, target))
        stamped(self, found.fabric)
        return found

    def sweep_job(self, hosts: HostList, *facets: Facet[Any]) -> JobPart:
        """These hosts and the links that their traffic crosses, with the ports' states and these facets."""
        from ibmad.connection.job import sweep_job

        return sweep_job(self, hosts, facets)

    def sweep_like(self, old: Fabric) -> Fabric:
        """A sweep to compare with `old`: with routes, inventory and cables if that holds them."""
        from ibmad.connection.sweeping import sweep_like

        return sweep_like(self, old)

    def inventory(self, target: TargetLike | None = None, *, cables: bool = False) -> Fabric:
        """The whole fabric, or the nodes of one target, with `hardware` filled in on each node."""
        from ibmad.connection.sweeping import inventory

        return inventory(self, target, cables=cables)

    def add_inventory(self, fabric: Fabric, *, cables: bool = False) -> None:
        """Read the hardware of a fabric from `sweep`."""
        from ibmad.connection.sweeping import add

        add(self, fabric, INVENTORY, cables=cables)

    def add_routes(self, fabric: Fabric) -> None:
        """Read the forwarding tables of a fabric from `sweep`."""
        from ibmad.connection.sweeping import add

        add(self, fabric, ROUTES)

    def audit(
        self,
        options: AuditOptions | None = None,
        *,
        interval: float | None = None,
        routes: bool = False,
        inventory: bool = False,
        facets: Iterable[Facet[Any]] = (),
        checks: Iterable[Check] = (),
        hosts: HostList | None = None,
        history: History | FilePath | None = None,
        is_mail: bool = False,
    ) -> Report:
        """Sweep and check. `facets` are optional ones to read; with `interval`, counters are read twice.

        `hosts` keeps it to those, and to the links that their traffic crosses. A `history` is consulted, and an
        audit of the whole fabric adds to it. `checks` are your own, to run beside ibmad's. On a real fabric it uses
        the site's thresholds, unless the options have others. With `is_mail`, as for `audit --new`, news is what has
        changed since the last audit that had it too.
        """
        from ibmad.connection.auditing import audit

        return audit(
            self,
            options,
            interval=interval,
            routes=routes,
            inventory=inventory,
            asked=facets,
            own=checks,
            hosts=hosts,
            history=history,
            is_mail=is_mail,
        )

    def cables(
        self,
        target: TargetLike | None = None,
        port: int | str | None = None,
        *,
        hosts: HostList | None = None,
        interval: float | None = None,
        verify: float | None = None,
        options: AuditOptions | None = None,
        progress: Callable[[CableReport], None] | None = None,
        history: History | None = None,
    ) -> CableReport:
        """Both ends of a target's cables, each with a verdict. Without a target, all or those of `hosts`, worst first.

        `interval` gives present rates. `verify` judges only the seconds to come. `progress` is told of each read.
        A `history` tells which links are out on purpose, and gains a reading of all cables.
        """
        from ibmad.connection.cables import read_cables

        return read_cables(
            self,
            target,
            port,
            hosts=hosts,
            interval=interval,
            verify=verify,
            options=options,
            progress=progress,
            history=history,
        )

    def partitions(self, target: TargetLike | None = None) -> Partitions:
        """Each partition's full and limited members; with a target, only its ports."""
        from ibmad.connection.sweeping import read_partitions

        return read_partitions(self, target)

    def managers(self, *, interval: float | None = None) -> Managers:
        """Every subnet manager. With `interval` each is read again after so long, to see its activity count move."""
        from ibmad.connection.sweeping import read_managers

        return read_managers(self, interval)

    def trace(self, source: TargetLike, destination: TargetLike, *, interval: float | None = None) -> Trace:
        """The links that the forwarding tables send a packet over, as far as it gets, and the P_Keys that it can bear.

        With `interval`, counters are read twice, which gives `rates`.
        """
        from ibmad.procedures.routing.trace import trace

        return self.run(lambda survey: trace(survey, source, destination, interval))

    def routes(self, switch: TargetLike) -> RouteTable:
        """A switch's unicast forwarding table, with the port that each LID stands for."""
        from ibmad.procedures.routing.trace import route_table

        return self.run(lambda survey: route_table(survey, switch))

    def multicast(self) -> MulticastGroups:
        """The groups of the local port's partitions; with the SA's key, their members too."""
        from ibmad.procedures.multicast import list_groups

        return self.run(list_groups)

    # Any attribute, register or SA record

    def get(self, kind: type[A], target: TargetLike, selector: int | str | None = None) -> A:
        """One attribute. `selector` is its modifier, or for a counter attribute the port."""
        from ibmad.connection.protocol import get

        return get(self, kind, target, selector)

    def read_attribute(
        self, mgmt_class: MgmtClass, kind: type[Attribute] | str, target: TargetLike, selector: int | str | None = None
    ) -> Answer:
        """Like `get`, but by name too, and with the fields that the agent does not support."""
        from ibmad.connection.protocol import read_attribute

        return read_attribute(self, mgmt_class, kind, target, selector)

    def read_register(self, target: TargetLike, register: R) -> R:
        """A Mellanox register with these index fields, such as `MTMP(sensor_index=0)`. It cannot write."""
        from ibmad.connection.protocol import read_register

        return read_register(self, target, register)

    @overload
    def sa(self, kind: type[S], /, **filters: object) -> SaTable[S]: ...
    @overload
    def sa(self, kind: str, /, **filters: object) -> SaTable[Any]: ...
    def sa(self, kind: type[SaRecord] | str, /, **filters: object) -> SaTable[Any]:
        """The SA's records that have these values: `ib.sa(NodeRecord, lid=12).records`."""
        from ibmad.connection.protocol import ask_sa

        return ask_sa(self, kind, filters)

    # The baseboard

    def read_vpd(
        self, target: TargetLike, device: int, offset: int, length: int, **options: Unpack[AgentOptions]
    ) -> Vpd:
        """Read vital product data. The result is `bytes`. The options are `dialect` and `b_key`."""
        from ibmad.connection.baseboard import read_vpd

        return read_vpd(self, target, device, offset, length, **options)

    def write_vpd(
        self, target: TargetLike, device: int, offset: int, data: bytes | FilePath, **options: Unpack[WriteOptions]
    ) -> VpdChange:
        """Back up, write and read back; or raise WriteError. A backup's path, as `data`, fits only its own place.

        The options are `backup` (a folder or a new file), `confirm`, `dialect` and `b_key`.
        """
        from ibmad.connection.baseboard import write_vpd

        return write_vpd(self, target, device, offset, data, **options)

    def restore_vpd(self, target: TargetLike, file: FilePath, **options: Unpack[WriteOptions]) -> VpdChange:
        """Write a backup to the device and offset that it came from, provided that it was taken from this node.

        The options are those of `write_vpd`.
        """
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
        """Set BKeyInfo with the connection's B_Key, and read it back with the new one. None: `confirm` said no."""
        from ibmad.connection.baseboard import set_b_key

        return set_b_key(self, target, wanted, confirm)
