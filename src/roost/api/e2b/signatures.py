"""Signed URLs. One names no sandbox: it is for whichever sandbox's token gives its signature."""

import base64
import hashlib
import hmac
import time
from collections.abc import Iterable

from starlette.requests import HTTPConnection

from roost.api.e2b.keys import E2bKeys
from roost.errors import Unauthorized

_OPERATIONS = {"GET": "read", "HEAD": "read", "POST": "write"}


def is_signed(connection: HTTPConnection) -> bool:
    return connection.scope["path"] == "/files" and "signature" in connection.query_params


def signer(connection: HTTPConnection, keys: E2bKeys, sandbox_ids: Iterable[str]) -> str:
    """Which of the sandboxes has signed this very request. This blocks."""
    query = connection.query_params
    # Without a path, an upload's parts would name the files, and the URL would open all of them.
    path, expiry = query.get("path"), query.get("signature_expiration")
    operation = _OPERATIONS.get(connection.scope.get("method", ""))
    # A space is a plus sign that was not escaped.
    given = query["signature"].replace(" ", "+").encode(errors="replace")
    user = query.get("username", "")
    for sandbox_id in sandbox_ids if path and operation and ":" not in user else ():
        claim = [
            path,
            operation,
            user,
            keys.token("access", sandbox_id),
            *([] if expiry is None else [expiry]),
        ]
        digest = hashlib.sha256(":".join(map(str, claim)).encode(errors="replace")).digest()
        if hmac.compare_digest(given, b"v1_" + base64.b64encode(digest).rstrip(b"=")):
            if expiry is not None and not (
                expiry.isdecimal() and len(expiry) < 20 and int(expiry) >= time.time()
            ):
                raise Unauthorized("signature is already expired")  # the words are E2B's
            return sandbox_id
    raise Unauthorized("invalid signature", hint="a signed URL opens one file, for reading or for writing")
