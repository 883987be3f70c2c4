"""How the simulated chips differ, and as much of their configuration space as mstflint needs to start."""

from __future__ import annotations

from typing import NamedTuple

CHIP_ID = 0xF0014
_REVISION = 0xA0 << 16
_MAILBOX = 0x300000
_MAILBOX_VERSION = 1 << 24
_ALL_REGISTERS_ALLOWED = 1 << 29


class Chip(NamedTuple):
    chip_id: int
    mailbox_pointer: int
    """Where its configuration space has the mailbox's address."""
    nanometres: int
    local_ports: int = 1
    ports_per_cage: int = 1
    split_ready_ports: int = 0
    """A switch with this many ports is split-ready. 0: it never is."""
    has_phy_registers: bool = True

    def config_space(self, address: int, dwords: int) -> bytes:
        known = {
            CHIP_ID: _REVISION | self.chip_id,
            self.mailbox_pointer: _MAILBOX_VERSION | _MAILBOX,
            _MAILBOX: _ALL_REGISTERS_ALLOWED,
        }
        return b"".join(known.get(address + 4 * index, 0).to_bytes(4) for index in range(dwords))


_QUANTUM = Chip(0x24D, 0x100000, 16, local_ports=82, split_ready_ports=80)
_CONNECTX6 = Chip(0x20F, 0, 16)
_BY_DEVICE_ID = {
    0xCB20: Chip(0x247, 0x80000, 28, local_ports=36),  # Switch-IB
    0xCF08: Chip(0x24B, 0x80000, 28, local_ports=36),  # Switch-IB 2
    0xD2F2: Chip(0x257, 0x100000, 7, local_ports=130, ports_per_cage=2, split_ready_ports=128),  # Quantum-2
    0xD2F4: Chip(0x25B, 0x200000, 5, local_ports=148, ports_per_cage=2),  # Quantum-3
    0x1013: Chip(0x209, 0, 28),  # ConnectX-4
    0x1017: Chip(0x20D, 0, 28),  # ConnectX-5
    0x1021: Chip(0x218, 0, 7),  # ConnectX-7
    0xC738: Chip(0x245, 0, 40, has_phy_registers=False),  # SwitchX
    0x1003: Chip(0x1F5, 0, 40, has_phy_registers=False),  # ConnectX-3
    0x1007: Chip(0x1F7, 0, 40, has_phy_registers=False),  # ConnectX-3 Pro
}


def chip_of(device_id: int, *, is_switch: bool) -> Chip:
    """Quantum and ConnectX-6 stand in for all others."""
    return _BY_DEVICE_ID.get(device_id, _QUANTUM if is_switch else _CONNECTX6)
