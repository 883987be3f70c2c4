"""Changes a baseboard agent's key, and checks the change."""

from __future__ import annotations

from contextlib import suppress

from ibmad.engine.request import get, put
from ibmad.errors import MadError, NoAnswerError
from ibmad.transport import Address
from ibmad.wire.bm import BKeyInfo


class KeyNotSetError(MadError):
    kind = "not-changed"


async def send_key(address: Address, wanted: BKeyInfo) -> None:
    with suppress(NoAnswerError):  # reading shows whether it was only the reply that was lost
        await put(wanted, address)


async def verify_key(address: Address, wanted: BKeyInfo) -> BKeyInfo:
    """Run it with the new key."""
    try:
        found = await get(BKeyInfo, address)
    except NoAnswerError as error:
        error.reason = "no answer with the new key, so the agent may have either: keep both"
        raise
    if found.replace(violations=0) != wanted.replace(violations=0):
        reason = "it did not take the change; a wrong B_Key looks like this"
        raise KeyNotSetError(reason, attribute="BKeyInfo", target=str(address))
    return found
