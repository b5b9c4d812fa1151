"""An engine that is driven through its command line."""

import os
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream

from roost.backends.child import Child, spawn
from roost.errors import NotFound, RoostError, SandboxFailed, Unsupported

PATIENCE_S = 120

_PROBE_S = 15
_LONG_WORK_S = 3600
_MAX_LINE = 2**20
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
_INHERITED = ("PATH", "HOME", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR", *_PROXIES)


@dataclass(frozen=True)
class Program:
    name: str
    """Or its path."""
    to_install: str
    """The hint for when it is missing."""
    to_mend: str
    """The hint for when it fails."""
    not_found: str
    """What its complaint holds when the thing named does not exist. Its exit status does not tell."""
    options: Sequence[str] = ()
    """They come before each command."""
    env: Mapping[str, str] = field(default_factory=dict)

    def ask(self, *arguments: str, patience_s: float = _PROBE_S) -> str:
        """Its output. This blocks."""
        command = self._command(arguments)
        try:
            done = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=self._variables(),
                timeout=patience_s,
                start_new_session=True,  # Ctrl-C in the server's terminal must not cut a clean-up short
                check=False,
            )
        except subprocess.TimeoutExpired as error:
            raise self._late(patience_s) from error
        except OSError as error:
            raise SandboxFailed(f"cannot run {command[0]}: {error.strerror}", hint=self.to_install) from error
        if done.returncode:
            raise self.refusal((done.stderr or done.stdout).decode(errors="replace"))
        return done.stdout.decode(errors="replace")

    async def call(self, *arguments: str, patience_s: float = PATIENCE_S) -> str:
        """Once begun it runs to its end, so that nothing comes into being after its deletion."""
        return await anyio.to_thread.run_sync(lambda: self.ask(*arguments, patience_s=patience_s))

    async def ensure_gone(self, *arguments: str) -> None:
        with suppress(NotFound):
            await self.call(*arguments)

    async def follow(self, *arguments: str, hear: Callable[[str], None] = lambda _: None) -> None:
        """Long work, which a cancellation ends. `hear` is given each line of its output."""
        async with self.start(*arguments) as child:
            output = BufferedByteReceiveStream(child.stream)
            try:
                with anyio.fail_after(_LONG_WORK_S):
                    with suppress(anyio.IncompleteRead):
                        while True:
                            hear((await output.receive_until(b"\n", _MAX_LINE)).decode(errors="replace"))
                    while child.process.poll() is None:  # noqa: ASYNC110
                        await anyio.sleep(0.005)
            except TimeoutError as error:
                raise self._late(_LONG_WORK_S) from error
            finally:
                child.process.kill()
            if child.process.returncode:
                raise self.refusal(child.last_words())

    def start(self, *arguments: str) -> AbstractAsyncContextManager[Child]:
        """It relays a container's stdio, and must see a plain end of its input to pass that on."""
        return spawn(self._command(arguments), env=self._variables(), apart=True)

    def refusal(self, complaint: str) -> RoostError:
        last = complaint.strip().rpartition("\n")[2].removeprefix("ctr: ").removeprefix("Error: ")
        kind = NotFound if self.not_found in complaint else SandboxFailed
        said = f"says: {last[-1000:]}" if last else "failed without a word"
        return kind(f"{os.path.basename(self.name)} {said}", hint=self.to_mend)

    def _command(self, arguments: Sequence[str]) -> list[str]:
        if path := shutil.which(os.path.expanduser(self.name)):
            return [os.path.abspath(path), *self.options, *arguments]
        raise Unsupported(f"{self.name} is not installed", hint=self.to_install)

    def _variables(self) -> dict[str, str]:
        return {name: os.environ[name] for name in _INHERITED if name in os.environ} | dict(self.env)

    def _late(self, patience_s: float) -> RoostError:
        return SandboxFailed(f"{self.name} has not finished after {patience_s:.0f} s", hint=self.to_mend)
