"""One change, as data: what `diff` finds between two readings, and what an event tells."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from ibmad.fabric.model import Link, Node, Port
from ibmad.wire.rates import Speed
from ibmad.wire.smp_tables import SMInfo


class Kind(StrEnum):
    """What changed, in the order in which `diff` lists it. From LINK_DOWN on, only events have them."""

    SUBNET_MANAGER = "subnet-manager"
    NODE_REMOVED = "node-removed"
    NODE_UNREACHABLE = "node-unreachable"
    NODE_ADDED = "node-added"
    NODE_SEEN = "node-seen"
    NODE_REPLACED = "node-replaced"
    CABLE_MOVED = "cable-moved"
    CABLE_REMOVED = "cable-removed"
    CABLE_UNREACHABLE = "cable-unreachable"
    CABLE_ADDED = "cable-added"
    CABLE_SEEN = "cable-seen"
    CABLE_REPLACED = "cable-replaced"
    PLANE = "plane"
    STATE = "state"
    WIDTH = "width"
    SPEED = "speed"
    MTU = "mtu"
    PORT_SETTING = "port-setting"
    NAME = "name"
    LID = "lid"
    P_KEYS = "p-keys"
    ROUTES = "routes"
    FIRMWARE = "firmware"
    HARDWARE = "hardware"
    ENVIRONMENT = "environment"
    RESTARTED = "restarted"
    BER = "ber"
    COUNTERS = "counters"
    COUNTERS_RESET = "counters-reset"
    LINK_DOWN = "link-down"
    LINK_UP = "link-up"
    LINK_CHANGED = "link-changed"
    LINK_ERRORS = "link-errors"
    PLANE_DOWN = "plane-down"
    PLANE_UP = "plane-up"
    HOST_OUT = "host-out"
    HOST_IN = "host-in"
    SWITCH_OUT = "switch-out"
    SWITCH_IN = "switch-in"
    RENAMED = "renamed"
    GROUP_CREATED = "group-created"
    GROUP_DELETED = "group-deleted"
    BAD_KEY = "bad-key"
    NOTICE = "notice"
    NOTE = "note"
    """What somebody did, which only a history has."""


_Several = range | set[int] | tuple[int, ...] | tuple[Link, ...] | Mapping[str, float | str]
Value = Node | Port | Link | SMInfo | Speed | int | str | bytes | _Several | None
"""Counters and settings come in a mapping, by name. None: it was not there, or was not read."""


@dataclass(frozen=True)
class Change:
    """One difference that `diff` found."""

    kind: Kind
    """What changed, such as "cable-moved". The man page ibmad-diff(1) lists the kinds."""
    old: Value
    """The value before, or None if it was absent or unread. For counters and settings it maps names to values."""
    new: Value
    """The value now, in the same form as `old`."""
    message: str
    """Only for people. It holds names of the nodes' own choosing: pass it through `printable` for a terminal."""
    ports: tuple[Port, ...] = ()
    """The ports that it concerns."""

    def at(self, place: object, *ports: Port) -> Change:
        """Say where it happened."""
        return replace(self, message=f"{place}: {self.message}", ports=self.ports or ports)

    def to_json(self) -> dict[str, Any]:
        """The change as `ibmad diff --json` prints it."""
        return {"kind": self.kind.value, "message": self.message, "ports": [port.to_json() for port in self.ports]}
