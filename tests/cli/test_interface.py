"""What scripts and people rely on in every command."""

import os
import subprocess

import click
import pytest

from benchmarks.measure import IBMAD
from ibmad.wire.mad import Method, MgmtClass
from ibmad.wire.notice import InformInfo
from ibmad.wire.vendor import REGISTER_TLVS
from ibmad_cli.main import cli
from tests.support.world import World, command

PORT = "guid port name"
KEYS = {
    "portinfo leaf01": ("ports", f"{PORT} lid state width speed fields"),
    "portcounters --all": ("ports", f"{PORT} lid counters saturated xmit_bytes rcv_bytes"),
    "inventory": ("nodes", "guid name serial_number part_number firmware temperatures"),
    "discover": ("nodes", "guid name type"),
    "links": ("links", "a b width speed"),
    "audit": ("findings", "check severity message ports"),
    "audit --skip mtu": ("not_checked", "check reason"),
    "diff before.json": ("changes", "kind message ports"),
    "sa NodeRecord lid=12": ("records", "lid node_guid"),
    "decode sent.pcap": ("mads", "mgmt_class method attribute_id attribute fields"),
}
READS = (
    "audit --routes --inventory --interval 1",
    "bbm vpd-read leaf01 --device 0xa0 --offset 0 --length 1 --dialect ibis",
    "diff before.json",
    "discover",
    "dm IOUnitInfo leaf01",
    "exporter --once --inventory",
    "inventory --cables",
    "links",
    "nodes",
    "perf PortCounters 1 1",
    "partitions",
    "plan",
    "portcounters --all",
    "portcounters --all --interval 1",
    "portinfo 1",
    "smp NodeInfo 1",
    "snapshot after.json",
    "top --count 1 --interval 0.1",
    "trace node01 node11",
)


@pytest.fixture(autouse=True)
def _earlier_files(_isolated):
    assert World().run("snapshot", "before.json").status == World().run("portinfo", 1, "--capture", "sent.pcap").status


def commands(group=cli, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        yield (*path, name)
        if isinstance(member := group.get_command(context, name), click.Group):
            yield from commands(member, (*path, name))


@pytest.mark.slow
@pytest.mark.parametrize("words", KEYS)
def test_json_keys(demo, words):
    demo["node02"].description = b"renamed"
    document = demo.run(*words.split(), "--json").json
    name, keys = KEYS[words]
    assert (document["schema"], document["complete"], document["failures"]) == (1, True, [])
    assert document["source"] == ("file" if "decode" in words else "simulated")
    assert document[name]
    for entry in document[name]:
        assert set(keys.split()) <= set(entry)


@pytest.mark.slow
@pytest.mark.parametrize("words", READS)
def test_with_a_dead_node_the_json_parses_and_names_the_failure(demo, words):
    demo["leaf01"].silent = True
    result = demo.run(*words.split(), "--json")
    assert (result.status >= 2, result.json["complete"]) == (True, False)
    assert all(failure["kind"] and failure["message"] for failure in result.json["failures"])


@pytest.mark.slow
@pytest.mark.parametrize("words", READS)
def test_reads_never_write(demo, words):
    """The register carriers use Set to read."""
    result = demo.run(*words.split())
    assert demo.transport.sent, result.err
    assert result.status < 3 or words.startswith("dm "), result.err  # the demo has no device management agent
    changes = [h for h in demo.transport.headers() if h.method not in (Method.GET, Method.GET_TABLE)]
    if words.startswith("top "):  # it subscribes to the SA's notices, and leaves no subscription behind
        changes = [
            h for h in changes if (h.mgmt_class, h.attribute_id) != (MgmtClass.SUBN_ADM, InformInfo.ATTRIBUTE_ID)
        ]
        assert not demo.network.notices.subscriptions
    assert all(
        h.attribute_id == REGISTER_TLVS or (h.mgmt_class, h.attribute_id) == (MgmtClass.BM, 0x21) for h in changes
    )


@pytest.mark.slow
@pytest.mark.parametrize("path", list(commands()), ids=" ".join)
def test_each_help_has_an_example_that_works(path):
    example = command(*path, "--help").out.partition("Example: ")[2].partition("\n")[0]
    assert f"ibmad {' '.join(path)}" in example
    # The C tools cannot see the demo, so a witness runs crosscheck's example on a served fabric.
    # `host` reads this machine, so tests/host runs its example on a made-up one.
    if not example.endswith("&") and path not in (("crosscheck",), ("host",)):
        for part in example.replace("before.json.gz", "before.json").split(" && "):
            assert command(*part.split()[1:]).status == (2 if path == ("audit",) else 0)


def test_arguments_are_not_listed_as_options():
    options = command("impact", "--help").out.partition("\nOptions:\n")[2]
    assert options.startswith("  -h, --help")


def test_the_list_of_commands_is_not_cut_and_a_misspelt_one_gets_a_hint():
    listing = command("--help").out.partition("Find faults:\n")[2]
    assert listing.startswith("  audit ")
    assert "..." not in listing
    assert "Did you mean portcounters?" in command("portcounter").err
    assert not command("portcounter", "--json").json["complete"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("portc", "portcounters"),
        ("bbm vpd-w", "vpd-write"),
        ("audit --bas", "--baseline"),
        ("audit --skip credit", "credit-loop"),
        ("portcounters --counter sym", "SymbolErrorCounter"),
        ("sa mcm", "MCMemberRecord"),
    ],
)
def test_completion_in_bash(typed, offered):
    script = f"""eval "$(_IBMAD_COMPLETE=bash_source ibmad)"
        COMP_WORDS=(ibmad {typed}) COMP_CWORD={len(typed.split())}
        _ibmad_completion ibmad; echo "${{COMPREPLY[@]}}" """
    env = os.environ | {"PATH": f"{os.path.dirname(IBMAD)}:{os.environ['PATH']}"}
    assert subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True).stdout == f"{offered}\n"
