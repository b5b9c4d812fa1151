"""Asking a name server that is behind a tunnel. The system's resolver cannot be told to."""

from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_address

import anyio
import dns.exception
import dns.message
import dns.rcode
from anyio.abc import ConnectedUDPSocket

from roost.schema.destinations import Address

_TYPES = {4: "A", 6: "AAAA"}
_ANSWERS = (dns.rcode.NOERROR, dns.rcode.NXDOMAIN, dns.rcode.REFUSED)
"""A server that knows only its own zones refuses other names."""


async def ask(server: ConnectedUDPSocket, name: str, versions: Iterable[int]) -> list[Address]:
    """The addresses of those IP versions, in that order. Raises OSError if the server is of no use."""
    try:
        questions = [dns.message.make_query(name, _TYPES[each], use_edns=0) for each in versions]
    except dns.exception.DNSException:  # too long, with its search domain
        return []
    found: list[Address] = []
    for question in questions:
        await server.send(question.to_wire())
        answer = await _answer_to(question, server)
        if answer.rcode() not in _ANSWERS and not found:
            raise ConnectionError(f"it answered {dns.rcode.to_text(answer.rcode())}")
        with suppress(dns.exception.DNSException):
            found += [ip_address(each.to_text()) for each in answer.resolve_chaining().answer or ()]
    return found


async def _answer_to(question: dns.message.Message, server: ConnectedUDPSocket) -> dns.message.QueryMessage:
    while True:
        with suppress(dns.exception.DNSException):
            answer = dns.message.from_wire(await server.receive())
            if isinstance(answer, dns.message.QueryMessage) and question.is_response(answer):
                return answer
        await anyio.lowlevel.checkpoint()
