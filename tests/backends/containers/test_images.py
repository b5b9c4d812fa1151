import io
import tarfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.support.engines import BUSYBOX, busybox
from tests.support.server import error_of
from tests.support.waiting import wait_for


def failure(server, workspace):
    return error_of(server.api.post(f"/sandboxes/{workspace}/start"), 503, "sandbox_failed")


@pytest.mark.parametrize("kind", ["docker", pytest.param("podman", marks=pytest.mark.slow), "containerd"])
def test_an_image_is_pulled_with_progress(site, kind):
    server = site(kind)
    with server.engine.registry() as registry:
        name = server.engine.publish(registry, "pulled")
        workspace = server.create(settings={"image": name})
        assert server.sh(workspace, "cat /marker") == "pulled"
        first, *_, last = (
            each for each in server.events(workspace, "task.progress") if each["task"] == "pull"
        )
        assert (first["finished"], last["finished"]) == (False, True)
        assert last["done"] > 0 or kind != "docker"  # the others keep the sizes of small layers to themselves
        assert server.status(workspace)["progress"] is None
        server.change(workspace, image=f"{registry}/missing")
        assert f"cannot pull {registry}/missing" in failure(server, workspace)["message"]
    server.api.delete(f"/workspaces/{workspace}")


@pytest.mark.slow
def test_neither_a_stop_nor_a_deletion_nor_a_shutdown_waits_for_a_pull(another):
    server = another(ROOST_IMAGE=BUSYBOX)

    def stall(client, *_):
        while client.recv(4096):
            pass

    def cut_short(workspace, end, request, **options):
        waiting = pool.submit(request, **options)
        wait_for(lambda: server.status(workspace)["progress"], "the pull to begin")
        end()
        return waiting.result()

    with server.engine.listening(stall) as registry, ThreadPoolExecutor() as pool:
        settings = {"image": f"{registry.place}/slow"}
        workspace = server.create(settings=settings)
        for method, path in (
            ("POST", f"/sandboxes/{workspace}/stop"),
            ("DELETE", f"/workspaces/{workspace}"),
        ):
            start = f"/sandboxes/{workspace}/start"
            answer = cut_short(workspace, partial(server.call, method, path), server.api.post, url=start)
            assert "slow was given up" in error_of(answer, 503, "unavailable")["message"]

        server.sh(running := server.create(), "true")
        change = {"url": f"/workspaces/{running}", "json": {"settings": settings}}
        cut_short(running, server.process.terminate, server.api.patch, **change)
        server.stop()
    assert "was given up, since the server is shutting down" in str(
        server.start().events(running, "sandbox.")
    )


def test_an_image_without_python_or_a_c_library_gets_the_toolkits(server, create):
    workspace = create(image=BUSYBOX)
    server.put(workspace, "a.txt", "needle\n")
    assert server.sh(workspace, "whoami; python -c 'import ssl, sys; print(sys.executable)'").startswith(
        "user\n/opt/"
    )
    assert "needle" in server.tool(workspace, "grep", pattern="need")["text"]
    toolkit = server.call("GET", f"/sandboxes/{workspace}/environment")["toolkit"]
    assert (bool(toolkit["python"]), toolkit["git"]) == (True, None)
    assert "npm" not in server.run(workspace, "git status")["hint"]
    venv = "python -m venv --without-pip v && v/bin/python -c 'import ssl, sys; print(sys.prefix)'"
    assert server.sh(workspace, venv) == "/workspace/v\n"


@pytest.mark.slow
def test_an_images_python_finds_the_shared_packages_whatever_its_pythonpath(server, create):
    server.call("PUT", "/profiles/package-installs", json={"settings": {"env": {"UV_OFFLINE": "1"}}})
    (volume := server.data.volumes / "roost-packages").mkdir(parents=True)
    (volume / "shared.py").touch()
    mounts = [{"type": "volume", "name": volume.name, "path": "/opt/packages", "read_only": True}]
    for image in (None, BUSYBOX):
        server.sh(create(image=image, mounts=mounts), "PYTHONPATH=src python -c 'import shared'")


def test_an_images_variables_apply_and_its_entry_point_and_user_do_not(server, create):
    changes = "ENV PATH=/from/image:/bin A=image B=image", 'ENTRYPOINT ["false"]', "USER 7", "WORKDIR /bin"
    server.engine.add_image("localhost/opinionated", busybox(), *changes)
    workspace = create(image="localhost/opinionated", env={"B": "settings", "PATH": "/from/settings:$PATH"})
    path, *others = server.sh(workspace, "echo $PATH $A $B $(whoami) $PWD").split()
    assert path.index("/from/settings") < path.index("/from/image")
    assert others == ["image", "settings", "user", "/workspace"]


def test_an_image_that_cannot_be_used_is_told_what_it_needs(server, create):
    with tarfile.open(fileobj=(empty := io.BytesIO()), mode="w") as tar:
        tar.addfile(tarfile.TarInfo("nothing"))
    server.engine.add_image("localhost/empty", empty.getvalue())
    error = failure(server, create(image="localhost/empty"))
    assert "localhost/empty" in error["message"]
    assert "Python 3.9" in error["hint"]


@pytest.mark.parametrize("name", ["", "../info", "Debian", "a b", "x?all=1", "-x", "x:y:z"])
def test_what_is_no_images_name_is_refused(server, name):
    error_of(server.refusal(settings={"image": name}), 400, "invalid_request")


def test_the_operator_says_which_images_and_a_failed_build_says_why(another):
    server = another(ROOST_IMAGE="", ROOST_TOOLKIT_BASE=BUSYBOX, ROOST_ALLOWED_IMAGES="localhost/busy*")
    assert (
        "allowed_images" in error_of(server.refusal(settings={"image": "python"}), 403, "forbidden")["hint"]
    )
    server.create(settings={"image": BUSYBOX})
    workspace = server.create()
    assert "cannot build the toolkit image" in failure(server, workspace)["message"]
    assert [each["finished"] for each in server.events(workspace, "task.progress")][-1]
    assert server.status(workspace)["error"]["message"].count("apt-get") > 1
