"""One line to the server, from the greeting until it drops. No sandbox outlives it."""

import logging
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress

import anyio
from pydantic import ValidationError
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed

from roost.backends.computers.protocol import (
    COPIES,
    STREAM_PATH,
    Answer,
    Errand,
    Launch,
    Order,
    Tend,
)
from roost.client.wire import websocket_errors
from roost.connector import relay
from roost.connector.premises import Premises
from roost.errors import RoostError, SandboxFailed, SandboxLost
from roost.schema.base import ErrorDetail, explain

logger = logging.getLogger(__name__)

Dial = Callable[[str, dict[str, object]], connect]

_LOOK_EVERY_S = 0.25


class Shift:
    def __init__(self, premises: Premises, line: ClientConnection, dial: Dial) -> None:
        self._premises = premises
        self._line = line
        self._dial = dial

    async def work(self) -> str:
        """Returns why it is over."""
        async with anyio.create_task_group() as tasks:
            try:
                while not self._premises.shelter.was_replaced():
                    with anyio.move_on_after(_LOOK_EVERY_S):
                        tasks.start_soon(self._obey, Order.model_validate_json(await self._line.recv()))
            except ConnectionClosed as error:
                return f"lost the server: {error}"
            except ValidationError as error:
                return f"the server sent a malformed order: {explain(error.errors())[:200]!r}"
            finally:
                tasks.cancel_scope.cancel()
        return f"{COPIES} was removed or replaced"

    async def _obey(self, order: Order) -> None:
        try:
            if isinstance(order.task, Tend):
                await self._answer(
                    Answer(ticket=order.ticket, gone=not await self._premises.tend(order.task))
                )
            else:
                await self._host(order.ticket, order.task)
            return
        except RoostError as error:
            failure = error
        except OSError as error:
            failure = SandboxFailed(f"the sandbox cannot be prepared: {error}", hint="look at its disk")
        except Exception:  # a bug must cost one order, not the line
            logger.exception("an order failed")
            failure = SandboxFailed("`roost connect` met a fault", hint="see what it has printed")
        await self._answer(Answer(ticket=order.ticket, error=ErrorDetail.of(failure)))

    async def _host(self, ticket: str, task: Launch | Errand) -> None:
        def check() -> None:
            shelter = self._premises.shelter
            if shelter.was_replaced() or (isinstance(task, Launch) and not shelter.has(task.folder)):
                raise SandboxLost(f"its folder in {COPIES} was removed")

        async with AsyncExitStack() as outliving:
            async with self._premises.launch(task) as launched:
                await relay.greet(launched)
                with websocket_errors("its address"):
                    socket = await outliving.enter_async_context(self._dial(STREAM_PATH, {"ticket": ticket}))
                await self._answer(Answer(ticket=ticket, environment=launched.environment))
                last_words = await relay.carry(launched, socket, check)
            with suppress(ConnectionClosed):
                await socket.send(last_words)

    async def _answer(self, answer: Answer) -> None:
        with suppress(ConnectionClosed):
            await self._line.send(answer.model_dump_json())
