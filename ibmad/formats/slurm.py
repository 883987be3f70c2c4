"""Slurm's topology.conf and topology.yaml, for its tree plugin.

Switches get names of our own, so the fabric's only words outside comments are host names, which are checked.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ibmad.errors import InputError
from ibmad.fabric.diff.outages import GoneHost, planned_host
from ibmad.fabric.model import Fabric, Node
from ibmad.fabric.names.hosts import host_name, hosts_of
from ibmad.fabric.names.lists import fold
from ibmad.fabric.names.lookup import Roots
from ibmad.fabric.peers import usual
from ibmad.fabric.shape.rails import keeps_most
from ibmad.fabric.shape.scheduler import SwitchGroup, group_switches
from ibmad.fabric.shape.tree import shape_of
from ibmad.formats.rules import caveats, comment
from ibmad.text import counted, guid_text, listed, natural

_HOST_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}")
_MISREAD = re.compile(r"(?i)ALL|.*[0-9]{19}")
"""Slurm's word for every node, and a final number that may overflow its 64 bits."""


class SlurmSwitch(NamedTuple):
    """A switch as Slurm sees it. It has either hosts or children, since Slurm dies on both and on neither."""

    name: str
    hosts: list[str]
    children: list[str]
    members: list[Node]
    """The real switches that it stands for."""


class SlurmTree(NamedTuple):
    """The switches of a fabric as Slurm's topology files need them."""

    switches: list[SlurmSwitch]
    """Each after its children."""
    notes: list[str]
    """What was left out or simplified."""
    fabric: Fabric
    """The fabric that it describes."""


def slurm_tree(fabric: Fabric, roots: Roots = (), absent: Iterable[GoneHost] | None = None) -> SlurmTree:
    """Arranges a fabric for Slurm: each host under one switch, and each switch under at most one.

    Leaves become unit1, unit2 and so on, their spines pod1, and the highest tier top. The numbers follow the hosts'
    names, so they shift when a unit is added or lost. A switch is merged with a fuller one if it has over half of that
    one's children, so missing cables and swapped rails change nothing. A host goes in the unit with most of its cables,
    or on a tie in the fuller one. Hosts on a spine alone form a unit beside its leaves. Without a tree, all units stand
    under the top. `roots` are as for `shape_of`.

    `absent` are the hosts that a plan or a history knows to be off, which are listed where their cables belong. One
    whose switches are absent too has no place, and a note names it. Without `absent`, a note names the units that have
    fewer hosts than most.

    Storage and management hosts are listed too: slurmctld logs those that it does not know, and goes on. The notes tell
    of what is left out: adapters with a factory name or localhost, hosts with no cable to a switch, switches with no
    host below them, and names that Slurm could misread. A name may have up to 64 ASCII letters, digits, `_`, `.` and
    `-`. It may not begin with `.` or `-`, end in more than 18 digits, or be ALL. That keeps a host from adding text to
    the file, but not from taking another host's name.
    """
    fabric.require_whole("written for Slurm")
    if not fabric.switches:
        raise InputError("the fabric has no switch, so there is no tree to give Slurm")
    hosts, notes = _hosts(fabric)
    if not any(link.a.node.is_switch and link.b.node.is_host for link in fabric.links()):
        raise InputError("no host has a cable to a switch, so there is no tree to give Slurm")
    if not hosts:
        raise InputError(
            "no switch has a host whose name Slurm could use: an adapter's name must begin with its host's. "
            "Run rdma-ndd on the hosts, or give --node-name-map"
        )
    placed = [host for host in absent or () if host.links]
    if off := {host.name: host for host in placed if host.name not in hosts and _is_usable(host)}:
        hosts |= {name: [link.port.node.box for link in host.links] for name, host in off.items()}
        notes.append(f"Listed {counted(len(off), 'host')} with no link now, by where the cables belong: {fold(off)}")
    if unusable := [host.name for host in placed if not _is_usable(host)]:
        notes.append(f"Left out {counted(len(unusable), 'absent host')} with no name for Slurm: {listed(unusable)}")
    if unplaced := [host.name for host in absent or () if not host.links]:
        notes.append(f"Left out {counted(len(unplaced), 'host')} behind absent switches: {fold(unplaced)}")
    tiers = shape_of(fabric, roots).tiers
    if not tiers:
        notes.append("The fabric is no tree, so all units stand under one top, as if they were equally far apart")
    levels = group_switches(fabric, tiers, hosts)
    names = _names(levels)
    switches = [
        SlurmSwitch(name, group.hosts, [names[child] for child in group.children], group.switches)
        for group, name in names.items()
    ]
    used = {member for switch in switches for member in switch.members}
    if unused := [switch for switch in fabric.boxes if switch not in used]:
        count = counted(len(unused), "switch", "switches")
        notes.append(f"Left out {count} under which no host stands: {_switch_names(unused)}")
    if absent is None:
        notes += _short_units(switches)
    return SlurmTree(switches, notes, fabric)


