"""What users call a node: recognised by its form, and matched against a fabric."""

import re
from enum import Enum, auto
from functools import cached_property
from typing import Literal, NamedTuple

from ibmad.errors import InputError, NoSuchNodeError, NotFoundError
from ibmad.fabric.model import Fabric, Node, Port
from ibmad.fabric.names.descriptions import parse_switch_name, short_form
from ibmad.text import guid_text, is_number, listed, number
from ibmad.wire.mad import MAX_HOPS, MAX_UNICAST_LID, is_unicast
from ibmad.wire.smp import MAX_PORT

Form = Literal["lid", "guid", "gid", "route", "name"]

_BARE_GUID = r"(?i)(?:[SHR]-)?([0-9a-f]{16})|([0-9a-f]{4}(?::[0-9a-f]{4}){3})"
_GUID_DIGITS = 16
_GREATEST_16_BITS = 0xFFFF
_INTERFACE_ID = (1 << 64) - 1
"""The lower half of a GID, which is its port's GUID."""


class Target(NamedTuple):
    """A LID, GUID, GID, directed route or name, as `parse` reads it from text."""

    form: Form
    """Which of these it is."""
    number: int = 0
    """The LID, GUID or GID."""
    route: bytes = b""
    """The port to leave by at each hop of a directed route."""
    name: str = ""
    """The name, host or list."""

    @classmethod
    def parse(cls, value: int | str, form: Form | None = None) -> "Target":
        """Recognises a target by its form. `form` settles what a number or a lone 0 is; it is rarely needed."""
        if isinstance(value, int):
            likely: Form = "guid" if value > _GREATEST_16_BITS else "lid"
            return _numbered(value, form or likely)
        text = value.strip()
        if not text:
            raise InputError("the target is empty: give a LID, a GUID, a route such as 0,1 or a node's name")
        if form == "name":
            return cls("name", name=text)
        if form == "route" or ("," in text and re.fullmatch(r"[0-9]+ *,[0-9, ]*", text)):
            return _routed(text)
        if len(text) >= _GUID_DIGITS and (match := re.fullmatch(_BARE_GUID, text)):
            return _numbered(int((match[1] or match[2]).replace(":", ""), 16), "guid")
        if is_number(text):
            return _numbered(number(text), form or _form_of_number(text))
        if form == "guid":
            raise InputError(f"{text!r} is not a GUID: write it as 0x0002c90300a00010")
        return _gid(text) or cls("name", name=text)

    def __str__(self) -> str:
        if self.form == "route":
            return "route " + ",".join(map(str, self.route))
        if self.form == "gid":
            from ipaddress import IPv6Address  # off the start-up path

            return f"GID {IPv6Address(self.number)}"
        if self.form == "lid":
            return f"LID {self.number}"
        if self.form == "guid":
            return f"GUID {guid_text(self.number)}"
        return self.name


TargetLike = int | str | Target | Node | Port


def _form_of_number(text: str) -> Form:
    """Tells a LID from a GUID. A decimal number a little too great for a LID is more likely a mistyped LID."""
    value = number(text)
    if value >= 1 << 32:
        return "guid"
    is_hex = text.lower().startswith("0x")
    has_a_guids_length = len(text) == len(guid_text(0))
    if is_hex and (value > _GREATEST_16_BITS or has_a_guids_length):
        return "guid"
    return "lid"


def _numbered(value: int, form: Form) -> Target:
    if form == "lid" and not is_unicast(value):
        hint = "; for the local node write 0," if value == 0 else ""
        raise InputError(f"{value} is not a port's LID: those run from 1 to {MAX_UNICAST_LID}{hint}")
    if not 0 <= value < 1 << 64:
        raise InputError(f"{value:#x} is too long for a GUID")
    return Target(form, value)


def _routed(text: str) -> Target:
    words = text.removesuffix(",").split(",")
    hops = [int(word) for word in words if re.fullmatch(r" *[0-9]{1,3} *", word)]
    all_numbers = len(hops) == len(words)
    if not all_numbers or hops[0] != 0 or not all(0 < hop <= MAX_PORT for hop in hops[1:]):
        raise InputError(f"{text!r} is not a directed route: write 0, then ports from 1 to {MAX_PORT}, as in 0,1,3")
    if len(hops) > MAX_HOPS + 1:
        raise InputError(f"a directed route has at most {MAX_HOPS} hops")
    return Target("route", route=bytes(hops))


def _gid(text: str) -> Target | None:
    if text.count(":") < 2:
        return None
    from ipaddress import IPv6Address  # off the start-up path

    try:
        return Target("gid", int(IPv6Address(text)))
    except ValueError:
        return None


