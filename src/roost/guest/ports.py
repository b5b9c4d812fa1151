"""TCP connections on the sandbox's loopback, each carried by one channel.

The worker asks for connections one at a time, so those that it is not ready for wait in the kernel's queue.
"""

from __future__ import annotations

import _socket
import errno
import os
import sys

from . import lineage, wire
from .channels import Closed
from .faults import Fault
from .lean import LINUX

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .channels import Channel
    from .state import Guest

_LOOPBACK = ((_socket.AF_INET, "127.0.0.1"), (_socket.AF_INET6, "::1"))
_CONNECT_S = 10
_LISTEN = "0A"

_listeners: dict[int, _socket.socket] = {}


def listen(guest: Guest, channel: Channel, *, port: int) -> None:
    listener = _socket.socket()
    listener.setsockopt(_socket.SOL_SOCKET, _socket.SO_REUSEADDR, 1)
    try:
        listener.bind(("127.0.0.1", port))
        listener.listen(1024)
    except OSError as error:
        listener.close()
        raise Fault("busy", f"cannot listen on port {port}: {error.strerror}", "choose another") from None
    _listeners[port] = listener


def unlisten(guest: Guest, channel: Channel, *, port: int) -> None:
    listener = _listeners.pop(port)
    _shut(listener, _socket.SHUT_RDWR)  # which wakes `accept`
    listener.close()


def accept(guest: Guest, channel: Channel, *, port: int) -> None:
    """Say when a connection has come, and then carry it."""
    try:
        fd, _ = _listeners[port]._accept()  # type: ignore[attr-defined]
    except (KeyError, OSError) as error:
        raise Fault("busy", f"port {port} takes no connection now: {error}", "try again") from None
    _carry(_socket.socket(fileno=fd), channel)


def connect(guest: Guest, channel: Channel, *, port: int) -> None:
    for family, address in _addresses(port) if port not in _listeners else ():
        try:
            connection = _dial(family, address, port)
        except OSError:
            continue
        _carry(connection, channel)
        return
    raise Fault(
        "unavailable",
        f"nothing in the sandbox answers on port {port}",
        "start the server there in the background; processes end when their sandbox stops",
    )


def listening(guest: Guest, channel: Channel, *, limit: int) -> None:
    """Send the ports on which the sandbox's commands listen."""
    if not LINUX:
        raise Fault("unsupported", "ports are listed only on Linux", "ask for one by its number")
    ports = {name: port for name, _, port in _listening_sockets()}
    found = {}
    for pid in sorted(lineage.descendants(os.getpid()), reverse=True):
        found.update({ports[name]: pid for name in lineage.open_files(pid).values() if name in ports})
    for port, pid in sorted(found.items())[:limit]:
        channel.tell({"port": port, "pid": pid, "command": lineage.command_line(pid)[:200]})


def _addresses(port: int) -> Iterator[tuple[int, str]]:
    """Where a listener on `port` may be: the usual places, and then the rest of 127.0.0.0/8."""
    yield from _LOOPBACK
    for _, address, its_port in _listening_sockets():
        packed = int(address[:8], 16).to_bytes(4, sys.byteorder)
        if its_port == port and len(address) == 8 and packed[0] == 127:
            yield _socket.AF_INET, _socket.inet_ntoa(packed)


def _listening_sockets() -> Iterator[tuple[str, str, int]]:
    """Each one's name among a process's files, its address as the kernel spells it, and its port."""
    for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
        with open(table) as rows:
            for fields in map(str.split, rows):
                if fields[3] == _LISTEN:
                    address, port = fields[1].split(":")
                    yield f"socket:[{fields[9]}]", address, int(port, 16)


def _dial(family: int, address: str, port: int) -> _socket.socket:
    connection = _socket.socket(family)
    try:
        connection.settimeout(_CONNECT_S)
        connection.connect((address, port))
        connection.settimeout(None)
        if connection.getsockname() == connection.getpeername():  # TCP lets a free port answer itself
            raise OSError(errno.ECONNREFUSED, "nobody listens")
    except OSError:
        connection.close()
        raise
    return connection


def _carry(connection: _socket.socket, channel: Channel) -> None:
    """Copy both ways until both have ended, or the worker closes the channel."""
    import threading

    sending = threading.Thread(target=_send, args=[connection, channel], daemon=True)
    try:
        connection.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        channel.on_close(lambda: _shut(connection, _socket.SHUT_RDWR))
        channel.tell({})
        sending.start()
        for chunk in channel.chunks():
            connection.sendall(chunk)
        _shut(connection, _socket.SHUT_WR)
    except OSError:
        pass  # the peer reads no more, but what it has said is still to be passed on
    finally:
        if sending.ident:
            sending.join()
        connection.close()


def _send(connection: _socket.socket, channel: Channel) -> None:
    try:
        while data := connection.recv(wire.MAX_DATA):
            channel.send(data)
    except (OSError, Closed):
        pass
    channel.end()


def _shut(connection: _socket.socket, how: int) -> None:
    try:  # noqa: SIM105 - contextlib is slow to import
        connection.shutdown(how)
    except OSError:
        pass
