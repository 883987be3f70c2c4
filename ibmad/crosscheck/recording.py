"""A transport that keeps each request with its reply, and one that answers from what was kept."""

from __future__ import annotations

from collections import deque

from ibmad.crosscheck.pseudonyms import Pseudonyms, Unchanged
from ibmad.errors import NotSentError
from ibmad.transport import Address, LocalPort, Transport, Undelivered
from ibmad.wire.decode import decode
from ibmad.wire.mad import ClassPortInfo, MadHeader, MgmtClass
from ibmad.wire.perf import EVENT_COUNTERS, PerfCapability2, PortCountersExtended

Replies = dict[str, str | None]
"""By `LID:request`. A MAD is written as `length:hex`, without the zeros at its end. None stands for no answer."""

_TID = slice(12, 16)
"""The half of the transaction id that is ours."""


def _text(mad: bytes) -> str:
    digits = mad.rstrip(b"\0").hex()
    return f"{len(mad)}:{digits}"


def mad_of(text: str) -> bytes:
    length, digits = text.split(":")[-2:]
    return bytes.fromhex(digits).ljust(int(length), b"\0")


def _question(address: Address, mad: bytes, pseudonyms: Pseudonyms) -> str:
    return f"{address.lid}:{_text(pseudonyms.mad(mad))}"


class BundleRecorder:
    """Nothing that it keeps has a key or an original name in it."""

    def __init__(self, inner: Transport, pseudonyms: Pseudonyms) -> None:
        self._inner, self._pseudonyms = inner, pseudonyms
        self._waiting: dict[bytes, str] = {}
        self._known: Replies = {}
        self._recent: Replies = {}
        self._with_wide_events: set[str] = set()
        """The LIDs whose PortCountersExtended holds error counters."""

    def take_news(self) -> Replies:
        """The replies since the last call that are not what they were before."""
        news = {asked: reply for asked, reply in self._recent.items() if self._known.get(asked, "") != reply}
        self._known |= news
        self._recent, self._waiting = {}, {}
        return news

    @property
    def local_port(self) -> LocalPort:
        return self._inner.local_port

    def send(self, address: Address, mad: bytes, timeout_ms: int) -> None:
        asked = self._waiting[bytes(mad[_TID])] = _question(address, bytes(mad), self._pseudonyms)
        self._recent.setdefault(asked, None)
        self._inner.send(address, mad, timeout_ms)

    def receive(self, wait_ms: int) -> bytes | None:
        mad = self._inner.receive(wait_ms)
        if mad and not isinstance(mad, Undelivered) and (asked := self._waiting.pop(mad[_TID], None)):
            lid = asked.partition(":")[0]
            self._recent[asked] = _text(self._without_absent_counters(lid, self._pseudonyms.mad(mad)))
        return mad

    def _without_absent_counters(self, lid: str, mad: bytes) -> bytes:
        """Where an agent lacks the 64-bit error counters, their bytes may be left over from anything."""
        if mad[1] != MgmtClass.PERF:
            return mad
        clean = bytearray(mad)
        for offset, record in (part for parts in decode(mad).records for part in parts):
            if isinstance(record, ClassPortInfo):
                if record.capability_mask2 & PerfCapability2.ADDITIONAL_PORT_COUNTERS_EXTENDED:
                    self._with_wide_events.add(lid)
            elif isinstance(record, PortCountersExtended) and lid not in self._with_wide_events:
                clean[offset : offset + record.SIZE] = bytes(record.replace(**dict.fromkeys(EVENT_COUNTERS, 0)))
        return bytes(clean)

    def listen(self, *, on: bool = True) -> None:
        self._inner.listen(on=on)

    def now(self) -> float:
        return self._inner.now()

    def close(self) -> None:
        self._inner.close()


class Replayer:
    """Answers requests from a recording.

    It goes by the question and not by its turn, so a later ibmad may ask in another order.
    """

    def __init__(self, local_port: LocalPort) -> None:
        self.local_port = local_port
        self.replies: Replies = {}
        self._arrivals: deque[bytes] = deque()
        self._pseudonyms = Unchanged()
        self._now = 0.0

    def send(self, address: Address, mad: bytes, timeout_ms: int) -> None:
        asked = _question(address, bytes(mad), self._pseudonyms)
        if asked not in self.replies:
            raise NotSentError("the bundle does not hold this request")
        if (text := self.replies[asked]) is None:
            self._arrivals.append(Undelivered(mad[: MadHeader.SIZE]))
            return
        reply = bytearray(mad_of(text))
        reply[_TID] = mad[_TID]
        self._arrivals.append(bytes(reply))

    def receive(self, wait_ms: int) -> bytes | None:
        if self._arrivals:
            return self._arrivals.popleft()
        self._now += wait_ms / 1000
        return None

    def listen(self, *, on: bool = True) -> None:
        raise NotSentError("a bundle holds no Reports")

    def now(self) -> float:
        return self._now

    def close(self) -> None:
        self._arrivals.clear()
