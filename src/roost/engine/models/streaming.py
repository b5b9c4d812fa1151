"""Asking a pydantic-ai model, with its text passed on as it comes."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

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
from pydantic_ai.profiles import merge_profile
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from roost.engine.history import Entry
from roost.engine.models.failures import Redactor, explain_failure
from roost.engine.models.fitting import fit
from roost.engine.models.model import Question
from roost.engine.models.passthrough import pass_bulk_through
from roost.engine.models.translation import to_entry, well_formed
from roost.schema.tools import ToolInfo

_SHORT_HISTORY = 100
"""It is translated in less time than a thread takes to wake."""
_NOTICE_CUTS = OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True)
"""Without this, a Chat Completions stream that broke off passes for a whole reply."""


class StreamingModel:
    def __init__(self, name: str, model: models.Model, redact: Redactor, window: int | None) -> None:
        model.profile = merge_profile(model.profile, _NOTICE_CUTS)
        if client := getattr(model, "client", None):
            with suppress(AttributeError):
                client.max_retries = 0  # the run does that, in sight of its user
            pass_bulk_through(client)
        self.name = name
        self.context_window = window or model.context_window
        self._model = model
        self._redact = redact

    async def reply(self, draft: Entry, question: Question, on_text: Callable[[str], None] | None) -> Entry:
        history = question.history
        parameters = models.ModelRequestParameters(
            instruction_parts=[InstructionPart(question.prompt)],
            function_tools=[_definition(tool) for tool in question.tools],
        )
        settings = ModelSettings(cache=True)
        if question.temperature is not None:
            settings["temperature"] = question.temperature

        prepare = partial(fit, self._model, question, parameters)
        is_long = len(history) > _SHORT_HISTORY or any(entry.images for entry in history)
        messages = await anyio.to_thread.run_sync(prepare) if is_long else prepare()
        try:
            response = await self._request(messages, settings, parameters, on_text)
        except Exception as error:  # noqa: BLE001 - a server that strays from the format can cause any kind
            model = f"{self._model.model_name} at {self._model.base_url or self._model.system}"
            raise explain_failure(error, model, self._redact) from None
        draft = draft.model_copy(update={"model": self.name})
        return to_entry(response, draft, taken={call.id for entry in history for call in entry.tool_calls})

    async def _request(
        self,
        messages: list[ModelMessage],
        settings: ModelSettings,
        parameters: models.ModelRequestParameters,
        on_text: Callable[[str], None] | None,
    ) -> ModelResponse:
        async with model_request_stream(
            self._model, messages, model_settings=settings, model_request_parameters=parameters
        ) as stream:
            async for event in stream:
                match event:
                    case PartStartEvent(part=TextPart(text)) | PartDeltaEvent(delta=TextPartDelta(text)) if (
                        text and on_text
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
