"""The inventory of a fat tree's switches. ibsim answers none of it, so our own simulator does."""

from __future__ import annotations

import time
from pathlib import Path

import ibmad
from ibmad.sim.transport import FLIGHT, SERVICE


def measure(topology: Path) -> None:
    print(f"inventory, simulated at {SERVICE * 1e6:.0f} us a MAD at each node and {FLIGHT * 1e6:.0f} us on the wire")
    for cables, what in ((False, "switches"), (True, "switches with cables")):
        with ibmad.connect(sim=topology) as ib:
            switches = ibmad.Fabric(ib.discover().switches, [])
            sent, clock, start = ib.stats.sent, ib.engine.transport.now(), time.perf_counter()
            ib.add_inventory(switches, cables=cables)
            seconds, sent = time.perf_counter() - start, ib.stats.sent - sent
            assert switches.complete
            paced, serial = ib.engine.transport.now() - clock, sent * (SERVICE + FLIGHT)
            print(
                f"  {len(switches.nodes)} {what}: {sent:,} MADs; "
                f"{paced:.2f} s of fabric time, {serial / paced:.0f} times as fast as one at a time; "
                f"{seconds:.2f} s of CPU, the simulator's included",
                flush=True,
            )
