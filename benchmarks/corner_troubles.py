"""Fabrics of other shapes in deep trouble, at any scale, each with the history of how it came to that."""

from __future__ import annotations

import csv
import io
import json
import time
from collections.abc import Callable, Iterable
from itertools import combinations, product
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from openpyxl import Workbook

import ibmad
from benchmarks.corner_inputs import Folder
from ibmad.connection.demo_month import HOUR, MINUTE, _Recorder
from ibmad.history.file import DAY, Action
from ibmad.sim.building import simulate
from ibmad.sim.nodes import SimPort
from ibmad.wire.port_codes import PhysicalState
from ibmad.wire.rates import SDR, Rate
from tests.support import sites

_sites: Any = sites
_Play = Callable[[_Recorder, Random, list[SimPort], list[SimPort]], None]


def _site(switch_names: str, host_names: str, filling: str = "full") -> Any:
    site = _sites.Site(Random(1))
    site.switch_names, site.host_names, site.filling = switch_names, host_names, filling
    site.generation = site.newer
    return site


def torus(scale: int) -> Any:
    site, sides = _site("by rack", "by rack"), (side := round(3 * scale ** (1 / 3)), side, round(27 * scale / side**2))
    points = list(product(*map(range, sides)))
    at = dict(zip(points, site.racks(len(points), 4, "switch"), strict=True))
    for (axis, side), point in product(enumerate(sides), points):
        following = (*point[:axis], (point[axis] + 1) % side, *point[axis + 1 :])
        site.cable(at[point], at[following], is_uplink=False)
    return site


def dragonfly(scale: int) -> Any:
    site = _site("managed", "random", "gappy")
    groups = [site.row(site.spines, "spine", 4) for _ in range(3 * scale)]
    for spines in groups:
        site.join(site.racks(5, 16), spines)
    for turn, (near, far) in enumerate(combinations(groups, 2)):
        site.cable(near[turn % 4], far[turn % 4], is_uplink=False)
    return site


def _rail_pods(site: Any, scale: int) -> Any:
    cores = site.row(site.cores, "core", 4)
    for _ in range(scale):
        leaves, spines = site.row(site.leaves, "leaf", 8), site.row(site.spines, "spine", 4)
        site.rack(leaves, 20, "gpu")
        site.join(leaves, spines, 2)
        site.join(spines, cores)
    return site


def rail_pods(scale: int) -> Any:
    return _rail_pods(_site("by role", "numbered"), scale)


def nameless(scale: int) -> Any:
    site = _site("factory", "factory", "part-filled")
    site.deal(site.racks(12 * scale, 20), site.row(site.spines, "spine", 3 * scale), 7)
    return site


def small_tree(_: int) -> Any:
    site = _site("by role", "numbered")
    site.join(site.racks(2, 3), site.row(site.spines, "spine", 2), 2)
    return site


