"""Hosts of which a reading shows too few adapters.

An adapter whose link is down, or that lies behind a silent switch, is in no table and on no path. Only similar hosts
can tell of it.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from ibmad.errors import MadError, MissingAdapterError, UnreadHostError
from ibmad.fabric.model import Fabric, Node, Unread
from ibmad.fabric.names.hosts import Host, adapter_model, device_name, families_of
from ibmad.fabric.names.lists import fold
from ibmad.fabric.shape.rails import ShortHost, keeps_most, rails_of
from ibmad.text import counted


class _Kind(NamedTuple):
    model: int
    family: str | None


class _Build(NamedTuple):
    kind: _Kind
    ports: int
    devices: frozenset[str]

    @classmethod
    def of(cls, host: Host, kind: _Kind) -> _Build:
        ports = sum(len(adapter.endpoints) for adapter in host.adapters)
        return cls(kind, ports, frozenset(map(device_name, host.adapters)))

    def may_be_rest_of(self, other: _Build) -> bool:
        if self.kind.model != other.kind.model or self.ports >= other.ports:
            return False
        if keeps_most(self.ports, other.ports):
            return True
        return self.kind == other.kind and (self.kind.family is not None or self.devices <= other.devices)


class Lacking:
    def __init__(self, fabric: Fabric, hosts: dict[str, Host]) -> None:
        self._fabric, self._hosts, self._unread = fabric, hosts, Unread(fabric)

    @cached_property
    def _short(self) -> dict[str, ShortHost]:
        return {short.host.host.name: short for short in rails_of(self._fabric, self._hosts).short}

    def missing(self, names: Iterable[str]) -> list[ShortHost]:
        """Those of these hosts that have fewer links than similar hosts, though all was read where the rest belong."""
        found = (self._short[name] for name in names if name in self._short)
        return [short for short in found if short.is_fault and not self._may_be_whole(short)]

    def _may_be_whole(self, short: ShortHost) -> bool:
        return short.may_be_hidden(self._unread) or short.has_unnamed_adapters(self._unread)

    def unread(self, names: Iterable[str]) -> list[str]:
        """Those of these hosts that may have more adapters in a part of the fabric that was not read, or unnamed."""
        names = list(names)
        hidden = {name for name in names if name in self._short and self._may_be_whole(self._short[name])}
        if self._unread.anywhere or self._unread.switches:
            # So many may have lost an adapter to one hung switch that it looks like a design.
            by_design = [name for name in names if name not in self._short or not self._short[name].is_fault]
            hidden.update(name for name in by_design if self._is_smaller_than_its_like(self._builds[name]))
        if self._hidden_leaves:
            # Or all of a kind may have, so that no whole one is left to compare with.
            hidden.update(self.without_witness(names, lost_leaves=self._hidden_leaves))
        return [name for name in names if name in hidden]

    def without_witness(self, names: Iterable[str], lost_leaves: int = 1) -> list[str]:
        """Those whose similar hosts are on so few other leaves that these losses could have left them all alike."""
        return [name for name in names if not self._has_witnesses(name, lost_leaves)]

    def errors(self, names: Iterable[str]) -> list[MadError]:
        """One for each kind of lack among these hosts."""
        names = list(names)
        by_count: dict[tuple[int, int], list[str]] = defaultdict(list)
        for short in self.missing(names):
            by_count[len(short.host.ports), short.usual].append(short.host.host.name)
        errors: list[MadError] = []
        for (count, usual), hosts in by_count.items():
            reason = f"fewer adapters than similar hosts ({counted(count, 'link')}, not {usual}), so a link may be down"
            errors.append(MissingAdapterError(reason, target=fold(hosts)))
        if unread := self.unread(names):
            reason = "more adapters may be among the nodes that did not answer, or that give no name"
            errors.append(UnreadHostError(reason, target=fold(unread)))
        return errors

    @cached_property
    def _hidden_leaves(self) -> int:
        """What is unread behind a leaf is an adapter or a spine, but behind another switch it may be a leaf."""
        if not self._unread.switches:
            return 0
        leaves = frozenset[Node]().union(*map(_leaves, self._hosts.values()))
        return max(map(self._hidden_behind, self._unread.switches - leaves), default=0)

    def _hidden_behind(self, switch: Node) -> int:
        """How many nodes, if each has as many cables to the switch as the least of its other neighbours."""
        cables = Counter(port.peer.node for port in switch.ports.values() if port.peer)
        unread = sum(map(self._unread.hides, switch.ports.values()))
        return max(1, unread // min(cables.values(), default=1))

    def may_be_short(self, names: Iterable[str]) -> bool:
        """Whether one of these hosts could be `missing`, for a reading without links, which shows no places.

        Nothing tells how many adapters a host without peers should have, so any nameless one may be its own.
        """
        asked = {self._builds[name] for name in names}
        lacks_peers = any(own not in self._shared_builds or own.kind.family is None for own in asked)
        if lacks_peers and any(node.has_factory_name for node in self._fabric.hosts):
            return True
        return any(map(self._is_smaller_than_its_like, asked))

    def _is_smaller_than_its_like(self, build: _Build) -> bool:
        return any(map(build.may_be_rest_of, self._shared_builds))

    @cached_property
    def _builds(self) -> dict[str, _Build]:
        return {name: _Build.of(self._hosts[name], kind) for name, kind in self._kinds.items()}

    @cached_property
    def _shared_builds(self) -> set[_Build]:
        """Those whose kind and number of ports several hosts have."""
        sizes = Counter((build.kind, build.ports) for build in self._builds.values())
        return {build for build in self._builds.values() if sizes[build.kind, build.ports] > 1}

    def _has_witnesses(self, name: str, count: int) -> bool:
        own = _leaves(self._hosts[name])
        apart = (other for other in self._layouts[self._kinds[name]] if own.isdisjoint(other))
        witnesses = (other for other in apart if len(other) >= len(own))
        return len(list(islice(witnesses, count))) == count

    @cached_property
    def _kinds(self) -> dict[str, _Kind]:
        families = families_of(self._hosts)
        return {name: _Kind(adapter_model(host), families[name]) for name, host in self._hosts.items()}

    @cached_property
    def _layouts(self) -> dict[_Kind, set[frozenset[Node]]]:
        layouts = defaultdict(set)
        for name, host in self._hosts.items():
            layouts[self._kinds[name]].add(_leaves(host))
        return layouts


def _leaves(host: Host) -> frozenset[Node]:
    return frozenset(port.peer.node.box for adapter in host.adapters for port in adapter.ports.values() if port.peer)
