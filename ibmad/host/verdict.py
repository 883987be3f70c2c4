"""The check of this host, and its verdict."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ibmad.audit.findings import Finding, NotChecked
from ibmad.audit.options import LIFETIME_LIMITS
from ibmad.connection.site import site_thresholds
from ibmad.errors import InputError
from ibmad.fabric.severity import SEVERITIES, Judged, Severity
from ibmad.formats.files import FilePath
from ibmad.host.audited import MOST_AGE, audited
from ibmad.host.checks import judge, ports_in_use
from ibmad.host.reading import read_host
from ibmad.text import counted, listed, printable
from ibmad.wire.rates import NO_RATE, Rate

REASON_WIDTH = 150


@dataclass
class HostReport(Judged):
    """The verdict on this host's own adapters, as `check_host` returns it."""

    findings: list[Finding]
    """Worst first."""
    not_checked: list[NotChecked]
    """The checks that could not run, each with its reason."""
    rates: dict[str, Rate]
    """Of each port in use, by its name."""

    @property
    def counts(self) -> dict[Severity, int]:
        """The number of findings by severity."""
        return {severity: sum(each.severity == severity for each in self.findings) for severity in SEVERITIES}

    @property
    def complete(self) -> bool:
        """Whether everything was read."""
        return not self.counts["unknown"]

    @property
    def summary(self) -> str:
        """One short line of ASCII that names the worst finding, fit to be a drain reason."""
        faults = [finding for finding in self.findings if finding.severity != "info"]
        if not faults:
            rates = listed(sorted(set(map(str, self.rates.values()))))
            return counted(len(self.rates), "InfiniBand adapter") + (f" active at {rates}" if self.rates else "")
        worst = faults[0]
        # An audit's message goes on with its advice.
        line = ": ".join(filter(None, (worst.where, worst.what.partition(". ")[0])))
        # scontrol strips quotes, and sinfo and sacct part their fields with bars.
        line = printable(line).encode("ascii", "backslashreplace").decode().replace('"', "'").replace("|", "/")
        more = f" (and {len(faults) - 1} more)" if faults[1:] else ""
        room = REASON_WIDTH - len(more)
        return (line if len(line) <= room else f"{line[: room - 3]}...") + more

    def to_json(self) -> dict[str, Any]:
        """The report as `ibmad host --json` prints it."""
        return {
            "complete": self.complete,
            "verdict": self.verdict,
            "summary": self.summary,
            "counts": self.counts,
            "findings": [finding.to_json() for finding in self.findings],
            "not_checked": [entry._asdict() for entry in self.not_checked],
        }


def check_host(
    *,
    expect: Rate | str = NO_RATE,
    adapters: int | None = None,
    report: FilePath | None = None,
    max_age: float = MOST_AGE,
) -> HostReport:
    """Judge this host's InfiniBand adapters, from sysfs and libibumad. It needs no root, and sends no MAD.

    `expect` is the least rate, and `adapters` the number of ports that should be active. `report` is the JSON of the
    fabric's last audit, which counts for `max_age` seconds. The checks are these:

    - `adapters` is an error if fewer ports are in use than `adapters`, or without that number none at all.
    - `link-state` is an error for a port in use that is not Active.
    - `link-width` and `link-speed` are errors below `expect`. Without it, 1x is an error, and so is one port that is
      slower than those of its model and PSID. With one peer or several slow ports that is a warning, and `info` once
      they are a quarter. pyverbs, if installed, names speeds that sysfs cannot.
    - `port-errors` is an error for a physical error counter that is over its threshold and grows within 0.05 s. A high
      total alone is `info`, because it stays until a reboot. Slower growth needs `report`.
    - `pcie` is an error for a link, up to the root port, that is narrower or slower than both its ends can be. It is a
      warning if the link still carries the ports below it.
    - `firmware` warns of a version that differs among cards of one model and PSID.
    - `unreachable` and `report` are `unknown`, for an adapter that cannot be read and a report that cannot vouch for
      this host. What a device does not offer is only not checked.

    Ethernet ports, NVLink management ports, and virtual functions beside their physical function do not count. A
    guest's virtual functions count, but their counters and PCIe links are not read. A port without a link that has
    received nothing since boot does not count if another port of its card is up or is Ethernet, unless like cards use
    that port too. When exactly `adapters` ports have a link, a wholly uncabled card passes as well.

    The report's ports are matched by GUID, and a planned port that was absent by the host's name, with or without its
    domain. Errors of the subnet manager, routes, partitions and multicast become warnings, since draining mends none. A
    report cannot vouch for this host if it is unreadable or too old by its `time`, may have missed this host by its
    `adapters_read`, or found faults here before the host had been up for five minutes.
    """
    rate = Rate.parse(expect) if isinstance(expect, str) else expect
    if not isinstance(rate, Rate):
        raise InputError('give what is expected as a Rate, or as in expect="4xNDR"')
    if adapters is not None and (not isinstance(adapters, int) or adapters < 0):
        raise InputError("give the number of adapters as a whole number, 0 or more")
    if not isinstance(max_age, int | float) or not max_age > 0:
        raise InputError("give the report's greatest age in seconds, above 0")
    limits = LIFETIME_LIMITS | site_thresholds()
    reading = read_host(limits)
    used = ports_in_use(reading.ports, adapters)
    results = list(judge(reading, used, rate, adapters, limits))
    findings = [each for each in results if isinstance(each, Finding)]
    gaps = list(dict.fromkeys(each for each in results if isinstance(each, NotChecked)))
    if report is not None:
        findings += audited(report, used, max_age)
    findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    return HostReport(findings, gaps, {str(port.local): port.rate for port in used})
