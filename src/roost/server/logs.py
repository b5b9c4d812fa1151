"""The log of a serving process, on stderr: as text, or as a JSON object on each line."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from roost.config import Config
from roost.errors import RoostError
from roost.masking import MaskingFormatter, mask

logger = logging.getLogger(__name__)


class JsonFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__()
        self.worker_id: str | None = None

    def format(self, record: logging.LogRecord) -> str:
        said = {"message": record.getMessage(), **getattr(record, "facts", {})}
        if record.exc_info:
            said["exception"] = self.formatException(record.exc_info)
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            **({"worker": self.worker_id} if self.worker_id else {}),
        }
        # Value by value, or a secret that looks like JSON could break the line.
        return json.dumps(line | {name: mask(value) for name, value in said.items()})


class Log:
    def __init__(self, config: Config) -> None:
        self._json = JsonFormatter() if config.log_format == "json" else None
        self._handler = logging.StreamHandler()
        self._handler.setFormatter(
            self._json or MaskingFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s")
        )
        level = logging.getLevelNamesMapping()[config.log_level.upper()]
        # Below that, libraries tell of every request and query, with what users have put in them.
        logging.basicConfig(level=max(level, logging.WARNING), handlers=[self._handler])
        logging.getLogger("roost").setLevel(level)
        logging.captureWarnings(bool(self._json))

    def sign_as(self, worker_id: str) -> None:
        if self._json:
            self._json.worker_id = worker_id

    def tell(self, headline: str, level: int = logging.INFO, **facts: str) -> None:
        """What whoever has started the process is to see, whatever the log's level."""
        if self._json:
            record = logger.makeRecord("roost", level, "", 0, headline, (), None, extra={"facts": facts})
            self._handler.handle(record)
        else:
            lead = "WARNING: " if level == logging.WARNING else ""
            lines = [lead + headline, *(f"  {name:8} {fact}" for name, fact in facts.items())]
            print("\n".join(lines), file=sys.stderr, flush=True)

    @contextmanager
    def to_the_end(self) -> Iterator[None]:
        """In JSON, what ends the process is a line like any other."""
        try:
            yield
        except Exception as error:
            if not self._json:
                raise
            logger.critical("%s", error, exc_info=not isinstance(error, RoostError))
            raise SystemExit(1) from error
