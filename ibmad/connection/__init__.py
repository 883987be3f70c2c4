"""The public face of the library. Modules that few calls need are imported by those calls."""

from ibmad.connection.baseboard import BaseboardCalls
from ibmad.connection.ports import PortCalls
from ibmad.connection.protocol import ProtocolCalls
from ibmad.connection.subnet import SubnetCalls


class Connection(PortCalls, SubnetCalls, ProtocolCalls, BaseboardCalls):
    """One local port, for one thread at a time.

    A call about one port raises MadError if it gets no result. A call about many returns its failures.
    """
