"""pcie."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import NamedTuple

from ibmad.audit.declaration import check
from ibmad.audit.findings import NotChecked, Results, on_node
from ibmad.audit.options import AuditOptions
from ibmad.audit.standing import Standing, among_peers, named_like, standing_in
from ibmad.fabric import facets
from ibmad.fabric.hardware import Hardware, PcieLink
from ibmad.fabric.model import Fabric, Node
from ibmad.fabric.names.hosts import device_name
from ibmad.fabric.peers import grouped
from ibmad.fabric.severity import Measure, Severity
from ibmad.text import counted


class _Aspect(NamedTuple):
    name: str
    less: str
    unit: str
    value: Callable[[list[PcieLink]], int]
    could_do_more: Callable[[PcieLink], bool]


def _could_be_wider(link: PcieLink) -> bool:
    """The slot's width is not told, so only peers show that it is the narrower."""
    return link.lanes_enabled is None or link.lanes < link.lanes_enabled


def _could_be_faster(link: PcieLink) -> bool:
    return all(top is None or link.generation < top for top in (link.generation_enabled, link.slot_generation))


_ASPECTS = (
    # Socket Direct shares its lanes out among its links.
    _Aspect("lanes", "narrower", "x{}", lambda links: sum(link.lanes for link in links), _could_be_wider),
    _Aspect("generations", "slower", "Gen{}", lambda links: min(link.generation for link in links), _could_be_faster),
)


@check("pcie", needs=[facets.INVENTORY], order=235, omission="the PCIe links of adapters were not checked")
def pcie(fabric: Fabric, options: AuditOptions) -> Results:
    """Warn of an adapter whose PCIe link is narrower or slower than its peers', or whose slot gives too little power.

    Peers are the adapters of one model and PSID, split by their hosts' names and their own, such as `gpu#` and
    `mlx5_4`. The lanes of a Socket Direct card's links are added up. A link is at most `info` if a quarter of its peers
    do the same, or if it runs at all that its card and slot offer, as a Gen5 card's does in a Gen4 host. A slot's width
    cannot be read, nor a link above a PCIe switch in the host: `ibmad host` sees those.

    Firmware may refuse the register, MPEIN, in band. Such an adapter is not checked, and the exit status stays as it
    is. A refusal or silence costs two MADs for each adapter, and so does an answer with one link.

    An acceptance can limit `lanes.lost` and `generations.lost`, against the peers, and `power.lacking`.
    """
    adapters = [node for node in fabric.nodes if _is_in_a_host(node)]
    known = {node: node.hardware for node in adapters if node.hardware and node.hardware.pcie}
    for node, found in known.items():
        if found.lacks_power:
            advice = "Connect its power cable, or move it to a slot that gives more."
            finding = on_node("pcie", "warning", node, "its PCIe slot gives the adapter too little power", advice)
            yield finding.measuring(Measure("power.lacking", 1))
    standing = standing_in(fabric, options)
    unjudged: set[Node] = set()
    for model in grouped(known, lambda node: (node.vendor_id, node.device_id, known[node].psid)).values():
        for aspect in _ASPECTS:
            yield from _below_peers({node: known[node] for node in model}, aspect, standing, unjudged)
    if lacking := len(adapters) - len(known):
        yield NotChecked("pcie", f"no PCIe link was read from {counted(lacking, 'adapter')}")
    if unjudged:
        yield NotChecked("pcie", f"{counted(len(unjudged), 'adapter has', 'adapters have')} no peers")


def _is_in_a_host(node: Node) -> bool:
    """SHARP's aggregation node passes for an adapter, but is part of a switch."""
    return not node.is_switch and not node.is_aggregation_node


def _slot_named_like(node: Node) -> Hashable:
    """A host's family and device, such as `gpu#` and `mlx5_4`: like hosts have that card in the same slot."""
    family = named_like(node)
    return (family, device_name(node)) if family else None


def _below_peers(model: dict[Node, Hardware], aspect: _Aspect, standing: Standing, unjudged: set[Node]) -> Results:
    values = {node: aspect.value(found.pcie) for node, found in model.items()}
    held_back = {node for node, found in model.items() if any(map(aspect.could_do_more, found.pcie))}
    odd, alone = among_peers(values, standing.of_node, _slot_named_like, named_like)
    unjudged |= held_back.intersection(model if len(model) == 1 else alone)
    for node, (usual, agreeing, is_design) in odd.items():
        if values[node] > usual or (is_design and node not in held_back):
            continue
        severity: Severity = "info"
        if node not in held_back:
            advice = "That is all that the card and its slot offer. If it is not meant, check the slot and the BIOS."
        elif is_design:
            advice = "Others like it do the same. If that is not meant, check their slots and the BIOS."
        else:
            severity, advice = "warning", "Reseat the card and its riser, and check the slot's settings in the BIOS."
        theirs = aspect.unit.format(usual)
        what = f"the PCIe link is {model[node].pcie_text}, but {theirs} on {agreeing:,} of this model"
        finding = on_node("pcie", severity, node, what, advice, f"the PCIe link is {aspect.less} than its peers'")
        yield finding.measuring(Measure(f"{aspect.name}.lost", usual - values[node]))
