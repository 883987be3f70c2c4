"""What sysfs says of this host's InfiniBand ports, beyond what libibumad reads."""

from __future__ import annotations

import errno
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from ibmad.errors import InputError
from ibmad.fabric.model import Node, Port
from ibmad.transport import LocalPort
from ibmad.umad import library, verbs
from ibmad.umad.choice import general_half, leads_to_nvlink
from ibmad.umad.library import Adapter
from ibmad.wire.port_codes import NodeType, PhysicalState, PortState
from ibmad.wire.rates import NO_RATE, SDR, Rate

PHYSICAL = {
    "symbol_error_counter": "symbol_error",
    "link_error_recovery_counter": "link_error_recovery",
    "port_rcv_errors": "port_rcv_errors",
    "local_link_integrity_errors": "local_link_integrity_errors",
    "excessive_buffer_overrun_errors": "excessive_buffer_overrun_errors",
}
"""The counters of damage, and their files. Each read is a command to the firmware, so drops are left to the audit."""
DOWNED = "link_downed_counter"
RECEIVED = "port_rcv_packets"
WATCH_SECONDS = 0.05

_BRIDGE_FUNCTIONS, _BRIDGE_GBPS = 4, 100


class WhyUnread(NamedTuple):
    """Why something was not read."""

    reason: str
    is_failure: bool
    """False: this kind of device does not have it."""


class PcieRate(NamedTuple):
    lanes: int
    gigatransfers: float

    def __str__(self) -> str:
        return f"x{self.lanes} {self.gigatransfers:g} GT/s"

    @property
    def data_gbps(self) -> float:
        return self.lanes * self.gigatransfers * (0.8 if self.gigatransfers < 8 else 128 / 130)


class PcieHop(NamedTuple):
    address: str
    """That of its lower end: the adapter, or a PCIe switch above it."""
    is_own: bool
    active: PcieRate
    possible: PcieRate
    """The most that both ends can do."""


@dataclass
class HostPort:
    adapter: Adapter
    local: LocalPort
    board: str
    card: str
    """The same for all ports of one card."""
    is_virtual: bool = False
    """A function that was passed to a guest, or that firmware restricts. Its counters and PCIe link are not ours."""
    shares_card_with_ethernet: bool = False
    rate: Rate = NO_RATE
    counters: dict[str, int] = field(default_factory=dict)
    growth: dict[str, int] = field(default_factory=dict)
    pcie: list[PcieHop] = field(default_factory=list)
    gaps: dict[str, WhyUnread] = field(default_factory=dict)
    """By check."""

    @property
    def kind(self) -> tuple[str, str]:
        return self.adapter.model, self.board

    @property
    def has_link(self) -> bool:
        return self.local.state > PortState.DOWN and self.local.physical_state == PhysicalState.LINK_UP

    @property
    def place(self) -> Port:
        adapter = self.adapter
        return Node(adapter.node_guid, NodeType.CA, len(adapter.ports), adapter.name).port(self.local.number)


class HostReading(NamedTuple):
    ports: list[HostPort]
    """Those that lead to a fabric."""
    unread: list[Adapter]


def read_host(limits: Mapping[str, int]) -> HostReading:
    """Counters that are over their `limits` are read again, to see whether they grow."""
    # A virtual function beside its physical function is some guest's or container's, and is often down.
    adapters = [each for each in library.adapters() if not text(each.name, "device/physfn/uevent")]
    all_ports = [port for adapter in adapters for port in adapter.ports]
    planes = [port for port in all_ports if general_half(port, all_ports)]
    split = {port.guid for port in planes}
    ports = [
        HostPort(adapter, port, text(adapter.name, "board_id"), _card(adapter.name))
        for adapter in adapters
        for port in adapter.ports
        if port.is_infiniband and port not in planes
    ]
    ethernet = {_card(port.device) for port in all_ports if not port.is_infiniband}
    for port in ports:
        port.shares_card_with_ethernet = port.card in ethernet
        port.is_virtual = not port.local.has_smi and port.local.guid not in split
    ports = [port for port in ports if not _is_nvlink_bridge(port, ports)]
    for port in ports:
        _read_port(port, is_planarized=port.local.guid in split)
    _watch(ports, limits)
    unread = [each for each in adapters if each.problem and text(each.name, "ports/1/link_layer") != "Ethernet"]
    return HostReading(ports, unread)


def text(device: str, file: str) -> str:
    """The text of a file that a device need not have, or nothing."""
    try:
        return _line(device, file)
    except OSError:
        return ""


def _line(device: str, file: str) -> str:
    return library.read_sysfs(device, file).decode(errors="backslashreplace").strip()


