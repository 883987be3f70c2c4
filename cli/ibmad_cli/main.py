"""Finds the command, and turns every error into one message and status 3."""

from __future__ import annotations

import sys
from importlib import import_module

import click

import ibmad
from ibmad.errors import IbmadError, InputError
from ibmad_cli.options import CommandGroup, printing_option
from ibmad_cli.output.streams import write, write_aside
from ibmad_cli.session import UNKNOWN, Session

BY_JOB = {
    "Find faults": {
        "audit": "audit",
        "cable": "cable",
        "host": "host",
        "history": "history",
        "top": "top",
        "events": "events",
        "portcounters": "counters",
    },
    "Look at the fabric": {
        "discover": "topology",
        "links": "topology",
        "nodes": "topology",
        "shape": "shape",
        "portinfo": "ports",
        "inventory": "inventory",
        "devices": "devices",
        "sm": "services",
        "routes": "routing",
        "trace": "routing",
        "partitions": "services",
        "multicast": "services",
        "ping": "services",
    },
    "Keep and compare": {
        "record": "exporter",
        "exporter": "exporter",
        "snapshot": "snapshots",
        "diff": "snapshots",
        "plan": "topology",
    },
    "Act": {
        "impact": "impact",
        "port": "port_state",
        "quarantine": "quarantine",
        "locate": "locate",
        "bbm": "bbm",
    },
    "Read raw attributes": {
        "smp": "attributes",
        "perf": "attributes",
        "sa": "attributes",
        "cc": "attributes",
        "dm": "attributes",
        "decode": "decode",
    },
    "Test ibmad": {
        "sim": "sim",
        "crosscheck": "crosscheck",
    },
}
COMMANDS = {name: module for modules in BY_JOB.values() for name, module in modules.items()}
"""Each command's module, which is imported only when the command runs."""


class _Lazy(CommandGroup):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"ibmad_cli.commands.{COMMANDS[cmd_name]}"), cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for job, names in BY_JOB.items():
            commands = {name: self.get_command(ctx, name) for name in names}
            with formatter.section(job):
                formatter.write_dl([(name, each.get_short_help_str()) for name, each in commands.items() if each])


def _show_version(ctx: click.Context, param: click.Parameter, asked: bool) -> None:
    if asked and not ctx.resilient_parsing:
        write(f"ibmad, version {ibmad.__version__}\n")
        ctx.exit()


