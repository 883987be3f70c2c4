"""What the simulated subnet managers show of their work. Like OpenSM, they count every SMP that they send."""

from __future__ import annotations

from collections import Counter

from ibmad.sim.nodes import SimNode, SimPort

SWEEP_SECONDS = 10


class ManagerWork:
    def __init__(self) -> None:
        self.priorities: dict[SimPort, int] = {}
        self.sweeps = True
        """Whether the master asks every switch for its SwitchInfo now and then."""
        self.counts_answers = True
        self.sent: Counter[SimPort] = Counter()
        """SMPs other than those sweeps'."""
        self.changed: set[SimNode] = set()
        """The switches that show PortStateChange."""

    def answer(self, port: SimPort) -> None:
        if self.counts_answers:
            self.sent[port] += 1

    def swept(self, nodes: list[SimNode], now: float) -> int:
        """The SMPs of the master's sweeps so far."""
        if not self.sweeps:
            return 0
        return (1 + int(now // SWEEP_SECONDS)) * sum(node.is_switch for node in nodes)
