"""Making a repeated creation return what the first one made."""

import hashlib
from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa

from roost.db.database import Transaction
from roost.db.tables import idempotency_keys as keys
from roost.errors import Conflict
from roost.schema.base import Input, now

_LIFETIME = timedelta(hours=24)


@dataclass(frozen=True)
class Claim:
    key: str | None
    scope: str
    """What the thing is created in."""
    request: Input

    def earlier(self, connection: sa.Connection) -> str | None:
        """The id of what this key has made before."""
        if self.key is None:
            return None
        valid = keys.c.key == f"{self.scope}:{self.key}", keys.c.created_at >= now() - _LIFETIME
        row = connection.execute(sa.select(keys).where(*valid)).first()
        if row and row.fingerprint != self._fingerprint():
            raise Conflict("this Idempotency-Key was used for a different request", hint="send a new key")
        return str(row.created_id) if row else None

    def make(self, tx: Transaction, new_id: str) -> None:
        """It commits with the creation, or not at all."""
        if self.key is not None:
            tx.execute(sa.delete(keys).where(keys.c.created_at < now() - _LIFETIME))
            row = {
                "key": f"{self.scope}:{self.key}",
                "fingerprint": self._fingerprint(),
                "created_id": new_id,
            }
            tx.execute(sa.insert(keys), row | {"created_at": now()})

    def _fingerprint(self) -> str:
        return hashlib.sha256(self.request.model_dump_json().encode()).hexdigest()


def claim(tx: Transaction, key: str | None, *, scope: str, request: Input, new_id: str) -> str:
    """The id of the thing that this request creates: `new_id`, unless `key` has made it before."""
    wanted = Claim(key, scope, request)
    if earlier := wanted.earlier(tx.connection):
        return earlier
    wanted.make(tx, new_id)
    return new_id
