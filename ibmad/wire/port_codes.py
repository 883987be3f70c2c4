"""The codes of NodeInfo and PortInfo that every query reads, spelt as smpquery prints them."""

from __future__ import annotations

from ibmad.wire.codes import Choices, Code


class NodeType(Code):
    CA = 1
    SWITCH = 2
    ROUTER = 3

    def _spell(self) -> str:
        return "Channel Adapter" if self is NodeType.CA else super()._spell()


class PortState(Code):
    """The logical state of a port's link."""

    NO_CHANGE = 0
    """Only in a Set: leave the state as it is."""
    DOWN = 1
    """There is no link."""
    INITIALIZE = 2
    """The link has trained, and carries only SMPs until a subnet manager sets it up."""
    ARMED = 3
    """The subnet manager has set it up, but not yet made it active."""
    ACTIVE = 4
    """It carries traffic."""
    ACTIVE_DEFER = 5
    """It was active, and is trying to recover from an error."""


class PhysicalState(Code):
    """The physical state of a port's link."""

    NO_CHANGE = 0
    """Only in a Set: leave the state as it is."""
    SLEEP = 1
    """It waits for the far end to begin."""
    POLLING = 2
    """It is looking for a far end, as when no cable is plugged in."""
    DISABLED = 3
    """It was switched off."""
    PORT_CONFIGURATION_TRAINING = 4
    """The ends are agreeing on a width and speed."""
    LINK_UP = 5
    """The link has trained."""
    LINK_ERROR_RECOVERY = 6
    """It is retraining after an error."""
    PHY_TEST = 7
    """It is in a test mode."""


class LinkWidth(Choices):
    """2x came last, so the highest bit is not the widest link."""

    X1 = 1
    X4 = 2
    X8 = 4
    X12 = 8
    X2 = 16

    def _spell(self) -> str:
        return f"{(self.name or '')[1:]}X"


class _LaneRate(Choices):
    def _spell(self) -> str:
        rates = {"SDR": 2.5, "DDR": 5.0, "QDR": 10.0, "FDR": 14.0625, "EDR": 25.78125, "HDR": 53.125}
        rates |= {"NDR": 106.25, "XDR": 212.5}
        return f"{rates[self.name or '']} Gbps"


class LinkSpeed(_LaneRate):
    SDR = 1
    DDR = 2
    QDR = 4


class LinkSpeedExt(_LaneRate):
    FDR = 1
    EDR = 2
    HDR = 4
    NDR = 8

    @property
    def label(self) -> str:
        return "Extended link speeds disabled" if self == EXTENDED_SPEEDS_OFF else super().label


EXTENDED_SPEEDS_OFF = 30


class LinkSpeedExt2(_LaneRate):
    XDR = 1


# The capability bits that every query tests. `port_traits` has the whole masks.
SM_DISABLED = 1 << 10
EXTENDED_SPEEDS_SUPPORTED = 1 << 14
CAPABILITY_MASK2_SUPPORTED = 1 << 15
EXTENDED_SPEEDS2_SUPPORTED = 0x0800
"""In the second mask."""
