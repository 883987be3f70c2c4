"""Calls for any attribute or record by name."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar, overload

from ibmad.connection.base import Base
from ibmad.engine.request import Request, class_port_info
from ibmad.errors import InputError
from ibmad.fabric.targets import TargetLike
from ibmad.procedures.survey import Survey
from ibmad.wire.mad import Attribute, ClassPortInfo, MgmtClass

if TYPE_CHECKING:
    from ibmad.procedures.attributes import Answer
    from ibmad.procedures.sa import Table
    from ibmad.wire.registers import Register
    from ibmad.wire.sa import SaRecord

R = TypeVar("R", bound="Register")
A = TypeVar("A", bound=Attribute)
S = TypeVar("S", bound="SaRecord")


class ProtocolCalls(Base):
    def get(self, kind: type[A], target: TargetLike, selector: int | None = None) -> A:
        """One attribute. `selector` is its modifier, or for a counter attribute the port."""
        if not hasattr(kind, "MGMT_CLASS"):
            raise InputError(f"{kind.__name__} belongs to several classes: call read_attribute")
        return self.read_attribute(kind.MGMT_CLASS, kind, target, selector).record  # type: ignore[return-value]

    def read_attribute(
        self, mgmt_class: MgmtClass, kind: type[Attribute] | str, target: TargetLike, selector: int | None = None
    ) -> Answer:
        """Like `get`, but by name too, and with the fields that the agent does not support."""
        from ibmad.procedures.attributes import read_attribute
        from ibmad.wire.registry import by_name

        layout = by_name(mgmt_class, kind) if isinstance(kind, str) else kind
        endpoint = self.find(target) if mgmt_class.is_subnet_management else self._find_routed(target)
        return self.run(lambda survey: read_attribute(survey, endpoint, mgmt_class, layout, selector))

    def read_register(self, target: TargetLike, register: R) -> R:
        """A Mellanox register with these index fields, such as `MTMP(sensor_index=0)`. There is no way to write."""
        from ibmad.hardware.carriers import read_one

        endpoint = self._find_routed(target)
        return self.run(lambda survey: read_one(survey, endpoint, register))

    @overload
    def sa(self, kind: type[S], /, **filters: object) -> Table[S]: ...
    @overload
    def sa(self, kind: str, /, **filters: object) -> Table[Any]: ...
    def sa(self, kind: type[SaRecord] | str, /, **filters: object) -> Table[Any]:
        """The SA's records that have these values: `ib.sa(NodeRecord, lid=12).records`."""
        from ibmad.procedures.sa import Table, query, sa_address
        from ibmad.wire.registry import by_name, name_of
        from ibmad.wire.sa import SaRecord

        layout = by_name(MgmtClass.SUBN_ADM, kind) if isinstance(kind, str) else kind

        async def ask(survey: Survey) -> Table[Any]:
            if issubclass(layout, SaRecord):
                return await query(sa_address(survey.local), layout, filters)
            if layout is not ClassPortInfo or filters:
                raise InputError(f"the SA keeps no table of {name_of(layout)}")
            records: list[Any] = [await Request(class_port_info(SaRecord), sa_address(survey.local))]
            return Table(records, [])

        return self.run(ask)
