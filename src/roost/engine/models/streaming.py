"""Asking a pydantic-ai model, with its text passed on as it comes."""

from collections.abc import Callable, Sequence

import anyio
from pydantic_ai import models
from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import ContentFilterError, UnexpectedModelBehavior
from pydantic_ai.messages import (
    InstructionPart,
    ModelMessage,
    ModelResponse,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
)
from pydantic_ai.tools import ToolDefinition

from roost.engine.history import Entry
from roost.engine.models.failures import Redactor, explain_failure
from roost.engine.models.translation import to_entry, to_messages, well_formed
from roost.schema.tools import ToolInfo


class StreamingModel:
    def __init__(self, model: models.Model, redact: Redactor) -> None:
        self._model = model
        self._redact = redact

    async def reply(
        self,
        draft: Entry,
        *,
        prompt: str,
        history: Sequence[Entry],
        tools: Sequence[ToolInfo],
        on_text: Callable[[str], None],
    ) -> Entry:
        parameters = models.ModelRequestParameters(
            instruction_parts=[InstructionPart(prompt)], function_tools=[_definition(tool) for tool in tools]
        )
        # Fits the history to this provider, which may not have written it. A long one takes a while.
        messages = await anyio.to_thread.run_sync(
            lambda: self._model.prepare_messages(to_messages(history), parameters)
        )
        try:
            response = await self._request(messages, parameters, on_text)
        except Exception as error:  # noqa: BLE001 - a server that strays from the format can cause any kind
            model = f"{self._model.model_name} at {self._model.base_url or self._model.system}"
            raise explain_failure(error, model, self._redact) from None
        return to_entry(response, draft, taken={call.id for entry in history for call in entry.tool_calls})

    async def _request(
        self,
        messages: list[ModelMessage],
        parameters: models.ModelRequestParameters,
        on_text: Callable[[str], None],
    ) -> ModelResponse:
        async with model_request_stream(self._model, messages, model_request_parameters=parameters) as stream:
            async for event in stream:
                match event:
                    case PartStartEvent(part=TextPart(text)) | PartDeltaEvent(delta=TextPartDelta(text)) if (
                        text
                    ):
                        on_text(well_formed(text))
        response = stream.get()
        if response.finish_reason == "content_filter":
            raise ContentFilterError("its content filter stopped the reply")
        if response.state != "complete" or response.finish_reason == "error":
            raise UnexpectedModelBehavior("its reply broke off")
        return response


def _definition(tool: ToolInfo) -> ToolDefinition:
    # Strict mode would have the model fill in every optional argument.
    return ToolDefinition(
        name=tool.name, description=tool.description, parameters_json_schema=tool.input_schema, strict=False
    )
