"""The service process.Process."""

import signal
from collections.abc import AsyncIterator

from fastapi import APIRouter

from roost.api.e2b.envd import messages as m
from roost.api.e2b.envd.caller import ended
from roost.api.e2b.envd.connect import Call, Emit, Service
from roost.errors import Conflict, InvalidRequest, NotFound, PathNotFound
from roost.sandbox import programs, terminals
from roost.sandbox.programs import Attached, Launch, Program
from roost.sandbox.sandbox import Sandbox
from roost.schema.commands import Exited, SignalName

router = APIRouter()
service = Service(router, "process.Process")

_KEEPALIVE = m.ProcessResponse(event=m.ProcessEvent(keepalive=m.Message()))


@service.streaming_out("Start", m.StartRequest, _KEEPALIVE)
async def start(call: Call, request: m.StartRequest, emit: Emit) -> None:
    config, pty = request.process, request.pty
    try:
        async with call.use() as sandbox:
            launch = Launch(
                argv=[config.cmd, *config.args],
                cwd=call.locate(config.cwd or ""),
                env=[call.target.variables, config.envs],
                stdin_open=request.stdin,
                terminal=(pty.size.cols, pty.size.rows) if pty else None,
                timeout_s=call.timeout_s,
                root=call.is_root,
                tag=request.tag,
                note=config.model_dump(),
            )
            async with programs.start(sandbox, launch) as attached:
                exited = await _relay(sandbox, attached, emit)
    except PathNotFound as error:
        raise InvalidRequest(f"cwd: {error.message}", hint=error.hint) from None
    if exited.timed_out:
        raise TimeoutError(exited.cause)
    await emit(_end(exited))


@service.streaming_out("Connect", m.ProcessRequest, _KEEPALIVE)
async def connect(call: Call, request: m.ProcessRequest, emit: Emit) -> None:
    async with call.use() as sandbox:
        program = await _find(call, sandbox, request.process, or_just_ended=True)
        async with programs.attach(sandbox, program.id) as attached:
            exited = await _relay(sandbox, attached, emit)
    await emit(_end(exited))


@service.unary("List", m.Message)
async def list_processes(call: Call, request: m.Message) -> m.ListResponse:
    async with call.use() as sandbox:
        found = await programs.running(sandbox)
    rows = [{"config": each.note, "pid": each.pid, "tag": each.tag} for each in found]
    return m.ListResponse.model_validate({"processes": rows})


@service.unary("SendInput", m.SendInputRequest)
async def send_input(call: Call, request: m.SendInputRequest) -> m.Message:
    async with call.use() as sandbox:
        await _feed(sandbox, await _find(call, sandbox, request.process), request.input)
    return m.Message()


@service.streaming_in("StreamInput", m.StreamInputRequest)
async def stream_input(call: Call, requests: AsyncIterator[m.StreamInputRequest]) -> m.Message:
    program = None
    async with call.use() as sandbox:
        async for request in requests:
            if request.start:
                program = await _find(call, sandbox, request.start.process)
            elif request.data:
                if program is None:
                    raise InvalidRequest("input came before the message that names its process")
                await _feed(sandbox, program, request.data.input)
    return m.Message()


@service.unary("CloseStdin", m.ProcessRequest)
async def close_stdin(call: Call, request: m.ProcessRequest) -> m.Message:
    async with call.use() as sandbox:
        if (program := await _find(call, sandbox, request.process)).terminal:
            raise Conflict(f"process {program.pid} has a terminal", hint="send it Ctrl-D, which is 0x04")
        await sandbox.processes.write(program.id, b"", close=True)
    return m.Message()


@service.unary("Update", m.UpdateRequest)
async def update(call: Call, request: m.UpdateRequest) -> m.Message:
    async with call.use() as sandbox:
        program = await _find(call, sandbox, request.process)
        if request.pty:
            await terminals.resize(sandbox, program.id, request.pty.size.cols, request.pty.size.rows)
    return m.Message()


@service.unary("SendSignal", m.SendSignalRequest)
async def send_signal(call: Call, request: m.SendSignalRequest) -> m.Message:
    name: SignalName = "SIGKILL" if request.signal in ("SIGNAL_SIGKILL", signal.SIGKILL) else "SIGTERM"
    async with call.use() as sandbox:
        await programs.signal(sandbox, (await _find(call, sandbox, request.process)).id, name)
    return m.Message()


async def _find(
    call: Call, sandbox: Sandbox, selector: m.ProcessSelector, *, or_just_ended: bool = False
) -> Program:
    program = await programs.find(sandbox, pid=selector.pid, tag=selector.tag)
    if program is None or (program.ended and not or_just_ended):
        which = f"pid {selector.pid}" if selector.tag is None else f"tag {selector.tag!r}"
        raise NotFound(f"process with {which} not found", hint=call.target.loss)
    return program


async def _feed(sandbox: Sandbox, program: Program, given: m.ProcessInput) -> None:
    if (data := given.pty if program.terminal else given.stdin) is None:
        kind = "pty" if program.terminal else "stdin"
        raise InvalidRequest(f"process {program.pid} takes its input as `{kind}`")
    try:
        await sandbox.processes.write(program.id, data)
    except Conflict as error:
        raise Conflict(error.message, hint="start it with `stdin` set to true") from None


async def _relay(sandbox: Sandbox, attached: Attached, emit: Emit) -> Exited:
    program = attached.program
    await emit(m.ProcessResponse(event=m.ProcessEvent(start=m.StartEvent(pid=program.pid))))
    while output := await attached.read():
        data = m.DataEvent.model_validate({"pty" if program.terminal else output[0]: output[1]})
        await emit(m.ProcessResponse(event=m.ProcessEvent(data=data)))
    exited = await attached.exit()
    if sandbox.ending:
        raise ended()
    return exited


def _end(exited: Exited) -> m.ProcessResponse:
    """In the words of Go's `os/exec`."""
    code = exited.exit_code or 0
    status = f"exit status {code}"
    if exited.signal:
        code, status = -1, f"signal: {_signal_in_words(code - 128)}"
    error = (f"{status} ({exited.cause})" if exited.cause else status) if code else None
    end = m.EndEvent(exit_code=code, exited=not exited.signal, status=status, error=error)
    return m.ProcessResponse(event=m.ProcessEvent(end=end))


def _signal_in_words(number: int) -> str:
    known = number in signal.valid_signals() and signal.strsignal(number)
    return known.partition(":")[0].lower() if known else str(number)
