"""Short shell scripts of the worker's own, which leave no trace among the processes or in the log."""

from collections.abc import Mapping

from roost.sandbox.link import PATIENCE_S
from roost.sandbox.sandbox import Sandbox


async def run_script(
    sandbox: Sandbox, script: str, env: Mapping[str, str], *, limit: int = 2**16, time_s: float = 30
) -> bytes:
    """Its output, of at most `limit` bytes. If it fails, this raises Unavailable with its stderr.

    The workspace's variables do not apply. Users' text belongs in `env`, never in `script`.
    """
    with sandbox.link.open(
        "scripts.run", time_s + PATIENCE_S, script=script, env=env, time_s=time_s
    ) as channel:
        output = bytearray()
        while data := await channel.receive():
            if len(output := output + data) > limit:
                raise channel.broken("sent more than was asked for")
        return bytes(output)
