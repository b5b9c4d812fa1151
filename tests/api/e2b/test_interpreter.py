"""The code interpreter, through its real SDK. Its packages come from wheels in `.cache`."""

import asyncio
import base64
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import httpx
import pytest
from e2b import NotFoundException, SandboxException, TimeoutException
from e2b_code_interpreter import AsyncSandbox, Sandbox

from roost.worker.runtimes.packages import _START_WAITS_S
from tests.support.e2b import run_javascript, variables
from tests.support.needs import need
from tests.support.server import error_of
from tests.support.waiting import wait_for

WHEELS = Path(__file__).parents[3] / ".cache/runtime-wheels"
PROFILE = "/profiles/package-installs"


class FirstUse(NamedTuple):
    complaint: str
    volumes_left: list[str]
    imports: list[str]
    shared: Sandbox
    spare: Sandbox


def install_from(server, folder, **settings):
    env = {"UV_OFFLINE": "1", "UV_FIND_LINKS": str(folder)}
    server.call("PUT", PROFILE, json={"settings": {"env": env, **settings}})


def once_a_start_has_waited(server, workspace, command):
    """Its output. On a busy machine the install outlasts a start's patience, and a later one waits on."""
    while True:
        began = time.monotonic()
        output = server.run(workspace, command)["stdout"]
        if time.monotonic() - began < _START_WAITS_S:
            return output
        server.call("POST", f"/sandboxes/{workspace}/stop")


@pytest.fixture(scope="module")
def wheels():
    need((WHEELS / "installed").exists(), "the wheels of the code interpreter's packages")
    return WHEELS


@pytest.fixture(scope="module")
def first_use(server, wheels, tmp_path_factory):
    """An install that fails, and then one that its first caller leaves to two creates and a start."""
    folder = tmp_path_factory.mktemp("wheels")
    folder.chmod(0o755)
    mount = {"type": "host", "source": str(folder), "path": "/mnt/wheels"}
    install_from(server, mount["path"], mounts=[mount], network={"mode": "none"})
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor() as pool:
        for name, value in (variables(server) | {"NO_PROXY": "*"}).items():
            patch.setenv(name, value)
        patch.delenv("E2B_DEBUG", raising=False)
        with pytest.raises(SandboxException) as failure:
            Sandbox.create()
        left = [each.name for each in (server.data_dir / "volumes").glob("roost-packages*")]
        older, probe = (
            server.create(runtime="code-interpreter-v1"),
            "python -c 'import cycler as c; print(c)'",
        )
        imports = [server.run(older, probe)["stdout"]]
        server.call("POST", f"/sandboxes/{older}/stop")
        for wheel in wheels.iterdir():
            (folder / wheel.name).write_bytes(wheel.read_bytes())
        with pytest.raises(httpx.TimeoutException):
            Sandbox.create(timeout=1, request_timeout=0.1)
        options = {"envs": {"GIVEN": "at creation"}, "timeout": 900, "request_timeout": 170}
        making = pool.map(lambda _: Sandbox.create(**options), range(2))
        imports.append(once_a_start_has_waited(server, older, probe))
        made = list(making)
    server.call("DELETE", f"/workspaces/{older}")
    yield FirstUse(str(failure.value), left, imports, *made)
    for each in made:
        each.kill()
    server.call("DELETE", PROFILE)


@pytest.fixture
def shared(first_use):
    """Its default context is never lost."""
    return first_use.shared


@pytest.fixture
def spare(first_use):
    return first_use.spare


def printed(execution):
    assert execution.error is None, execution.error
    return "".join(execution.logs.stdout)


def test_a_failed_install_says_why_and_leaves_nothing(first_use):
    assert "cannot install code-interpreter-v1's packages" in first_use.complaint
    assert "ipykernel" in first_use.complaint
    assert first_use.volumes_left == []


def test_any_start_waits_for_missing_packages_but_can_do_without(first_use):
    assert ["/opt/packages/" in each for each in first_use.imports] == [False, True]


@pytest.mark.slow
def test_the_javascript_sdk(shared, server, tmp_path):
    assert run_javascript("cells.mjs", shared.sandbox_id, env=variables(server), folder=tmp_path) == "done"


