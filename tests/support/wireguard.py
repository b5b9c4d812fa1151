"""Two network namespaces and a cable: one for a server, and one that only WireGuard leads into."""

import base64
import ctypes
import os
import socket
import socketserver
import subprocess
import threading
from contextlib import ExitStack, contextmanager

import dns.message
import dns.rcode
import dns.rrset
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from tests.support.needs import need, need_program, need_root
from tests.support.waiting import wait_for

GATEWAY, PORT = "192.0.2.2", 51820
INNER, INNER_V6, PUBLIC = "10.77.0.1", "fd77::1", "203.0.113.7"
NAMES = {"wiki.office.test.": INNER, "wiki.elsewhere.test.": INNER}

_NETWORK = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


class Namespace:
    def __init__(self):
        with _returning():
            assert _libc.unshare(_NETWORK) == 0
            self.descriptor = _current()
            ip("link set lo up")

    @contextmanager
    def entered(self):
        """By this thread, and by the threads, processes and sockets that it makes meanwhile."""
        with _returning():
            assert _libc.setns(self.descriptor, _NETWORK) == 0
            yield

    def close(self):
        os.close(self.descriptor)


class Key:
    def __init__(self):
        key = X25519PrivateKey.generate()
        self.private, self.public = key.private_bytes_raw(), key.public_key().public_bytes_raw()


class Office(ExitStack):
    """`near` reaches `far` at GATEWAY alone. It has INNER too, for a connection that misses the tunnel."""

    def __init__(self):
        super().__init__()
        need_root()
        need(os.path.exists("/dev/net/tun"), "/dev/net/tun")
        need_program("ip")
        self._program = need_program("wireguard-go")
        self._key, self._members = Key(), 1
        self.asked = []

    def __enter__(self):
        self.near, self.far = Namespace(), Namespace()
        self.callback(self.near.close)
        self.callback(self.far.close)
        with self.near.entered():
            far = f"/proc/{os.getpid()}/fd/{self.far.descriptor}"
            ip(f"link add cable type veth peer name cable netns {far}", "link set cable up")
            ip(
                "address add 192.0.2.1/24 dev cable",
                *(f"address add {each} dev lo" for each in (INNER, PUBLIC)),
            )
        with self.far.entered():
            self._start_wireguard()
            ip(f"address add {GATEWAY}/24 dev cable", "link set cable up", "link set wg0 up")
            ip(f"address add {INNER}/24 dev wg0", f"address add {INNER_V6}/64 dev wg0 nodad")
            ip(f"address add {PUBLIC} dev lo")
            names = self.enter_context(socketserver.UDPServer((INNER, 53), self._answer))
        threading.Thread(target=names.serve_forever, args=(0.02,), daemon=True).start()
        self.callback(names.shutdown)
        return self

    def admit(self, routes="10.77.0.0/24, fd77::/64", endpoint=f"{GATEWAY}:{PORT}"):
        """The file of a new member, and the secrets in it."""
        self._members += 1
        key, shared, own = Key(), os.urandom(32), (f"10.77.0.{self._members}", f"fd77::{self._members}")
        allowed = f"allowed_ip={own[0]}/32", f"allowed_ip={own[1]}/128"
        self._set(f"public_key={key.public.hex()}", f"preshared_key={shared.hex()}", *allowed)
        text = f"""[Interface]
PrivateKey = {spelt(key.private)}
Address = {own[0]}/24, {own[1]}/64
DNS = {INNER}, office.test
MTU = 1380

[Peer]
PublicKey = {spelt(self._key.public)}
PresharedKey = {spelt(shared)}
AllowedIPs = {routes}
Endpoint = {endpoint}
"""
        return text, [key.private, shared]

    def _start_wireguard(self):
        script = 'mount -t tmpfs run /var/run && exec "$0" --foreground wg0'
        command = ["setpriv", "--pdeathsig", "KILL", "unshare", "--mount", "sh", "-c", script, self._program]
        process = self.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        self.callback(process.kill)
        self._controls = f"/proc/{process.pid}/root{os.path.realpath('/var/run')}/wireguard/wg0.sock"
        wait_for(lambda: self._is_apart(process) and self._listens(), "the peer")
        self._set(f"private_key={self._key.private.hex()}", f"listen_port={PORT}")

    def _is_apart(self, process):
        """Until then the path leads to the machine's own /run, where a real wg0 may be."""
        return os.readlink(f"/proc/{process.pid}/exe") == os.path.realpath(self._program)

    def _listens(self):
        with socket.socket(socket.AF_UNIX) as controls:
            return controls.connect_ex(self._controls) == 0

    def _set(self, *lines):
        with socket.socket(socket.AF_UNIX) as controls:
            controls.connect(self._controls)
            controls.sendall("\n".join(["set=1", *lines, "\n"]).encode())
            assert controls.recv(100) == b"errno=0\n\n"

    def _answer(self, request, client, server):
        query = dns.message.from_wire(request[0])
        response, (question,) = dns.message.make_response(query), query.question
        self.asked.append(name := str(question.name))
        if name not in NAMES:
            response.set_rcode(dns.rcode.NXDOMAIN if name.endswith("office.test.") else dns.rcode.REFUSED)
        elif question.rdtype == dns.rdatatype.A:
            response.answer.append(dns.rrset.from_text(name, 60, "IN", "CNAME", "host.office.test."))
            response.answer.append(dns.rrset.from_text("host.office.test.", 60, "IN", "A", NAMES[name]))
        request[1].sendto(response.to_wire(), client)


def spelt(key):
    return base64.b64encode(key).decode()


def ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join([*commands, ""]), text=True, check=True)


def _current():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


@contextmanager
def _returning():
    before = _current()
    try:
        yield
    finally:
        assert _libc.setns(before, _NETWORK) == 0
        os.close(before)
