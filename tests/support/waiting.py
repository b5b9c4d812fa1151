"""Waiting on conditions rather than on the clock."""

import time

import anyio

PATIENCE_S = 30


def wait_for(condition, what="the condition", timeout=PATIENCE_S, pause_s=0.02):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause_s)
    return value


async def eventually(condition, what="the condition"):
    """The first true value of `await condition()`."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := await condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        await anyio.sleep(0.02)
    return value
