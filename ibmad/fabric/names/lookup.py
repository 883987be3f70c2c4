"""What a text stands for in a fabric: one node, all of a host's adapters, those of a list, or a cable."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ibmad.errors import InputError, MadError, NoSuchNodeError, NotFoundError
from ibmad.fabric import facets
from ibmad.fabric.model import Fabric, Node, Port
from ibmad.fabric.names.hosts import Host, device_name, host_name, hosts_of
from ibmad.fabric.names.lists import NameFilter, TooManyNamesError, expand, fold, terms_of
from ibmad.fabric.names.targets import Directory, Fit, Target, host_key, name_key
from ibmad.fabric.shape.lacking import Lacking
from ibmad.text import counted

_LONGEST_LIST_SHOWN = 200


class Named(NamedTuple):
    nodes: list[Node]
    errors: list[MadError]
    """For the names that no node has or that are ambiguous, and for the hosts that lack adapters."""


def members(text: str) -> list[str]:
    """The names in a list. What is no list is one name, since a description may hold any character."""
    if "[" not in text and "," not in text:
        return [text]
    try:
        return expand(text, blanks=False)
    except TooManyNamesError:
        raise
    except InputError:
        return [text]


class Names:
    """A `Directory` that also knows hosts and lists."""

    def __init__(self, fabric: Fabric) -> None:
        self.directory = Directory(fabric)
        self.hosts = hosts_of(fabric)
        self.lacking = Lacking(fabric, self.hosts)

    def find(self, text: str) -> Named:
        """Finds a name or a list. A node whose name reads like a list is meant before the list."""
        names = members(text)
        return self.find_each([text] if self.directory.named(text) else names)

    def find_each(self, names: Iterable[str]) -> Named:
        nodes: list[Node] = []
        errors: list[MadError] = []
        absent, hosts = [], []
        for name in names:
            if not self.directory.named(name) and not _is_guid(name):
                absent.append(name)
            elif host := self.host(name):
                hosts.append(host.name)
                nodes += host.adapters
            else:
                try:
                    nodes += self._nodes(name)
                except NotFoundError as error:
                    errors.append(error)
        if absent:
            errors.append(self._absence(absent))
        errors += self.lacking.errors(dict.fromkeys(hosts))
        return Named(list(dict.fromkeys(nodes)), errors)

    def host(self, name: str) -> Host | None:
        """The one host that a name stands for, unless another node has it too."""
        holders = self.directory.named(name)
        host = self.hosts.get(host_name(holders[0]) or "") if holders else None
        if host is None or _is_cloned(host) or not set(holders).issubset(host.adapters):
            return None
        return host if name_key(name) in (name_key(host.name), host_key(host.name)) else None

    def _nodes(self, name: str) -> list[Node]:
        """One node, an XDR switch's chips, or all the nodes of the device that has this serial number."""
        holders = self.directory.named(name)
        if not holders:
            return [self.directory.find(Target.parse(name))[0].node]
        if len({node.box for node in holders}) == 1 or holders == self.directory.fitting(name, Fit.SERIAL_NUMBER):
            return sorted(holders, key=lambda chip: chip.plane)
        return [self.directory.find(Target("name", name=name))[0].node]

    def _absence(self, names: list[str]) -> NotFoundError:
        nowhere = f"no node in {self.directory.searched}"
        if len(names) > 1:
            shown = fold(names)
            if len(shown) > _LONGEST_LIST_SHOWN:
                shown = shown[:_LONGEST_LIST_SHOWN] + "..."
            return NoSuchNodeError(f"{nowhere} has these {counted(len(names), 'name')}", target=shown)
        reason = f"{nowhere} has this name"
        try:
            expand(names[0])
        except InputError as error:
            reason += f", and it is no list: {error}"
        return NoSuchNodeError(reason, target=names[0])


def _is_guid(text: str) -> bool:
    """A list needs GUIDs for the switches that have no names."""
    try:
        return Target.parse(text).form == "guid"
    except InputError:
        return False


def _is_cloned(host: Host) -> bool:
    """Whether it is really two hosts, since none has two devices of one name."""
    devices = Counter(filter(None, map(device_name, host.adapters)))
    return any(count > 1 for count in devices.values())


def cables_by_serial_number(fabric: Fabric, *, guessing: bool) -> dict[str, list[Port]]:
    """Maps each cable's or module's number, as `name_key` spells it, to the ports that it was read at.

    With `guessing`, a number that no port surely has goes to the ports that its module probably serves.
    """
    sure: dict[str, list[Port]] = {}
    probable: dict[str, list[Port]] = {}
    for node in fabric.nodes:
        for port in node.ports.values():
            quality = facets.PHY.of(port)
            if quality and quality.module and quality.module.serial_number:
                sure.setdefault(name_key(quality.module.serial_number), []).append(port)
        for cable in node.hardware.cables if node.hardware else ():
            if cable.serial_number:
                index = sure if cable.mapping_sure else probable
                ports = [node.ports[number] for number in cable.ports if number in node.ports]
                index.setdefault(name_key(cable.serial_number), []).extend(ports)
    return probable | sure if guessing else sure


Roots = Sequence[str | int | Node]


def find_roots(fabric: Fabric, roots: Roots) -> set[Node]:
    """Finds the switches that are given as roots. A text is a LID, or whatever `NameFilter` takes."""
    directory = Directory(fabric)
    found: set[Node] = set()
    for root in [roots] if isinstance(roots, str) else roots:
        parts: Sequence[str | int | Node] = [root]
        if isinstance(root, str) and not directory.named(root):
            parts = terms_of(root, blanks=False) or parts
        for part in parts:
            switches = _switches(part, directory, fabric)
            if not switches:
                raise InputError(f"no switch is {str(part)[:80]!r}, so it cannot be a root")
            found.update(switch.box for switch in switches)
    return found


def _switches(root: str | int | Node, directory: Directory, fabric: Fabric) -> list[Node]:
    target = Target("guid", root.guid) if isinstance(root, Node) else Target.parse(root)
    if target.form != "name":
        return [port.node for port in directory.holders(target) if port.node.is_switch]
    exact = [switch for switch in fabric.switches if switch.name.strip() == target.name]
    return exact or list(filter(NameFilter(target.name).matches, fabric.switches))
