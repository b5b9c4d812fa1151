"""A program of its own, ssh's ProxyCommand: `tunnel.py PROXY_PORT HOST PORT` joins its stdio to HOST."""

import os
import socket
import sys
import threading
from contextlib import suppress


def main() -> None:
    proxy_port, host, port = sys.argv[1:]
    place = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    proxy = socket.create_connection(("127.0.0.1", int(proxy_port)))
    proxy.sendall(f"CONNECT {place} HTTP/1.1\r\nHost: {place}\r\n\r\n".encode())
    answer = proxy.makefile("rb")
    status = answer.readline()
    while answer.readline().strip():
        pass
    if status.split()[1:2] != [b"200"]:
        sys.exit(answer.read().decode(errors="replace").strip())

    threading.Thread(target=_send, args=[proxy], daemon=True).start()
    with suppress(OSError):
        while data := answer.read1():
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()


def _send(proxy: socket.socket) -> None:
    with suppress(OSError):
        while data := os.read(0, 2**16):
            proxy.sendall(data)
        proxy.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    main()
