"""The demo cluster's last month: how it came by its faults, played on the simulator and kept by a history."""

from __future__ import annotations

import time as clock
from datetime import datetime, timedelta

from ibmad.connection import Connection
from ibmad.fabric import facets
from ibmad.fabric.diff import Change, Kind
from ibmad.fabric.model import Fabric, Link, Port
from ibmad.formats.files import FilePath
from ibmad.history.adding import Noticed
from ibmad.history.file import DAY, History
from ibmad.sim.demo import FAST, demo_network
from ibmad.sim.network import Network
from ibmad.sim.nodes import SimNode, SimPort
from ibmad.sim.transport import SimTransport
from ibmad.wire.rates import Rate
from ibmad.wire.smp_tables import SMState

MINUTE, HOUR = 60.0, 3_600.0
INTERVAL = 30.0
"""The recorder's, around each incident."""
QUIET_INTERVAL = 12 * HOUR
"""Between incidents, where more readings would only take time to make."""
WAITS_A_SECOND = 4e7
_SATURDAY = 5


def demo_history(path: FilePath, now: float | None = None) -> History:
    """Begins a history at `path` with the demo cluster's last 31 days. Its last reading is the demo as it is now."""
    now = clock.time() if now is None else now
    history = History(path, create=True)
    try:
        with history.transaction(write=True):
            _play(_Recorder(history, now - 31 * DAY, demo_network()), now)
    except BaseException:
        history.close()
        raise
    return history


class _Recorder:
    """Changes the simulated fabric, and keeps what a recorder would have seen of that."""

    def __init__(self, history: History, start: float, network: Network) -> None:
        self.history, self.now, self.network = history, start, network
        self._ib = Connection(SimTransport(self.network), source="simulated")
        self._noticed: list[Noticed] = []
        self._ports: dict[tuple[int, int], Port] = {}
        self._pulled: dict[SimPort, SimPort] = {}
        self._last = Fabric([], [])
        self.uncleared: SimPort | None = None
        for node in self.network.nodes:
            for port in node.ports:
                port.flow = None

    def port(self, name: str, number: int = 1) -> SimPort:
        return self.network.node(name).ports[number]

    def keep(self, fabric: Fabric, every: float = QUIET_INTERVAL) -> None:
        fabric.time = self.now
        self.history.add(fabric, self._noticed, every=every)
        self._last, self._noticed = fabric, []

    def read(self, after: float = INTERVAL) -> None:
        """Falls are told by notices alone, as if their counts were cleared at once: the demo of today has none."""
        self.now += after
        for port in (port for node in self.network.nodes for port in node.ports if port is not self.uncleared):
            port.counters.pop("link_downed_counter", None)
        self.keep(self._ib.sweep())
        self._ports |= {(port.node.guid, port.number): port for port in self._last.ports()}

    def wait_until(self, time: float) -> None:
        """Nothing changes meanwhile, so the last sweep stands for the next ones."""
        while self.now < time:
            self.now = min(time, self.now + QUIET_INTERVAL)
            self.keep(self._last)

    def look_away(self, seconds: float) -> None:
        self.now += seconds
        self.keep(self._last, INTERVAL)

    def note(self, port: SimPort, text: str) -> None:
        self.history.note(self._ports[port.node.guid, port.number], text, time=self.now, who="demo")

    def _tell(self, kind: Kind, port: SimPort) -> None:
        link = Link.at(self._ports[port.node.guid, port.number])
        self._noticed.append(Noticed(self.now, Change(kind, link, link, str(link), tuple(link))))

    def down(self, port: SimPort) -> None:
        assert port.peer
        self._pulled[port] = port.peer
        self.network.unlink(port)
        self._tell(Kind.LINK_DOWN, port)

    def up(self, port: SimPort, rate: Rate | None = None) -> None:
        self.network.link(port, self._pulled.pop(port), rate or port.rate)
        self._tell(Kind.LINK_UP, port)

    def flap(self, port: SimPort, times: int, *, apart: float, rate: Rate | None = None) -> None:
        """It comes up at `rate` the last time."""
        for fall in range(1, times + 1):
            self.now += apart if fall > 1 else 1
            self.down(port)
            self.now += 4 + 7 * fall % 11
            self.up(port, rate if fall == times else None)
        self.read(1)

    def restart(self, node: SimNode, seconds: float, rate: Rate | None = None) -> None:
        ports = [port for port in node.ports if port.peer]
        self.now += 1
        for port in ports:
            self.down(port)
        self.read()
        self.wait_until(self.now + seconds)
        self.now += 1
        for port in ports:
            port.counters = {}
            self.up(port, rate)
        self.read()

    def plug(self, cables: dict[SimPort, SimPort]) -> None:
        """Moves the far ends of these ports' cables, while no reading is taken."""
        for port in cables:
            self.network.unlink(port)
        for port, far in cables.items():
            self.network.link(port, far, FAST)

    def count(self, port: SimPort, **growth: int) -> None:
        for name, count in growth.items():
            port.counters[name] = port.counters.get(name, 0) + count

    def congest(self, port: SimPort, seconds: float) -> None:
        self.count(port, port_xmit_wait=int(WAITS_A_SECOND * seconds))
        self.read(seconds)

    def fail_over(self, *, standby: bool) -> None:
        """The master hands over, and then either stands by or has stopped."""
        network, other = self.network, next(iter(self.network.other_sms))
        assert network.sm
        network.sm, network.other_sms = other, {network.sm: SMState.STANDBY} if standby else {}
        network.changed()
        self.read()


