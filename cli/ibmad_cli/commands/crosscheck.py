"""crosscheck."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

import click

from ibmad import Crosscheck, run_crosscheck
from ibmad.crosscheck.results import Value, is_guid
from ibmad.text import counted, guid_text, listed, printable
from ibmad_cli.options import OUTPUT, Command
from ibmad_cli.output.streams import Table
from ibmad_cli.session import Session


@click.command(cls=Command)
@click.argument("file", type=OUTPUT, required=False)
@click.pass_obj
def crosscheck(session: Session, file: str | None) -> int:
    """Compare ibmad's answers with those of infiniband-diags and mstlink.

    It only reads, from one node of each of the 12 commonest models, and up to three ports of a switch. It compares
    smpquery's, saquery's and sminfo's attributes, perfquery's counters, a block of ibroute's table, ibnetdiscover's
    neighbors and rates, and mstlink's (or mlxlink's) error rates, FEC, module and PCIe link. The tools are given no
    key, so where keys are needed they must find them in their own configuration.

    ibmad reads before and after each tool, and a counter agrees if the tool's value lies between the two. A sensor may
    stray by 1 °C, 50 mV or 0.5 dB, and a bit error rate may be cut to its first digit.

    FILE gets ibmad's MADs and the values that the tools gave, as JSON. Keys and reserved bits are zeroed. Names, GUIDs,
    a site's subnet prefix and serial numbers are replaced. LIDs, routes, P_Keys, counters, models and versions stay.
    What the command prints is not disguised.

    The status is 2 if something differs, and else 3 if something could not be compared. mstlink itself writes to a
    mailbox in the device whenever it starts: to avoid that, leave it out of PATH.

    \b
    Example: ibmad crosscheck bundle.json
    """
    result = run_crosscheck(session.connect(), file)
    session.report(
        result.failures,
        json=lambda: {"comparisons": [each.to_json() for each in result.comparisons], "file": file},
        text=lambda: map(printable, _lines(result, file)),
        table=lambda: _table(result),
        list_failures=False,
    )
    session.tell(result.failures if session.settings.csv else result.unread)
    return result.status


def _table(result: Crosscheck) -> Table:
    """A row for each subject, in the order that they were read."""
    counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for each in result.comparisons:
        counts[each.probe.subject, each.tool].update({each.verdict: 1, "fields": len(each.agreed)})
    rows = [[*key, n["agrees"], n["differs"], n["not-compared"], n["fields"]] for key, n in counts.items()]
    return Table(("subject", "tool", "agree", "differ", "not_compared", "equal_fields"), rows)


def _shown(field: str, value: Value) -> str:
    return guid_text(value) if is_guid(field) and isinstance(value, int) else str(value)


def _lines(result: Crosscheck, file: str | None) -> Iterator[str]:
    yield from _table(result).lines()
    yield ""
    gaps = defaultdict(list)
    for each in result.comparisons:
        for field, ours, theirs in each.differences:
            values = f"ibmad has {_shown(field, ours)}, and {each.tool} has {_shown(field, theirs)}"
            yield f"Differs: {each.probe.subject} of {each.probe}, {field}: {values}."
        if each.reason:
            gaps[each.reason].append(f"{each.probe.subject} of {each.probe}")
    for reason, places in gaps.items():
        yield f"Not compared: {listed(places, 3)}: {reason}."
    verdicts = Counter(each.verdict for each in result.comparisons)
    yield (
        f"{counted(len(result.comparisons), 'comparison')}: {verdicts['agrees']} agreed, {verdicts['differs']} "
        f"differed, and {verdicts['not-compared']} could not be made."
    )
    if file:
        yield f"Saved {file}, without keys, and with names, GUIDs and serial numbers replaced."
