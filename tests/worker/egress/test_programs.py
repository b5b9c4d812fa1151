"""Real programs, over TLS that only the operator's extra authority vouches for."""

import json
import subprocess
import tarfile
import zipfile

import pytest
import trustme

from tests.support.needs import need_program
from tests.support.origins import OFF_LIMITS, Listening, Shouter, Website


@pytest.fixture
def index(secure):
    (secure.folder / "simple/greeter").mkdir(parents=True)
    with zipfile.ZipFile(secure.folder / "simple/greeter/greeter-1.0-py3-none-any.whl", "w") as wheel:
        info = "greeter-1.0.dist-info"
        wheel.writestr("greeter.py", "def main():\n    print('greetings')\n")
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: greeter\nVersion: 1.0\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/entry_points.txt", "[console_scripts]\ngreet = greeter:main\n")
        wheel.writestr(f"{info}/RECORD", "")
    return f"{secure.url}/simple"


@pytest.mark.parametrize("install", ["pip install", "uv tool install"])
def test_a_python_package_installs_and_outlives_the_sandbox(server, workspace, sh, index, install):
    sh(f"{install} --index-url {index} greeter")
    server.api.post(f"/sandboxes/{workspace}/stop")
    assert sh("greet") == "greetings\n"
    assert sh("ls -A") == ""


def test_uv_pip_installs_into_an_environment_and_says_so_without_one(run, sh, index):
    install = f"uv pip install --index-url {index} greeter"
    assert "run `uv venv` first" in run(install)["hint"]
    assert sh(f"uv venv && {install} && .venv/bin/greet") == "greetings\n"


def test_an_npm_package_installs_and_outlives_the_sandbox(server, workspace, sh, authority, tmp_path):
    need_program("npm")
    package = tmp_path / "package"
    package.mkdir()
    (package / "package.json").write_text(
        json.dumps({"name": "greeter", "version": "1.0.0", "bin": "greet.js"})
    )
    (package / "greet.js").write_text("#!/usr/bin/env node\nconsole.log('greetings')\n")
    with tarfile.open(tmp_path / "greeter.tgz", "w:gz") as tar:
        tar.add(package, "package")
    with Website(tmp_path, "127.0.0.1", authority, "registry.open.localhost") as registry:
        options = f"--global --no-audit --fetch-retries 0 --registry {registry.url}"
        sh(f"env -u NO_PROXY -u no_proxy npm install {options} {registry.url}/greeter.tgz")
    server.api.post(f"/sandboxes/{workspace}/stop")
    assert sh("greeter") == "greetings\n"


def test_git_clones(sh, secure):
    need_program("git")
    make = """git init -q && git add . && git -c user.name=a -c user.email=a@b.invalid commit -qm one
        git update-server-info"""
    subprocess.run(["sh", "-ec", make], cwd=secure.folder, check=True)
    assert sh(f"git clone -q {secure.url}/.git copy && cat copy/hello.txt") == "hello"


def test_an_authority_that_the_operator_has_not_named_is_not_trusted(sh, run, secure):
    assert sh(f"curl -sS {secure.url}/hello.txt") == "hello"
    with Website(secure.folder, authority=trustme.CA()) as stranger:
        assert "certificate" in run(f"curl -sS {stranger.url}/hello.txt")["stderr"]


def test_ssh_goes_through_the_proxy_by_itself(run, shouter):
    need_program("ssh")
    ssh = "ssh -v -o BatchMode=yes -p {1} {0} true"
    assert "remote software version shouter" in run(ssh.format(*shouter.server_address))["stderr"]
    assert shouter.heard[0].startswith(b"SSH-2.0-OpenSSH")
    with Listening(Shouter, OFF_LIMITS) as forbidden:
        assert "is a loopback address" in run(ssh.format(*forbidden.server_address))["stderr"]
