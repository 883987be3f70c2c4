import pytest

from ibmad.wire.query import Query
from ibmad.wire.sa import PathRecord
from ibmad.wire.sa_frame import PathLevel

GID = 0xFE80 << 112 | 0x0002C90300000111


def test_its_fields_lie_where_a_path_record_has_them():
    assert (PathLevel.SIZE, PathLevel.ATTRIBUTE_ID) == (PathRecord.SIZE, PathRecord.ATTRIBUTE_ID)
    for field in PathLevel.named_fields():
        assert PathLevel.mask_of(field.name) == PathRecord.mask_of(field.name)


@pytest.mark.parametrize("to", [{}, {"dlid": 17}])
def test_it_asks_what_a_query_by_names_asks(to):
    fields = {"sgid": GID, "reversible": True, "numb_path": 1} | to
    asked, query = PathLevel(**fields), Query.of(PathRecord, fields)
    assert (bytes(asked), asked.component_mask) == (bytes(query.record), query.component_mask)
