import io
import tarfile

import pytest

from tests.support.engines import BUSYBOX, busybox
from tests.support.server import error_of


def failure(server, workspace):
    return error_of(server.api.post(f"/sandboxes/{workspace}/start"), 503, "sandbox_failed")


@pytest.mark.parametrize("kind", ["docker", "podman"])
def test_an_image_is_pulled_with_progress(site, kind):
    server = site(kind)
    with server.engine.registry() as registry:
        name = server.engine.publish(registry, "pulled")
        workspace = server.create(settings={"image": name})
        assert server.sh(workspace, "cat /marker") == "pulled"
        first, *_, last = (each for each in server.events(workspace, "progress") if each["task"] == "pull")
        assert (first["finished"], last["finished"]) == (False, True)
        assert last["done"] > 0 or kind == "podman"  # it keeps the sizes of small layers to itself
        assert server.status(workspace)["progress"] is None
        server.change(workspace, image=f"{registry}/missing")
        assert f"cannot pull {registry}/missing" in failure(server, workspace)["message"]
    server.api.delete(f"/workspaces/{workspace}")


def test_an_image_without_python_or_a_c_library_gets_the_toolkits(server, create):
    workspace = create(image=BUSYBOX)
    server.put(workspace, "a.txt", "needle\n")
    assert server.sh(workspace, "whoami; python -c 'import ssl, sys; print(sys.executable)'").startswith(
        "user\n/opt/"
    )
    assert "needle" in server.tool(workspace, "grep", pattern="need")["text"]
    toolkit = server.call("GET", f"/sandboxes/{workspace}/environment")["toolkit"]
    assert (bool(toolkit["python"]), toolkit["git"]) == (True, None)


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
    assert [each["finished"] for each in server.events(workspace, "progress")][-1]
    assert server.status(workspace)["error"]["message"].count("apt-get") > 1
