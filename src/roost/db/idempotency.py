"""Making a repeated creation return what the first one made."""

import hashlib
from datetime import timedelta

import sqlalchemy as sa

from roost.db.database import Transaction
from roost.db.tables import idempotency_keys as keys
from roost.errors import Conflict
from roost.schema.base import Input, now

_LIFETIME = timedelta(hours=24)


def claim(tx: Transaction, key: str | None, *, scope: str, request: Input, new_id: str) -> str:
    """The id of the thing that this request creates: `new_id`, unless `key` has made it before.

    `scope` is what the thing is created in. The claim commits with the creation, or not at all.
    """
    if key is None:
        return new_id
    key = f"{scope}:{key}"
    fingerprint = hashlib.sha256(request.model_dump_json().encode()).hexdigest()
    tx.execute(sa.delete(keys).where(keys.c.created_at < now() - _LIFETIME))
    earlier = tx.execute(sa.select(keys).where(keys.c.key == key)).first()
    if earlier is None:
        tx.execute(
            sa.insert(keys).values(key=key, fingerprint=fingerprint, created_id=new_id, created_at=now())
        )
        return new_id
    if earlier.fingerprint != fingerprint:
        raise Conflict("this Idempotency-Key was used for a different request", hint="send a new key")
    return str(earlier.created_id)
