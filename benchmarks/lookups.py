"""What a name as target costs, and the memory that `decode` takes."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path

import ibmad
from benchmarks.job import mads_sent
from benchmarks.measure import IBMAD, timed
from tests.support.lab import Lab

MOST_MADS = 50
MOST_MEGABYTES = 60
NAMES = {"host": "node00150", "other": "node01900", "leaf": "pod03-leaf02"}
LIDS = {"host": "150", "other": "1900", "leaf": "2152"}
"""Of the same nodes of `fattree 20`."""
LINES = ("portcounters {host}", "portinfo {leaf} 3", "links {host}", "cable {host}", "trace {host} {other}")
_PCAP_HEADER = 24
_WITH_PEAK = """
import sys
from ibmad_cli.__main__ import main
from ibmad_cli.session import Session
close = Session.close
def close_and_tell(session):
    close(session)
    print(*(line for line in open("/proc/self/status") if line.startswith("VmHWM")), file=sys.stderr)
Session.close = close_and_tell
main()
"""
"""A child's peak as `wait4` gives it is at least its parent's size, so the command tells its own."""


def _sent(lab: Lab, line: str) -> int:
    run = timed([IBMAD, *line.split(), "--json", "--stats"], lab.env, lab.folder, (0, 1, 3))
    return mads_sent(json.loads(run.output))


def names(tree: Path) -> None:
    with Lab(tree, sm="stay") as lab:
        for line in LINES:
            by_name, by_lid = (_sent(lab, line.format(**targets)) for targets in (NAMES, LIDS))
            added = f"{by_name - by_lid} of them for the names (at most {MOST_MADS})"
            print(f"  {line.format(**NAMES)}, with an SA: {by_name} MADs, {added}", flush=True)


def decode(folder: Path) -> None:
    with ibmad.connect(demo=True, capture=folder / "sweep.pcap") as ib:
        ib.discover()
    data = (folder / "sweep.pcap").read_bytes()
    (capture := folder / "large.pcap").write_bytes(data + data[_PCAP_HEADER:] * ((8 << 20) // len(data)))
    for args in ([str(capture)], ["-", "--json"], [str(capture), "--csv"]):
        with capture.open("rb") as stdin:
            command = [sys.executable, "-c", _WITH_PEAK, "decode", *args]
            done = subprocess.run(command, stdin=stdin, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
        words = " ".join(args).replace(str(capture), "FILE")
        size = f"{capture.stat().st_size / 2**20:.0f} MiB"
        print(
            f"  decode {words}, {size}: {int(done.stderr.split()[-2]) / 1024:.0f} MB (under {MOST_MEGABYTES})",
            flush=True,
        )
