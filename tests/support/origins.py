"""Servers on loopback that stand for the outside.

Programs in a sandbox skip the proxy for 127.0.0.1, so these listen on the addresses after it.
"""

import json
import socket
import socketserver
import ssl
import threading
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler

ALLOWED, OFF_LIMITS = "127.0.0.2", "127.0.0.3"


class Listening(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, handler, host=ALLOWED):
        super().__init__((host, 0), handler)
        self.port = self.server_address[1]
        self.place = f"{host}:{self.port}"
        self.heard = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """Tests break connections on purpose."""


class Website(Listening):
    """Serves `folder`. `/echo` describes the request, and `pages` holds whole answers by path."""

    def __init__(self, folder, host=ALLOWED, authority=None, name=None):
        super().__init__(partial(_Pages, directory=folder), host)
        self.folder = folder
        self.pages = {}
        self.url = f"{'https' if authority else 'http'}://{name or host}:{self.port}"
        if authority:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert(name or host).configure_cert(context)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)


class _Pages(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.heard.append(self.path)
        if self.path.startswith("/echo"):
            self.do_POST()
        elif self.path in self.server.pages:
            self._answer(*self.server.pages[self.path])
        else:
            super().do_GET()

    def do_POST(self):
        size = len(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        facts = {"path": self.path, "size": size, "headers": {k.lower(): v for k, v in self.headers.items()}}
        self._answer(200, {"Content-Type": "application/json"}, json.dumps(facts).encode())

    def _answer(self, status, headers, body):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Shouter(socketserver.StreamRequestHandler):
    """Speaks first, as a database or sshd does, and then repeats each line in capitals."""

    def handle(self):
        self.wfile.write(b"SSH-2.0-shouter\r\n")
        for line in self.rfile:
            self.server.heard.append(line)
            self.wfile.write(line.upper())


class CorporateProxy(socketserver.StreamRequestHandler):
    """An HTTP or SOCKS5 proxy that takes every request to `server.target`, and notes what was asked."""

    rbufsize = 0

    def handle(self):
        first = self.rfile.read(1)
        with socket.create_connection(self.server.target) as far:
            self._socks() if first == b"\x05" else self._http(first, far)
            threading.Thread(target=_copy, args=(self.request, far), daemon=True).start()
            _copy(far, self.request)

    def _http(self, head, far):
        while not head.endswith(b"\r\n\r\n"):
            head += self.rfile.read(1)
        self.server.heard.append(head.decode())
        if head.startswith(b"CONNECT"):
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            method, url, rest = head.split(b" ", 2)
            far.sendall(b" ".join([method, b"/" + url.split(b"/", 3)[3], rest]))

    def _socks(self):
        self._counted()
        self.wfile.write(b"\x05\x02")
        self.rfile.read(1)
        login = self._counted(), self._counted()
        self.wfile.write(b"\x01\x00")
        assert self.rfile.read(4) == b"\x05\x01\x00\x01"
        self.server.heard.append((*login, socket.inet_ntoa(self.rfile.read(6)[:4])))
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))

    def _counted(self):
        return self.rfile.read(self.rfile.read(1)[0])


def _copy(source, target):
    with suppress(OSError):
        while chunk := source.recv(65536):
            target.sendall(chunk)
        target.shutdown(socket.SHUT_WR)
