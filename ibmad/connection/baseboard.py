"""Calls about a node's hardware."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from ibmad.connection.base import Base
from ibmad.errors import IbmadError
from ibmad.fabric.model import Port
from ibmad.fabric.targets import Target, TargetLike
from ibmad.procedures import perf
from ibmad.procedures.identity import check_lid, check_name
from ibmad.procedures.locate import locate_routed
from ibmad.procedures.survey import Survey
from ibmad.transport import Address
from ibmad.wire.mad import MgmtClass

if TYPE_CHECKING:
    from ibmad.baseboard.change import VpdChange
    from ibmad.baseboard.vpd import Vpd
    from ibmad.formats.files import FilePath
    from ibmad.wire.bm import BKeyInfo
    from ibmad.wire.vpd_regions import Region

G = TypeVar("G", bound="Region")


class BaseboardCalls(Base):
    def _general_address(self, target: TargetLike) -> Address:
        """A LID is used as it is, so that no SMP is needed."""
        parsed = Target.parse(target) if isinstance(target, int | str) else target
        if isinstance(parsed, Target) and parsed.form == "lid":
            return Address(parsed.number, sl=self.run(lambda survey: survey.service_levels.to(parsed.number)))
        return self._addressed(parsed)[1]

    def _addressed(self, target: TargetLike) -> tuple[Port, Address]:
        async def find(survey: Survey) -> tuple[Port, Address]:
            endpoint = await locate_routed(survey, target)
            return endpoint, await perf.general_address(survey, endpoint)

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
        from ibmad.baseboard.vpd import Baseboard, check_range
        from ibmad.errors import WriteError
        from ibmad.formats.backup import save_backup

        check_range(device, offset, len(data))
        endpoint, address = self._addressed(target)
        check_name(endpoint.node)
        board = Baseboard(address, dialect)
        with self.engine.keys.using(MgmtClass.BM, b_key):
            old = self.run(lambda _: board.read(device, offset, len(data)))
            change = VpdChange(endpoint, device, offset, bytes(old), bytes(data), old.dialect)
            if (confirm and not confirm(change)) or old == data:
                return change
            # A person may take long to say yes: be sure that it is still that node, with those bytes.
            self.run(lambda survey: check_lid(survey, endpoint))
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

    def read_region(self, target: TargetLike, kind: type[G], *, dialect: str | None = None) -> G:
        """One of IBIS's fixed regions: see ibmad.wire.vpd_regions."""
        return kind.parse(self.read_vpd(target, kind.DEVICE, kind.OFFSET, kind.SIZE, dialect=dialect))

    def module_status(self, target: TargetLike) -> bytes:
        from ibmad.baseboard.vpd import Baseboard

        board = Baseboard(self._general_address(target))
        return self.run(lambda _: board.module_status())

    def set_b_key(
        self, target: TargetLike, wanted: BKeyInfo, *, confirm: Callable[[Port], bool] | None = None
    ) -> BKeyInfo | None:
        """Send it with the connection's B_Key, and read it back with the new one. None: `confirm` said no."""
        from ibmad.baseboard.bkey import send_key, verify_key

        endpoint, address = self._addressed(target)
        check_name(endpoint.node)
        if confirm and not confirm(endpoint):
            return None
        self.run(lambda survey: check_lid(survey, endpoint))
        trouble = self.run(lambda _: send_key(address, wanted))
        with self.engine.keys.using(MgmtClass.BM, wanted.b_key):
            return self.run(lambda _: verify_key(address, wanted, trouble))