def _bad_day(day: _Recorder, rng: Random, hosts: list[SimPort], uplinks: list[SimPort]) -> None:
    """A tenth of the uplinks flap, another tenth damage packets or are congested, and a fifth of the hosts restart."""
    day.wait_until(day.now + 12 * HOUR)
    for port in rng.sample(uplinks, len(uplinks) // 10) * 3:
        day.now += 3 * HOUR / len(uplinks)
        day.down(port)
        day.now += 1
        day.up(port)
    day.read()
    for port in rng.sample(uplinks, len(uplinks) // 10):
        day.count(port, symbol_error_counter=150, port_rcv_errors=20, port_xmit_wait=10**10)
    restarting = rng.sample(hosts, len(hosts) // 5)
    for port in restarting:
        day.now += HOUR / len(hosts)
        day.down(port)
    day.read()
    day.now += 5 * MINUTE
    for port in restarting:
        day.up(port)
    day.read()
    day.note(rng.choice(uplinks), "reseated")


def _mild_day(day: _Recorder, rng: Random, hosts: list[SimPort], uplinks: list[SimPort]) -> None:
    """So few uplinks flap that a quarantine may take them all."""
    day.wait_until(day.now + 12 * HOUR)
    for port in rng.sample(uplinks, len(hosts) // 150) * 3:
        day.now += MINUTE
        day.down(port)
        day.now += 1
        day.up(port)
    day.read()


def _take_out(day: _Recorder, port: SimPort) -> None:
    day.history.note(day._ports[port.node.guid, port.number], "flaps", Action.QUARANTINE, time=day.now)
    day.network.disable(port)


def _one_link_out(day: _Recorder, rng: Random, hosts: list[SimPort], uplinks: list[SimPort]) -> None:
    _take_out(day, uplinks[1])
    day.read()


def _chronic_day(day: _Recorder, rng: Random, hosts: list[SimPort], uplinks: list[SimPort]) -> None:
    """One cable always has errors and flaps in spells, hosts keep restarting, and a port is reset by hand."""
    for hour in range(0, 22, 2):
        for port in (uplinks[3], uplinks[3].peer):
            assert port
            day.count(port, symbol_error_counter=1, port_rcv_errors=2, port_xmit_discards=1)
        if hour % 8 == 0:
            day.flap(uplinks[3], 10, apart=MINUTE)
            day.restart(rng.choice(hosts).node, MINUTE)
        day.read(2 * HOUR)
        if hour % 8 == 0:
            day.count(uplinks[0], port_xmit_wait=10**13, symbol_error_counter=1)
        elif hour % 8 == 4:
            uplinks[0].counters = {}
    day.history.note(day._ports[uplinks[2].node.guid, uplinks[2].number], "again", Action.RESET, time=day.now)
    day.flap(uplinks[2], 1, apart=0)


def _last_straw(day: _Recorder, rng: Random, hosts: list[SimPort], uplinks: list[SimPort]) -> None:
    """Half of the adapters are off, and of the others and of the uplinks many are slow, swapped or taken out."""
    hosts, uplinks = rng.sample(hosts, len(hosts)), rng.sample(uplinks, len(uplinks))
    off, slow, swapped = hosts[::2], hosts[1::8] + uplinks[::16], hosts[3::8]
    for port in off + slow:
        day.down(port)
    for port in uplinks[1::16]:
        _take_out(day, port)
    day.read()
    for port in slow:
        day.up(port, Rate(1, SDR))
    day.plug({port: far.peer for port, far in zip(swapped, swapped[1:] + swapped[:1], strict=True) if far.peer})
    day.read(HOUR)


class Trouble(NamedTuple):
    site: Callable[[int], Any]
    day: _Play = _bad_day
    days: Callable[[int], int] = lambda _: 2
    end: _Play = _last_straw


NAMELESS = "nameless"
TROUBLES = {
    "torus": Trouble(torus),
    "Dragonfly+": Trouble(dragonfly),
    "eight rails": Trouble(rail_pods),
    NAMELESS: Trouble(nameless),
    "a few bad links": Trouble(rail_pods, _mild_day, end=_one_link_out),
    "many flaps": Trouble(small_tree, _chronic_day, lambda scale: 15 * scale),
}


def _write_workbook(path: Path, rows: Iterable[list[str]]) -> None:
    book = Workbook()
    for row in rows:
        book.worksheets[0].append(row)
    book.save(path)


class Troubled(Folder):
    """One fabric in a folder: `before`, `after`, the history between them, a plan as a workbook, and a report."""

    def __init__(self, trouble: Trouble, scale: int, folder: Path) -> None:
        super().__init__(folder)
        (folder / "before").write_text(trouble.site(scale).finish().text())
        old = ibmad.read_fabric(folder / "before")
        self.links = len(old.links())
        self.size = self.links * trouble.days(scale) // trouble.days(1)
        _write_workbook(folder / "plan.xlsx", csv.reader(io.StringIO(ibmad.format_plan(old))))
        with ibmad.History(folder / "recorded", create=True) as history, history.transaction(write=True):
            fabric = self._play(history, old, trouble, trouble.days(scale))
        ibmad.write_snapshot(folder / "after", fabric)
        report = ibmad.run_checks(fabric, ibmad.AuditOptions(baseline=old))
        (folder / "report.json").write_text(json.dumps(report.to_json()))

        uplink = next(link.a for link in fabric.links() if link.a.node.is_switch and link.b.node.is_switch)
        ports = (port for switch in fabric.switches for port in switch.ports.values())
        out = next(port for port in ports if port.physical_state == PhysicalState.DISABLED)
        self.words = {
            "out": f"{out.node.guid:#018x}",
            "out_port": out.number,
            "leaf": f"{uplink.node.guid:#018x}",
            "uplink": uplink.number,
            "hosts": ",".join(list(ibmad.hosts_of(fabric))[::2]),
            "switches": ",".join(switch.short_name for switch in fabric.switches[1::4]),
        }

    def _play(self, history: ibmad.History, old: ibmad.Fabric, trouble: Trouble, days: int) -> ibmad.Fabric:
        rng, start, network = Random(1), time.time() - days * DAY, simulate(old)
        recorder = _Recorder(history, start, network)
        ends = [(port, port.peer) for node in network.nodes for port in node.ports if port.peer]
        hosts = [port for port, _ in ends if not port.node.is_switch and port is not network.origin]
        uplinks = [port for port, far in ends if port.node.is_switch and far.node.is_switch]
        uplinks = [port for port in uplinks if port.peer and port.node.guid < port.peer.node.guid]
        recorder.read(0)
        for day in range(days):
            recorder.wait_until(start + day * DAY)
            trouble.day(recorder, rng, hosts, uplinks)
        trouble.end(recorder, rng, hosts, uplinks)
        recorder.wait_until(start + days * DAY)
        return recorder._last
