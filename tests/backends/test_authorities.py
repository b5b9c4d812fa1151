import ssl
import subprocess
from contextlib import suppress

import pytest

from roost.backends.authorities import trusting
from tests.support.needs import need_program

KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
AS_MOST_GUIDES_HAVE_IT = f"""
openssl req -x509 {KEY} -subj /CN=authority -keyout ca.key -out ca.pem
openssl req -x509 {KEY} -subj /CN=stranger -keyout stranger.key -out stranger.pem
openssl req -new {KEY} -subj /CN=worker -keyout own.key -out own.csr
echo subjectAltName=DNS:worker > own.ext
openssl x509 -req -in own.csr -extfile own.ext -CA ca.pem -CAkey ca.key -set_serial 1 -out own.pem
"""


def shake_hands(client, folder):
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(folder / "own.pem", folder / "own.key")
    client.check_hostname = False
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    ours, theirs = client.wrap_bio(down, up), server.wrap_bio(up, down, server_side=True)
    for side in (ours, theirs):
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    ours.do_handshake()


def test_an_authority_without_the_extensions_that_python_3_13_asks_for_is_trusted(tmp_path, monkeypatch):
    need_program("openssl")
    subprocess.run(["sh", "-ec", AS_MOST_GUIDES_HAVE_IT], cwd=tmp_path, check=True, capture_output=True)
    usual = ssl.create_default_context

    def as_from_3_13(**where):
        context = usual(**where)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_from_3_13)
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands(as_from_3_13(cafile=tmp_path / "ca.pem"), tmp_path)
    shake_hands(trusting(cafile=tmp_path / "ca.pem"), tmp_path)
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands(trusting(cafile=tmp_path / "stranger.pem"), tmp_path)