def test_cells_share_state_and_report_results_and_errors(shared):
    first = shared.run_code("x = 20")
    assert (first.results, first.logs.stdout, first.logs.stderr) == ([], [], [])
    second = shared.run_code("import asyncio\nawait asyncio.sleep(0)\nx + 1")
    assert (second.text, second.execution_count) == ("21", first.execution_count + 1)
    assert shared.run_code("'text'").text == "text"
    assert shared.run_code("{'a': [1, float('nan')]}").results[0].json == {"a": [1, None]}

    error = shared.run_code("def fail(): return 1 / 0\nfail()").error
    assert (error.name, error.value) == ("ZeroDivisionError", "division by zero")
    assert "in fail" in error.traceback
    assert "\x1b" not in error.traceback
    assert shared.run_code("input()").error.name == "StdinNotImplementedError"
    assert shared.run_code("def (").error.name == "SyntaxError"
    assert printed(shared.run_code("!pwd")).strip() == "/home/user"
    assert shared.run_code("%pwd").text == "/home/user"
    assert "number of items" in shared.run_code("len?").results[0].text


def test_output_of_python_c_and_children_keeps_its_order(shared):
    execution = shared.run_code(
        "import ctypes, os, sys\n"
        "print('é\\u2028'); os.system('echo child'); ctypes.CDLL(None).puts(b'c'); os.write(1, b'\\xff')\n"
        "print('warning', file=sys.stderr)"
    )
    assert printed(execution) == "é\u2028\nchild\nc\n\ufffd"
    assert execution.logs.stderr == ["warning\n"]
    assert printed(shared.run_code("print('x' * 20_000_000)")) == "x" * 20_000_000 + "\n"


def test_output_comes_while_the_cell_runs(shared, server):
    code = "import os, time\nprint('waiting', end='')\nwhile not os.path.exists('/tmp/go'): time.sleep(0.01)"
    execution = shared.run_code(code, on_stdout=lambda _: server.sh(shared.sandbox_id, "touch /tmp/go"))
    assert printed(execution) == "waiting"


def test_plots_tables_and_other_rich_results(shared):
    plot, table = shared.run_code(
        "import matplotlib.pyplot as plt, pandas as pd\n"
        "plt.plot([1, 2], [3, 4]); plt.title('Rise'); plt.show()\n"
        "pd.DataFrame({'n': [1, None], 'day': pd.to_datetime(['2020-01-02', None])})"
    ).results
    assert base64.b64decode(plot.png).startswith(b"\x89PNG")
    assert (plot.chart.title, plot.chart.elements[0].points) == ("Rise", [(1, 3), (2, 4)])
    assert (plot.is_main_result, table.is_main_result) == (False, True)
    assert table.data == {"n": [1, None], "day": ["2020-01-02T00:00:00", None]}
    assert "<table" in table.html

    bundle = {"text/markdown": "*a*", "text/latex": "$a$", "image/svg+xml": "<svg/>", "x/own": [1]}
    (shown,) = shared.run_code(f"display({bundle}, raw=True)").results
    assert (shown.markdown, shown.latex, shown.svg, shown.extra) == ("*a*", "$a$", "<svg/>", {"x/own": [1]})


def test_results_that_are_huge_or_malformed_are_left_out_with_a_word(shared):
    huge = shared.run_code("display({'text/plain': 'kept', 'text/html': 'x' * 2**25}, raw=True)")
    assert (huge.results[0].text, huge.results[0].html) == ("kept", None)
    assert "html was too large" in huge.logs.stderr[0]
    malformed = shared.run_code("display({'image/png': [1]}, raw=True); 5")
    assert [each.text for each in malformed.results] == ["5"]
    assert "malformed" in malformed.logs.stderr[0]


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "import os; _ = os.system('echo $GIVEN $ONCE $E2B_SANDBOX')"),
        ("bash", "sh -c 'echo $GIVEN $ONCE $E2B_SANDBOX'"),
    ],
)
def test_a_calls_variables_last_only_for_it(shared, language, code):
    envs = {"GIVEN": "it's", "ONCE": "$once"}
    assert printed(shared.run_code(code, language=language, envs=envs)) == "it's $once true\n"
    assert printed(shared.run_code(code, language=language)) == "at creation true\n"


