"""The local adapters and ports, and which of them `connect` would open."""

from __future__ import annotations

from typing import Any, NamedTuple

from ibmad.errors import InputError, LocalPortError
from ibmad.fabric.model import Failure
from ibmad.formats.config import load_config
from ibmad.formats.files import FilePath
from ibmad.text import guid_text
from ibmad.transport import LocalPort
from ibmad.umad import library, verbs
from ibmad.umad.choice import choose, verdict
from ibmad.umad.verbs import QueuePair, queue_pairs

_PARTITION = 0x7FFF
"""A P_Key without its membership bit. An unused entry has 0 there."""


class DevicePort(NamedTuple):
    port: LocalPort
    chosen: bool
    verdict: str
    """Why it is, or is not, the one."""

    def to_json(self) -> dict[str, Any]:
        port = self.port
        return {
            "port": port.number,
            "link_layer": port.link_layer,
            "state": port.state.label,
            "physical_state": port.physical_state.label,
            "rate_gbps": port.rate_gbps,
            "lid": port.lid,
            "sm_lid": port.sm_lid,
            "guid": guid_text(port.guid),
            "p_keys": [key for key in port.p_keys if key & _PARTITION],
            "chosen": self.chosen,
            "verdict": self.verdict,
        }


class Device(NamedTuple):
    """One of this host's adapters."""

    name: str
    """The kernel's name for it, such as mlx5_0."""
    model: str
    """Its model, as the kernel gives it."""
    firmware: str
    """Its firmware version."""
    guid: int
    """Its node GUID."""
    ports: list[DevicePort]
    """Its ports, each with its state and whether ibmad would use it."""
    verbs: dict[str, Any] | None
    """Its `limits` and its `ports`' MTUs and GIDs, or an `error`. None without pyverbs."""
    queue_pairs: list[QueuePair] | None
    """None: they were not asked for, or could not be listed."""

    def to_json(self) -> dict[str, Any]:
        """The adapter as `ibmad devices --json` prints it."""
        entry: dict[str, Any] = {
            "name": self.name,
            "model": self.model,
            "firmware": self.firmware,
            "guid": guid_text(self.guid),
            "ports": [port.to_json() for port in self.ports],
            "verbs": self.verbs,
        }
        if self.queue_pairs is not None:
            entry["qps"] = [pair._asdict() for pair in self.queue_pairs]
        return entry


class Devices(NamedTuple):
    """This host's adapters, as `list_devices` returns them."""

    devices: list[Device]
    """Each adapter."""
    queue_pairs: list[QueuePair]
    """All of the host's, those of devices that libibumad does not list included."""
    failures: list[Failure]
    """What could not be read."""


def list_devices(
    ca: str | None = None,
    port: int | None = None,
    *,
    config: FilePath | None = None,
    qps: bool = False,
    simulated: LocalPort | None = None,
) -> Devices:
    """Lists this host's adapters, and the port that `connect` would open.

    `ca`, `port` and `config` are as for `connect`. `simulated`, a connection's port, stands in for this host's.
    """
    real = simulated is None
    if qps and not real:
        raise InputError("--qps asks this host's kernel, which a simulated fabric is not in")
    adapters = library.adapters() if simulated is None else [library.Adapter("sim0", (simulated,), "simulated")]
    failures = [Failure(LocalPortError.kind, "", each.name, each.problem) for each in adapters if each.problem]
    choice = pairs = None
    try:
        choice = choose(adapters, *load_config(config, usual=real).local_port(ca, port))
    except LocalPortError as error:
        failures.append(Failure(error.kind, "", "", str(error)))
    if qps:
        try:
            pairs = queue_pairs()
        except LocalPortError as error:
            failures.append(Failure(error.kind, "", "", str(error)))
    all_ports = [each for adapter in adapters for each in adapter.ports]
    chosen = choice.port if choice else None
    with_verbs = real and verbs.available()

    def describe(adapter: library.Adapter) -> Device:
        ports = [DevicePort(each, each == chosen, verdict(each, all_ports, choice)) for each in adapter.ports]
        facts = verbs.describe(adapter.name, [each.number for each in adapter.ports]) if with_verbs else None
        own_pairs = None if pairs is None else [pair for pair in pairs if pair.device == adapter.name]
        return Device(adapter.name, adapter.model, adapter.firmware, adapter.node_guid, ports, facts, own_pairs)

    return Devices(list(map(describe, adapters)), pairs or [], failures)