def _pci_address(device: str, folder: str) -> str:
    match = re.search(r"^PCI_SLOT_NAME=(\S+)", text(device, f"{folder}/uevent"), re.MULTILINE)
    return match[1] if match else ""


def _card(device: str) -> str:
    return _pci_address(device, "device").partition(".")[0] or text(device, "sys_image_guid") or device


def _is_nvlink_bridge(port: HostPort, ports: list[HostPort]) -> bool:
    """The bridge is one card with four functions, of which firmware restricts some. The slow VPD is asked last."""
    functions = [other.is_virtual for other in ports if other.card == port.card]
    if len(functions) == _BRIDGE_FUNCTIONS and any(functions) and not all(functions):
        return True
    return port.local.rate_gbps <= _BRIDGE_GBPS and leads_to_nvlink(port.local, [other.local for other in ports])


def _read_port(port: HostPort, *, is_planarized: bool) -> None:
    if port.has_link:
        port.rate = _rate(port.local, is_planarized=is_planarized)
    if port.is_virtual:
        port.gaps["port-errors"] = port.gaps["pcie"] = WhyUnread("a virtual or restricted function cannot tell", False)
        return
    port.counters = _counters(port, PHYSICAL | {DOWNED: "link_downed"} if port.has_link else {RECEIVED: RECEIVED})
    if port.has_link:
        _read_pcie(port)


def _rate(port: LocalPort, *, is_planarized: bool) -> Rate:
    match = re.search(r"\((.+)\)", text(port.device, f"ports/{port.number}/rate"))
    try:
        rate = Rate.parse(match[1]) if match else NO_RATE
    except InputError:
        rate = NO_RATE
    # The kernel prints a speed that it has no name for as SDR. Verbs is slow to open, so it is asked only in doubt.
    if rate.speed in (None, SDR) or (is_planarized and str(rate.speed) != "XDR"):
        rate = verbs.active_rate(port.device, port.number) or rate
    if rate.width and not rate.speed:
        return Rate(rate.width, SDR)  # old kernels leave this name out
    return rate


def _counters(port: HostPort, files: Mapping[str, str]) -> dict[str, int]:
    """Stops at the first refusal, since the kernel logs each one."""
    values = {}
    for name, file in files.items():
        try:
            value = _line(port.local.device, f"ports/{port.local.number}/counters/{file}")
        except OSError as error:
            is_failure = error.errno not in (errno.ENOENT, errno.EINVAL)  # a restricted function gives EINVAL
            port.gaps["port-errors"] = WhyUnread(f"its counters cannot be read ({error.strerror})", is_failure)
            break
        if not value.isdecimal():
            port.gaps["port-errors"] = WhyUnread(f"its counters read {value[:20]!r}", not value.startswith("N/A"))
            break
        values[name] = int(value)
    return values


def _watch(ports: list[HostPort], limits: Mapping[str, int]) -> None:
    high = [
        (port, {name: file for name, file in PHYSICAL.items() if port.counters.get(name, 0) > limits.get(name, 0)})
        for port in ports
    ]
    if not any(files for _, files in high):
        return
    time.sleep(WATCH_SECONDS)
    for port, files in high:
        later = _counters(port, files)
        port.growth = {
            name: value - port.counters[name] for name, value in later.items() if value > port.counters[name]
        }


def _read_pcie(port: HostPort) -> None:
    """Links and switches alternate up the tree: a switch's downstream ports are children of its upstream port."""
    device = port.local.device
    for level in count():
        lower = "device" + "/../.." * level
        upper = f"{lower}/.."
        address = _pci_address(device, lower)
        if not address or not _pci_address(device, upper):
            if not level:
                port.gaps["pcie"] = WhyUnread("sysfs shows no PCIe link above it", False)
            return
        try:
            active = _pcie_rate(device, f"{lower}/current")
            own, peer = _pcie_rate(device, f"{lower}/max"), _pcie_rate(device, f"{upper}/max")
        except FileNotFoundError:
            port.gaps["pcie"] = WhyUnread("sysfs does not show both ends of each PCIe link", False)
            return
        except (OSError, ValueError):
            port.gaps["pcie"] = WhyUnread(f"the width or speed of the PCIe link of {address} cannot be read", True)
            return
        possible = PcieRate(min(own.lanes, peer.lanes), min(own.gigatransfers, peer.gigatransfers))
        port.pcie.append(PcieHop(address, not level, active, possible))


def _pcie_rate(device: str, prefix: str) -> PcieRate:
    lanes = int(_line(device, f"{prefix}_link_width"))
    return PcieRate(lanes, float(_line(device, f"{prefix}_link_speed").partition(" ")[0]))
