"""Snapshots of earlier and later releases, and facets that the snapshot code has never heard of."""

import dataclasses
import json
from unittest import mock

import pytest

from ibmad.errors import FailureKind, InputError
from ibmad.fabric import facets, hardware
from ibmad.fabric.counters import Counters
from ibmad.fabric.facets import Facet, Part
from ibmad.fabric.model import Failure
from ibmad.formats.snapshot import format_snapshot, parse_snapshot, schema
from ibmad.wire.fields import array, secret, uint
from ibmad.wire.perf import COUNTERS
from ibmad.wire.record import Record, nested


class Lock(Record, size=9):
    key: int = secret()
    tries: int = uint(8)


class Locks(Record, size=27):
    first: Lock = nested(Lock)
    others: tuple[Lock, ...] = array(2, nested(Lock))


@dataclasses.dataclass
class Door:
    name: str
    locks: list[Lock]
    width: float | None = None


@pytest.fixture
def fabric(small):
    with mock.patch.dict(facets.FACETS):
        yield small.ib.sweep()


def reopened(fabric, change=lambda document: None):
    document = json.loads(format_snapshot(fabric))
    change(document)
    return parse_snapshot(json.dumps(document))


def holders(fabric):
    return fabric, fabric.nodes[0], fabric.nodes[0].ports[1]


def test_the_model_has_a_field_for_each_counter():
    assert (*COUNTERS, "saturated", "time") == Counters._fields


@pytest.mark.parametrize("name", ["Hardware", "Temperature", "Fan", "PowerSupply", "CableModule", "PcieLink"])
def test_the_schema_holds_all_of_an_inventory(name):
    fields = {field.name for field in dataclasses.fields(getattr(hardware, name))}
    assert fields == set(getattr(schema, f"Saved{name}").__struct_fields__)


@pytest.mark.parametrize(
    "names",
    [COUNTERS[1:-2], ("later", *COUNTERS, "latest"), COUNTERS[::-1], ()],
    ids=["fewer", "more", "reordered", "none"],
)
def test_counters_are_found_by_name(fabric, names):
    def change(document):
        document["counter_names"] = names
        for node in document["nodes"]:
            for port in node["ports"]:
                port["counters"], port["saturated"] = list(range(len(names))), names[:2]

    counters = reopened(fabric, change).nodes[0].ports[1].counters
    assert counters.values() == {name: names.index(name) if name in names else None for name in COUNTERS}
    assert counters.saturated == tuple(name for name in names[:2] if name in COUNTERS)


@pytest.mark.parametrize(("names", "words"), [(COUNTERS[1:], "do not fit"), (["a", "a"], "twice")])
def test_counters_that_cannot_be_told_apart_are_refused(fabric, names, words):
    with pytest.raises(InputError, match=words):
        reopened(fabric, lambda document: document.update(counter_names=names))


@pytest.mark.parametrize(
    "make",
    [lambda lock: lock, lambda lock: Locks(first=lock, others=(lock, lock)), lambda lock: Door("front", [lock], 0.5)],
    ids=["layout", "nested layouts", "dataclass"],
)
def test_any_facets_record_comes_back_without_its_keys(fabric, make):
    record = make(Lock(key=0x1122334455667788, tries=3))
    facet = Facet("locks", "locks", record=type(record))
    fabric.read.add(facet)
    for holder in holders(fabric):
        facet.put(holder, record)
    assert b"1122334455667788" not in format_snapshot(fabric)
    again = reopened(fabric)
    assert [facet.of(holder) for holder in holders(again)] == [make(Lock(tries=3))] * 3
    assert (facet in again.read, facet.of(again.nodes[1])) == (True, None)


@pytest.mark.parametrize("record", [5, "zz", "00"])
def test_a_damaged_record_is_refused(fabric, record):
    Facet("locks", "locks", record=Lock)
    with pytest.raises(InputError, match="damaged"):
        reopened(fabric, lambda document: document.update(records={"locks": record}))


def test_what_a_later_release_adds_is_passed_over(fabric):
    def change(document):
        document["read"].append("later")
        for item in (document, document["nodes"][0], document["nodes"][0]["ports"][1]):
            item.update(later=[1], records={"later": {"a": 1}})

    assert format_snapshot(reopened(fabric, change)) == format_snapshot(reopened(fabric))


@pytest.mark.parametrize("unknown", [Part.NAME, facets.COUNTERS])
def test_a_failure_keeps_what_it_leaves_unknown(fabric, unknown):
    fabric.failures.append(Failure(FailureKind.BUSY, "PortInfo", "", "busy", unknown=unknown))
    (failure,) = reopened(fabric).failures
    assert failure.kind is FailureKind.BUSY
    assert failure.unknown is unknown


@pytest.mark.parametrize(
    ("stored", "unknown"),
    [
        ({"attribute": "NodeInfo", "beyond": True}, Part.NEIGHBOR),
        ({"attribute": "NodeInfo", "ports": []}, Part.TOPOLOGY),
        ({"attribute": "PortInfo"}, Part.PORT_STATE),
        ({"attribute": "NodeDescription"}, Part.NAME),
        ({"attribute": "SMInfoRecord", "ports": []}, facets.MANAGERS),
        ({"attribute": "PortCounters"}, facets.COUNTERS),
        ({"attribute": "inventory", "kind": "shared-lid"}, facets.INVENTORY),
        ({"attribute": "", "kind": "incomplete-file"}, Part.TOPOLOGY),
        ({"attribute": "Later", "kind": "later", "unknown": "later"}, Part.TOPOLOGY),
    ],
)
def test_failures_of_other_releases(fabric, stored, unknown):
    failure = {"kind": "no-answer", "target": "", "reason": "", "ports": [[0, 1]], "beyond": False} | stored
    assert reopened(fabric, lambda document: document.update(failures=[failure])).failures[0].unknown is unknown
