"""A running sandbox's contexts. Each outlives its kernels, and owns up when one took its state along."""

import posixpath
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from uuid import uuid4

import anyio

from roost.api.e2b.interpreter.kernel import Died, Emit, Kernel, Language
from roost.api.e2b.interpreter.messages import Error
from roost.api.e2b.target import Target
from roost.errors import Conflict, NotFound, RoostError, SandboxLost
from roost.sandbox.sandbox import Sandbox

MAX_CONTEXTS = 32

_Launch = Callable[[Language, str], Awaitable[Kernel]]


class Context:
    def __init__(self, sandbox: Sandbox, launch: _Launch, language: Language, cwd: str) -> None:
        self.id = str(uuid4())
        self.language = language
        self.cwd = cwd
        self.loss: str | None = None
        """Why its state is gone, until a caller has been told."""
        self._sandbox = sandbox
        self._launch = launch
        self._kernel: Kernel | None = None
        self._starting, self._turn = anyio.Lock(), anyio.Lock()
        self._closed = False

    async def start(self) -> Kernel:
        async with self._starting:
            kernel = self._kernel = self._kernel or await self._launch(self.language, self.cwd)
            if self._closed:
                self._drop_kernel()
                raise NotFound(f"context {self.id} was removed")
            try:
                await kernel.ready()
            except RoostError:
                self._kernel = None
                raise
            return kernel

    async def run(self, code: str, env: Mapping[str, str], emit: Emit) -> None:
        async with self._turn:
            if self.loss is None:
                kernel = await self.start()
                try:
                    await kernel.run(code, env, emit)
                    return
                except Died as death:
                    if error := self._mourn(kernel, death):
                        await emit(error)
                        return
            words = f"The context's state was lost, since {self.loss}. This code did not run; the next will."
            await emit(Error(name="ContextLost", value=words))
            self.loss = None

    async def restart(self) -> None:
        self._drop_kernel()
        self.loss = None
        await self.start()

    def close(self) -> None:
        self._closed = True
        self._drop_kernel()

    def _mourn(self, kernel: Kernel, death: Died) -> Error | None:
        """The cell's error; None if the kernel had died before it."""
        if self._sandbox.ending:
            raise SandboxLost("the sandbox was stopped during the call")
        if kernel is not self._kernel:
            return Error(name="ContextRestarting", value="The context was restarted or removed meanwhile.")
        self._kernel, self.loss = None, f"its kernel died: {death.fate}"
        if not death.in_the_cell:
            return None
        return Error(name="DeadKernelError", value=f"The kernel died, and its state is lost: {death.fate}")

    def _drop_kernel(self) -> None:
        if self._kernel:
            self._kernel.end()
        self._kernel = None


class Contexts:
    def __init__(self, sandbox: Sandbox, target: Target, prepare: Callable[[], Awaitable[None]]) -> None:
        self._sandbox = sandbox
        self._variables = target.variables
        self._prepare = prepare
        self._all: dict[str, Context] = {}
        self._defaults: dict[Language, Context] = {}
        self._marked: set[Language] = set()
        self._marking = anyio.Lock()
        self._default("python")

    def all(self) -> list[Context]:
        return list(self._all.values())

    def get(self, context_id: str, target: Target) -> Context:
        if context := self._all.get(context_id):
            return context
        hint = target.loss or "a context ends when it is removed, or when its sandbox's processes do"
        raise NotFound(f"there is no context {context_id[:100]!r}", hint=f"{hint}; create another")

    async def create(self, language: Language, cwd: str | None) -> Context:
        if len(self._all.keys() - {each.id for each in self._defaults.values()}) >= MAX_CONTEXTS:
            raise Conflict(f"the sandbox has {MAX_CONTEXTS} contexts already", hint="remove one")
        context = self._add(language, cwd)
        try:
            await context.start()
        except BaseException:
            self.remove(context)
            raise
        return context

    def remove(self, context: Context) -> None:
        context.close()
        self._all.pop(context.id, None)
        if self._defaults.get(context.language) is context:
            del self._defaults[context.language]

    async def default(self, language: Language, target: Target) -> Context:
        context = self._default(language)
        await context.start()
        async with self._marking:
            if language not in self._marked:
                if await self._mark(language):
                    context.loss = target.loss or "the sandbox was stopped, and its processes ended"
                self._marked.add(language)
        return context

    def _default(self, language: Language) -> Context:
        if language not in self._defaults:
            self._defaults[language] = self._add(language, None)
        return self._defaults[language]

    async def _mark(self, language: Language) -> bool:
        """Note that this default context is in use, and say whether it was before the sandbox last started.

        The note is in the home, to outlive the server. It names the sandbox, as a fork gets a copy.
        """
        files, own = self._sandbox.files, self._sandbox.id.encode()
        note = f"{self._sandbox.paths.home}/.local/state/roost/{language}-context"
        with suppress(RoostError):
            if (await files.read_bytes(note, limit=len(own)))[1] == own:
                return True
        # A full disk must not keep cells from running.
        with suppress(RoostError), anyio.CancelScope(shield=True):
            await files.write(note, own)
        return False

    def _add(self, language: Language, cwd: str | None) -> Context:
        context = Context(self._sandbox, self._launch, language, cwd or self._sandbox.paths.home)
        self._all[context.id] = context
        return context

    async def _launch(self, language: Language, cwd: str) -> Kernel:
        if language == "python":
            await self._prepare()
        home = self._sandbox.paths.home
        place = posixpath.join(home, home + cwd[1:] if cwd.partition("/")[0] == "~" else cwd)
        return Kernel(self._sandbox, language, place, self._variables)
