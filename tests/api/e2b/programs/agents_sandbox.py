"""The OpenAI Agents SDK on its E2B sandbox. The model's URL is the argument."""

import asyncio
import io
import sys
from pathlib import Path

from agents import OpenAIChatCompletionsModel, RunConfig, Runner, set_tracing_disabled
from agents.extensions.sandbox.e2b import E2BSandboxClient, E2BSandboxClientOptions
from agents.sandbox import Manifest, SandboxAgent, SandboxRunConfig
from agents.sandbox.capabilities import Shell
from agents.sandbox.entries import File
from e2b import AsyncSandbox
from openai import AsyncOpenAI


async def main():
    set_tracing_disabled(True)
    client = E2BSandboxClient()
    options = E2BSandboxClientOptions(sandbox_type="e2b", pause_on_exit=True)
    manifest = Manifest(entries={"docs/task.txt": File(content=b"from the manifest\n")})
    session = await client.create(manifest=manifest, options=options)
    await session.start()

    model = OpenAIChatCompletionsModel("scripted", AsyncOpenAI(base_url=sys.argv[1], api_key="none"))
    agent = SandboxAgent(name="worker", model=model, capabilities=[Shell()])
    result = Runner.run_streamed(agent, "Go", run_config=RunConfig(sandbox=SandboxRunConfig(session=session)))
    async for _ in result.stream_events():
        pass
    assert result.final_output == "Done."

    terminal = await session.pty_exec_start("read word; echo got-$word", tty=True, yield_time_s=0.25)
    seen = (
        await session.pty_write_stdin(session_id=terminal.process_id, chars="it\n", yield_time_s=1)
    ).output
    while b"got-it" not in seen:
        seen += (await session.pty_write_stdin(session_id=terminal.process_id, chars="")).output

    await session.write(Path("blob"), io.BytesIO(bytes(range(256))))
    archive = await session.persist_workspace()
    await session.rm(Path("blob"))
    await session.hydrate_workspace(archive)
    await session.aclose()
    sandbox_id = session.state.sandbox_id
    assert (await AsyncSandbox.get_info(sandbox_id)).state == "paused"

    again = await client.resume(session.state)
    await again.start()
    assert again.state.sandbox_id == sandbox_id
    assert (await again.read(Path("blob"))).read() == bytes(range(256))
    print(sandbox_id)


asyncio.run(main())
