"""The keys of E2B's API. Each follows from the admin's token, so none is stored, and all change with it."""

import hmac
from typing import Literal

Purpose = Literal["api", "access", "traffic", "volume"]
"""The control plane; a sandbox's commands and files; its ports; a volume's content."""


class E2bKeys:
    def __init__(self, secret: str) -> None:
        self._secret = secret.encode()

    @property
    def api_key(self) -> str:
        """Older SDKs insist on this shape."""
        return f"e2b_{self.token('api', '')}"

    def token(self, purpose: Purpose, subject: str) -> str:
        claim = f"e2b {purpose} {subject}".encode(errors="replace")
        return hmac.new(self._secret, claim, "sha256").hexdigest()[:40]

    def opens(self, given: str, purpose: Purpose, subject: str) -> bool:
        return hmac.compare_digest(given.encode(errors="replace"), self.token(purpose, subject).encode())

    def is_the_admins(self, given: str) -> bool:
        offered = given.encode(errors="replace")
        return any(hmac.compare_digest(offered, each) for each in (self.api_key.encode(), self._secret))
