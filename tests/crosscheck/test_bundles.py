"""Every bundle in fixtures/crosscheck/ is replayed, and what goes into a bundle tells nothing of its site."""

import json

import pytest

import ibmad
from ibmad.crosscheck.pseudonyms import Pseudonyms
from ibmad.crosscheck.results import Question, Reply, compare, plain_name
from ibmad.wire.addressing import Gid
from ibmad.wire.mad import Method, MgmtClass, Smp
from ibmad.wire.sa import PathRecord
from ibmad.wire.sa_frame import SaMad
from ibmad.wire.smp import NodeDescription, NodeInfo, PortInfo
from ibmad.wire.smp_tables import SMInfo
from tests.support.bundles import assert_replays, leaks
from tests.support.outside import FIXTURES, SMALL
from tests.support.world import command

SIMULATED = FIXTURES / "crosscheck/simulated.json"
KEY, GUID, PREFIX = 0x5EC2E7C0FFEE1234, 0xB83FD20300A1B2C3, 0xFEC0000000ABCDEF


@pytest.mark.parametrize("bundle", sorted(SIMULATED.parent.glob("*.json")), ids=lambda path: path.name)
def test_a_bundle_replays(bundle):
    assert_replays(bundle)


def test_a_replay_reads_the_mads(tmp_path):
    assert ibmad.replay_crosscheck(SIMULATED).status == 0
    (tmp_path / "other.json").write_text(SIMULATED.read_text().replace(b"anonymous-2".hex(), b"anonymous-9".hex()))
    result = ibmad.replay_crosscheck(tmp_path / "other.json")
    assert result.status == 2
    assert {found for each in result.comparisons for found in each.differences} == {
        ("NodeDesc", "anonymous-9", "anonymous-2")
    }


def test_another_file_is_no_bundle():
    with pytest.raises(ibmad.InputError, match="is not a bundle"):
        ibmad.replay_crosscheck(FIXTURES / "snapshot-v1.json")


def test_no_tool_is_run_beside_a_simulation_that_it_cannot_reach(tmp_path):
    with ibmad.connect(demo=True) as ib, pytest.raises(ibmad.InputError, match="sim serve"):
        ibmad.run_crosscheck(ib, "bundle.json")
    assert command("crosscheck", "--demo").out == ""
    assert list(tmp_path.iterdir()) == []


def reply(frame, record, attribute_id=None):
    """The agent has left a GUID in the rest of its buffer."""
    size = frame.FIELDS["data"].width // 8
    return bytes(
        frame(
            base_version=1,
            mgmt_class=MgmtClass.SUBN if frame is Smp else MgmtClass.SUBN_ADM,
            method=Method.GET_RESP,
            attribute_id=attribute_id or record.ATTRIBUTE_ID,
            key=KEY,
            data=(bytes(record) + GUID.to_bytes(8) * 25)[:size],
        )
    )


@pytest.mark.parametrize(
    "mad",
    [
        reply(Smp, PortInfo(m_key=KEY, gid_prefix=PREFIX)),
        reply(Smp, SMInfo(guid=GUID, sm_key=KEY)),
        reply(Smp, NodeInfo(node_guid=GUID, port_guid=GUID, system_image_guid=GUID)),
        reply(Smp, NodeInfo(node_guid=GUID), attribute_id=0xFF77),
        reply(Smp, NodeInfo(node_guid=GUID))[:90],
        reply(Smp, NodeDescription(node_string="short\0and the rest of a secret name")),
        reply(SaMad, PathRecord(dgid=Gid.of(PREFIX, GUID), sgid=Gid.of(PREFIX, GUID))),
    ],
    ids=["PortInfo", "SMInfo", "NodeInfo", "unknown", "cut", "name", "GID"],
)
def test_nothing_of_the_site_stays_in_a_mad(mad):
    clean = Pseudonyms().mad(mad)
    assert (len(clean), clean[:8]) == (len(mad), mad[:8])
    for original in (KEY.to_bytes(8), GUID.to_bytes(8), PREFIX.to_bytes(8), b"short", b"secret"):
        assert original[:4] not in clean
        assert original[-4:] not in clean


def test_the_search_for_leaks_finds_them(tmp_path):
    (tmp_path / "leaky.json").write_text(json.dumps([0x0002C90300000010, b"leaf2".hex(), "HOST1", hex(KEY)]))
    found = leaks(tmp_path / "leaky.json", ibmad.read_fabric(SMALL), [KEY])
    assert set(found) == {str(0x0002C90300000010), b"leaf2".hex(), "host1", f"{KEY:x}"}


@pytest.mark.parametrize(
    ("field", "before", "theirs", "after", "verdict"),
    [
        ("PortXmitData", 10, 15, 20, "agrees"),
        ("PortXmitData", 10, 21, 20, "differs"),
        ("PortXmitData", 10, 9, 10, "differs"),
        ("PortXmitData", 10, 11, 2, "not-compared"),
        ("RawBER", 1.9e-8, 1e-8, 1.9e-8, "agrees"),
        ("RawBER", 1.9e-8, 1e-7, 1.8e-8, "differs"),
        ("RxPower[1]", -1.0, -1.2, -1.0, "agrees"),
        ("RxPower[1]", -1.0, -3.0, -1.0, "differs"),
        ("LinkSpeedExtActive", 8, "new words", 8, "not-compared"),
    ],
)
def test_values_that_move(field, before, theirs, after, verdict):
    answers = (Reply({field: value}) for value in (before, theirs, after))
    assert compare(Question("any", 1), "tool", (), *answers).verdict == verdict


def test_what_only_one_side_read_is_no_agreement():
    read, failed = Reply({"Lid": 1}), Reply({}, "no answer")
    assert compare(Question("any", 1), "tool", (), failed, read, failed).verdict == "differs"
    assert compare(Question("any", 1), "tool", (), read, failed, read).verdict == "not-compared"
    assert compare(Question("any", 1), "tool", ("Last",), read, read, read).verdict == "not-compared"


def test_a_name_is_compared_as_the_tools_print_it():
    assert plain_name("nöde\t1 \\xff") == plain_name("n  de 1  ") == "n de 1"
