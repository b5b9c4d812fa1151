"""A sandbox's desktop."""

from datetime import datetime
from typing import Literal

from roost.schema.base import Model
from roost.schema.sandboxes import Check

WIDTH, HEIGHT = 1280, 800
"""Providers show a model a screenshot of this size unscaled, so the points that it names are the screen's."""

DISMISSED = 4000
"""The code with which a viewer's WebSocket is closed on request. It should not come back by itself."""

DesktopState = Literal["off", "stopped", "starting", "running", "failed"]


class Viewer(Model):
    """A VNC connection."""

    id: str
    connected_at: datetime
    token_id: str | None
    """Null for the admin's token."""
    user_agent: str


class DesktopStatus(Model):
    state: DesktopState
    """`off` is without the setting `desktop`. From `stopped`, any use starts it."""
    error: str | None = None
    """Why the display or the browser is down, while it is."""
    prerequisites: list[Check]
    """With one that has `failed` it cannot start. A `warning` says what will not work."""
    width: int = WIDTH
    height: int = HEIGHT
    viewers: list[Viewer] = []
    controlled_since: datetime | None = None
    """Set while a person has control, and the agent's input is held."""
