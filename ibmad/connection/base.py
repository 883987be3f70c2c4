"""An open port and its engine: all that the functions behind `Connection` need of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Self, TypeVar

from ibmad.engine.policy import Keys, Limits
from ibmad.engine.runner import Engine
from ibmad.engine.stats import Stats
from ibmad.engine.tasks import Procedure, sleep
from ibmad.errors import InputError
from ibmad.fabric.model import Failure, Port, Reading, Source
from ibmad.fabric.names.targets import TargetLike
from ibmad.procedures.locating.targets import locate_nodes, locate_one
from ibmad.procedures.survey import Survey
from ibmad.transport import LocalPort, Transport

T = TypeVar("T")


class Base:
    def __init__(
        self,
        transport: Transport,
        limits: Limits | None = None,
        keys: Keys | None = None,
        names: Mapping[int, str] | None = None,
        *,
        source: Source = "fabric",
    ) -> None:
        self.engine = Engine(transport, limits, keys)
        """@private Paces and retries the requests."""
        self.names = names or {}
        """The node-name map that is in use, by GUID."""
        self.source = source
        """ "fabric" or "simulated"."""
        self.ask_fdr10 = True
        """@private Whether to ask Mellanox ports if QDR is really FDR10."""
        self.always_walks = False
        """Whether it walks the fabric and takes nothing from the SA's tables, as `connect(walk=True)` asks."""
        self.gaps: list[Failure] = []
        """What is missing from the file that a simulated fabric was built from."""
        self.cleanup = ExitStack()
        """@private What `close` undoes."""
        self.cleanup.callback(transport.close)
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the local port and the capture. A `with` block does this at its end."""
        self._closed = True
        self.cleanup.close()

    @property
    def local_port(self) -> LocalPort:
        """The local adapter and port that are in use."""
        return self.engine.transport.local_port

    @property
    def stats(self) -> Stats:
        """What was sent so far, and how it was answered, as `--stats` shows it."""
        return self.engine.stats

    def run(self, procedure: Callable[[Survey], Procedure[T]]) -> T:
        """Run a procedure of your own, which awaits requests (see ibmad.engine.request)."""
        if self._closed:
            raise InputError("the connection is closed")
        survey = Survey(self.local_port, self.names, self.engine.keys, ask_fdr10=self.ask_fdr10)
        survey.gaps, survey.always_walks = self.gaps, self.always_walks
        return self.engine.run(procedure(survey))

    def pause(self, seconds: float) -> None:
        """Wait on the connection's clock, which for a simulated fabric takes no real time."""

        async def wait(_: Survey) -> None:
            await sleep(seconds)

        self.run(wait)

    def find(self, target: TargetLike) -> Port:
        """The target's port that has a LID: port 0 of a switch."""
        return self.run(lambda survey: locate_one(survey, target))

    def find_all(self, target: TargetLike) -> Reading:
        """Such a port for each node of a host or a list, and failures for the names that are absent."""

        async def find(survey: Survey) -> Reading:
            return Reading(await locate_nodes(survey, target), survey.failures)

        return self.run(find)
