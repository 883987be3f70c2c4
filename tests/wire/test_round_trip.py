"""Every layout, against itself and against construct's own parser and builder."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ibmad.wire import carried, registry  # noqa: F401  (imports every layout)
from ibmad.wire.display import to_json, to_lines
from ibmad.wire.record import Record
from ibmad.wire.registers import Register
from ibmad.wire.vendor import RegisterTlvs


def descendants(kind):
    return {kind}.union(*map(descendants, kind.__subclasses__()))


LAYOUTS = sorted((k for k in descendants(Record) if k.SIZE and "ibmad." in k.__module__), key=lambda k: k.__name__)


@pytest.mark.slow
@pytest.mark.parametrize("kind", LAYOUTS, ids=lambda kind: kind.__name__)
@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(random=st.randoms(use_true_random=True))
def test_round_trip(kind, random):
    data = random.randbytes(kind.SIZE)
    if issubclass(kind, Register):
        data = bytes(kind.received(data))  # none holds a bit that clears
    record = kind.parse(data)
    assert bytes(record) == data
    values = {name: getattr(record, name) for name in kind.FIELDS}
    slow = kind.layout().parse(data)
    assert values == {name: tuple(slow[name]) if isinstance(slow[name], list) else slow[name] for name in kind.FIELDS}
    assert json.dumps(to_json(record))
    assert all(text.isprintable() for _, text in to_lines(record))

    # Text ends at a NUL, so bytes after one do not come back.
    values |= {name: "text"[: field.width // 8] for name, field in kind.FIELDS.items() if field.style == "text"}
    if kind is RegisterTlvs:
        values["operation"] = 1  # nothing but a read can be built
    rebuilt = kind(**values)
    assert {name: getattr(rebuilt, name) for name in kind.FIELDS} == values
    assert bytes(rebuilt) == kind.layout().build(values)
