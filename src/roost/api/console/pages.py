"""The console's files. They hold no secret, and so are served without a token."""

import secrets
from pathlib import Path

import anyio
from fastapi import APIRouter
from starlette.responses import FileResponse, HTMLResponse, RedirectResponse, Response

from roost.errors import NotFound
from roost.schema.base import printable

router = APIRouter(prefix="/console", include_in_schema=False)

_BUILT = Path(__file__).with_name("built")
_NONCE = "ROOST_NONCE"
"""Stands in the built page where each answer's own goes. The editor and the terminal add styles under it."""
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{nonce}'; "
    "style-src-attr 'unsafe-inline'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_ALWAYS = {"X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer"}
# Not left to `mimetypes`, which believes whatever the machine's tables say.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".txt": "text/plain"}
_UNBUILT = """\
<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Roost</title>
<h1>The console is not built</h1>
<p>This Roost was installed without Node.js, which builds the console. Everything else works.
<p>Install Node.js 18 or later with npm (<code>sudo apt install nodejs npm</code>, or
<code>brew install node</code>). Then install Roost again,
or run <code>scripts/start</code> in a clone.
"""


@router.get("")
async def lead_in() -> RedirectResponse:
    return RedirectResponse("/console/")


@router.get("/assets/{name}")
async def get_asset(name: str) -> FileResponse:
    if not (file := await anyio.to_thread.run_sync(_asset, name)):
        raise NotFound(f"the console has no file {printable(name[:100])}", hint="load the page again")
    # The names of all but the notices change with their content.
    kept = "no-cache" if file.suffix == ".txt" else "max-age=31536000, immutable"
    return FileResponse(file, headers=_ALWAYS | {"Cache-Control": kept}, media_type=_TYPES[file.suffix])


@router.get("/{view:path}")
async def get_page() -> Response:
    """Every view is the same page, which reads its own address."""
    nonce = secrets.token_urlsafe(16)
    headers = _ALWAYS | {
        "Content-Security-Policy": _POLICY.format(nonce=nonce),
        "Cross-Origin-Opener-Policy": "same-origin",
        "Cache-Control": "no-store",
    }
    try:
        page = await anyio.Path(_BUILT, "index.html").read_text("utf-8")
    except FileNotFoundError:
        return HTMLResponse(_UNBUILT, 503, headers)
    return HTMLResponse(page.replace(_NONCE, nonce), headers=headers)


def _asset(name: str) -> Path | None:
    return next((each for each in _BUILT.glob("assets/*") if each.name == name), None)