@click.group(
    cls=_Lazy,
    params=[printing_option(["--version"], _show_version, "Show the version and exit.")],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
def cli() -> None:
    """Query, audit and watch an InfiniBand fabric.

    A TARGET is a LID (12, 0xc), a node or port GUID, a directed route (0,1,3) or a node's name. The common
    options work before or after the command's name.

    \b
    Exit status: 0 done and nothing found, 1 warnings or changes, 2 errors found,
    3 something could not be read or done.

    \b
    Example: ibmad audit --demo
    \f
    TARGETS

    A LID is written as 12 or 0xc, and means whichever port answers first. If SMPs to it get no answer, as on XDR,
    ibmad uses a directed route. A node or port GUID is found through the SA, or else by discovery. A directed route
    lists the port to leave by at each hop, as in 0,1,3, and "0," is the local node. Requests to a GID, such as
    fe80::2:c903:e0:91, carry a global route header, with --gid-index as the source. In a snapshot with inventory or
    link quality, a serial number means that device, or that cable's ends.

    A name may be in any letter case. An ambiguous one is refused, with the nodes that have it. Text for people
    shortens MF0;leaf01:MQM8700/U1 to leaf01, and a chip of a larger switch to core1/L16/U2. If two nodes would then
    look alike, audit, shape, diff and the HTML report add the GUID. Targets and --accept files take either form.
    JSON, CSV's names and findings, dumps, plans, metrics and piped tables keep the whole name.

    Adapters whose names begin with the same word form a host, whose domain may be left out. Default names such as
    localhost form no host, and a host is ambiguous if two adapters have the same full name. A list is written as in
    Slurm, node[01-04],store01, and may hold 100,000 names. An absent or ambiguous name is reported as a failure, and
    the others are still read. A read covers every adapter of the hosts. trace takes hosts but no list, and prefers a
    pair of adapters with the same device name. A change, or bbm vpd-read --output, needs a name that means one node.

    Reads look names up in the SA, and confirm them with each node. ibmad discovers the fabric instead if that fails,
    if the SA's table is cut short or withheld, or if a host may have more adapters than the SA shows: it has fewer than
    its peers, or it has no peers and some adapter has no name. A port that the subnet manager has yet to find is not
    in the SA, so a host without peers is found without it; --walk finds it.

    A PORT is a port's number, or its label on the box, such as 1/17/2.

    WHICH NODE ANSWERS

    Counters, baseboard data and registers are requested by LID, but two ports may share a LID, and a subnet manager
    may move one. Before it reads a chosen node or changes it, ibmad therefore checks which GUID answers at the LID,
    and stops with a wrong-node failure if it is another port's. Where SMPs to a LID get no answer, it follows the
    forwarding tables instead. A virtual function has to trust the SA.

    THE LOCAL PORT

    -C and -P choose an adapter and port, whatever its state. By default, or with port 0, ibmad picks an InfiniBand
    port, an active one if it can. It avoids the ports that lead to an 8-GPU board's NVLink switches. Root can tell
    those by SMDL=SW_MNG in the adapter's PCI VPD. For other users ibmad infers them from four 100 Gb/s ports, some
    without SMPs, beside faster ones. A virtual function cannot send SMPs, so there the nodes and links come from the
    SA. Without --p-key, ibmad uses 0xffff if the local port has it, and else 0x7fff.

    SAVED AND SIMULATED FABRICS

    --from uses only the facts in saved files, and needs no privilege. It works with audit, cable, discover, impact,
    inventory, links, multicast, nodes, partitions, plan, routes, shape, sm and trace.

    --sim simulates a snapshot or a dump, and makes up what the file lacks. If the file is incomplete or has
    unreachable nodes, the result is incomplete. --demo simulates a small cluster with planted faults.

    --at chooses a moment of a history that is given as --from, --sim or --baseline, or of the demo's.

    KEYS

    A device ignores a request with a wrong key, so that looks like a timeout. ibmad takes each key from the first of
    these places that has it:

    \b
    1. Its option. Other users of the host can see a command line.
    2. IBMAD_M_KEY, IBMAD_SA_KEY, IBMAD_PM_KEY, IBMAD_B_KEY,
       IBMAD_VS_KEY or IBMAD_CC_KEY.
    3. OpenSM's guid2mkey, guid2pmkey, guid2vskey or guid2cckey,
       in --key-dir, $OSM_CACHE_DIR or /var/cache/opensm.
    4. m_key or sa_key in ibdiag.conf, or in the file of --config.

    If all ports in one of OpenSM's files have one key, it serves any port. Otherwise neighbors and guid2lid in the
    same folder tell which port to expect at an address.

    Under UFM's enhanced trust model the SA drops most requests that lack its key. Without --sa-key, names then cost a
    discovery, and multicast lists only IPoIB's broadcast groups and is incomplete. sa gives only the paths between
    two ports, a virtual function cannot see the fabric, and events gets no notices of bad keys.

    Output and captures hide keys unless you give --show-keys, and such a capture is readable only by its owner.
    Snapshots never hold keys. An argument that equals a key, or a long number that ibmad cannot use, may be a
    misplaced key. So errors give its position, as in <argument 3>, --hosts refuses it, and a finding shows
    <a long number> for one that is no node's GUID.

    CHANGES

    Only portcounters --reset, port, quarantine, locate, bbm vpd-write and bbm bkey with a new value change anything.
    Each shows the change and asks first; --yes answers for you, and --dry-run stops there. ibmad then checks which
    node answers, and sends the change once. It reads the result back for up to 5 seconds, even after a refusal or a
    lost reply, because a device may keep its old state for a while. A change by name is refused if part of the fabric
    did not answer, because a node there may have the same name: give a GUID instead.

    ibmad-port(1) says when a change of a port needs --force.

    OUTPUT

    Text fits the terminal's width, or COLUMNS, and severities are coloured unless NO_COLOR is set. A table that is too
    wide hides IDs and lesser columns, moves others below their rows, and shortens names. It never hides errors or
    alarms, and a line below it says what is hidden. A pipe or a file gets every column. --csv works where the result
    is a table.

    --json prints one object, even if the fabric did not answer. It has `schema` (1), `source` (fabric, simulated or
    file), `local_port`, `complete` and `failures`. Each failure has `kind`, `target`, `attribute`, `message`, `ports`
    and `last_good_port`. Each command adds the keys that its own page lists, unless an error ended it.

    GUIDs are 0x and 16 hex digits, and fields have the specification's names in snake case. Where those pages say
    PORT, they mean an object with `guid`, `port`, `name` and, if that differs from the number, `label`. The GUID is
    the node's, and is null for a planned device that is absent.

    EXIT STATUS

    The first of these that applies is the status.

    \b
    2  A check found an error, or crosscheck a difference.
    3  Something could not be read or done, the usage or input
       was bad, or you pressed Ctrl-C.
    1  A check found only warnings, or diff or history changes.
    0  The command read everything and found nothing wrong.

    A closed pipe does not change the status, and Ctrl-C is the normal way to end top, events, exporter and record.
    """


def run(args: list[str], session: Session | None = None) -> int:
    session = session or Session()
    session.args = args
    with session.streams:
        return _run(args, session)


def _run(args: list[str], session: Session) -> int:
    try:
        try:
            status = cli.main(args, prog_name="ibmad", obj=session, standalone_mode=False)
        finally:
            session.close()
        return status or 0
    except click.exceptions.NoArgsIsHelpError as error:
        write_aside(error.format_message() + "\n")
    except click.ClickException as error:
        session.settings.json = "--json" in args  # parsing may have stopped before it
        context = getattr(error, "ctx", None)
        hint = f" See '{context.command_path} --help'." if context else ""
        session.abort(InputError(error.format_message() + hint))
    except IbmadError as error:
        session.abort(error)
    except (click.Abort, KeyboardInterrupt):
        session.abort(IbmadError("interrupted"))
    except MemoryError:
        session.abort(IbmadError("out of memory"))
    except Exception:
        # Python's own status would be 1, which a monitor takes for a mere warning.
        sys.excepthook(*sys.exc_info())
    return UNKNOWN
