"""A TCP relay before a test's own server, for the faults of a network."""

import socket
import socketserver
import threading
from contextlib import suppress
from math import inf
from urllib.parse import urlsplit


class Relay(socketserver.ThreadingTCPServer):
    """Passes on each connection's answers until it has carried `stall_after` or `cut_after` bytes of them."""

    daemon_threads = True

    def __init__(self, target_url, *, stall_after=inf, cut_after=inf):
        super().__init__(("127.0.0.1", 0), None)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests = bytearray()
        self._target = ("127.0.0.1", urlsplit(target_url).port)
        self._limit = min(stall_after, cut_after)
        self._stalls = stall_after < cut_after
        self._sockets = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.cut()
        self.server_close()

    def cut(self):
        """Break the connections that are open now."""
        for each in list(self._sockets):
            _hang_up(each)

    def passed_on(self, chunk):
        """What the target gets for this piece of a request."""
        return chunk

    def finish_request(self, client, address):
        with suppress(OSError), socket.create_connection(self._target) as server:
            self._sockets += [client, server]
            forwarding = threading.Thread(target=self._forward, args=(client, server), daemon=True)
            forwarding.start()
            left = self._limit
            while left and (chunk := server.recv(min(left, 65536))):
                client.sendall(chunk)
                left -= len(chunk)
            if self._stalls and not left:
                forwarding.join()
            _hang_up(client)

    def _forward(self, client, server):
        with suppress(OSError):
            while chunk := client.recv(65536):
                self.requests += chunk
                server.sendall(self.passed_on(chunk))
        _hang_up(server)


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
