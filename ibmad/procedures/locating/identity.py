"""Asks which node is at an address, and makes sure that an address leads to the node that is meant.

Only SMPs can ask a node for its GUID. Every other MAD goes by LID, which two ports may share, and which a subnet
manager may give to another port at any time. So each change, and each read of a chosen node, comes through here.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from ibmad.engine.request import Operation, Request, get, parser
from ibmad.engine.tasks import gather, race, sleep, together, within
from ibmad.errors import MadError, NotSentError, UnaddressedError, UnsureNameError, WrongNodeError
from ibmad.fabric.model import Fabric, Node, Port
from ibmad.procedures.counters import perf
from ibmad.procedures.survey import Survey
from ibmad.text import guid_text
from ibmad.transport import Address
from ibmad.wire.mad import Method
from ibmad.wire.smp import NodeInfo

if TYPE_CHECKING:
    from ibmad.procedures.routing.walk import TableWalk

HEAD_START = 0.05
"""Seconds that a LID-routed SMP has before the forwarding tables are asked too. XDR fabrics may drop such SMPs."""
_LONGEST_PAUSE = 2.0
_CHECKED_FIRST, _PROBED = 32, 4
# The tables stand in for retries, which would all time out where such SMPs are dropped.
_ASK_ONCE = Operation.on(NodeInfo, Method.GET, parser(NodeInfo), repeatable=False, optional=True)


async def identify(survey: Survey, address: Address) -> Port:
    """The endpoint that answers SMPs at this address."""
    info = await get(NodeInfo, address)
    node = Node.from_info(info)
    port = node.port(0 if node.is_switch else info.local_port_num)
    port.guid, port.address = info.port_guid, address._replace(guid=info.port_guid)
    await together([survey.read_description(port), survey.read_port_info(port)])
    return port


async def at_lid(survey: Survey, lid: int) -> Port:
    try:
        return await identify(survey, Address(lid))
    except NotSentError:
        from ibmad.procedures.sa.view import identify_by_sa  # only a virtual function needs the SA's records

        return await identify_by_sa(survey, lid)


def on_one_node(ports: list[Port]) -> list[Port]:
    """Joins ports of one adapter that were identified apart."""
    for port in ports[1:]:
        port.node = ports[0].node
        port.node.ports[port.number] = port
    return ports


async def discover_once(survey: Survey) -> Fabric:
    """The topology for a read, found at most once in a query."""
    from ibmad.procedures.discovery import Depth, discover, quick  # a query by LID never needs it

    if survey.topology is None:
        confirmed = await quick.by_sa(survey, Depth())
        survey.topology, survey.has_walked = confirmed or await discover(survey, Depth()), confirmed is None
    return survey.topology


async def walk_once(survey: Survey) -> Fabric:
    """The topology for a change, which takes nothing from the SA."""
    survey.always_walks = True
    if not survey.has_walked:
        survey.topology = None
    return await discover_once(survey)


async def check_identity(survey: Survey, node: Node, address: Address, tables: TableWalk | None = None) -> None:
    """Raise unless the address leads to this node now, and to the port whose GUID the address holds."""
    if address.route:
        found = await get(NodeInfo, address)
    else:
        found = await _holder_of(survey, address, tables or _table_walk())
    compare(found, node, address)


def compare(found: NodeInfo, node: Node, address: Address) -> None:
    """Raise unless what was found at the address is this node."""
    if found.node_guid != node.guid:
        other = f"node {guid_text(found.node_guid)}"
    elif address.guid and found.port_guid != address.guid:
        other = f"its port {found.local_port_num}"
    else:
        return
    cause = "a cable has moved" if address.route else "two ports share the LID, or it has moved"
    raise WrongNodeError(f"{other} answers there in place of {node}: {cause}", target=str(address))


async def check_lid(survey: Survey, port: Port, *, just_located: bool = False, tables: TableWalk | None = None) -> None:
    """Raise unless the LID that the port's general services are at leads to this port.

    `just_located` saves asking again where the port was found by asking that very LID. Checks that are made at one
    time share `tables`, so that each forwarding table is read once.
    """
    endpoint = port.endpoint
    if not survey.local.is_infiniband:
        return  # RoCE has no LIDs
    if just_located and _was_asked_by_lid(endpoint):
        return
    try:
        await perf.general_address(survey, endpoint)  # the SA may be slow, so it is asked before the check
    except UnaddressedError:
        return  # nothing can be sent to it by LID, as whatever tries will say
    await check_identity(survey, endpoint.node, Address(endpoint.lid, guid=endpoint.guid), tables)


def _was_asked_by_lid(endpoint: Port) -> bool:
    return not endpoint.address.route and endpoint.address.lid == endpoint.lid


def _table_walk() -> TableWalk:
    from ibmad.procedures.routing.walk import TableWalk  # a query by LID never needs it

    return TableWalk()


async def at_own_lids(survey: Survey, ports: Iterable[Port], *, just_located: bool = False) -> list[Port]:
    """The ports that pass `check_lid`. The others become failures."""
    groups = by_endpoint(ports)
    if just_located and all(_was_asked_by_lid(group[0].endpoint) for group in groups):
        return [port for group in groups for port in group]
    tables = _table_walk()
    checked = [group[0] for group in groups]
    first, rest = checked[:_CHECKED_FIRST], checked[_CHECKED_FIRST:]
    results = await gather(check_lid(survey, port, just_located=just_located, tables=tables) for port in first)
    if rest and tables.was_used:  # each SMP that is dropped holds up the window
        tables.goes_first = not any(await gather(answers_promptly(port.lid) for port in rest[:_PROBED]))
    results += await gather(check_lid(survey, port, just_located=just_located, tables=tables) for port in rest)
    passed = []
    for group, result in zip(groups, results, strict=True):
        if isinstance(result, MadError):
            survey.fail(result, *group)
        else:
            passed += group
    return passed


def by_endpoint(ports: Iterable[Port]) -> list[list[Port]]:
    groups: dict[Port, list[Port]] = {}
    for port in ports:
        groups.setdefault(port.endpoint, []).append(port)
    return list(groups.values())


def check_name(node: Node) -> None:
    """Before a change, refuse a node that was chosen by a name that an unread node may have too."""
    if node.unsure_name:
        raise UnsureNameError(
            "part of the fabric did not answer, and a node there may have this name too, so nothing was changed. "
            f"Give a GUID: the node that did answer is {guid_text(node.guid)}",
            target=node.unsure_name,
        )


async def answers_promptly(lid: int) -> bool:
    """False where LID-routed SMPs seem to be dropped, without the wait for all retries."""

    async def ask() -> bool:
        try:
            await Request(_ASK_ONCE, Address(lid))
        except MadError as error:
            return isinstance(error, NotSentError)  # a virtual function asks the SA in their place
        return True

    return bool(await within(HEAD_START, ask()))


async def _holder_of(survey: Survey, address: Address, tables: TableWalk) -> NodeInfo:
    """The node that a LID leads to."""
    request, queued = Request(_ASK_ONCE, address), True

    async def ask_lid() -> NodeInfo:
        nonlocal queued
        try:
            return await request
        except NotSentError:
            from ibmad.procedures.sa.view import node_records_at  # a virtual function has only the SA's word

            return (await node_records_at(survey, address.lid))[0].node_info
        finally:
            queued = False

    async def ask_tables() -> NodeInfo:
        # Time in our own queue does not count, lest a long queue make itself longer.
        pause = HEAD_START
        while queued and not hasattr(request, "sent_at"):
            await sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
        await sleep(HEAD_START)
        return await tables.holder_of(address.lid)

    if tables.goes_first:
        with suppress(MadError):
            return await tables.holder_of(address.lid)
    return await race(ask_lid(), ask_tables())
