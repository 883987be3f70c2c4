"""What a bundle keeps of bytes that mean nothing."""

import pytest

from ibmad import Connection
from ibmad.crosscheck.pseudonyms import Pseudonyms
from ibmad.crosscheck.recording import BundleRecorder, Replayer, mad_of
from ibmad.wire.perf import PerfCapability2
from ibmad.wire.sa_frame import SOUND_BYTES

LEFT_OVER = b"a name" * 5 + b"!!"


def test_what_was_left_in_a_buffer_is_not_kept(small, monkeypatch):
    small["leaf1"].perf_capabilities = small["leaf1"].perf_capabilities[0], 0
    receive = small.transport.receive
    monkeypatch.setattr(small.transport, "receive", lambda ms: (mad := receive(ms)) and mad[:SOUND_BYTES] + LEFT_OVER)
    recorder = BundleRecorder(small.transport, Pseudonyms())
    assert Connection(recorder).port_counters("0,1", 1).port_xmit_data is not None
    replies = [mad_of(reply) for reply in recorder.take_news().values() if reply]
    assert len(replies) > 3
    assert [mad for mad in replies if b"a name" in mad] == []


@pytest.mark.parametrize("mask2", [0, PerfCapability2.ADDITIONAL_PORT_COUNTERS_EXTENDED.value])
def test_error_counters_of_either_width_are_kept(small, mask2):
    leaf = small["leaf1"]
    leaf.perf_capabilities = leaf.perf_capabilities[0], mask2
    leaf.ports[1].counters["vl15_dropped"] = 7
    recorder, replayer = BundleRecorder(small.transport, Pseudonyms()), Replayer(small.transport.local_port)
    Connection(recorder).port_counters(1, 1)
    replayer.replies = recorder.take_news()
    assert Connection(replayer).port_counters(1, 1).vl15_dropped == 7
