"""Waiting for news that may come at any moment, also between a look and the wait."""

import anyio


class Bell:
    def __init__(self) -> None:
        self.next = anyio.Event()
        """Take it before looking, and wait for it afterwards."""

    def ring(self, _subject: str | None = None) -> None:
        self.next.set()
        self.next = anyio.Event()


async def until(news: anyio.Event, *, at_most_s: float) -> None:
    with anyio.move_on_after(at_most_s):
        await news.wait()
