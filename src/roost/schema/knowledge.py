"""What knowledge bases hold and find."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from roost.schema.base import Model, matching

MAX_DOCUMENT_BYTES = 32 * 2**20
MAX_PASSAGES = 20

DocumentSource = Annotated[
    str, matching(r"[^\x00-\x1f]{1,1024}", "must be one line of 1 to 1,024 characters")
]
KnowledgeQuery = Annotated[str, Field(min_length=1, max_length=2000)]


class Document(Model):
    source: str
    """Its name within the workspace, such as a path or a URL."""
    size: int
    shared: bool = False
    """Every workspace that binds the knowledge base finds it."""
    ingested_at: datetime


class Passage(Model):
    source: str
    location: str = ""
    """Where in the document, such as a page or a heading."""
    text: str
    shared: bool = False
    plugin: str = ""
    """The knowledge base that found it."""

    @property
    def citation(self) -> str:
        return f"{self.source}, {self.location}" if self.location else self.source
