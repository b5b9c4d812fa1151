"""What the dialer asks of an overlay."""

from typing import Protocol

from anyio.abc import ByteStream

from roost.schema.destinations import Address, Destination
from roost.schema.network import OverlayStatus
from roost.worker.egress.rules import Extent


class Overlay(Protocol):
    """One for all the workspaces that join it. It judges nothing."""

    extent: Extent
    takes_names: bool
    """It is given the names in its extent as they are, and their addresses stay unknown."""

    async def run(self) -> None:
        """Do what has to go on beside the connections. No process of it outlasts this."""

    async def bring_up(self) -> None:
        """Try now, and give it some seconds. `status` tells how that went."""

    async def status(self) -> OverlayStatus:
        """Without bringing it up."""

    async def resolve(self, name: str) -> list[Address]:
        """What its own name servers say; nothing if it has none.

        Raises Unavailable if they are silent and the name may be private, so that no other server hears it.
        """

    async def connect(self, destination: Destination) -> ByteStream:
        """Raises Unavailable or OSError."""
