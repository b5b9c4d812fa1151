"""A running wireguard-go, in namespaces of its own, so that the machine's network stays as it is."""

import json
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import Any
from weakref import WeakSet

import anyio
from anyio.abc import ConnectedUDPSocket, SocketStream, UNIXSocketStream
from anyio.streams.buffered import BufferedByteReceiveStream

from roost.backends.child import Child, spawn
from roost.backends.programs import SYSTEM_PATH
from roost.errors import Unavailable
from roost.sandbox.http import BROKEN
from roost.schema.destinations import Address, Destination
from roost.worker.egress.overlays import keeper
from roost.worker.egress.overlays.wgquick import Interface

Endpoint = tuple[socket.AddressFamily, tuple[Any, ...]]

_PACKAGES = {"wireguard-go": "wireguard-go", "ip": "iproute2", "bwrap": "bubblewrap"}
_TUN = "/dev/net/tun"
_START_S = 20
_ANSWER_S = 5
_SEE = "the server's operator can run `roost doctor`"


class Tunnel:
    """Its methods raise OSError, or another of BROKEN."""

    def __init__(self, child: Child, line: socket.socket, endpoints: dict[int, Endpoint]) -> None:
        self.endpoints = endpoints
        """By the peer's place in the file."""
        self._child = child
        self._line = line
        self._turn = anyio.Lock()
        self._streams: WeakSet[SocketStream] = WeakSet()

    async def connect(self, address: Address, port: int) -> SocketStream:
        made = await self._socket(_family(address), socket.SOCK_STREAM)
        try:
            with suppress(BlockingIOError):
                made.connect((str(address), port))
            await anyio.wait_writable(made)
            if code := made.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                raise OSError(code, os.strerror(code))
            made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            stream = await SocketStream.from_socket(made)
        except ValueError as error:  # anyio found that it has been reset already
            made.close()
            raise ConnectionResetError("the connection broke") from error
        except BaseException:
            made.close()
            raise
        self._streams.add(stream)
        return stream

    async def connect_udp(self, address: Address, port: int) -> ConnectedUDPSocket:
        made = await self._socket(_family(address), socket.SOCK_DGRAM)
        try:
            made.connect((str(address), port))
            return await ConnectedUDPSocket.from_socket(made)
        except BaseException:
            made.close()
            raise

    async def handshakes(self) -> dict[bytes, datetime]:
        """The latest of each peer that has made one, by its public key."""
        found, peer = {}, b""
        for name, value in await self._command("get=1"):
            if name == "public_key":
                peer = bytes.fromhex(value)
            elif name == "last_handshake_time_sec" and int(value):
                found[peer] = datetime.fromtimestamp(int(value), UTC)
        return found

    async def configure(self, interface: Interface) -> None:
        """The keys take no other way than this socket."""
        lines = ["set=1", f"private_key={interface.private_key.hex()}", f"listen_port={keeper.LISTEN_PORT}"]
        for index, peer in enumerate(interface.peers):
            lines.append(f"public_key={peer.public_key.hex()}")
            lines += [f"allowed_ip={route}" for route in peer.routes]
            if peer.preshared_key:
                lines.append(f"preshared_key={peer.preshared_key.hex()}")
            if peer.endpoint:
                lines.append(f"endpoint=127.0.0.1:{_port(index)}")
                lines.append(f"persistent_keepalive_interval={peer.keepalive_s}")
        await self._command(*lines)

    async def ended(self) -> Unavailable:
        with suppress(*BROKEN):
            await self._child.stream.receive()
        return _ending(self._child)

    async def aclose(self) -> None:
        self._end()
        async with self._turn:  # the event loop must not be watching a descriptor that is closed
            self._line.close()
        for stream in list(self._streams):  # they would outlive the interface, and wait for ever
            await anyio.aclose_forcefully(stream)

    def _end(self) -> None:
        self._child.process.kill()
        self._line.shutdown(socket.SHUT_RDWR)

    async def _command(self, *lines: str) -> list[tuple[str, str]]:
        with anyio.fail_after(_ANSWER_S):
            made = await self._socket(socket.AF_UNIX, socket.SOCK_STREAM)
            async with await UNIXSocketStream.from_socket(made) as stream:
                await stream.send("\n".join([*lines, "\n"]).encode())
                try:
                    answer = await BufferedByteReceiveStream(stream).receive_until(b"\n\n", 2**24)
                except anyio.IncompleteRead as error:
                    raise ConnectionError("wireguard-go hung up") from error
        *facts, outcome = (line.partition("=")[::2] for line in answer.decode().splitlines())
        if outcome != ("errno", "0"):
            raise ConnectionError(f"wireguard-go answered with error {outcome[1]}")
        return facts

    async def _socket(self, family: socket.AddressFamily, kind: socket.SocketKind) -> socket.socket:
        async with self._turn:
            # Shielded, or the next to ask would get this answer.
            with anyio.move_on_after(_ANSWER_S, shield=True) as waiting:
                self._line.send(bytes([family, kind]))
                await anyio.wait_readable(self._line)
            if waiting.cancelled_caught:
                self._end()
            code, descriptors, *_ = socket.recv_fds(self._line, 1, 1)
        if not descriptors:
            raise OSError(os.strerror(code[0]) if any(code) else "the tunnel gave no socket")
        made = socket.socket(fileno=descriptors[0])
        made.set_inheritable(False)
        made.setblocking(False)
        return made


