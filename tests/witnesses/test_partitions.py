"""partitions and trace, on the tables that OpenSM programs from a partitions.conf."""

import signal

import pytest

from tests.support.outside import SMALL, Ibsim, ident, until

CONF = """
Default=0x7fff : ALL=limited, SELF=full;
blue=0x10 : 0x0002c90300000111=full, 0x0002c90300000121=limited, 0x0002c90300000131=limited;
red=0x20 : 0x0002c90300000131=full, 0x0002c90300000141=full, 0x0002c90300000030=limited;
"""
MEMBERS = {
    0x7FFF: ({"leaf1"}, {"leaf2", "spine1", "spine2", "host1", "host2", "host3", "host4"}),
    0x10: ({"host1"}, {"host2", "host3"}),
    0x20: ({"host3", "host4"}, {"spine1"}),
}
SOURCES = [(), ("--from", "saved.json")]


@pytest.fixture(scope="module")
def lab():
    with Ibsim(SMALL, sm="none") as lab:
        (conf := lab.folder / "partitions.conf").write_text(CONF)
        lab.start_sm("-P", str(conf), host=ident("leaf1").strip('"'))
        lab.json("snapshot", "saved.json", "--routes")
        yield lab


def members(document):
    return {
        entry["p_key"]: tuple({port["name"].split()[0] for port in entry[kind]} for kind in ("full", "limited"))
        for entry in document["partitions"]
    }


@pytest.mark.parametrize("source", SOURCES)
def test_the_members_are_those_of_partitions_conf(lab, source):
    document = lab.json("partitions", *source)
    assert (members(document), document["unread"]) == (MEMBERS, [])
    assert "  limited  host[2-3]\n" in lab.ibmad("partitions", *source).stdout
    own = members(lab.json("partitions", "host4", *source))
    assert own == {0x7FFF: (set(), {"host4"}), 0x20: ({"host4"}, set())}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(("a", "b", "shared"), [(11, 13, [0x10]), (13, 14, [0x20]), (12, 13, []), (11, 14, [])])
def test_trace_fails_where_the_sa_gives_no_path(lab, source, a, b, shared):
    document = lab.json("trace", a, b, *source, status=0 if shared else 3)
    assert (document["p_keys"], document["arrived"]) == (shared, bool(shared))
    assert [failure["kind"] for failure in document["failures"]] == ([] if shared else ["no-partition"])
    path = lab.run("saquery", "--smkey", 1, "--src-to-dst", f"{a}:{b}", host=ident("leaf1").strip('"')).stdout
    assert ("PathRecord" in path) == bool(shared)


def test_a_key_behind_the_gap_that_deleted_partitions_leave():
    lines = [f"p{n}={n:#x} : 0x0002c90300000121=full, 0x0002c90300000131=full;\n" for n in range(1, 41)]
    default = "Default=0x7fff : ALL=limited, SELF=full;\n"
    with Ibsim(SMALL, sm="none") as lab:
        (conf := lab.folder / "partitions.conf").write_text(default + "".join(lines))
        sm = lab.start_sm("-P", str(conf), host=ident("leaf1").strip('"'))
        table = lab.json("smp", "PKeyTable", 12, 1)["fields"]["p_keys"]
        kept = table[0] & 0x7FFF
        conf.write_text(default + lines[kept - 1])
        sm.send_signal(signal.SIGHUP)
        until(lambda: all(len(lab.json("partitions", lid)["partitions"]) <= 2 for lid in (12, 13)), 20)
        assert lab.json("smp", "PKeyTable", 12, 1)["fields"]["p_keys"][0] & 0x7FFF == kept
        assert members(lab.json("partitions"))[kept] == ({"host2", "host3"}, set())
        assert lab.json("trace", "host2", "host3")["p_keys"] == [kept]
        lab.json("snapshot", "saved.json")
        assert members(lab.json("partitions", "--from", "saved.json"))[kept] == ({"host2", "host3"}, set())
        assert "P_Key" not in lab.ibmad("diff", "saved.json").stdout
        # The two have no other partner, since every host is a limited member of the default partition.
        found = [finding for finding in lab.json("audit", status=1)["findings"] if finding["check"] == "partition"]
        names = {port["name"].split()[0] for finding in found for port in finding["ports"]}
        assert {name for name in names if name.startswith("host")} == {"host1", "host4"}
