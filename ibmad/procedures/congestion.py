"""Makes sure that a node has congestion control before its attributes are believed."""

from __future__ import annotations

from ibmad.engine.request import Request, class_port_info
from ibmad.errors import BusyError, NoAnswerError, RefusedError
from ibmad.fabric.model import Port
from ibmad.procedures.optional_counters import unsupported
from ibmad.transport import Address
from ibmad.wire.congestion import (
    CongestionAttribute,
    SwitchCongestionSetting,
    SwitchPortCongestionSetting,
)
from ibmad.wire.mad import Attribute

_OF_SWITCHES = (SwitchCongestionSetting, SwitchPortCongestionSetting)


async def require_agent(kind: type[Attribute], endpoint: Port, address: Address) -> None:
    """ibsim takes this class for subnet management, and answers CongestionInfo with the bytes of NodeInfo.

    ClassPortInfo tells the two apart, since subnet management alone lacks it.
    """
    name, node = kind.__name__, endpoint.node
    if kind in _OF_SWITCHES and not node.is_switch:
        raise unsupported(name, endpoint, "only a switch has it")
    # An enhanced port 0 may have an adapter's attributes, so a switch is asked for those all the same.
    try:
        info = await Request(class_port_info(CongestionAttribute), address)
    except NoAnswerError as error:
        error.reason = "no answer: the node may lack congestion control, and a wrong CC_Key or partition looks the same"
        raise
    except BusyError:
        raise
    except RefusedError as error:
        raise unsupported(name, endpoint, f"it has no congestion control agent (status {error.status:#06x})") from None
    if info.base_version != 1 or not info.class_version:
        raise unsupported(name, endpoint, "it has no congestion control agent: its ClassPortInfo names no version")
