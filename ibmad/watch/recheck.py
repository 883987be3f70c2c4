"""One sweep of a known topology's counters, and what it shows to have changed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress

from ibmad.engine.request import Request, getter
from ibmad.engine.tasks import Group, gather, together
from ibmad.errors import FailureKind, MadError, NotFoundError
from ibmad.fabric import facets
from ibmad.fabric.elements import KEY_VIOLATIONS
from ibmad.fabric.facets import Part, Subject
from ibmad.fabric.model import Basis, Fabric, Failure, Port
from ibmad.procedures.counters import perf
from ibmad.procedures.counters.optional import read_error_details
from ibmad.procedures.discovery.mending import moved
from ibmad.procedures.managers import renew_state_change
from ibmad.procedures.sa.query import ask_table
from ibmad.procedures.sa.view import node_records_at
from ibmad.procedures.survey import Survey
from ibmad.wire.mad import is_unicast
from ibmad.wire.perf_details import PortRcvErrorDetails
from ibmad.wire.rates import FDR10
from ibmad.wire.sa import LinkRecord
from ibmad.wire.smp import PortInfo, link_status
from ibmad.wire.smp_tables import SMInfo

_GET_PORT_INFO = getter(PortInfo)
_GET_SM_INFO = getter(SMInfo, optional=True)
_IDENTITY = PortInfo.mask_of("lid", "lmc", "master_sm_lid", "capability_mask", "port_state")
_VIOLATIONS = PortInfo.mask_of(*KEY_VIOLATIONS.values())


def _take_violations(endpoint: Port, known: PortInfo, fresh: PortInfo) -> None:
    """Renew the key violations, which are counters though PortInfo holds them. The rest stays as it was read."""
    if (known.bits ^ fresh.bits) & _VIOLATIONS:
        info = PortInfo.from_bits(known.bits & ~_VIOLATIONS | fresh.bits & _VIOLATIONS)
        endpoint.info = info.beside(endpoint.vendor_info) if endpoint.vendor_info else info


class Recheck:
    """Reads each endpoint's counters, and then its LID, since a counter's reply does not say whose it is."""

    def __init__(self, survey: Survey, fabric: Fabric, *, error_details: bool = False) -> None:
        self.survey, self.fabric = survey, fabric
        self._wants_details, self._by_sa = error_details, fabric.basis is Basis.SA
        self.error_details: dict[Port, PortRcvErrorDetails] = {}
        self.doubted: set[Port] = set()
        """The ports that are not as the topology has them."""
        self.seconds: dict[Port, float] = {}
        """How long each endpoint took."""
        self._swept: set[Port] = set()
        self._suspects: set[Port] = set()
        """Without SMPs, the endpoints whose counters are missing, have fallen, or would blame them for errors."""

    async def run(self, probed: Collection[Port], *, may_skip: bool) -> None:
        """Read all counters, and the states of the `probed` ports.

        With `may_skip`, what lies behind a silent switch is left for `resume`, rather than asked by a broken route.
        """
        endpoints = list(self.fabric.endpoints())
        if self._by_sa:
            await gather(map(self._read_counters, endpoints))
            await self._ask_sa(probed)
        elif may_skip:
            await self._from_the_origin(endpoints, probed)
        else:
            await gather([*map(self._read, endpoints), *map(self._probe, probed)])
        await self._settle_planes(endpoints)

    async def resume(self, earlier: Recheck, kept: dict[Port, Port]) -> None:
        """Take over what an `earlier` sweep has read of the ports that a mend has kept, and read the rest."""
        done = {kept[endpoint] for endpoint in earlier._swept if endpoint in kept}
        copies = set(kept.values())
        done -= {port.endpoint for node in self.fabric.nodes for port in node.ports.values() if port not in copies}
        settled = {old: port for old, port in kept.items() if port.endpoint in done}
        self.survey.add(*moved(earlier.survey.failures, settled))
        self.seconds = {settled[port]: each for port, each in earlier.seconds.items() if port in settled}
        self.error_details = {settled[port]: each for port, each in earlier.error_details.items() if port in settled}
        rest = [endpoint for endpoint in self.fabric.endpoints() if endpoint not in done]
        await together(map(self._read, rest))
        await self._settle_planes(rest)

    async def _settle_planes(self, endpoints: list[Port]) -> None:
        if self.fabric.has_planes:
            await perf.settle_planes(self.survey, endpoints)

    async def _from_the_origin(self, endpoints: list[Port], probed: Iterable[Port]) -> None:
        """Read each switch only once its first probe is answered, and only then what is reached through it."""
        probes: dict[Port, list[Port]] = defaultdict(list)
        for port in probed:
            probes[port.endpoint].append(port)
        switches = {endpoint.address.route: endpoint for endpoint in endpoints if endpoint.node.is_switch}
        behind: dict[Port | None, list[Port]] = defaultdict(list)
        for endpoint in endpoints:
            behind[switches.get(endpoint.address.route[:-1])].append(endpoint)
        tasks = Group()

        async def read_behind(parent: Port | None) -> None:
            for endpoint in behind[parent]:
                await tasks.start(read_switch(endpoint, parent) if endpoint.node.is_switch else self._read(endpoint))

        async def read_switch(endpoint: Port, parent: Port | None) -> None:
            ports = probes[endpoint]
            if ports and not await self._probe(ports[0]):
                await self._doubt_way_to(endpoint, parent)
                return
            await read_behind(endpoint)
            await self._read(endpoint)
            for port in ports[1:]:
                await self._probe(port)

        await read_behind(None)
        await tasks.join()

    async def _doubt_way_to(self, silent: Port, parent: Port | None) -> None:
        """Doubt the last link of a silent switch's route if that has changed, and else the switch."""
        way_in = parent.node.ports.get(silent.address.route[-1]) if parent else None
        if way_in:
            await self._probe(way_in)
        if way_in not in self.doubted:
            self.doubted.add(silent)

    async def _read_counters(self, endpoint: Port) -> list[Port]:
        """Read an endpoint's counters, and return the ports that were asked for."""
        ports = perf.counted_ports(endpoint)
        before = [port.counters for port in ports]
        await perf.read_endpoint(self.survey, endpoint)
        if self._wants_details:
            self.error_details |= await read_error_details(self.survey, endpoint)
        for port, then in zip(ports, before, strict=True):
            now = port.counters
            if then and now and now.link_downed_counter != then.link_downed_counter:
                self.doubted.add(port)  # it may have come back at another rate, or to another node
            if self._by_sa and then and (not now or now.fell_since(then) or now.new_errors(then)):
                self._suspects.add(endpoint)
        return ports

    async def _read(self, endpoint: Port) -> None:
        self._swept.add(endpoint)
        ports = await self._read_counters(endpoint)
        if endpoint.info is None or not endpoint.address.route:
            return
        try:
            info = await (request := Request(_GET_PORT_INFO, endpoint.address, endpoint.number))
        except MadError as error:
            self._disown(Failure.of(error, endpoint, unknown=Part.PORT_STATE), endpoint)
            return
        if ports and (first := ports[0].counters):
            self.seconds[endpoint] = request.sent_at - first.time
        if (info.bits ^ endpoint.info.bits) & _IDENTITY:
            self._changed(endpoint, "PortInfo", "its LID or state changed in the sweep", Part.PORT_STATE)
        else:
            _take_violations(endpoint, endpoint.info, info)
            if endpoint.sm_info:
                await self._manager(endpoint, endpoint.sm_info)
        if facets.MANAGERS in self.fabric.read:
            await renew_state_change(endpoint)

    def _changed(self, endpoint: Port, attribute: str, reason: str, unknown: Subject) -> None:
        self._disown(Failure(FailureKind.CHANGED, attribute, "", reason, (endpoint,), unknown=unknown), endpoint)

    def _disown(self, failure: Failure, endpoint: Port) -> None:
        self.doubted.add(endpoint)
        self.survey.add(failure)
        for port in perf.counted_ports(endpoint):
            port.counters = None

    async def _manager(self, endpoint: Port, known: SMInfo) -> None:
        with suppress(MadError):
            endpoint.sm_info = info = (await Request(_GET_SM_INFO, endpoint.address)).replace(sm_key=0)
            if info.sm_state == known.sm_state:
                return
        self.doubted.add(endpoint)

    async def _probe(self, port: Port) -> bool:
        """Look at a switch port's state and rate. False: it did not answer."""
        try:
            info = await Request(_GET_PORT_INFO, port.endpoint.address, port.number)
        except MadError as error:
            self.survey.fail(error, port, unknown=Part.PORT_STATE)
            return False
        status = link_status(info, port.endpoint.info, port.vendor_info)
        # A port that discovery did not read has its peer's rate, and so perhaps an FDR10 that its PortInfo cannot show.
        knows_speed = port.rate.speed and (port.status or port.rate.speed is not FDR10)
        same_rate = status.rate == port.rate if knows_speed else status.rate.width == port.rate.width
        if status.state != port.state or not same_rate:
            self.doubted.add(port)
        return True

    async def _ask_sa(self, probed: Iterable[Port]) -> None:
        """Ask the SA who has the LIDs of the suspects and of the probed links' ends."""
        ends = {end.endpoint for port in probed for end in (port, port.peer) if end}
        ends |= self._suspects
        await together(self._ask_sa_of(end) for end in self.fabric.endpoints() if end in ends and is_unicast(end.lid))

    async def _ask_sa_of(self, endpoint: Port) -> None:
        try:
            holder = (await node_records_at(self.survey, endpoint.lid))[0].node_info.port_guid
            if endpoint.node.is_switch:
                links = await ask_table(self.survey.sa, LinkRecord, {"from_lid": endpoint.lid}, patient=False)
                linked = {port.number for port in endpoint.node.ports.values() if port.peer}
                if {link.from_port for link in links.whole()} != linked:
                    self.doubted.add(endpoint)
        except NotFoundError:
            holder = 0
        except MadError as error:
            self._disown(Failure.of(error, endpoint, unknown=facets.COUNTERS), endpoint)
            return
        if holder != endpoint.guid:
            self._changed(endpoint, "NodeRecord", "its LID changed in the sweep", facets.COUNTERS)
