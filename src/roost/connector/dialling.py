"""Keeping a line to the server, for as long as the key is good."""

import random
import signal
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

import anyio
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

from roost.backends.computers.protocol import DISMISSED, LEFT, LINE_PATH, MAX_MESSAGE
from roost.client.endpoint import Endpoint
from roost.client.wire import websocket_errors
from roost.config import Config
from roost.connector.premises import Offer, Premises
from roost.connector.shift import Shift
from roost.errors import Busy, Forbidden, RoostError, ServerUnreachable, Unauthorized
from roost.schema.computers import Terms

_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.25, 5
_OPEN_S, _PING_S, _CLOSE_S = 20, 20, 2
_COMING_BACK = 1001
_COMMANDS = {
    "isolated": "commands run in bubblewrap",
    "unisolated": "WARNING: NO ISOLATION: commands run with all your rights, also outside that folder",
    "refused": "commands are refused",
}

Say = Callable[[str], None]


def offer_computer(endpoint: Endpoint, config: Config, offer: Offer, say: Say) -> None:
    """Until a signal ends it. Raises if the server will not have this computer."""
    with ExitStack() as stack:
        try:
            stack.enter_context(config.data.locked())
        except Busy as error:
            raise Busy(
                f"another `roost connect` is using the state folder {config.data_dir}",
                hint="end that one; or, to offer the folder to a second server, pass another --state-dir",
            ) from error
        premises = Premises(config, offer)
        if not premises.terms.isolated:
            say(premises.isolation.detail)
        say(_described(premises.terms))
        if refusal := anyio.run(_until_told, endpoint, premises, say):
            raise refusal


def _described(terms: Terms) -> str:
    return f"offering {terms.root}{', read-only' * terms.read_only}; {_COMMANDS[terms.commands]}"


async def _until_told(endpoint: Endpoint, premises: Premises, say: Say) -> RoostError | None:
    async def await_a_signal() -> None:
        await anext(signals)
        tasks.cancel_scope.cancel()

    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(await_a_signal)
            try:
                await _stay_connected(endpoint, premises, say)
            except RoostError as error:  # raised outside, or it would come out wrapped in a group
                return error
            finally:
                tasks.cancel_scope.cancel()
    return None


async def _stay_connected(endpoint: Endpoint, premises: Premises, say: Say) -> None:
    wait_s, said = _FIRST_WAIT_S, None
    while True:
        began = anyio.current_time()
        trouble, was_connected = await _attempt(endpoint, premises, say)
        if was_connected or trouble != said:
            say(f"{trouble}; trying again")
        if was_connected and anyio.current_time() - began > _LONGEST_WAIT_S:
            wait_s = _FIRST_WAIT_S
        await anyio.sleep(wait_s * random.uniform(0.5, 1))
        wait_s, said = min(2 * wait_s, _LONGEST_WAIT_S), trouble


async def _attempt(endpoint: Endpoint, premises: Premises, say: Say) -> tuple[str, bool]:
    """What went wrong, and whether the server was reached."""
    greeting = await anyio.to_thread.run_sync(premises.greeting)
    try:
        with websocket_errors(endpoint.url):
            line = await _dial(endpoint, LINE_PATH, {})
    except (Unauthorized, Forbidden):
        raise
    except ServerUnreachable as error:
        return f"cannot reach {endpoint.url}: {str(error.__cause__) or 'it does not answer'}", False
    except RoostError as error:
        return error.message, False
    code = LEFT
    try:
        with suppress(ConnectionClosed):
            await line.send(greeting.model_dump_json())
        say(f"connected to {endpoint.url}")
        trouble = await Shift(premises, line, partial(_dial, endpoint)).work()
        code = _COMING_BACK
    finally:
        with anyio.CancelScope(shield=True):
            await line.close(code)
    if line.close_code == DISMISSED:
        raise Forbidden(f"the server has dropped this computer: {line.close_reason}")
    return trouble, True


class _Direct(connect):
    def process_redirect(self, exc: Exception) -> Exception | str:
        """A server must not be able to aim this computer at its neighbours."""
        return exc


def _dial(endpoint: Endpoint, path: str, query: dict[str, object]) -> connect:
    # Only the line is pinged: a stream that is behind would answer late, and all of them end with the line.
    ping_s = _PING_S if path == LINE_PATH else None
    options = endpoint.websocket_options(path, query)
    options.update(open_timeout=_OPEN_S, close_timeout=_CLOSE_S, max_size=MAX_MESSAGE)
    return _Direct(**options, compression=None, ping_interval=ping_s, ping_timeout=ping_s)