def _is_safe(name: str) -> bool:
    return bool(_HOST_NAME.fullmatch(name)) and not _MISREAD.fullmatch(name)


def _is_usable(host: GoneHost) -> bool:
    return planned_host(host.links[0].adapter) is not None and _is_safe(host.name)


def _short_units(switches: list[SlurmSwitch]) -> list[str]:
    """A note on the units that look like the usual ones with some hosts off."""
    sizes = {switch.name: len(switch.hosts) for switch in switches if switch.hosts}
    whole = usual(sizes.values())
    short = [f"{name} has {size}" for name, size in sizes.items() if keeps_most(size, whole)]
    if not short:
        return []
    return [f"Hosts that are off are left out without a plan or a history: {listed(short)}, and others have {whole}"]


def _hosts(fabric: Fabric) -> tuple[dict[str, list[Node]], list[str]]:
    """The switch at the end of each of a host's cables, and notes on the hosts that are left out."""
    switches: dict[Node, list[Node]] = {}
    for link in fabric.links():
        for near, far in (link, link[::-1]):
            if near.node.is_host and far.node.is_switch:
                switches.setdefault(near.node, []).append(far.node.box)
    hosts, notes = {}, []
    for name, host in hosts_of(fabric).items():
        ends = [switch for adapter in host.adapters for switch in switches.get(adapter, ())]
        which = f"the host with adapter {guid_text(host.adapters[0].guid)}"
        if not _is_safe(name):
            notes.append(f"Left out {which}, whose name Slurm could misread: {name!r}")
        elif not ends:
            notes.append(f"Left out {which}, which has no cable to a switch: {name}")
        else:
            hosts[name] = ends
    if unnamed := [guid_text(node.guid) for node in fabric.hosts if host_name(node) is None]:
        notes.append(f"Left out {counted(len(unnamed), 'adapter')} with no host's name: {listed(unnamed)}")
    return hosts, notes


def _names(levels: list[list[SwitchGroup]]) -> dict[SwitchGroup, str]:
    """`unit01`, `pod1` and `top`."""
    has_parent = {child for level in levels for group in level for child in group.children}
    kinds: dict[str, list[SwitchGroup]] = {"unit": levels[0], "pod": [], "top": []}
    for level in levels[1:]:
        for group in level:
            kinds["pod" if group in has_parent else "top"].append(group)
    names: dict[SwitchGroup, str] = {}
    for kind, groups in kinds.items():
        width = len(str(len(groups)))
        names |= {group: f"{kind}{number:0{width}}" for number, group in enumerate(groups, 1)}
    if len(kinds["top"]) == 1:
        names[kinds["top"][0]] = "top"
    return names


def _switch_names(switches: list[Node]) -> str:
    names = {switch.label if switch.has_factory_name else switch.short_name for switch in switches}
    return listed(sorted(names, key=natural), 8)


def _heading(tree: SlurmTree) -> list[str]:
    title = comment("Slurm's topology, written by ibmad. Switches that serve the same children count as one")
    return [title, *caveats(tree.fabric), *map(comment, tree.notes)]


def _members(switch: SlurmSwitch) -> str:
    if not switch.members:
        return comment("No one switch: it lets a job span its children")
    return comment(f"{counted(len(switch.members), 'switch', 'switches')}: {_switch_names(switch.members)}")


def _tree_of(source: Fabric | SlurmTree) -> SlurmTree:
    return source if isinstance(source, SlurmTree) else slurm_tree(source)


def format_slurm(source: Fabric | SlurmTree) -> str:
    """topology.conf."""
    tree = _tree_of(source)
    lines = _heading(tree)
    for switch in tree.switches:
        below = f"Nodes={fold(switch.hosts)}" if switch.hosts else f"Switches={fold(switch.children)}"
        lines += [_members(switch), f"SwitchName={switch.name} {below}"]
    return "\n".join([*lines, ""])


def format_slurm_yaml(source: Fabric | SlurmTree) -> str:
    """topology.yaml, which Slurm reads from 25.05 on."""
    tree = _tree_of(source)
    lines = [*_heading(tree), "---", "- topology: infiniband", "  cluster_default: true", "  tree:", "    switches:"]
    lines += [f"      {line}" for switch in tree.switches for line in _yaml_item(switch)]
    return "\n".join([*lines, ""])


def _yaml_item(switch: SlurmSwitch) -> Iterator[str]:
    yield _members(switch)
    yield f"- switch: {switch.name}"
    key = "nodes" if switch.hosts else "children"
    # In quotes, so that a host called `no` or `1.10` stays text.
    yield f"  {key}: {json.dumps(fold(switch.hosts or switch.children))}"
