"""A sweep that keeps to one job."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

from ibmad.connection import sweeping
from ibmad.connection.base import Base
from ibmad.connection.readers import Detail, Filling
from ibmad.engine.tasks import Procedure, together
from ibmad.fabric import facets
from ibmad.fabric.facets import Facet
from ibmad.fabric.job import HostList, JobPart, host_names, job_part, leaves_the_job, ranked_loads, trails
from ibmad.fabric.model import Basis, Fabric, Port
from ibmad.procedures.discovery import Depth
from ibmad.procedures.discovery.mending import Doubt, Mend, doubt_of
from ibmad.procedures.routing.job import Explored, chase, explore, fill
from ibmad.procedures.survey import Survey

MOST_CHASES = 8
CHASE_SECONDS = 1.0
"""The longest interval on each switch outside the job."""


class JobSweeps:
    """Finds the job's links once, so that every sweep reads the same ones."""

    def __init__(self, ib: Base, hosts: HostList, *, walk: bool = False, for_audit: bool = True) -> None:
        self._ib, self._names = ib, host_names(hosts)

        def find(survey: Survey) -> Procedure[Explored]:
            survey.always_walks |= walk
            return explore(survey, self._names, for_audit=for_audit)

        self._explored, self.by_sa = ib.run(find)
        sweeping.stamped(ib, self._explored)

    def renew(self, doubted: Collection[Doubt]) -> None:
        """Follow the forwarding tables again after a change, without the SA's tables."""

        async def find(survey: Survey) -> Explored:
            survey.always_walks = True
            if self.by_sa is None:
                old = self._explored
                again = {*doubted, *(doubt_of(port) for failure in old.failures for port in failure.ports)}
                survey.topology = await Mend(old, old.failures, again).discover(survey, Depth())
                for switch in survey.topology.switches:
                    switch.switch_info = switch.forwarding = None  # the manager has routed anew
            return await explore(survey, self._names, self.by_sa)

        self._explored, self.by_sa = self._ib.run(find)
        sweeping.stamped(self._ib, self._explored)

    def sweep(self, wanted: Iterable[Facet[Any]], detail: Detail, *, again: bool = False) -> JobPart:
        """Read these facets of the job's part. With `again`, the ports' states are read anew."""
        # Exploring has read the routes, and subnet managers and multicast trees lie elsewhere.
        chosen = [facet for facet in wanted if facet not in (facets.ROUTES, facets.MANAGERS, facets.MULTICAST)]
        sweeping.refuse_in_scope(chosen)
        readers = sweeping.readers_of([facets.PORTS, *chosen], detail)
        part = job_part(self._explored, self._names, self.by_sa)
        self._ib.run(lambda survey: fill(survey, part, sweeping.visit_of(readers), again=again))
        sweeping.stamped(self._ib, part)
        sweeping.finish(Filling(self._ib, part), readers)
        return part


def sweep_job(ib: Base, hosts: HostList, wanted: Iterable[Facet[Any]]) -> JobPart:
    return JobSweeps(ib, hosts, for_audit=False).sweep(wanted, Detail())


def chase_waits(ib: Base, part: JobPart, first: Fabric, interval: float, limit: float) -> None:
    """Fills in `waits_beyond`, for the longest waits that none of the job's ports explains."""
    ends = [trail[-1] for trail in trails(part, ranked_loads(part, first), limit)]
    ports = list(dict.fromkeys(end.port for end in ends if leaves_the_job(end)))[:MOST_CHASES]

    async def follow(survey: Survey, port: Port) -> None:
        if port.peer:
            part.waits_beyond[port] = await chase(survey, port.peer, min(interval, CHASE_SECONDS), limit)

    if part.basis is not Basis.SA:
        ib.run(lambda survey: together(follow(survey, port) for port in ports))
