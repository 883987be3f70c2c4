"""Fabrics that nothing was tuned to, at any scale, with the files that the commands take."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import ibmad
from ibmad import facets
from ibmad.wire.rates import EDR, Rate
from tests.support import clusters, xdr

FACTORY_NAME = "MT4123 ConnectX6   Mellanox Technologies"
FACTORY_SWITCH = "Quantum Mellanox Technologies"
_clusters: Any = clusters
_xdr: Any = xdr


class Dumps(NamedTuple):
    before: str
    after: str


def _damaged(cluster: Any, faults: int) -> Dumps:
    """So many cables each are cut, slow and swapped, and so many adapters are off or replaced."""
    before, rng = cluster.text(), Random(1)
    uplinks = rng.sample(cluster.uplinks(), 2 * faults)
    for port in uplinks[:faults]:
        cluster.cut(port)
    for port in uplinks[faults:]:
        port.rate = port.peer.rate = Rate(2, EDR)
    adapters = [node for node in cluster.nodes if not node.is_switch]
    chosen = iter(rng.sample(adapters[8:-8], 4 * faults))  # the first and last hosts serve as targets
    for _ in range(faults):
        cluster.swap(next(chosen).port(1).peer, next(chosen).port(1).peer)
        cluster.remove(next(chosen))
        replaced = next(chosen)
        replaced.guid += 1 << 32
        replaced.port(1).guid += 1 << 32
    return Dumps(before, cluster.text())


def rails(scale: int) -> Dumps:
    return _damaged(_clusters.rail_fabric(units=scale, rails=4, hosts=32, spines=4, parallel=2), 2 * scale)


def shared_names(scale: int) -> Dumps:
    """All hosts but the first and last have one of two names, and the leaves but the first have the factory's."""
    cluster = _clusters.three_tier(pods=2 * scale, leaves=4, spines=4, cores=2, hosts=16)
    for index, (adapter,) in enumerate(list(cluster.hosts.values())[1:-1]):
        adapter.description = ("compute mlx5_0", FACTORY_NAME)[index % 2]
    for leaf in cluster.leaves[1:]:
        leaf.description = FACTORY_SWITCH
    return _damaged(cluster, 2 * scale)


def planes(scale: int) -> Dumps:
    sizes = {"leaves": scale, "spines": 1, "hosts": 32, "uplinks": 4}
    lost = [(f"gpu{32 * n + 5}", 2) for n in range(scale)]
    slow = [(f"gpu{32 * n + 9}", 3) for n in range(scale)]
    return Dumps(_xdr.xdr_fabric(**sizes), _xdr.xdr_fabric(**sizes, lost=lost, slow=slow))


FABRICS: dict[str, Callable[[int], Dumps]] = {"rails": rails, "shared names": shared_names, "XDR": planes}


class Folder:
    """What a command finds: a fabric in the file `after`, its history in `recorded`, and names for its arguments."""

    links: int
    size: int
    """What the time may grow with."""
    words: dict[str, object]

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.folder = folder

    def renew(self) -> None:
        """Gives the next command a `history` that no other has written to."""
        shutil.copy(self.folder / "recorded", self.folder / "history")


class Input(Folder):
    """One fabric in a folder: `before`, `after`, their snapshots, a history of both, a plan and so on."""

    def __init__(self, dumps: Dumps, folder: Path, *, registers: bool) -> None:
        super().__init__(folder)
        wanted = [facet for facet in facets.every() if registers or facet not in (facets.INVENTORY, facets.PHY)]
        for name, text in dumps._asdict().items():
            (folder / name).write_text(text)
            with ibmad.connect(sim=folder / name) as ib:
                ibmad.write_snapshot(folder / f"{name}.json", ib.sweep(*wanted, cables=registers))
        self.old, self.fabric = (ibmad.read_fabric(folder / f"{name}.json") for name in Dumps._fields)
        with ibmad.History(folder / "recorded", create=True) as history:
            history.add(self.old)
            history.add(self.fabric)
        self.size = self.links = sum(1 for port in self.fabric.ports() if port.peer) // 2  # on XDR, each plane counts
        (folder / "plan.csv").write_text(ibmad.format_plan(self.old))
        (folder / "names").write_text(ibmad.format_name_map(self.old))
        (folder / "thresholds").write_text("SymbolErrorCounter=10\n")
        (folder / "attributes").write_text(f"Next:\n{bytes(range(64)).hex(' ', 2)}\n" * (self.links // 10))
        self.options = ibmad.AuditOptions(baseline=self.old)
        self.report = ibmad.run_checks(self.fabric, self.options)
        (folder / "report.json").write_text(json.dumps(self.report.to_json()))
        ibmad.write_acceptances(folder / "accepted", self.report, self.options)

        names = [name for name in ibmad.hosts_of(self.fabric) if name != "compute"]
        self.first, self.last = names[0], names[-1]
        self.hosts = ",".join(names[::4] + names[-1:])
        self.leaf = next(node for node in self.fabric.switches if "leaf" in node.name).name
        with ibmad.connect(sim=folder / "after", capture=folder / "capture") as ib:
            ib.read_ports([port.lid for port in self.fabric.endpoints()][::10])
        self.words = {"first": self.first, "last": self.last, "hosts": self.hosts, "leaf": self.leaf}
