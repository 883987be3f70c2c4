"""The simulated SA's subscriptions, and the Reports that it owes them. It behaves as OpenSM does."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from itertools import count

from ibmad.sim.nodes import SimPort
from ibmad.wire.addressing import Gid
from ibmad.wire.mad import Method, MgmtClass
from ibmad.wire.notice import ANY_TRAP, GidChanged, GlobalNotice, InformInfo, LinkStateChanged, Notice, Trap
from ibmad.wire.record import Record
from ibmad.wire.sa_frame import SaMad

_LINK_LOCAL = 0xFE80 << 48
_DETAILS = Notice.FIELDS["_data_details"].offset // 8


class Notices:
    def __init__(self, master: Callable[[], SimPort | None]) -> None:
        self._master = master
        self.subscriptions: dict[InformInfo, SimPort] = {}
        """Each with the manager that took it. Another master knows nothing of it."""
        self.reports: deque[bytes] = deque(maxlen=100_000)
        """On their way to the local port."""
        self.muted = False
        """True: subscriptions are accepted and nothing is delivered, as in a storm of traps."""
        self.when_watched: Callable[[], None] | None = None
        """Called once, at the first subscription to every trap."""
        self._tids = count(1)

    def inform(self, asked: InformInfo, master: SimPort) -> bool:
        """False: there is no such subscription to end."""
        subscription = asked.replace(subscribe=1)
        if not asked.subscribe:
            return self.subscriptions.pop(subscription, None) is master
        self.subscriptions[subscription] = master
        if asked.trap_number == ANY_TRAP and (begin := self.when_watched):
            self.when_watched = None
            begin()
        return True

    def link_changed(self, *ends: SimPort, up: bool) -> None:
        if not self.subscriptions:
            return
        for end in ends:
            if end.node.is_switch:
                self.send(Trap.LINK_STATE_CHANGED, LinkStateChanged(lid=end.endpoint.lid), end.endpoint.lid)
        for end in ends:
            if not end.node.is_switch:
                trap = Trap.GID_IN_SERVICE if up else Trap.GID_OUT_OF_SERVICE
                self.send(trap, GidChanged(gid=Gid.of(_LINK_LOCAL, end.guid)))

    def send(self, trap: int, details: Record, issuer_lid: int = 0) -> None:
        master = self._master()
        if master is None or self.muted:
            return
        notice = bytearray(bytes(GlobalNotice(is_generic=True, trap_number=trap, issuer_lid=issuer_lid or master.lid)))
        notice[_DETAILS : _DETAILS + details.SIZE] = bytes(details)
        for subscription, manager in self.subscriptions.items():
            if manager is master and subscription.is_generic and subscription.trap_number in (ANY_TRAP, trap):
                report = SaMad(
                    base_version=1,
                    mgmt_class=MgmtClass.SUBN_ADM,
                    class_version=2,
                    method=Method.REPORT,
                    transaction_id=next(self._tids),
                    attribute_id=Notice.ATTRIBUTE_ID,
                    data=bytes(notice),
                )
                self.reports.append(bytes(report))
