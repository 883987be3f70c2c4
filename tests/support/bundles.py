"""What must hold of every bundle of `crosscheck`."""

import re
from ipaddress import IPv6Address

import ibmad
from ibmad.crosscheck.bundle import read_bundle
from ibmad.wire.carried import RegisterAction
from ibmad.wire.mad import Method
from ibmad.wire.vendor import RegisterTlvs


def assert_replays(path):
    steps, replayed = read_bundle(path).steps, ibmad.replay_crosscheck(path).comparisons
    assert steps
    for step, comparison in zip(steps, replayed, strict=True):
        assert (comparison.verdict, len(comparison.agreed)) == (step.verdict, step.agreed), comparison


def assert_only_reads(mads):
    """A register's TLVs travel in a Set, and say themselves that they read."""
    requests = [mad for mad in mads if not mad.header.is_response]
    assert len(requests) > 100
    for mad in requests:
        records = [part.record for parts in mad.records for part in parts]
        assert not any(isinstance(record, RegisterAction) for record in records)
        if mad.header.method not in (Method.GET, Method.GET_TABLE):
            assert isinstance(records[0], RegisterTlvs)
            assert records[0].operation == 1


def leaks(path, fabric, numbers=(), texts=()):
    """The spellings in the file of the fabric's GUIDs and names, and of these other numbers and texts."""
    numbers = {*numbers, *(port.guid for port in fabric.endpoints())}
    numbers |= {guid for node in fabric.nodes for guid in (node.guid, node.system_guid)}
    texts = {*texts, *(name for node in fabric.nodes for name in (node.description, node.short_name))}
    spellings = []
    for number in numbers - {0}:
        data = number.to_bytes(8)
        gid = str(IPv6Address(0xFE80 << 112 | number))
        spellings += [str(number), f"{number:x}", data[::-1].hex(), data.hex(":"), data.hex(":", 2), gid]
    for text in filter(None, texts):
        spellings += [text.lower(), text.encode().hex()]
    saved = re.sub(r'"Speed": "\w+"', "", path.read_text()).lower()  # a switch in splits.net is named edr
    return [spelling for spelling in spellings if spelling in saved]
