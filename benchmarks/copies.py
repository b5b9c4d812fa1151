"""Three ways to carry a file over loopback. Each ends with the bytes safe on disk, and returns its MB/s."""

import itertools
import os
import random
import socket
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import httpx2

from benchmarks.timing import milliseconds

MIB = 2**20
BLOCK = random.Random(0).randbytes(MIB)


@dataclass(frozen=True)
class Copies:
    mib: int
    url: str
    """The file's address in Roost."""
    token: str
    local: Path
    """Where a copy lands outside Roost, on the same disk."""

    def upload(self) -> float:
        with self._client() as client:
            client.delete(self.url)  # or the upload would pay for freeing the last one

            def put() -> None:
                length = {"Content-Length": str(self.mib * MIB)}
                client.put(self.url, content=self._blocks(), headers=length).raise_for_status()

            return self._speed(put)

    def download(self) -> float:
        with self._client() as client:

            def get() -> None:
                with client.stream("GET", self.url) as response:
                    self._save(response.raise_for_status().iter_raw())

            speed = self._speed(get)
        self._check_and_remove()
        return speed

    def plain(self) -> float:
        with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as sender:

            def send() -> None:
                with socket.create_connection(listener.getsockname()) as connection:
                    for block in self._blocks():
                        connection.sendall(block)

            def receive() -> None:
                sender.submit(send)
                with listener.accept()[0] as connection:
                    self._save(iter(partial(connection.recv, MIB), b""))

            speed = self._speed(receive)
        self._check_and_remove()
        return speed

    def _client(self) -> httpx2.Client:
        return httpx2.Client(headers={"Authorization": f"Bearer {self.token}"}, timeout=300, trust_env=False)

    def _blocks(self) -> Iterable[bytes]:
        return itertools.repeat(BLOCK, self.mib)

    def _speed(self, copy: Callable[[], None]) -> float:
        return self.mib * MIB / 1000 / milliseconds(copy)

    def _save(self, chunks: Iterable[bytes]) -> None:
        with self.local.open("wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())

    def _check_and_remove(self) -> None:
        with self.local.open("rb") as file:
            arrived = iter(partial(file.read, MIB), b"")
            assert all(got == sent for got, sent in zip(arrived, self._blocks(), strict=True))
        self.local.unlink()
