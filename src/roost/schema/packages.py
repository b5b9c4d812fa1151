"""Where skills and plugins are installed from."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from roost.schema.base import Input, NoNul, matching


def _a_web_url(url: str) -> str:
    """The message leaves the URL out, since it may hold a token."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or any(map(str.isspace, url)):
        raise ValueError("must be an https:// or http:// URL; for another, clone it and install the folder")
    return url


def _a_subfolder(path: str) -> str:
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if ".." in parts:
        raise ValueError("must not hold `..`")
    return "/".join(parts)


class GitSource(Input):
    url: Annotated[str, Field(max_length=2048), NoNul, AfterValidator(_a_web_url)]
    """A login in it is used for this clone, and is not kept."""
    ref: Annotated[str, matching(r"\w[\w./+@-]{0,254}", "is not a branch, a tag or a commit")] | None = None
    """A branch, a tag or a commit. The default branch when null."""
    path: Annotated[str, Field(max_length=1024), NoNul, AfterValidator(_a_subfolder)] = ""
    """Take only this folder of the repository."""

    @property
    def public_url(self) -> str:
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
