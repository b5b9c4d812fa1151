"""The first process in a tunnel's namespaces. A script, with only the standard library.

wireguard-go makes its interface and its UDP socket in one network namespace, and this one has no way out. So
each peer is a port on the loopback here, whose datagrams are carried to and from a socket that the server
made outside. The other way round, the server asks for sockets made here, which lead into the tunnel.

It says "ready", and ends with wireguard-go, or when the server has gone.
"""

import json
import os
import selectors
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from typing import Any

INTERFACE = "roost0"
LISTEN_PORT = 1024
"""That of wireguard-go. The peers have the ports after it."""
SOCKETS = "/var/run/wireguard"
READY = b"ready"

_CONTROL = f"{SOCKETS}/{INTERFACE}.sock"
_BUFFER = 4 * 2**20
_TURN = 64


def main(plan: dict[str, Any]) -> None:
    threading.Thread(target=_run_wireguard, args=(plan["wireguard"],), daemon=True).start()
    while not _is_listening():
        time.sleep(0.005)
    if subprocess.run([plan["ip"], "-batch", "-"], input=plan["setup"], text=True, check=False).returncode:
        sys.exit(1)
    server, selector = socket.socket(fileno=plan["server"]), selectors.DefaultSelector()
    selector.register(server, selectors.EVENT_READ, partial(_hand_over, server))
    for port, descriptor, endpoint in plan["peers"]:
        outside, inside = socket.socket(fileno=descriptor), socket.socket(type=socket.SOCK_DGRAM)
        inside.bind(("127.0.0.1", port))
        for source, target, to in (inside, outside, endpoint), (outside, inside, ("127.0.0.1", LISTEN_PORT)):
            source.setblocking(False)
            source.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER)
            selector.register(source, selectors.EVENT_READ, partial(_carry, source, target, tuple(to)))
    os.write(1, READY)
    while True:
        for key, _ in selector.select():
            key.data()


def _run_wireguard(program: str) -> None:
    last, command = b"", [program, "--foreground", INTERFACE]
    try:
        # The variable spares us a banner about the kernel's own WireGuard.
        env = {"WG_PROCESS_FOREGROUND": "1"}
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=env) as process:
            for line in process.stdout or ():
                last = line
        os.write(2, b"wireguard-go ended with status %d. %s" % (process.returncode, last[-500:]))
    finally:
        os._exit(1)


def _is_listening() -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(_CONTROL) == 0


def _hand_over(server: socket.socket) -> None:
    """A request is a socket's family and type; AF_UNIX gets one that leads to wireguard-go's controls."""
    if not (request := server.recv(2)):
        sys.exit()
    try:
        with socket.socket(*request) as made:
            if made.family == socket.AF_UNIX:
                made.connect(_CONTROL)
            socket.send_fds(server, [b"\0"], [made.fileno()])
    except OSError as error:
        server.send(bytes([error.errno or 1]))


def _carry(source: socket.socket, target: socket.socket, to: tuple[Any, ...]) -> None:
    """What cannot be sent is lost, as on any network. Who sent it is for WireGuard to judge."""
    with suppress(OSError):
        for _ in range(_TURN):
            target.sendto(source.recv(2**16), to)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
