"""Link quality for a whole fat tree. ibsim answers none of it, so our own simulator does."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from benchmarks.measure import IBMAD, median, timed
from benchmarks.served import Served
from ibmad import facets
from ibmad.sim.transport import FLIGHT, SERVICE
from ibmad.wire.mad import MadHeader, data_offset
from ibmad.wire.phy import ALL_REGISTERS
from ibmad.wire.vendor import REGISTER_TLVS, PlainRegister, RegisterTlvs, VendorMad
from tests.support.mstlink import PACKAGE, mstlink_command
from tests.support.world import World

MAPPING = ("PLIB", "PLLP", "PMLP")


def registers_read(mads: Iterable[bytes]) -> Counter[str]:
    """The vendor class's requests, by register."""
    asked: Counter[str] = Counter()
    for mad in mads:
        header = MadHeader.parse(mad)
        if header.mgmt_class != PlainRegister.MGMT_CLASS:
            continue
        if header.attribute_id == PlainRegister.ATTRIBUTE_ID:
            asked[ALL_REGISTERS[header.attribute_modifier].__name__] += 1
        elif header.attribute_id == REGISTER_TLVS:
            asked[ALL_REGISTERS[RegisterTlvs.parse(mad, data_offset(VendorMad)).register_id].__name__] += 1
    return asked


def measure(topology: Path) -> None:
    print(f"audit --phy, simulated at {SERVICE * 1e6:.0f} us a MAD at each node and {FLIGHT * 1e6:.0f} us on the wire")
    world = World(topology.read_text())  # type: ignore[no-untyped-call]
    start = time.process_time()
    fabric = world.ib.audit(facets=[facets.PHY]).fabric
    seconds = time.process_time() - start
    assert fabric.complete
    ports = sum(1 for port in fabric.ports() if facets.PHY.of(port))
    asked = registers_read(mad for _, mad in world.transport.sent)
    mapping = sum(asked.pop(name, 0) for name in MAPPING)
    print(
        f"  {ports:,} ports: {asked.total() / ports:.2f} registers a port, and {mapping / ports:.2f} for the mapping; "
        f"{len(world.transport.sent):,} MADs in all; {world.transport.now():.1f} s of fabric time; "
        f"{seconds:.1f} s of CPU, the simulator's included",
        flush=True,
    )


def beside_mstlink(topology: Path, switch_lid: int, repeats: int) -> None:
    """Both as whole commands, through libibumad, against `ibmad sim serve`."""
    if not PACKAGE.exists():
        print("  mstlink was not timed: .ci/fetch-mstlink fetches it")
        return
    one_port = mstlink_command("-d", f"lid-{switch_lid}", "-p", 1, "-c", "-m", "--json")  # type: ignore[no-untyped-call]
    with Served(topology) as lab:
        theirs = median([timed(one_port, lab.env, lab.folder) for _ in range(repeats)])
        ours = median([timed([IBMAD, "audit", "--phy", "--json"], lab.env, lab.folder, (0, 1)) for _ in range(repeats)])
    print(f"  on sim serve, audit --phy: {ours:.1f} s; mstlink -c -m for one port: {theirs:.2f} s", flush=True)