def test_bash_keeps_state_and_other_languages_are_refused(shared):
    assert shared.run_code("kept=yes; cd /tmp; (exit 3)", language="bash").error.value == "3"
    with pytest.raises(TimeoutException):
        shared.run_code("while :; do sleep 100; done", language="bash", timeout=0.5)
    assert printed(shared.run_code("echo $kept $PWD", language="bash")) == "yes /tmp\n"
    with pytest.raises(SandboxException, match="does not offer the language 'r'"):
        shared.run_code("1", language="r")


@pytest.mark.slow
def test_contexts_are_apart_and_can_be_restarted_and_removed(shared, server):
    server.sh(shared.sandbox_id, "echo 'raise SystemExit' > /workspace/json.py")
    shared.run_code("mine = 1")
    context = shared.create_code_context(cwd="/workspace")
    assert shared.list_code_contexts()[-1] == context
    assert shared.run_code("mine", context=context).error.name == "NameError"

    shared.run_code("own = open('made.txt', 'w').write('by a cell')", context=context)

    def checkpointed():
        history = f"/workspaces/{shared.sandbox_id}/snapshots"
        every = (
            server.call("GET", f"{history}/{each['id']}") for each in server.snapshots(shared.sandbox_id)
        )
        return [file["path"] for each in every for file in each["files"]]

    wait_for(lambda: "made.txt" in checkpointed(), "a checkpoint of the file")

    def restart(_):
        shared.restart_code_context(context)

    running = shared.run_code("print(own)\nwhile True: pass", context=context, on_stdout=restart)
    assert running.error.name == "ContextRestarting"
    assert shared.run_code("own", context=context).error.name == "NameError"

    pid = shared.run_code("import os; os.getpid()", context=context).text
    shared.remove_code_context(context)
    wait_for(lambda: server.run(shared.sandbox_id, f"kill -0 {pid}")["exit_code"], "the kernel's end")
    with pytest.raises(NotFoundException, match="no context"):
        shared.run_code("1", context=context)
    with pytest.raises(SandboxException, match="/nowhere"):
        shared.create_code_context(cwd="/nowhere")
    assert all(each.cwd == "/home/user" for each in shared.list_code_contexts())


@pytest.mark.slow
def test_contexts_are_bounded_in_number(make):
    sbx = make("base", kind=Sandbox)
    with ThreadPoolExecutor(4) as pool:
        made = list(pool.map(lambda _: sbx.create_code_context(language="bash"), range(32)))
    assert sbx.list_code_contexts()[0].language == "python"
    with pytest.raises(SandboxException, match="32 contexts already"):
        sbx.create_code_context(language="bash")
    assert printed(sbx.run_code("echo fine", context=made[0])) == "fine\n"


@pytest.mark.anyio
async def test_calls_queue_and_one_who_leaves_interrupts_only_their_own(shared, server):
    sbx = await AsyncSandbox.connect(shared.sandbox_id)
    for wait in ("time.sleep(1000)", "await asyncio.sleep(1000)"):
        began = asyncio.Event()
        code = f"import asyncio, time\nturns = []\nprint('begun')\n{wait}"
        endless = asyncio.create_task(sbx.run_code(code, on_stdout=lambda _, began=began: began.set()))
        await began.wait()
        with pytest.raises(TimeoutException):
            await sbx.run_code("turns.append('given up')", timeout=0.2)
        queued = [asyncio.create_task(sbx.run_code(f"turns.append({n}); print({n})")) for n in range(3)]
        endless.cancel()
        assert [printed(each) for each in await asyncio.gather(*queued)] == ["0\n", "1\n", "2\n"]
        assert (await sbx.run_code("sorted(turns)")).text == "[0, 1, 2]"


