"""The service level of the path to each port, as the SA gives it.

Routings such as torus-2QoS and lash are free of deadlock only while each packet uses its path's SL.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from ibmad.engine.request import Operation, Request
from ibmad.engine.tasks import race, sleep
from ibmad.errors import MadError, NoAnswerError, RefusedError
from ibmad.transport import Address, LocalPort
from ibmad.wire.mad import ClassPortInfo, Method, MgmtClass, is_unicast

T = TypeVar("T")

MOST_SINGLE_QUERIES = 8
"""Beyond so many destinations, one table of all paths is cheaper."""
GREETING_SECONDS = 0.2
"""A port keeps its subnet manager's LID after that has died, so the SA must first show that it is there."""
QUERY_SECONDS = 5.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.002, 0.05


class ServiceLevels:
    """Asks the SA each thing once. Where it gives no path, the SL is 0."""

    def __init__(self, local: LocalPort) -> None:
        self._local = local
        self._levels: dict[int, int] = {}
        self._has_sa = is_unicast(local.sm_lid)
        self._table_is_whole = False
        self._destinations = 0
        self._finished: dict[object, bool] = {}

    async def to(self, lid: int, switch_lid: int = 0) -> int:
        """`switch_lid` is that of the switch which the port hangs on."""
        if lid == self._local.lid or not is_unicast(lid):
            return 0
        if self._has_sa:
            await self._once("greeting", self._greet)
        if self._has_sa and lid not in self._levels:
            self._destinations += 1
            if self._destinations > MOST_SINGLE_QUERIES:
                await self._once("table", self._read_table)
                if self._table_is_whole:
                    return self._levels.get(lid, 0)
                # No table, as on ibsim. Both routings choose by the last switch, so one query serves its hosts.
                lid = switch_lid or lid
            await self._once(lid, partial(self._read_paths, dlid=lid))
        return self._levels.get(lid, 0)

    async def _once(self, key: object, job: Callable[[], Awaitable[object]]) -> None:
        """The first caller does the job, and the others wait for it."""
        if key not in self._finished:
            self._finished[key] = False
            try:
                await job()
            finally:
                self._finished[key] = True
        pause = _FIRST_PAUSE
        while not self._finished[key]:
            await sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    async def _greet(self) -> None:
        from ibmad.wire.sa_frame import SaMad  # off the start-up path

        operation = Operation(
            MgmtClass.SUBN_ADM,
            Method.GET,
            ClassPortInfo.ATTRIBUTE_ID,
            "ClassPortInfo",
            len,
            frame=SaMad,
            repeatable=False,
        )
        try:
            await _within(GREETING_SECONDS, Request(operation, Address(self._local.sm_lid, sl=self._local.sm_sl)))
        except MadError:
            self._has_sa = False

    async def _read_table(self) -> None:
        self._table_is_whole = await self._read_paths()

    async def _read_paths(self, dlid: int = 0) -> bool:
        """To one LID, or to all. Returns whether the whole answer came."""
        from ibmad.procedures.sa_request import request_table, sa_address  # off the start-up path
        from ibmad.wire.sa_frame import PathLevel

        if not self._has_sa:
            return False
        local = self._local
        asked = PathLevel(sgid=local.gid_prefix << 64 | local.guid, dlid=dlid, reversible=True, numb_path=1)
        request = request_table(sa_address(local), asked, asked.component_mask, PathLevel, patient=not dlid)
        try:
            paths, cut = await _within(QUERY_SECONDS, request)
        except RefusedError:
            return False
        except MadError:
            self._has_sa = False
            return False
        self._levels.update((dlid or path.dlid, path.sl) for path in paths)
        return not cut


async def _within(seconds: float, job: Awaitable[T]) -> T:
    """The job's result or error, or NoAnswerError if it takes longer."""

    async def outcome() -> T | MadError:
        try:
            return await job
        except MadError as error:
            return error

    async def deadline() -> T | MadError:
        await sleep(seconds)
        return NoAnswerError(f"no answer in {seconds} s")

    result = await race(outcome(), deadline())
    if isinstance(result, MadError):
        raise result
    return result
