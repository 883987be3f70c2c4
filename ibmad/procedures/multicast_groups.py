"""Asks the SA for the multicast groups and, with its key, for their members."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ibmad.engine.tasks import gather_all
from ibmad.errors import MadError
from ibmad.fabric import facets
from ibmad.fabric.model import Fabric
from ibmad.fabric.multicast import FIRST_MLID, LAST_MLID, GroupRecord, Multicast
from ibmad.fabric.multicast_groups import MulticastGroups, multicast_of
from ibmad.procedures.discovery import Depth, discover
from ibmad.procedures.sa import Table, query, sa_address
from ibmad.procedures.survey import Survey
from ibmad.text import guid_text
from ibmad.transport import Address
from ibmad.wire.addressing import Gid
from ibmad.wire.mad import MgmtClass
from ibmad.wire.sa import MCMemberRecord, SwitchInfoRecord

_OF_THE_MEMBER = MCMemberRecord.mask_of("port_gid", "join_state", "proxy_join")


async def list_groups(survey: Survey) -> MulticastGroups:
    """Only members need names, so without the key there is no discovery."""
    fabric = await discover(survey.anew(), Depth()) if _has_key(survey) else Fabric([], [])
    facets.MULTICAST.put(fabric, await read_groups(survey.about(facets.MULTICAST), fabric))
    fabric.failures += survey.failures
    return multicast_of(fabric)


async def read_groups(survey: Survey, fabric: Fabric) -> Multicast:
    multicast = Multicast()
    try:
        address = sa_address(survey.local)
        # With the key the SA gives a record for each member, and so none for an empty group.
        with survey.keys.using(MgmtClass.SUBN_ADM, 0):
            table = await _groups(address)
        survey.add(*(failure._replace(unknown=facets.MULTICAST) for failure in table.failures[:1]))
        multicast.groups = [GroupRecord(_settings(record)) for record in table.records]
        if _has_key(survey):
            await _read_members(address, fabric, multicast)
    except MadError as error:
        survey.fail(error)
    return multicast


def _has_key(survey: Survey) -> bool:
    return bool(survey.keys.get(MgmtClass.SUBN_ADM, 0))


def _settings(record: MCMemberRecord) -> MCMemberRecord:
    return record.from_bits(record.bits & ~_OF_THE_MEMBER)


async def _ask_each(address: Address, filters: Iterable[Mapping[str, object]]) -> list[Table[MCMemberRecord]]:
    return await gather_all(query(address, MCMemberRecord, each, patient=False) for each in filters)


async def _groups(address: Address) -> Table[MCMemberRecord]:
    """Where the table is cut, each MLID that a switch has room for is asked for alone."""
    whole = await query(address, MCMemberRecord, {})
    if whole.complete:
        return whole
    switches = await query(address, SwitchInfoRecord, {})
    room = max((record.switch_info.multicast_fdb_cap for record in switches.records), default=0)
    if not room:
        return whole
    mlids = range(FIRST_MLID, LAST_MLID + 1)[:room]
    parts = await _ask_each(address, ({"mlid": mlid} for mlid in mlids))
    records = {record.mgid: record for part in (whole, *parts) for record in part.records}
    return Table(list(records.values()), [failure for part in parts for failure in part.failures])


async def _read_members(address: Address, fabric: Fabric, multicast: Multicast) -> None:
    groups = {group.settings.mgid: group for group in multicast.groups}
    whole = await query(address, MCMemberRecord, {})
    records = list(whole.records)
    if not whole.complete:
        parts = await _ask_each(address, ({"mgid": mgid} for mgid in groups))
        records += [record for part in parts for record in part.records]
        if cut := [mgid for mgid, part in zip(groups, parts, strict=True) if not part.complete]:
            records += await _ask_by_port(address, fabric, records[0].port_gid.subnet_prefix, cut)
            multicast.asked_by_port = True
    if not all(record.port_gid.guid for record in records):
        return  # this SA hides members even so
    members: dict[Gid, dict[str, int]] = {}
    for record in records:
        mgid = record.mgid
        if mgid not in groups:
            groups[mgid] = GroupRecord(_settings(record))  # made between the queries
        members.setdefault(mgid, {})[guid_text(record.port_gid.guid)] = int(record.join_state)
    multicast.groups = [GroupRecord(group.settings, members.get(mgid, {})) for mgid, group in groups.items()]


async def _ask_by_port(address: Address, fabric: Fabric, prefix: int, mgids: list[Gid]) -> list[MCMemberRecord]:
    """Each port's groups; and where that is cut too, its membership in each of these."""
    gids = [Gid.of(prefix, port.guid) for port in fabric.endpoints() if port.guid]
    parts = await _ask_each(address, ({"port_gid": gid} for gid in gids))
    cut = [gid for gid, part in zip(gids, parts, strict=True) if not part.complete]
    singles = await _ask_each(address, ({"port_gid": gid, "mgid": mgid} for gid in cut for mgid in mgids))
    records = [record for part in parts for record in part.records]
    return records + [record for single in singles for record in single.whole()]