def _last_saturday(now: float) -> datetime:
    """The midnight that began the last Saturday whose morning is over."""
    day = datetime.fromtimestamp(now - 8 * HOUR).replace(hour=0, minute=0, second=0, microsecond=0)
    return day - timedelta((day.weekday() - _SATURDAY) % 7)


def _play(month: _Recorder, now: float) -> None:
    network, saturday = month.network, _last_saturday(now)
    uplink, lost, noisy = month.port("leaf02", 11), month.port("leaf06", 12), month.port("leaf01", 3)
    slow, shaky, moved = month.port("node11"), month.port("node14"), month.port("node08")
    month.uncleared = shaky
    rails = [month.port(f"gpu03 mlx5_{rail}") for rail in range(2)]

    def on(days_before: int, hour: int, minute: int) -> None:
        month.wait_until((saturday - timedelta(days_before)).replace(hour=hour, minute=minute).timestamp())

    def far_end(port: SimPort) -> SimPort:
        assert port.peer
        return port.peer

    # The faults are taken out, to come back one by one.
    narrow, lesser, home, errors = uplink.rate, slow.rate, far_end(moved), dict(noisy.counters)
    swapped = {port: far_end(port) for port in rails}
    month.plug(dict(zip(rails, reversed(swapped.values()), strict=True)) | {moved: month.port("leaf02", 5)})
    month.plug({port: far_end(port) for port in (uplink, slow)})
    network.link(lost, month.port("spine02", 8), FAST)
    for node in network.nodes:
        for port in node.ports:
            port.counters = {}
    shaky.counters["link_downed_counter"] = 251
    month.read(0)

    on(21, 14, 5)
    month.restart(network.node("node05"), 3 * MINUTE)
    on(19, 22, 40)
    month.flap(uplink, 3, apart=25 * MINUTE)
    on(18, 9, 30)
    month.note(uplink, "reseated at both ends")
    on(17, 18, 0)
    month.look_away(14 * HOUR)
    on(15, 11, 20)
    month.note(moved, "moved to port 4, to free port 5")
    month.plug({moved: home})
    month.read(MINUTE)
    on(12, 6, 45)
    month.restart(network.node("leaf03"), 4 * MINUTE)
    on(11, 16, 10)
    month.fail_over(standby=False)
    month.wait_until(month.now + 20 * MINUTE)
    network.other_sms = {network.origin: SMState.STANDBY}
    month.fail_over(standby=True)
    on(10, 13, 0)
    month.count(noisy, **{name: count // 4 for name, count in errors.items()})
    month.read()
    on(9, 10, 15)
    month.plug(swapped)
    month.read(10 * MINUTE)
    on(8, 1, 30)
    month.flap(shaky, 4, apart=12 * MINUTE)
    on(5, 8, 50)
    month.restart(slow.node, 5 * MINUTE, lesser)
    on(4, 15, 35)
    month.now += 1
    month.down(lost)
    month.read()
    on(2, 12, 0)
    noisy.counters |= errors
    month.read()
    on(1, 19, 25)
    month.restart(network.node("node07"), 3 * MINUTE)
    on(0, 2, 10)
    month.flap(uplink, 9, apart=15.3 * MINUTE, rate=narrow)
    month.congest(uplink, 2 * HOUR)
    month.wait_until(now - HOUR)
    month.congest(uplink, HOUR - INTERVAL)

    month.now = now
    present = Connection(SimTransport(demo_network()), source="simulated")
    month.keep(present.sweep(*facets.usual(), facets.INVENTORY, facets.PHY, cables=True))
