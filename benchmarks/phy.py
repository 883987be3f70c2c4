"""Link quality for a whole fat tree. ibsim answers none of it, so our own simulator does."""

from __future__ import annotations

import os
import sys
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from benchmarks.against import ROOT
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
JOBS = (
    "audit --phy --json",
    "snapshot saved.json --phy",
    "cable --all --json",
    "top --phy --count 1 --interval 0.1",
    "exporter --once --phy",
)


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


def compare(before: Path, topology: Path, repeats: int, jobs: Iterable[str] = JOBS) -> None:
    """Each job in an exported revision and in this tree, turn and turn about. The least CPU time of each counts."""
    print(f"{topology.name}: CPU time before and after, on our simulator", flush=True)
    for job in jobs:
        rounds = [[_cost(tree, topology, job, before.parent) for tree in (before, ROOT)] for _ in range(repeats)]
        old, new = ([min(figures) for figures in zip(*runs, strict=True)] for runs in zip(*rounds, strict=True))
        own, whole = (f"{old[at]:.2f} s to {new[at]:.2f} s, {old[at] / new[at]:.2f} times as fast" for at in (0, 1))
        print(f"  {job}: our own {own}; with the simulator {whole}; {old[2]:,.0f} MADs to {new[2]:,.0f}", flush=True)


def _cost(tree: Path, topology: Path, job: str, folder: Path) -> list[float]:
    command = [sys.executable, "-P", Path(__file__).with_name("phy_cpu.py"), topology.resolve(), *job.split()]
    run = timed(command, {**os.environ, "PYTHONPATH": f"{tree}:{tree / 'cli'}"}, folder)
    (folder / "saved.json").unlink(missing_ok=True)
    return list(map(float, run.output.split()))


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
