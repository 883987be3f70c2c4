"""Every attribute, by class. A layout that is declared in one of these modules is reachable by name."""

from __future__ import annotations

import re

from ibmad.errors import InputError
from ibmad.text import is_number, listed, loose, number, suggestion
from ibmad.wire import adaptive, bm, cm, congestion, dm, perf, perf_details, sa, sa_paths, smp, smp_tables, vendor
from ibmad.wire.mad import Attribute, ClassPortInfo, MgmtClass
from ibmad.wire.notice import GlobalNotice, InformInfo, Notice

FAMILIES: dict[int, type[Attribute]] = {
    family.MGMT_CLASS: family
    for family in (
        smp.SubnAttribute,
        sa.SaRecord,
        perf.PerfAttribute,
        bm.BmAttribute,
        dm.DmAttribute,
        cm.CmAttribute,
        congestion.CongestionAttribute,
        vendor.VendorAttribute,
    )
}
_DECLARED = [
    kind
    for module in (smp, smp_tables, adaptive, sa, sa_paths, perf, perf_details, bm, dm, cm, congestion, vendor)
    for kind in vars(module).values()
    if isinstance(kind, type)
    and issubclass(kind, Attribute)
    and kind.ATTRIBUTE_ID
    and kind.__module__ == module.__name__
]
_DECLARED.sort(key=lambda kind: kind.ATTRIBUTE_ID if issubclass(kind, sa.SaRecord) else 0)  # as in the specification
_SHORT = {
    "pkeys": "PKeyTable",
    "sl2vl": "SLtoVLMappingTable",
    "guids": "GUIDInfo",
    "mepi": "MlnxExtPortInfo",
    "si": "SwitchInfo",
    "swir": "SwitchInfoRecord",
    "smir": "SMInfoRecord",
    "gir": "GUIDInfoRecord",
    "pktr": "PKeyTableRecord",
    "vlar": "VLArbitrationTableRecord",
    "mcmr": "MCMemberRecord",
    "lftrecord": "LinearForwardingTableRecord",
    "mftrecord": "MulticastForwardingTableRecord",
    "sl2vltablerecord": "SLtoVLMappingTableRecord",
    "sltovlrecord": "SLtoVLMappingTableRecord",
    "vlarbrecord": "VLArbitrationTableRecord",
}
"""What smpquery and saquery users type, where it is neither the initials nor a prefix."""


def attributes(mgmt_class: int) -> list[type[Attribute]]:
    """The class's own, then those that all classes share."""
    if MgmtClass(mgmt_class).is_subnet_management:
        return [*(kind for kind in _DECLARED if kind.MGMT_CLASS == MgmtClass.SUBN), Notice]
    return [*(kind for kind in _DECLARED if mgmt_class == kind.MGMT_CLASS), ClassPortInfo, GlobalNotice, InformInfo]


def by_id(mgmt_class: int, attribute_id: int) -> type[Attribute] | None:
    return next((kind for kind in attributes(mgmt_class) if attribute_id == kind.ATTRIBUTE_ID), None)


def name_of(kind: type[Attribute]) -> str:
    return {"GlobalNotice": "Notice", "SIDRREQ": "SIDR_REQ", "SIDRREP": "SIDR_REP"}.get(kind.__name__, kind.__name__)


def by_name(mgmt_class: int, name: str) -> type[Attribute]:
    """In any letter case: the name, its initials, a unique beginning, or the attribute id."""
    if is_number(name) and (kind := by_id(mgmt_class, number(name))):
        return kind
    kinds, wanted = attributes(mgmt_class), loose(_SHORT.get(loose(name), name))
    for matches in (
        [kind for kind in kinds if loose(name_of(kind)) in (wanted, wanted + "record")],
        [kind for kind in kinds if re.sub("[^A-Z]", "", name_of(kind)).lower() in (wanted, wanted + "r")],
        [kind for kind in kinds if wanted and loose(name_of(kind)).startswith(wanted)],
    ):
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise InputError(f"{name!r} could be {listed(list(map(name_of, matches)), 10)}")
    raise InputError(f"there is no attribute {name!r} here. {suggestion(name, list(map(name_of, kinds)))}")
