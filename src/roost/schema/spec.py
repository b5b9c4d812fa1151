"""A spec: what a caller lays over a runtime. All of it becomes files in the new workspace."""

from pathlib import PurePosixPath
from typing import Annotated, Self

from pydantic import AfterValidator, Base64Bytes, Field, model_validator

from roost.schema.base import Input, Name, NoNul, matching
from roost.schema.mcp_servers import McpServerDefinition, Text

_MAX_DEPTH = 32


def _stays_inside(path: str) -> str:
    names = path.split("/")
    if len(names) > _MAX_DEPTH or any(name in ("", ".", "..") or len(name.encode()) > 255 for name in names):
        raise ValueError(f"{path[:80]!r} must be a plain path within the skill's folder")
    return path


def _only_a_reference(key: str) -> str:
    name = key.removeprefix("${env.").removesuffix("}")
    if key != f"${{env.{name}}}" or not (
        name.isascii() and name.isidentifier()
    ):  # never repeated: it is a key
        raise ValueError("would be written to a file; put it in the `env` setting, and give ${env.NAME} here")
    return key


def _without_credentials(url: str) -> str:
    if "@" in url.partition("://")[2].partition("/")[0]:
        raise ValueError("must not hold credentials, since it is written to a file; use `key`")
    return url


Url = Annotated[Text, matching(r"(https?://|\$\{env\.)\S+", "must be an http or https URL")]
SkillPath = Annotated[str, Field(max_length=1024), NoNul, AfterValidator(_stays_inside)]


class ModelSpec(Input):
    provider: Text
    name: Text
    """The provider's name for it."""
    url: Annotated[Url, AfterValidator(_without_credentials)] | None = None
    key: Annotated[Text, AfterValidator(_only_a_reference)] | None = None
    """`${env.NAME}`, which stands for a variable of the workspace's `env` setting."""
    context_window: int | None = Field(None, ge=1, le=10**9)


class BinaryFile(Input):
    base64: Base64Bytes
    executable: bool = False


class SkillSpec(Input):
    name: Name
    files: dict[SkillPath, str | BinaryFile] = Field(max_length=1000)
    """By path in the skill's folder, `SKILL.md` among them. Text that starts with `#!` is executable."""

    @model_validator(mode="after")
    def _is_a_folder(self) -> Self:
        if "SKILL.md" not in self.files:
            raise ValueError(f"skill {self.name} has no SKILL.md")
        folders = {str(parent) for path in self.files for parent in PurePosixPath(path).parents}
        if both := folders & self.files.keys():
            raise ValueError(f"{min(both)[:80]!r} is both a file and a folder")
        return self


class Spec(Input):
    instructions: Annotated[str, NoNul] = ""
    """Added to the end of `AGENTS.md`."""
    memory: Annotated[str, NoNul] = ""
    """Added to the end of the agent's notes."""
    models: dict[Text, ModelSpec] = Field({}, max_length=64)
    mcp_servers: dict[Name, McpServerDefinition] = Field({}, max_length=64)
    skills: list[SkillSpec] = Field([], max_length=256)
    """As with models and MCP servers, each takes the place of the runtime's of the same name."""

    @model_validator(mode="after")
    def _names_each_skill_once(self) -> Self:
        if len({skill.name for skill in self.skills}) < len(self.skills):
            raise ValueError("two skills have the same name")
        return self
