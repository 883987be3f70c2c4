"""How time and memory grow with the fabric, and what silent hosts cost. Both use our own simulator."""

from __future__ import annotations

from pathlib import Path

from benchmarks.fattree import fattree
from benchmarks.measure import IBMAD, Cost, cost, interrupted, timed
from ibmad import Connection, Limits
from ibmad.sim.building import load_network
from ibmad.sim.transport import SimTransport

SILENT = 50
JOBS = (
    "audit --sim net",
    "snapshot saved.json --sim net",
    "diff saved.json saved.json",
    "audit --from saved.json --plan plan.csv",
    "audit --from saved.json --html page.html",
)


def _runs(folder: Path, radix: int, repeats: int) -> list[Cost]:
    (folder / "net").write_text(fattree(radix))
    (folder / "plan.csv").write_text(timed([IBMAD, "plan", "--from", folder / "net"]).output)
    return [sorted(cost([IBMAD, *job.split()], cwd=folder) for _ in range(repeats))[repeats // 2] for job in JOBS]


def growth(folder: Path, repeats: int) -> None:
    print("fattree 20, then fattree 44, with 10.6 times the links", flush=True)
    for job, small, large in zip(JOBS, _runs(folder, 20, repeats), _runs(folder, 44, repeats), strict=True):
        times = f"{small.seconds:.1f} s, then {large.seconds:.1f} s; {large.seconds / small.seconds:.1f} times"
        print(f"  {job}: {times}; {large.megabytes:,.0f} MB", flush=True)


def full_subnet(folder: Path) -> None:
    print("fattree 56, with 47,824 of the 49,151 LIDs", flush=True)
    runs = _runs(folder, 56, 1)
    for job, run in zip(JOBS, runs, strict=True):
        print(f"  {job}: {run.seconds:.1f} s; {run.megabytes:,.0f} MB", flush=True)
    for name in ("net", "plan.csv", "saved.json"):
        print(f"  {name} has {(folder / name).stat().st_size / 2**20:.0f} MiB")
    seconds = interrupted([IBMAD, *JOBS[0].split()], 0.7 * runs[0].seconds, None, folder)
    print(f"  Ctrl-C, late in the audit, ends it in {seconds:.2f} s")


def silent_hosts(topology: Path) -> None:
    """On the simulator's clock, since ibsim reports a timeout at once."""
    seconds = []
    for count in (0, SILENT):
        network = load_network(topology)
        hosts = [node for node in network.nodes if not node.is_switch and node is not network.origin.node]
        for host in hosts[:: len(hosts) // SILENT][:count]:
            host.silent = True
        with Connection(transport := SimTransport(network)) as ib:
            assert len(ib.audit().fabric.failures) == count
            seconds.append(transport.now())
    wait = (Limits().retries + 1) * Limits().timeout_ms / 1000
    added = seconds[1] - seconds[0]
    print(f"{SILENT} silent hosts add {added:.2f} s to an audit: {added / wait:.2f} times one request's full wait")