@pytest.mark.slow
def test_a_pause_freezes_the_kernel_and_every_loss_of_state_is_told(spare, server):
    spare.run_code("x = 1")
    died = spare.run_code("import os; print('last words'); os._exit(7)")
    assert (died.error.name, died.logs.stdout) == ("DeadKernelError", ["last words\n"])
    assert "code 7" in died.error.value
    assert spare.run_code("y = 1").error.name == "ContextLost"
    assert spare.run_code("y").error.name == "NameError"

    pid = spare.run_code("import os; x = 2; os.getpid()").text
    state = f"cut -d ' ' -f 3 /proc/{pid}/stat"
    with pytest.raises(TimeoutException):
        spare.run_code("print('begun')\nwhile True: pass", on_stdout=lambda _: spare.pause())
    assert server.sh(spare.sandbox_id, state).strip() == "T"
    spare.connect()
    assert spare.run_code("x").text == "2"

    context = spare.create_code_context(language="bash")
    pid = printed(spare.run_code("echo $$", context=context)).strip()
    server.sh(spare.sandbox_id, f"kill -9 {pid}; while [ -e /proc/{pid}/fd/1 ]; do sleep 0.01; done")
    assert "SIGKILL" in spare.run_code("true", context=context).error.value

    spare.pause(keep_memory=False)
    spare.connect()
    with pytest.raises(NotFoundException, match="lost its processes in a pause"):
        spare.run_code("true", context=context)
    error = spare.run_code("x").error
    assert error.name == "ContextLost"
    assert "lost its processes in a pause" in error.value
    assert spare.run_code("x").error.name == "NameError"


def test_packages_are_shared_read_only_and_the_users_own_come_first(shared, server, wheels, make):
    place = server.sh(shared.sandbox_id, "PYTHONPATH=/tmp python -c 'import cycler; print(cycler.__file__)'")
    assert place.startswith("/opt/packages/")
    assert "Read-only" in server.run(shared.sandbox_id, f"echo >> {place}")["stderr"]
    mount = {"type": "volume", "name": "roost-packages", "path": "/mnt/packages"}
    error_of(server.refusal(settings={"mounts": [mount]}), 403, "forbidden")

    (wheel,) = wheels.glob("tzdata-*")
    server.put(shared.sandbox_id, wheel.name, wheel.read_bytes())
    shared.run_code(f"!pip install -q --no-index --force-reinstall /workspace/{wheel.name}")
    found = shared.run_code("import importlib.metadata as m; str(m.distribution('tzdata').locate_file(''))")
    assert found.text.startswith("/home/user/.local/")


def test_a_snapshot_has_the_packages_and_begins_with_a_fresh_context(shared, make):
    shared.run_code("x = 1")
    snapshot = shared.create_snapshot().snapshot_id
    assert make(snapshot, kind=Sandbox).run_code("import cycler; x").error.name == "NameError"
    Sandbox.delete_snapshot(snapshot)


def test_a_kill_during_a_cell_is_told_as_such(make):
    sbx = make("base", kind=Sandbox)
    with ThreadPoolExecutor() as pool, pytest.raises(TimeoutException, match="killed while the request"):
        sbx.run_code("echo begun; sleep 1000", language="bash", on_stdout=lambda _: pool.submit(sbx.kill))


@pytest.mark.slow
def test_without_mounts_the_packages_are_in_the_home(site, point_at, wheels, tmp_path):
    """With empty packages of the same names, since storing and copying the real ones takes half a minute."""
    for wheel in wheels.glob("*.whl"):
        name, version = wheel.name.split("-")[:2]
        with zipfile.ZipFile(tmp_path / f"{name}-{version}-py3-none-any.whl", "w") as empty:
            info = f"{name}-{version}.dist-info"
            empty.writestr(f"{name}.py", "")
            empty.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
            empty.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            empty.writestr(f"{info}/RECORD", "")
    host = point_at(site("host"))
    install_from(host, tmp_path)
    with Sandbox.create() as sbx:
        assert "/home/.local/" in sbx.commands.run("python -c 'import numpy; print(numpy.__file__)'").stdout
        runtime = sbx.get_info().template_id
    host.call("DELETE", f"/runtimes/{runtime}")
    host.call("DELETE", PROFILE)


@pytest.mark.slow
def test_another_template_works_once_it_has_ipykernel(first_use, make, server):
    sbx = make("base", kind=Sandbox)
    # Without the site module's paths, whether this machine's own Python has ipykernel does not matter.
    server.sh(sbx.sandbox_id, "python -m venv --without-pip ~/.local")
    with pytest.raises(SandboxException, match=r"no ipykernel.*code-interpreter-v1"):
        sbx.run_code("1")
    (wheels,) = server.call("GET", PROFILE)["settings"]["mounts"]
    server.change(sbx.sandbox_id, mounts=[wheels])
    server.sh(sbx.sandbox_id, "uv pip install -q --python ~/.local --no-index -f /mnt/wheels ipykernel")
    assert sbx.run_code("1 + 1").text == "2"
