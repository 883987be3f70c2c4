"""From names, hosts and lists to ports: by the SA's node table where the nodes confirm it, or else by discovery."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ibmad.engine.request import get
from ibmad.engine.tasks import gather_all
from ibmad.errors import InputError, MadError, NotFoundError, NotSentError, UnreadHostError, WrongNodeError
from ibmad.fabric.facets import Part
from ibmad.fabric.model import Fabric, Failure, Node, Port
from ibmad.fabric.names.lists import MOST_NAMES
from ibmad.fabric.names.lookup import Named, Names, members
from ibmad.fabric.names.targets import Directory, Target, host_key, name_key
from ibmad.procedures.locating.identity import answers_promptly, at_lid, discover_once, on_one_node, walk_once
from ibmad.procedures.sa.query import ask_table
from ibmad.procedures.sa.view import endpoints_of
from ibmad.procedures.survey import Survey
from ibmad.transport import LOCAL
from ibmad.wire.port_codes import NodeType
from ibmad.wire.sa import NodeRecord
from ibmad.wire.smp import NodeDescription
from ibmad.wire.smp_tables import PKeyTable

MOST_ASKED_SINGLY = 16


async def candidates(survey: Survey, names: Sequence[str]) -> Fabric | None:
    """Nodes without links, among them all that the SA has under these names. None if it cannot tell."""
    records = await _records(survey, names)
    if records is None:
        return None
    return Fabric(list(dict.fromkeys(port.node for port in endpoints_of(survey, records, []).values())), [])


async def _records(survey: Survey, names: Sequence[str]) -> list[NodeRecord] | None:
    if len(names) <= MOST_ASKED_SINGLY and not _is_mapped(survey, names):
        exact = await _described_as(survey, names)
        if exact and not _possible_hosts(names, exact):
            return exact  # this spares a large subnet's SA its whole table
    table = await ask_table(survey.sa, NodeRecord, {})
    return table.records if table.complete else None


def _is_mapped(survey: Survey, names: Sequence[str]) -> bool:
    """Whether the node-name map, of which the SA knows nothing, may give a node one of these names."""
    wanted = set(map(name_key, names))
    hosts = {host_key(name) for name in wanted if " " not in name}
    return any(name_key(alias) in wanted or host_key(alias) in hosts for alias in survey.names.values())


def _possible_hosts(names: Sequence[str], exact: list[NodeRecord]) -> list[str]:
    """The names but those that are known to be the whole name of a switch or of one device."""
    settled = {
        record.node_description
        for record in exact
        if record.node_info.node_type != NodeType.CA or " " in record.node_description
    }
    return [name for name in names if name not in settled]


async def _described_as(survey: Survey, descriptions: Sequence[str]) -> list[NodeRecord] | None:
    """Asks the SA for the nodes with these descriptions. None if an answer was cut short."""
    fitting = (text for text in descriptions if text.isprintable() and len(text.encode()) <= NodeDescription.SIZE)
    tables = await gather_all(
        ask_table(survey.sa, NodeRecord, {"node_description": text}, patient=False) for text in fitting
    )
    if not all(table.complete for table in tables):
        return None
    return [record for table in tables for record in table.records]


FULL_DEFAULT = 0xFFFF


async def locate_names(survey: Survey, texts: Sequence[str], *, use_sa: bool = True) -> list[list[Port] | MadError]:
    """The endpoints of each name or list. What is absent from a list that has other members is a failure."""
    wanted: set[str] = set()
    for text in dict.fromkeys(texts):
        wanted.update(members(text))
        if len(wanted) > MOST_NAMES:
            raise InputError(f"the targets stand for over {MOST_NAMES:,} names, which is more than a subnet can hold")
    found = None
    if use_sa and survey.topology is None and not survey.always_walks:
        found = await _by_sa(survey, texts, sorted(wanted))
    if found is None:
        found = await _by_discovery(survey, texts)
    results = {text: _located(survey, text, named) for text, named in found.items()}
    return [results[text] for text in texts]


def _located(survey: Survey, text: str, named: Named) -> list[Port] | MadError:
    nodes, errors = named
    if not nodes:
        survey.add(*map(Failure.of, errors[1:]))
        return errors[0]
    survey.add(*map(Failure.of, errors))
    if len(nodes) > 1 or errors or not survey.has_walked:
        for node in nodes:
            node.unchecked_name = text
    return [port for node in nodes for port in node.endpoints]


async def _by_discovery(survey: Survey, texts: Sequence[str]) -> dict[str, Named]:
    fabric = await discover_once(survey)
    if not fabric.nodes and (cause := fabric.failures[0].error):
        return dict.fromkeys(texts, Named([], [cause]))
    names = Names(fabric)
    found = {text: names.find(text) for text in dict.fromkeys(texts)}
    if _hides_names(fabric):
        for text, named in found.items():
            for node in named.nodes:
                node.unsure_name = text
        if any(isinstance(error, UnreadHostError) for named in found.values() for error in named.errors):
            survey.add(*fabric.failures)  # they say where the other adapters may be
    return found


def _hides_names(fabric: Fabric) -> bool:
    return any(failure.unknown is not Part.SPEED for failure in fabric.failures)


async def _by_sa(survey: Survey, texts: Sequence[str], wanted: list[str]) -> dict[str, Named] | None:
    """Finds names through the SA, or gives None at any doubt: it has only its last sweep's, of ports with a LID."""
    try:
        fabric = await candidates(survey, wanted)
        if fabric is None:
            return None
        names = Names(fabric)
        found = {text: names.find(text) for text in dict.fromkeys(texts)}
        if any(named.errors for named in found.values()):
            return None
        hosts = [host.name for host in map(names.host, wanted) if host]
        if hosts and (names.lacking.may_be_short(hosts) or not await sa_shows_all(survey)):
            return None
        hinted = list(dict.fromkeys(node for named in found.values() for node in named.nodes))
        ports = (port for node in hinted for port in node.endpoints)
        probed = min(ports, key=lambda port: port.guid == survey.local.guid)  # our own port proves the least
        if not await answers_promptly(probed.lid):
            return None
        confirmed = dict(zip(hinted, await gather_all(_confirm(survey, node) for node in hinted), strict=True))
    except MadError:
        return None
    return {text: Named([confirmed[node] for node in named.nodes], []) for text, named in found.items()}


