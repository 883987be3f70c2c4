"""The steps that discovery and single queries share, and their record of what went wrong."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import partial

from ibmad.engine.policy import Keys
from ibmad.engine.request import Request, getter
from ibmad.engine.tasks import Procedure
from ibmad.errors import MadError, MalformedError, NotSentError, RefusedError
from ibmad.fabric.facets import Part, Subject
from ibmad.fabric.model import Fabric, Failure, Node, Port
from ibmad.procedures.sa.client import SaClient, ServiceLevels, sa_address
from ibmad.transport import Address, LocalPort
from ibmad.wire.mad import MAX_HOPS, PERMISSIVE_LID
from ibmad.wire.mellanox import may_be_mellanox
from ibmad.wire.rates import QDR, Rate
from ibmad.wire.smp import MlnxExtPortInfo, NodeDescription, NodeInfo, PortInfo

HOPS = [bytes([number]) for number in range(256)]

_GET_NODE_INFO = getter(NodeInfo)
_GET_DESCRIPTION = getter(NodeDescription)
_GET_PORT_INFO = getter(PortInfo)
_GET_VENDOR_INFO = getter(MlnxExtPortInfo, optional=True)


class Survey:
    """The context of one query."""

    def __init__(self, local: LocalPort, names: Mapping[int, str], keys: Keys, *, ask_fdr10: bool = True) -> None:
        self.local, self.names, self.ask_fdr10 = local, names, ask_fdr10
        self.keys, self.hints = keys, keys.hints
        self.gaps: Sequence[Failure] = ()
        """What no discovery can see: what is missing from the file that a simulated fabric was built from."""
        self.from_sa = False
        """The local port cannot send SMPs, and the nodes are the SA's."""
        self.sa = SaClient(partial(sa_address, local))
        self.service_levels = ServiceLevels(local, self.sa)
        self.always_walks = False
        """The SA's word on names and links is not to be taken."""
        self.topology: Fabric | None = None
        """What a discovery found, if the query has needed one to find its targets."""
        self.has_walked = False
        """That discovery took nothing from the SA, as a change requires."""
        self._failures: dict[object, Failure] = {}
        self._subject: Subject = Part.TOPOLOGY

    def anew(self) -> Survey:
        """The same context, with no failures yet."""
        fresh = copy(self)
        fresh._failures = {}
        return fresh

    def about(self, subject: Subject) -> Survey:
        """The same context and record of failures. What fails through it leaves `subject` unknown."""
        view = copy(self)
        view._subject = subject
        return view

    @property
    def failures(self) -> list[Failure]:
        return list(self._failures.values())

    def add(self, *failures: Failure) -> None:
        self._failures.update((failure, failure) for failure in failures)

    def fail(self, error: MadError, *ports: Port, unknown: Subject | None = None) -> None:
        """Record an error. A node that fails alike on many ports has one failure."""
        unknown = unknown or self._subject
        key = (ports[0].node if ports else None, error.attribute, error.kind, unknown)
        if earlier := self._failures.get(key):
            self._failures[key] = earlier._replace(ports=earlier.ports + ports)
        else:
            self._failures[key] = Failure.of(error, *ports, unknown=unknown)

    def address_beyond(self, near: Port) -> Address:
        """The directed route over a port's link, with the GUID that is expected there."""
        endpoint, neighbors = near.endpoint, self.hints.neighbors
        guid = neighbors.get((endpoint.guid, near.number), 0) if neighbors else 0
        return Address(PERMISSIVE_LID, endpoint.address.route + HOPS[near.number], guid)

    async def read_description(self, endpoint: Port) -> None:
        node: Node = endpoint.node
        node.alias = self.names.get(node.guid, "")
        try:
            node.description = (await Request(_GET_DESCRIPTION, endpoint.address)).node_string
        except MadError as error:
            self.fail(error, endpoint, unknown=Part.NAME)

    async def read_port_info(self, port: Port) -> None:
        try:
            port.learn(await Request(_GET_PORT_INFO, port.endpoint.address, port.number))
        except MadError as error:
            self.fail(error, port, unknown=Part.PORT_STATE)
            return
        if port.rate.speed is QDR:
            await self.read_fdr10(port)

    async def read_fdr10(self, port: Port) -> None:
        """Ask whether a port whose PortInfo shows QDR runs at FDR10."""
        if not (port.info and port.number and self.ask_fdr10 and _may_run_fdr10(port.node)):
            return
        try:
            vendor_info = await Request(_GET_VENDOR_INFO, port.endpoint.address, port.number)
            port.learn(port.info, vendor_info)
        except RefusedError:
            pass  # older than FDR10
        except MadError as error:
            port.rate = Rate(port.rate.width, None)
            self.fail(error, port, unknown=Part.SPEED)


Visit = Callable[[Survey, Port], Procedure[None]]
"""Run for each endpoint as soon as its LID and linked ports are known."""


async def cross(beyond: Address) -> NodeInfo:
    """Ask what is at the far end of a directed route's last link, and by which port it is entered."""
    check_hops(beyond.route)
    info = await Request(_GET_NODE_INFO, beyond)
    if not 0 < info.local_port_num <= info.num_ports:
        raise MalformedError(f"it claims to be entered by port {info.local_port_num}", attribute="NodeInfo")
    return info


def check_hops(route: bytes) -> None:
    if len(route) > MAX_HOPS + 1:
        raise NotSentError(f"a directed route ends after {MAX_HOPS} hops")


def place(endpoint: Port, info: NodeInfo, route: bytes) -> None:
    """Give an endpoint the GUID that answered at this route, and the route as its address."""
    endpoint.guid = guid = info.port_guid
    endpoint.address = Address(PERMISSIVE_LID, route, guid)


def _may_run_fdr10(node: Node) -> bool:
    return may_be_mellanox(node.vendor_id, node.device_id)
