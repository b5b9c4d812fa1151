"""The frames between worker and guest. Both sides import this.

One byte stream carries numbered channels. The worker opens each with a request; either side may then send
messages and data; the guest closes it with a result or an error, or the worker closes it to cancel.

A sender may spend `WINDOW` on a channel, and then waits for credit, which the receiver returns as its reader
makes progress. So the stream itself is always read, and a stalled channel delays no other.
"""

from _struct import Struct

HEADER = Struct(">IBI")
"""Channel, kind, and the length of the payload that follows."""
AMOUNT = Struct(">I")

OPEN = 1  # JSON: {"op": "module.function", "args": {...}}
MESSAGE = 2  # JSON
DATA = 3  # raw bytes
END = 4  # the sender has no more data
CLOSE = 5  # JSON from the guest: {"result": ...} or {"error": {"code", "message", "hint"}}
CREDIT = 6  # an AMOUNT

WINDOW = 2**20
REFUND = WINDOW // 4
"""Credit is returned once so much of it is owed."""
MAX_OUTSTANDING = 2 * WINDOW
"""A sender that has this much outstanding may send no more. Threads that send at once each add a frame."""
MAX_DATA = 2**18
MAX_PAYLOAD = 4 * 2**20
MAX_LIST = 8 * MAX_PAYLOAD
"""For messages that the worker gathers into one list."""

PIECE = Struct(">BQ")
"""Leads a process's output in a DATA frame: the index in STREAMS, and the offset of the first byte."""
STREAMS = ("stdout", "stderr")


def cost(payload: bytes) -> int:
    """What a frame takes from the window. Empty frames are not free, since each is an object in a queue."""
    return len(payload) + 128
