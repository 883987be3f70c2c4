"""Performance management's optional attributes, which no capability mask announces."""

from __future__ import annotations

from ibmad.engine.request import get
from ibmad.errors import MadError, RefusedError
from ibmad.fabric import facets
from ibmad.fabric.model import Port
from ibmad.procedures import perf
from ibmad.procedures.survey import Survey
from ibmad.wire.mad import Status, is_unsupported
from ibmad.wire.perf import PerfCapability
from ibmad.wire.perf_details import PortRcvErrorDetails


def unsupported(attribute: str, endpoint: Port, reason: str) -> RefusedError:
    """The refusal that the agent might not give by itself."""
    return RefusedError(reason, attribute=attribute, target=str(endpoint.node), status=Status.ATTRIBUTE_UNSUPPORTED)


def has_only_plain_counters(endpoint: Port) -> bool:
    """Whether the agent is Linux's mlx5 driver, going by the one capability that it claims.

    It answers an attribute that it does not know with PortCounters' bytes and status 0.
    """
    return not endpoint.node.is_switch and endpoint.perf_capabilities == (PerfCapability.EXTENDED_WIDTH, 0)


async def read_error_details(survey: Survey, endpoint: Port) -> dict[Port, PortRcvErrorDetails]:
    """Of the endpoint's ports whose counters were read, if its agent has them."""
    details: dict[Port, PortRcvErrorDetails] = {}
    if has_only_plain_counters(endpoint):
        return details
    for port in perf.counted_ports(endpoint):
        if port.counters is None:
            continue
        try:
            selector = bytes(PortRcvErrorDetails(port_select=port.number))
            record = await get(PortRcvErrorDetails, port.gmp_address, 0, selector)
        except MadError as error:
            if is_unsupported(error.status):
                break
            survey.fail(error, port, unknown=facets.COUNTERS)
            continue
        if record.port_select != port.number:
            break  # mlx5's driver, whatever the firmware claimed: it leaves the port out
        details[port] = record
    return details
