"""What the fabric's last audit found on this host's cables."""

from __future__ import annotations

import os
import time
from codecs import BOM_UTF8
from collections.abc import Iterator

import msgspec

from ibmad.audit.checks.hosts import HOST_DOWN
from ibmad.audit.findings import Finding
from ibmad.errors import InputError
from ibmad.fabric.severity import Measure, Severity
from ibmad.formats.files import FilePath, read_bytes
from ibmad.host.reading import HostPort, text
from ibmad.text import duration, guid_text, listed

MOST_AGE = 3600.0
UPTIME = "/proc/uptime"
_BOOT_SECONDS = 300.0
_CLOCK_SKEW = 300.0
_OF_THE_SUBNET = ("subnet-manager", "route-dead-end", "route-loop", "credit-loop", "multicast", "partition")
"""Their errors can name every host at once, and draining a host mends none of them."""
_ADVICE = "Check the job that writes it with `ibmad audit --json`."


class _ReportedPort(msgspec.Struct, gc=False):
    guid: str | None
    """The node's. A port that only a plan knows has none."""
    port: int | None
    name: str


class _Finding(msgspec.Struct, gc=False):
    check: str
    severity: Severity
    message: str
    ports: list[_ReportedPort]
    members: list[_Finding] = []
    measures: dict[str, int | float] = {}
    cable_serial_number: str | None = None
    since: float | None = None


class _Failure(msgspec.Struct, gc=False):
    message: str


class _Report(msgspec.Struct):
    complete: bool
    failures: list[_Failure]
    findings: list[_Finding] | None = None
    job: dict[str, msgspec.Raw] | None = None
    time: float | None = None
    adapters_read: list[str] | None = None
    """A report without these two is judged by its file's date, and must be complete."""


def audited(path: FilePath, ports: list[HostPort], most_age: float) -> list[Finding]:
    """`ports` are those in use. A report that cannot vouch for them gives a finding that is `unknown`."""
    try:
        report, age = _read(path, most_age)
    except InputError as error:
        return [Finding("report", "unknown", str(error), "", _ADVICE)]
    findings = list(_Own(ports).findings(report.findings or []))
    faults = list(dict.fromkeys(finding.check for finding in findings if finding.severity != "info"))
    if faults and _was_booting(age):
        what = f"the last audit found {listed(faults)} here, but before this host had finished booting"
        return [Finding("report", "unknown", what, "", "The next audit will tell whether that still holds.")]
    if doubt := _doubt(report, ports):
        findings.append(Finding("report", "unknown", doubt, "", "Until an audit reads them, its cables are unknown."))
    return findings


def _read(path: FilePath, most_age: float) -> tuple[_Report, float]:
    """The report, and its age."""
    try:
        written = os.stat(path).st_mtime
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    try:
        report = msgspec.json.decode(read_bytes(path).removeprefix(BOM_UTF8), type=_Report)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path} is not the whole JSON of an audit ({error})") from None
    if report.findings is None:
        cause = f": {report.failures[0].message}" if report.failures else ""
        raise InputError(f"{path} holds no audit{cause}")
    age = time.time() - (report.time or written)
    if age > most_age:
        raise InputError(f"the audit in {path} is {duration(age)} old")
    if age < -_CLOCK_SKEW:
        raise InputError(f"the audit in {path} is dated {duration(-age)} ahead of this host's clock")
    return report, age


def _was_booting(age: float) -> bool:
    """Whether an audit of this age came before this host's links had time to settle."""
    try:
        return float(read_bytes(UPTIME).split()[0]) - age < _BOOT_SECONDS
    except InputError:
        return False  # without /proc, the findings stand


def _doubt(report: _Report, ports: list[HostPort]) -> str:
    if report.adapters_read is not None:
        read = set(report.adapters_read)
        unread = [port.local.device for port in ports if port.has_link and read.isdisjoint(_guids(port))]
        return f"the last audit did not wholly read {listed(unread)}" if unread else ""
    if report.job is not None:
        return "the last audit was of one job, not of the whole fabric"
    return "" if report.complete else "the last audit was incomplete, and may have missed this host"


def _guids(port: HostPort) -> set[str]:
    return {guid_text(guid) for guid in (port.adapter.node_guid, port.local.guid) if guid}


def _host(name: str) -> str:
    return name.partition(" ")[0].casefold()


class _Own:
    """Tells this host's ports in a report: by GUID, or by name where a plan's port was not found and so has none."""

    def __init__(self, ports: list[HostPort]) -> None:
        self._ports = {(guid, port.local.number): port for port in ports for guid in _guids(port)}
        self._is_up = any(port.has_link for port in ports)
        descriptions = [text(port.local.device, "node_desc").split() for port in ports]
        # rdma-ndd writes HOST DEVICE. A factory name has more words, and is on many hosts.
        names = {_host(os.uname().nodename), *(_host(words[0]) for words in descriptions if len(words) == 2)}
        self._names = {name for name in names if name.partition(".")[0] != "localhost"}
        self._short = {name.partition(".")[0] for name in self._names}
        self._has_domain = self._names != self._short

    def _has(self, port: _ReportedPort) -> bool:
        if port.guid is not None:
            return (port.guid, port.port) in self._ports
        name = _host(port.name)
        if (name, port.port) in self._ports:
            return True  # a plan may name a device by its GUID
        short, dot, _ = name.partition(".")
        return name in self._names if dot and self._has_domain else short in self._short

    def findings(self, entries: list[_Finding]) -> Iterator[Finding]:
        for entry in entries:
            if entry.members:
                yield from self.findings(entry.members)
            elif any(map(self._has, entry.ports)) and not (entry.check == HOST_DOWN and self._is_up):
                yield self._finding(entry)

    def _finding(self, entry: _Finding) -> Finding:
        keys = [(port.guid or "", port.port or 0) for port in entry.ports]
        ports = [self._ports[key] for key in dict.fromkeys(keys) if key in self._ports]
        return Finding(
            entry.check,
            "warning" if entry.severity == "error" and entry.check in _OF_THE_SUBNET else entry.severity,
            f"the last audit found: {entry.message.removesuffix('.')}",
            listed([str(port.local) for port in ports], 2) if ports else "",
            "",
            tuple(port.place for port in ports),
            cable_serial_number=entry.cable_serial_number,
            measures=tuple(Measure(name, value) for name, value in entry.measures.items()),
            since=entry.since,
        )
