"""A program of its own: the least that an agent loop does. It takes a model's URL, and reads tasks."""

import asyncio
import os
import sys

from pydantic_ai import models
from pydantic_ai.direct import model_request_stream
from pydantic_ai.messages import ModelMessage, ModelRequest, ToolReturnPart, UserPromptPart
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.tools import ToolDefinition

from roost.engine.models.passthrough import pass_bulk_through
from roost.tools.builtin import BUILTIN

TOOLS = [
    ToolDefinition(
        name=each.name,
        description=each.description,
        parameters_json_schema=each.info.input_schema,
        strict=False,
    )
    for each in BUILTIN
]


async def work(model: models.Model, task: str, journal: int) -> None:
    messages: list[ModelMessage] = [ModelRequest([UserPromptPart(task)])]
    parameters = models.ModelRequestParameters(function_tools=TOOLS)
    while True:
        async with model_request_stream(model, messages, model_request_parameters=parameters) as stream:
            async for _ in stream:
                pass
        if not (reply := stream.get()).tool_calls:
            return
        [call] = reply.tool_calls
        shell = await asyncio.create_subprocess_exec("bash", "-c", call.args_as_dict()["command"], stdout=-1)
        output = (await shell.communicate())[0].decode() or "(no output)"
        os.write(journal, f"{call.args}\n{output}\n".encode())
        os.fsync(journal)
        messages += [reply, ModelRequest([ToolReturnPart(call.tool_name, output, call.tool_call_id)])]


async def main(url: str) -> None:
    model = OpenAIChatModel("scripted", provider=OpenAIProvider(base_url=url, api_key="none"))
    pass_bulk_through(model.client)  # as Roost does
    journal = os.open("journal", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for line in sys.stdin:
        await work(model, line.strip(), journal)
        print("done", flush=True)


asyncio.run(main(sys.argv[1]))
