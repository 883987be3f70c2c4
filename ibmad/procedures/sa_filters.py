"""Turns the targets among an SA query's filters into the LIDs, GUIDs and GIDs that its fields hold."""

from __future__ import annotations

from collections.abc import Mapping

from ibmad.errors import InputError, NotFoundError, UnaddressedError
from ibmad.fabric.model import Node, Port
from ibmad.fabric.targets import Target
from ibmad.procedures.locate import locate_one
from ibmad.procedures.survey import Survey
from ibmad.text import is_number, number
from ibmad.wire.addressing import Gid
from ibmad.wire.mad import is_unicast
from ibmad.wire.query import field_named
from ibmad.wire.sa_frame import SaRecord

_FIELDS = {
    "lid": "lid from_lid to_lid slid dlid master_sm_lid lid_range_begin lid_range_end",
    "guid": "node_guid port_guid system_image_guid guid guids",
    "gid": "sgid dgid port_gid service_gid subscriber_gid gid gids",
}
_FORMS = {name: form for form, names in _FIELDS.items() for name in names.split()}
_LEAST_GUID = 1 << 32


async def resolve_filters(survey: Survey, kind: type[SaRecord], filters: Mapping[str, object]) -> dict[str, object]:
    fields = {key: field_named(kind, key).name.partition(".")[0] for key in filters}
    resolved = dict(filters)
    for key, name in fields.items():
        if name not in _FORMS:
            continue
        target = _as_target(filters[key], _FORMS[name])
        if isinstance(target, Target) and target.form == _FORMS[name]:
            resolved[key] = Gid(target.number) if target.form == "gid" else target.number
        elif target is not None:
            try:
                resolved[key] = _value_of(survey, await locate_one(survey, target), name)
            except NotFoundError as error:
                error.attribute = name
                raise
    return resolved


def _as_target(value: object, form: str) -> Target | Node | Port | None:
    """None for what is the field's own value already, or no target at all."""
    if isinstance(value, Target | Node | Port):
        return value
    if not isinstance(value, str):
        return None
    if not value.strip():
        raise InputError(f"a filter is empty: give a {form.upper()} or a node's name")
    if form != "gid" and is_number(value) and number(value) < _LEAST_GUID:
        return None
    return Target.parse(value)


def _value_of(survey: Survey, port: Port, name: str) -> object:
    if _FORMS[name] == "lid":
        if not is_unicast(port.lid):
            raise UnaddressedError("it has no LID, so the SA does not know it", target=str(port.node))
        return port.lid
    if _FORMS[name] == "gid":
        return Gid.of(port.info.gid_prefix if port.info else survey.local.gid_prefix, port.guid)
    return {"node_guid": port.node.guid, "system_image_guid": port.node.system_guid}.get(name, port.guid)
