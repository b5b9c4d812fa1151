"""A real S3 service, on a free loopback port."""

import secrets
import shutil
import socket
import subprocess

import httpx2
from obstore.store import S3Store

from tests.support.needs import need
from tests.support.server import clean_environment
from tests.support.sites import CHECKOUT
from tests.support.waiting import wait_for

BUCKET = "roost"
KEY, SECRET = "tester", "only-for-tests"


class Minio:
    def __init__(self, folder):
        self._program = need(
            shutil.which("minio", path=CHECKOUT / ".cache/minio/bin") or shutil.which("minio"), "minio"
        )
        self._folder = folder
        (folder / "data" / BUCKET).mkdir(parents=True)
        # On an address of its own, so that no other test's port can be this one's while it is stopped.
        address = "127.1." + ".".join(str(1 + secrets.randbelow(250)) for _ in range(2))
        with socket.create_server((address, 0)) as free:
            self._address = f"{address}:{free.getsockname()[1]}"
        self.url = f"http://{self._address}"

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        env = clean_environment(
            HOME=self._folder,
            MINIO_ROOT_USER=KEY,
            MINIO_ROOT_PASSWORD=SECRET,
            MINIO_UPDATE="off",
            MINIO_CALLHOME_ENABLE="off",
            MINIO_BROWSER="off",
            MINIO_CI_CD="on",
        )
        command = [self._program, "server", "--quiet", "--address", self._address, self._folder / "data"]
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        wait_for(self._is_ready, "MinIO to be ready", timeout=90)
        return self

    def stop(self):
        self._process.kill()
        self._process.wait()

    def variables(self):
        """The settings with which a server reaches it."""
        return {"ROOST_S3_ENDPOINT": self.url, "ROOST_S3_ACCESS_KEY": KEY, "ROOST_S3_SECRET_KEY": SECRET}

    def new_prefix(self):
        return f"s3://{BUCKET}/{secrets.token_hex(6)}"

    def client(self, url):
        return S3Store.from_url(
            url,
            endpoint=self.url,
            region="us-east-1",
            access_key_id=KEY,
            secret_access_key=SECRET,
            client_options={"allow_http": True},
        )

    def _is_ready(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()
        try:
            return httpx2.get(f"{self.url}/minio/health/cluster", trust_env=False).is_success
        except httpx2.TransportError:
            return False