def check_port_number(port: int) -> int:
    if not 0 <= port <= MAX_PORT:
        raise InputError(f"{port} is not a port number: those run from 0 to {MAX_PORT}")
    return port


def check_port(port: int | str) -> int | str:
    """An IB port's number, or a label. A label has a slash, so that a plain number is always the IB port."""
    if isinstance(port, int):
        return check_port_number(port)
    if "/" not in port:
        return check_port_number(number(port))
    from ibmad.fabric.labels import parse_label  # off the start-up path

    return "/".join(map(str, parse_label(port)))


def name_key(name: str) -> str:
    """Spells a name for comparison: in lower case, with single blanks."""
    return " ".join(name.casefold().split())


def host_key(name: str) -> str:
    """Spells a host's name for comparison: `gpu7` for `GPU7.site.org`, and for its adapter `GPU7.site.org mlx5_0`."""
    return name_key(name).partition(" ")[0].partition(".")[0]


class Fit(Enum):
    """The ways in which a text may name a node, the closest first."""

    WHOLE = auto()
    SHORT = auto()
    """An adapter's host, or a switch's name without its model."""
    NO_DOMAIN = auto()
    SERIAL_NUMBER = auto()


def spellings(node: Node) -> set[tuple[Fit, str]]:
    """Lists all that names a node, as `name_key` spells it. Every match of a text with a node rests on this."""
    found = {(Fit.WHOLE, node.name), (Fit.WHOLE, node.description), (Fit.SHORT, node.short_name)}
    for name in {node.name, node.description}:
        if switch_name := parse_switch_name(name):
            found |= {(Fit.SHORT, switch_name.box), (Fit.SHORT, short_form(name))}
    if "." in node.short_name and node.is_host and not node.has_factory_name:
        found.add((Fit.NO_DOMAIN, host_key(node.short_name)))
    if node.hardware and node.hardware.serial_number:
        found.add((Fit.SERIAL_NUMBER, node.hardware.serial_number))
    return {(fit, name_key(name)) for fit, name in found}


ANSWERING_PART = "the part of the fabric that answered"


class Directory:
    """Finds targets in a fabric."""

    def __init__(self, fabric: Fabric) -> None:
        self._fabric = fabric
        self.searched = "the fabric" if fabric.complete else ANSWERING_PART

    @cached_property
    def _by_name(self) -> dict[tuple[Fit, str], list[Node]]:
        index: dict[tuple[Fit, str], list[Node]] = {}
        for node in self._fabric.nodes:
            for spelling in spellings(node):
                index.setdefault(spelling, []).append(node)
        return index

    @cached_property
    def _by_number(self) -> dict[Target, list[Port]]:
        """A port's GUID stands as a GID without a prefix."""
        index: dict[Target, list[Port]] = {}
        for port in self._fabric.endpoints():
            lids = [Target("lid", lid) for lid in port.lids]
            for key in (Target("guid", port.node.guid), Target("gid", port.guid), *lids):
                index.setdefault(key, []).append(port)
        return index

    def fitting(self, name: str, fit: Fit) -> list[Node]:
        return self._by_name.get((fit, name_key(name)), [])

    def named(self, name: str) -> list[Node]:
        """The nodes that a name fits best. Letter case decides only between whole names."""
        whole = self.fitting(name, Fit.WHOLE)
        exact = [node for node in whole if name in (node.name.strip(), node.description.strip())]
        return exact or next(filter(None, (self.fitting(name, fit) for fit in Fit)), [])

    def holders(self, target: Target) -> list[Port]:
        """The endpoints that a target fits best, of any number of nodes."""
        if target.form == "name":
            return [port for node in self.named(target.name) for port in node.endpoints]
        by_port_guid = self._by_number.get(Target("gid", target.number & _INTERFACE_ID), [])
        return self._by_number.get(target, by_port_guid if target.form in ("guid", "gid") else [])

    def find(self, target: Target) -> list[Port]:
        """The endpoints that a target names, all of one node."""
        found = self.holders(target)
        if not found:
            what = "name" if target.form == "name" else target.form.upper()
            raise NoSuchNodeError(f"no node in {self.searched} has this {what}", target=str(target))
        require_one_node(found, target)
        return found


def require_one_node(ports: list[Port], target: object) -> None:
    nodes = {port.node: port for port in ports}
    if len(nodes) > 1:
        holders = [f"{node} ({guid_text(node.guid)}, LID {port.lid})" for node, port in nodes.items()]
        raise NotFoundError(f"{len(nodes)} nodes match: {listed(holders, 10)}", target=str(target))
