"""The public face of the library. Modules that few calls need are imported by those calls."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, NoReturn, Self, TypeVar

from ibmad.engine.policy import Keys, Limits
from ibmad.engine.runner import Engine
from ibmad.engine.stats import Stats
from ibmad.engine.tasks import Procedure
from ibmad.errors import IbmadError, InputError, MadError, NotFoundError
from ibmad.fabric import perf
from ibmad.fabric.counters import Counters
from ibmad.fabric.locate import locate_one, select_ports
from ibmad.fabric.model import Fabric, Failure, Port, Reading, Source
from ibmad.fabric.survey import Survey
from ibmad.fabric.targets import Target, TargetLike, check_port_number
from ibmad.transport import Address, LocalPort, Transport
from ibmad.wire.mad import MgmtClass
from ibmad.wire.smp import PortInfo

if TYPE_CHECKING:
    from ibmad.audit import AuditOptions, Report
    from ibmad.baseboard.change import VpdChange
    from ibmad.baseboard.vpd import Vpd
    from ibmad.formats.files import FilePath

T = TypeVar("T")
Wanted = TargetLike | tuple[TargetLike, int | None]


def connect(
    ca: str | None = None,
    port: int | None = None,
    *,
    demo: bool = False,
    sim: FilePath | None = None,
    limits: Limits | None = None,
    p_key: int = 0,
    m_key: int | None = None,
    b_key: int | None = None,
    node_name_map: FilePath | None = None,
) -> Connection:
    """Open the best local port, or the one that `ca` and `port` name.

    `demo` and `sim` give a simulated fabric instead: the built-in one, or one built from a file.
    """
    if demo and sim is not None:
        raise InputError("choose the demo cluster or a file to simulate, not both")
    keys = Keys()
    for mgmt_class, key in ((MgmtClass.SUBN, m_key), (MgmtClass.BM, b_key)):
        if key is not None:
            keys.set(mgmt_class, key)
    limits, names = (limits or Limits()).checked(), {}
    if node_name_map is not None:
        from ibmad.formats.name_map import read_name_map

        names = read_name_map(node_name_map)
    if demo or sim is not None:
        from ibmad.sim.transport import SimTransport
        from ibmad.simulation import load_network

        return Connection(SimTransport(load_network(sim)), limits, keys, names, source="simulated")
    from ibmad.umad.transport import UmadTransport

    return Connection(UmadTransport(ca, port, p_key=p_key), limits, keys, names)


class Connection:
    """One local port, for one thread at a time.

    A call about one port raises MadError if it gets no result. A call about many returns its failures.
    """

    def __init__(
        self,
        transport: Transport,
        limits: Limits | None = None,
        keys: Keys | None = None,
        names: Mapping[int, str] | None = None,
        *,
        source: Source = "fabric",
    ) -> None:
        self.engine, self.names, self.source = Engine(transport, limits, keys), names or {}, source
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed = True
        self.engine.transport.close()

    @property
    def local_port(self) -> LocalPort:
        return self.engine.transport.local_port

    @property
    def stats(self) -> Stats:
        return self.engine.stats

    def run(self, procedure: Callable[[Survey], Procedure[T]]) -> T:
        """Run a procedure of your own, which awaits requests (see ibmad.engine.request)."""
        if self._closed:
            raise InputError("the connection is closed")
        return self.engine.run(procedure(Survey(self.local_port, self.names, self.engine.keys.neighbors)))

    def find(self, target: TargetLike) -> Port:
        """The target's port that has a LID: port 0 of a switch."""
        return self.run(lambda survey: locate_one(survey, target))

    # Ports

    def read_ports(self, targets: Iterable[Wanted], *, counters: bool = False) -> Reading:
        """PortInfo of each target or (target, port number), all asked at once.

        A switch without a number gives all its ports; with `counters`, its linked ports and their counters.
        """
        wanted = [_with_number(item) for item in targets]

        async def read(survey: Survey) -> Reading:
            ports = await select_ports(survey, wanted, linked_only=counters)
            if counters:
                await perf.read_each(survey, ports)
            return Reading(ports, survey.failures)

        return self.run(read)

    def port_info(self, target: TargetLike, port: int | None = None) -> PortInfo:
        found, failures = self._one_port(target, port, counters=False)
        return found.info or _raise(failures)

    def port_counters(self, target: TargetLike, port: int | None = None) -> Counters:
        found, failures = self._one_port(target, port, counters=True)
        return found.counters or _raise(failures)

    def _one_port(self, target: TargetLike, number: int | None, *, counters: bool) -> tuple[Port, list[Failure]]:
        ports, failures = self.read_ports([(target, number)], counters=counters)
        if not ports:
            _raise(failures)
        node = ports[0].node
        if number is None and not isinstance(target, Port) and (len(ports) > 1 or node.is_switch):
            raise InputError(f"{node} has several ports: give a port number, or call read_ports")
        return ports[0], failures

    # The whole fabric

    def discover(self, *, counters: bool = False) -> Fabric:
        """Every node and link; with `counters`, every linked port's counters too."""
        from ibmad.fabric import discovery, sweep

        if counters:
            return self._whole(sweep.with_counters)
        return self._whole(lambda survey: discovery.discover(survey, discovery.Depth(switch_info=True)))

    def sweep(self, *, traffic: bool = True) -> Fabric:
        """All that an audit needs: both ends of every link, and the counters."""
        from ibmad.fabric import sweep

        return self._whole(lambda survey: sweep.in_full(survey, traffic=traffic))

    def _whole(self, procedure: Callable[[Survey], Procedure[Fabric]]) -> Fabric:
        fabric = self.run(procedure)
        fabric.source = self.source
        return fabric

    def audit(self, options: AuditOptions | None = None) -> Report:
        from ibmad.audit import run_checks

        return run_checks(self.sweep(traffic=False), options)

    # Baseboard

    def _general_address(self, target: TargetLike) -> Address:
        """A LID is used as it is, so that no SMP is needed."""
        parsed = Target.parse(target) if isinstance(target, int | str) else target
        if isinstance(parsed, Target) and parsed.form == "lid":
            return Address(parsed.number)
        return self._addressed(parsed)[1]

    def _addressed(self, target: TargetLike) -> tuple[Port, Address]:
        async def find(survey: Survey) -> tuple[Port, Address]:
            endpoint = await locate_one(survey, target)
            return endpoint, perf.routed_address(survey, endpoint)

        return self.run(find)

    def read_vpd(
        self,
        target: TargetLike,
        device: int,
        offset: int,
        length: int,
        *,
        dialect: str | None = None,
        b_key: int | None = None,
    ) -> Vpd:
        """The result is `bytes`, with the `dialect` that the agent spoke."""
        from ibmad.baseboard.vpd import Baseboard, check_range

        check_range(device, offset, length)
        board = Baseboard(self._general_address(target), dialect)
        with self.engine.keys.using(MgmtClass.BM, b_key):
            return self.run(lambda _: board.read(device, offset, length))

    def write_vpd(
        self,
        target: TargetLike,
        device: int,
        offset: int,
        data: bytes,
        *,
        backup: FilePath | None = None,
        confirm: Callable[[VpdChange], bool] | None = None,
        dialect: str | None = None,
        b_key: int | None = None,
    ) -> VpdChange:
        """Read the old bytes, ask `confirm`, save them durably, write, and read back.

        `backup` is a new file or a folder; the working folder by default. Raises WriteError, which says what
        was written and where the backup is.
        """
        from ibmad.baseboard.change import VpdChange
        from ibmad.baseboard.vpd import Baseboard, WriteError, check_range
        from ibmad.formats.backup import save_backup

        check_range(device, offset, len(data))
        endpoint, address = self._addressed(target)
        board = Baseboard(address, dialect)
        with self.engine.keys.using(MgmtClass.BM, b_key):
            old = self.run(lambda _: board.read(device, offset, len(data)))
            change = VpdChange(endpoint, device, offset, bytes(old), bytes(data), old.dialect)
            if (confirm and not confirm(change)) or old == data:
                return change
            # A person may take long to say yes: be sure that it is still that node, with those bytes.
            if self.find(address.lid).node.guid != endpoint.node.guid:
                raise NotFoundError("another node has this LID; nothing was written", target=str(address))
            if self.run(lambda _: board.read(device, offset, len(data))) != old:
                raise WriteError("the bytes have changed since they were shown", range(0), range(0))
            path = str(save_backup(old, endpoint.node.guid, device, offset, backup))
            try:
                self.run(lambda _: board.write(device, offset, change.new))
            except WriteError as error:
                error.backup = path
                raise
            except (KeyboardInterrupt, IbmadError) as error:
                cut = WriteError(str(error) or "interrupted", *board.progress)
                cut.backup = path
                raise cut from error
        return change._replace(backup=path)


def _with_number(item: Wanted) -> tuple[TargetLike, int | None]:
    if isinstance(item, tuple) and not isinstance(item, Target):
        return item[0], None if item[1] is None else check_port_number(item[1])
    return item, None


def _raise(failures: list[Failure]) -> NoReturn:
    raise ((failures[-1].error or MadError(failures[-1].message)) if failures else NotFoundError("it has no link"))
