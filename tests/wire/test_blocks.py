import pytest

from ibmad.wire import sa
from ibmad.wire.blocks import entry_labels
from ibmad.wire.decode import decode
from ibmad.wire.display import to_lines
from tests.support.outside import dotted


@pytest.mark.parametrize(
    ("attribute", "modifier", "first", "last"),
    [
        ("LinearForwardingTable", 1, "Lid64", "Lid127"),
        ("MulticastForwardingTable", 1 << 28 | 2, "Mlid0xc040Ports16to31", "Mlid0xc05fPorts16to31"),
        ("PKeyTable", 3 << 16 | 1, "PKey32", "PKey63"),
        ("GUIDInfo", 2, "GUID16", "GUID23"),
        ("VLArbitrationTable", 3 << 16 | 1, "Entry0", "Entry31"),
        ("VLArbitrationTable", 4 << 16 | 1, "Entry32", "Entry63"),
    ],
)
def test_smp_and_decode_label_entries_by_their_place_in_the_whole_table(small, attribute, modifier, first, last):
    labels = list(dotted(small.run("smp", attribute, 1, modifier).out))
    assert (labels[0], labels[-1]) == (first, last)
    _, mad = small.transport.sent[-1]
    assert [label for label, _ in decode(mad).to_lines()][-len(labels) :] == labels


@pytest.mark.parametrize(
    ("record", "last"),
    [
        (sa.LinearForwardingTableRecord(block_num=2), "Lid191"),
        (sa.MulticastForwardingTableRecord(block_num=1, position=2), "Mlid0xc03fPorts32to47"),
        (sa.PKeyTableRecord(block_num=1, port_num=4), "PKey63"),
        (sa.GUIDInfoRecord(block_num=1), "GUID15"),
        (sa.VLArbitrationTableRecord(block_num=2), "Entry63"),
    ],
)
def test_the_sas_records_go_by_their_own_block_number(record, last):
    assert list(to_lines(record, entries=entry_labels(record, 0)))[-1][0] == last


def test_json_keeps_its_list(small):
    assert len(small.json("smp", "LinearForwardingTable", 1, 1)["fields"]["ports"]) == 64
