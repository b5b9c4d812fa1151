"""Scoped tokens, and callers who hold them."""

from typing import get_args

from roost.schema.access import Permission

EVERY_PERMISSION = get_args(Permission)


def issue(server, *permissions, **body):
    return server.call("POST", "/tokens", json={"permissions": permissions or ["read"], **body})


def bearer(issued):
    return {"Authorization": f"Bearer {issued['token']}"}
