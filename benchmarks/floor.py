"""The lab's own limit: a capture's SMPs sent again through a full window, with no work on any reply.

Run it in the lab. It prints the number of SMPs and the seconds that they took.
"""

from __future__ import annotations

import sys
import time
from pathlib import Path

from ibmad import Limits
from ibmad.formats.captures.pcap import read_capture
from ibmad.transport import LOCAL
from ibmad.umad.transport import UmadTransport
from ibmad.wire.mad import MadHeader, Method, MgmtClass


def directed_gets(capture: Path) -> list[bytes]:
    with capture.open("rb") as file:
        headers = {mad: MadHeader.parse(mad) for _, mad in read_capture(file)}
    wanted = MgmtClass.SUBN_DIRECTED, Method.GET
    return [mad for mad, header in headers.items() if (header.mgmt_class, header.method) == wanted]


def seconds_to_send(mads: list[bytes]) -> float:
    transport, limits = UmadTransport(), Limits()

    def await_reply() -> None:
        if transport.receive(limits.timeout_ms) is None:
            raise SystemExit("an SMP was not answered")

    start = time.perf_counter()
    for sent, mad in enumerate(mads):
        if sent >= limits.smp_window:
            await_reply()
        transport.send(LOCAL, mad, limits.timeout_ms)  # the route is in the MAD
    for _ in mads[: limits.smp_window]:
        await_reply()
    seconds = time.perf_counter() - start
    transport.close()
    return seconds


if __name__ == "__main__":
    smps = directed_gets(Path(sys.argv[1]))
    print(len(smps), seconds_to_send(smps))
