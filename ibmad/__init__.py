"""Query, audit and watch InfiniBand fabrics from user space.

with ibmad.connect() as ib:
    print(ib.port_counters(12, 1).symbol_error_counter)
"""

from ibmad.connection import Connection
from ibmad.connection.opening import connect
from ibmad.engine.policy import Limits
from ibmad.errors import (
    DecodeError,
    IbmadError,
    InputError,
    LocalPortError,
    MadError,
    MalformedError,
    NoAnswerError,
    NotFoundError,
    NotSentError,
    RefusedError,
    UnsupportedError,
)
from ibmad.fabric.counters import Counters
from ibmad.fabric.model import Fabric, Failure, Link, Node, Port, Reading
from ibmad.fabric.targets import Target
from ibmad.wire.rates import Rate

__version__ = "0.1.0"

__all__ = [
    "Connection",
    "Counters",
    "DecodeError",
    "Fabric",
    "Failure",
    "IbmadError",
    "InputError",
    "Limits",
    "Link",
    "LocalPortError",
    "MadError",
    "MalformedError",
    "NoAnswerError",
    "Node",
    "NotFoundError",
    "NotSentError",
    "Port",
    "Rate",
    "Reading",
    "RefusedError",
    "Target",
    "UnsupportedError",
    "connect",
]
