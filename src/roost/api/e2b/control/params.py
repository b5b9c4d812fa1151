"""Parameters that many routes take."""

from typing import Annotated

from fastapi import Depends
from starlette.requests import HTTPConnection

from roost.api.services import Services


async def _services(connection: HTTPConnection) -> Services:
    services: Services = connection.app.state.services
    return services


Server = Annotated[Services, Depends(_services)]
"""Unlike that of Roost's own routes, it lets a newer SDK's query parameters pass."""
