"""Hosts: the adapters that share the first word of their names. Nothing else joins them, not even the system GUID."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ibmad.fabric.model import Fabric, Node
from ibmad.fabric.peers import usual
from ibmad.text import natural

_NO_HOST = re.compile(
    r"(?i)(ubuntu|debian|centos|fedora|rocky|linux|archlinux|unknown|none|hostname|nohostname)(\.localdomain)?"
    r"|ib[ops]\d+[sf]\d\w*|mlx\d_\w+|hca-\d+"
)
"""What a system is called before anyone names it, and a device's name with no host's before it."""
_SERIAL = re.compile(r"(?<=[-_])(?:[0-9a-f]{6,}|(?=[a-f]*[0-9])[0-9a-f]{4,5})(?![0-9a-z])|[0-9]+")
"""A number, or a word in hex such as a part of a MAC address."""


class Host(NamedTuple):
    """The adapters whose names begin with the same word."""

    name: str
    """That word, which is the host's name."""
    adapters: list[Node]
    """In the order of their names."""


def host_name(node: Node) -> str | None:
    """Names an adapter's host: `gpu007` for `gpu007 mlx5_0`. None for other nodes, and names that strangers share."""
    if not node.is_host or node.has_factory_name:
        return None
    name = node.short_name
    return None if _NO_HOST.fullmatch(name) else name


def device_name(node: Node) -> str:
    """Names an adapter within its host: `mlx5_0` for `gpu007 mlx5_0`; empty if the name is one word."""
    return node.name.strip().partition(" ")[2].strip()


def name_pattern(name: str) -> str:
    """Gives what the names of one family share: `gpu#` for `GPU007`, and `gpu-#` for `gpu-3fa2c1`."""
    return _SERIAL.sub("#", name.casefold())


def families_of(names: Iterable[str]) -> dict[str, str | None]:
    """The pattern of each name, or None where too few share it for two to outvote a third."""
    patterns = {name: name_pattern(name) for name in names}
    sizes = Counter(patterns.values())
    return {name: pattern if sizes[pattern] > 2 else None for name, pattern in patterns.items()}


def adapter_model(host: Host) -> int:
    """The device ID of most of its adapters."""
    return usual(adapter.device_id for adapter in host.adapters)


def hosts_of(fabric: Fabric) -> dict[str, Host]:
    """The fabric's hosts by name, in the order that puts gpu2 before gpu10."""
    adapters: dict[str, list[Node]] = {}
    for node in fabric.nodes:
        if name := host_name(node):
            adapters.setdefault(name, []).append(node)
    return {name: Host(name, in_name_order(adapters[name])) for name in sorted(adapters, key=natural)}


def in_name_order(nodes: list[Node]) -> list[Node]:
    return sorted(nodes, key=lambda node: natural(node.name))