@asynccontextmanager
async def open_tunnel(interface: Interface) -> AsyncIterator[Tunnel]:
    """Raises Unavailable."""
    wireguard, ip, bwrap = _programs()
    endpoints = {
        index: (await locate(peer.endpoint))[0] for index, peer in enumerate(interface.peers) if peer.endpoint
    }
    with ExitStack() as ours, ExitStack() as theirs:
        line, other_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        ours.enter_context(line).setblocking(False)
        server = theirs.enter_context(other_end).fileno()
        peers = [
            (_port(index), theirs.enter_context(socket.socket(family, socket.SOCK_DGRAM)).fileno(), place)
            for index, (family, place) in endpoints.items()
        ]
        setup = "".join(f"{step}\n" for step in _setup(interface))
        plan = {"wireguard": wireguard, "ip": ip, "setup": setup, "server": server, "peers": peers}
        command = [*_apart(bwrap), sys.executable, "-I", "-S", keeper.__file__, json.dumps(plan)]
        async with spawn(command, [server, *(descriptor for _, descriptor, _ in peers)]) as child:
            theirs.close()
            tunnel = Tunnel(child, line, endpoints)
            try:
                try:
                    with anyio.fail_after(_START_S):
                        await child.stream.receive(len(keeper.READY))
                    await tunnel.configure(interface)
                except BROKEN as error:
                    raise _ending(child, str(error)) from error
                yield tunnel
            finally:
                with anyio.CancelScope(shield=True):
                    await tunnel.aclose()


async def locate(endpoint: Destination) -> list[Endpoint]:
    """By the machine's own name servers. Raises Unavailable."""
    try:
        found = await anyio.getaddrinfo(endpoint.host, endpoint.port, type=socket.SOCK_DGRAM)
    except socket.gaierror as error:
        raise Unavailable(
            f"its Endpoint {endpoint.host} does not resolve", hint="check its spelling"
        ) from error
    return [(family, place) for family, *_, place in found]


def try_out() -> None:
    """Raise Unavailable unless this machine can make a tunnel. It blocks, and no peer hears of it."""
    _, ip, bwrap = _programs()
    command = [*_apart(bwrap), ip, "tuntap", "add", "mode", "tun"]
    tried = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if tried.returncode:
        raise Unavailable(
            f"cannot make an interface in a network namespace: {tried.stderr.strip()}",
            hint="the server must be root, or be allowed user namespaces",
        )


def _programs() -> list[str]:
    if sys.platform != "linux":
        raise Unavailable("the wireguard provider needs Linux", hint="use the provider socks5")
    found = []
    for name, package in _PACKAGES.items():
        if (path := shutil.which(name) or shutil.which(name, path=SYSTEM_PATH)) is None:
            raise Unavailable(f"{name} is not installed", hint=f"install the package {package}")
        found.append(os.path.realpath(path) if name != "ip" else path)  # which may be BusyBox
    if not os.access(_TUN, os.R_OK | os.W_OK):
        raise Unavailable(
            f"the server's user cannot open {_TUN}",
            hint="its usual mode is 0666; a container must be given the device",
        )
    return found


def _apart(bwrap: str) -> list[str]:
    user = ["--unshare-user", "--uid", "0", "--gid", "0"] if os.geteuid() else []
    return [
        *(bwrap, *user, "--unshare-net", "--unshare-pid", "--die-with-parent"),
        *("--cap-drop", "ALL", "--cap-add", "CAP_NET_ADMIN", "--cap-add", "CAP_DAC_READ_SEARCH"),
        *("--ro-bind", "/", "/", "--dev", "/dev", "--dev-bind", _TUN, _TUN),
        *("--tmpfs", os.path.realpath(os.path.dirname(keeper.SOCKETS)), "--"),
    ]


def _setup(interface: Interface) -> Iterator[str]:
    """Everything is routed into the interface, where WireGuard chooses the peer."""
    yield f"link set {keeper.INTERFACE} mtu {interface.mtu} up"
    for address in dict.fromkeys(each.ip for each in interface.addresses):
        yield f"address add {address} dev {keeper.INTERFACE}" + " nodad" * (address.version == 6)
    for version in {each.version for each in interface.addresses}:
        yield f"route add {'0.0.0.0/0' if version == 4 else '::/0'} dev {keeper.INTERFACE}"


def _port(index: int) -> int:
    return keeper.LISTEN_PORT + 1 + index


def _family(address: Address) -> socket.AddressFamily:
    return socket.AF_INET if address.version == 4 else socket.AF_INET6


def _ending(child: Child, otherwise: str = "") -> Unavailable:
    return Unavailable(child.last_words() or otherwise or "its process ended", hint=_SEE)
