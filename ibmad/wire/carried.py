"""The register that a captured MAD carries, for `decode`."""

from __future__ import annotations

from ibmad.wire.fields import raw, text
from ibmad.wire.mad import MadHeader
from ibmad.wire.phy import layout_of
from ibmad.wire.record import Record, per_layout
from ibmad.wire.registers import Register, actions_in
from ibmad.wire.vendor import BLOCK, PlainRegister, RegisterTlvs


class RegisterName(Record, size=64):
    """Not on the wire, and neither is the next."""

    register: str = text(64)


class RegisterAction(Record, size=64):
    action: str = text(64)


class LaterBlock(Record, size=BLOCK):
    """Only the first block says which page this is of."""

    data: bytes = raw(BLOCK)


def carried(framing: RegisterTlvs | PlainRegister, header: MadHeader, rest: bytes) -> list[Record]:
    """For a known register: its name, what the request does besides reading, and the fields that are in this MAD."""
    if isinstance(framing, RegisterTlvs):
        register_id, block, data = framing.register_id, 0, rest[: framing.register_size]
    else:
        register_id, block, data = header.attribute_modifier, framing.block, rest[:BLOCK]
    if block and header.is_response:  # every request repeats the first block
        return [LaterBlock(data=data)]
    kind = layout_of(register_id, data)
    if kind is None:
        return []
    records: list[Record] = [RegisterName(register=kind.title())]
    if actions := actions_in(register_id, data):
        records.append(RegisterAction(action=" and ".join(actions)))
    if kind.is_whole_in(data):
        records.append(kind.received(data))
    elif len(data) == BLOCK:
        records.append(_first_block(kind).parse(data.ljust(kind.SIZE, b"\0")))
    return records


@per_layout
def _first_block(kind: type[Register]) -> type[Record]:
    """Without the fields that reach past it, which would show zeros that nobody sent. Text shows its beginning."""
    fields = {}
    for name, field in kind.FIELDS.items():
        is_there = field.offset + field.width <= BLOCK * 8 or field.style == "text"
        fields[name if is_there else f"_{name}"] = field.subcon
    return type(kind.__name__, (Record,), fields, size=kind.SIZE)
