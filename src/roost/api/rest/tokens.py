"""Scoped tokens. Only the admin makes, sees and revokes them."""

from functools import partial

from fastapi import APIRouter

from roost.access import tokens
from roost.api.rest.params import DEFAULT_PAGE, Cursor, Limit, Server
from roost.db.database import Transaction
from roost.schema.access import IssuedToken, NewToken, Token
from roost.schema.base import Page

router = APIRouter(prefix="/tokens", tags=["access"])


@router.post("", status_code=201)
async def create_token(server: Server, body: NewToken) -> IssuedToken:
    """Make a token for some workspaces or for a label. This answer is the only one that shows it."""

    def change(tx: Transaction) -> IssuedToken:
        if body.settings.model_fields_set:  # they cannot be mended afterwards
            server.workspaces.vet_settings(tx.connection, body.settings)
        return tokens.issue(tx, body)

    return await server.db.write(change)


@router.get("")
async def list_tokens(server: Server, cursor: Cursor = None, limit: Limit = DEFAULT_PAGE) -> Page[Token]:
    """List tokens, oldest first, the expired among them."""
    return await server.db.read(partial(tokens.page, cursor=cursor, limit=limit))


@router.get("/{token_id}")
async def get_token(server: Server, token_id: str) -> Token:
    """Show a token's scope and permissions."""
    return await server.db.read(partial(tokens.find, token_id=token_id))


@router.delete("/{token_id}", status_code=204)
async def revoke_token(server: Server, token_id: str) -> None:
    """Revoke a token, and cut its open streams, sockets and previews."""
    await server.db.write(partial(tokens.revoke, token_id=token_id))
    await server.visits.review(token_id=token_id)
