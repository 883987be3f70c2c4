"""The host's queue pairs, from the kernel's RDMA resource tracking by way of iproute2."""

from __future__ import annotations

import json
import subprocess
from typing import NamedTuple

from ibmad.errors import LocalPortError


class QueuePair(NamedTuple):
    device: str
    port: int | None
    number: int
    type: str
    state: str
    pid: int | None
    """None for the kernel's own, such as QP0 and QP1."""
    owner: str | None


def queue_pairs() -> list[QueuePair]:
    """Those of other users' processes too, as far as this PID namespace shows them."""
    try:
        done = subprocess.run(["rdma", "-j", "resource", "show", "qp"], capture_output=True, timeout=60, check=True)
        entries = json.loads(done.stdout.decode(errors="backslashreplace") or "[]", strict=False)
    except FileNotFoundError:
        raise LocalPortError("queue pairs are listed by iproute2's `rdma`, which is not on the PATH") from None
    except subprocess.CalledProcessError as error:
        cause = error.stderr.decode(errors="replace").strip()
        raise LocalPortError(f"`rdma` cannot list queue pairs ({cause}): is ib_core loaded?") from None
    except (subprocess.TimeoutExpired, ValueError) as error:
        raise LocalPortError(f"`rdma` gave no list of queue pairs: {error}") from None
    return [
        QueuePair(e["ifname"], e.get("port") or None, e["lqpn"], e["type"], e["state"], e.get("pid"), e.get("comm"))
        for e in entries
        if "lqpn" in e
    ]