async def sa_shows_all(survey: Survey) -> bool:
    """Whether the SA's tables hold every port. It leaves out those that share no P_Key with the asker.

    Every port is at least a limited member of the default partition, so a full member shares that with all.
    """
    try:
        table = await get(PKeyTable, LOCAL._replace(guid=survey.local.guid))
    except NotSentError:
        return FULL_DEFAULT in survey.local.p_keys
    return FULL_DEFAULT in table.p_keys


async def _confirm(survey: Survey, hinted: Node) -> Node:
    """The node as it answers now at the SA's LIDs, if its GUID and name are still the SA's."""
    asking = survey.anew()
    ports = [await at_lid(asking, endpoint.lid) for endpoint in hinted.endpoints]
    for port, endpoint in zip(ports, hinted.endpoints, strict=True):
        seen = (port.node.guid, port.guid, port.lid, port.node.description)
        if asking.failures or seen != (hinted.guid, endpoint.guid, endpoint.lid, hinted.description):
            raise WrongNodeError("it is not as the SA has it", target=str(hinted))
    return on_one_node(ports)[0].node


async def settle_names(survey: Survey, ports: Iterable[Port]) -> None:
    """Before a change, have a discovery show that each name that led to these ports is one node's alone."""
    nodes = [node for node in dict.fromkeys(port.node for port in ports) if node.unchecked_name]
    if not nodes:
        return
    fabric = await walk_once(survey)
    directory = Directory(fabric)
    for node in nodes:
        name = node.unchecked_name
        target = Target("name", name=name)
        if not directory.named(name) and members(name) != [name]:
            raise NotFoundError("a change needs one node, not a list: give its whole name or its GUID", target=name)
        if directory.find(target)[0].node.guid != node.guid:
            raise WrongNodeError("another node has this name now, so nothing was changed", target=name)
        if _hides_names(fabric):
            node.unsure_name = name
        node.unchecked_name = ""
