"""Names many ports briefly: whole hosts as one list, and the rest so that each can be found."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from ibmad.fabric.hostlist import fold
from ibmad.fabric.hosts import device_name, host_name
from ibmad.fabric.model import Node, Port
from ibmad.text import guid_text, natural


class MemberLists:
    """`endpoints` are all of a fabric's, which tells whether some ports are the whole of a host."""

    def __init__(self, endpoints: Iterable[Port]) -> None:
        self._hosts = {port: host_name(port.node) for port in endpoints}
        self._ports_of_host = Counter(self._hosts.values())

    def of(self, ports: Iterable[Port]) -> list[str]:
        """Such as `gpu[01-04]`, `gpu[05-06] mlx5_0` and `switches leaf[1-2]`."""
        by_host: dict[str, list[Port]] = {}
        switches: list[str] = []
        others: list[str] = []
        for port in ports:
            if host := self._hosts[port]:
                by_host.setdefault(host, []).append(port)
            elif port.node.is_switch:
                switches.append(_unique_name(port.node))
            elif port.node.is_host and port.node.name.strip():
                others.append(f"{port.node} ({guid_text(port.node.guid)}) port {port.number}")
            else:
                others.append(str(port))
        by_device: dict[str, list[str]] = {}
        for host, members in by_host.items():
            if len(members) == self._ports_of_host[host]:
                by_device.setdefault("", []).append(host)
                continue
            for port in members:
                by_device.setdefault(_within_host(port), []).append(host)
        lists = [f"{fold(by_device[device])} {device}".strip() for device in sorted(by_device, key=natural)]
        lists += sorted(others, key=natural)
        if switches:
            switches = list(dict.fromkeys(switches))
            noun = "switch" if len(switches) == 1 else "switches"
            lists.append(f"{noun} {fold(switches)}")
        return lists


def member_count(ports: Iterable[Port]) -> int:
    """An XDR adapter's planes are one member, and so are an XDR switch's chips."""
    return len({port.node.box if port.node.has_planes or port.node.chips else port for port in ports})


def _within_host(port: Port) -> str:
    node = port.node
    device = device_name(node)
    if node.shares_name or not device:
        device = guid_text(node.guid)
    return f"{device} port {port.number}" if len(node.ports) > 1 else device


def _unique_name(switch: Node) -> str:
    if switch.shares_name or switch.has_factory_name:
        return guid_text(switch.guid)
    return "/".join(filter(None, (switch.short_name, switch.chip)))
