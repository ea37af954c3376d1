"""Forbidden addresses are only ever given to the check. Every connection here is to the test's own server."""

import gzip
import socket
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from apps.assistant.providers import Cancelled, probe
from apps.core import outbound
from apps.core.outbound import AddressRefused, check_address
from tests.providers.helpers import ask, connect, failure
from tests.support.model_server import ModelServer, raw, say

NEVER = """169.254.169.254 169.254.0.1 fe80::1 fe80::1%eth0 fd00:ec2::254 fd20:ce::254 100.100.100.200 168.63.129.16
    ::ffff:169.254.169.254 ::ffff:0:a9fe:a9fe ::169.254.169.254 64:ff9b::a9fe:a9fe 64:ff9b:1::a9fe:a9fe 2002:a9fe:a9fe::
    2001::5601:5601 0.0.0.0 0.1.2.3 :: ::ffff:0.0.0.0 224.0.0.1 ff02::1 255.255.255.255"""
PRIVATE = """127.0.0.1 ::1 10.0.0.5 172.16.0.1 192.168.1.1 100.64.0.1 fd12::1 fec0::1 ::ffff:127.0.0.1 64:ff9b::a00:5
    64:ff9b:1::808:808 2002:a00:5::"""
PUBLIC = "8.8.8.8 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::808:808"


def allowed(ip, allow_private):
    try:
        check_address(ip, allow_private=allow_private)
    except AddressRefused:
        return False
    return True


@pytest.mark.parametrize(
    ("ips", "expected"), [(NEVER, (False, False)), (PRIVATE, (False, True)), (PUBLIC, (True, True))], ids=range(3)
)
def test_the_address_rule(ips, expected):
    assert [ip for ip in ips.split() if (allowed(ip, False), allowed(ip, True)) != expected] == []


def test_a_name_is_judged_by_its_address(server):
    with outbound.client(allow_private=False, timeout=5) as http, pytest.raises(AddressRefused):
        http.post(f"http://localhost:{server.port}/")
    assert not server.rejections


def test_a_name_is_looked_up_once_and_the_checked_address_is_dialled(server, monkeypatch):
    asked, real = [], socket.getaddrinfo

    def look_up(host, *arguments, **options):
        asked.append(host)
        return real("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    server.script(say("OK"))
    probe(connect(server, "openai", base_url=f"http://model.test:{server.port}/v1"))
    assert asked == ["model.test", "127.0.0.1"]
    assert server.requests[0].headers["host"] == f"model.test:{server.port}"


def test_a_compressed_body_is_not_unpacked(server):
    packed = gzip.compress(b"x" * 10_000)
    server.script(raw(200, packed, {"Content-Encoding": "gzip"}))
    body = {"model": server.model, "stream": True, "messages": [{"role": "user", "content": "Hello"}]}
    with outbound.client(allow_private=True, timeout=5) as http:
        headers = {"Authorization": f"Bearer {server.api_key}"}
        assert http.post(f"{server.url}/v1/chat/completions", json=body, headers=headers).content == packed


@pytest.fixture
def tls_server(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "server.pem").write_bytes(certificate.public_bytes(pem) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.pem")
    with ModelServer(tls=context) as server:
        yield server


def test_an_untrusted_certificate_is_refused(tls_server):
    problem = failure(probe, connect(tls_server, "anthropic", base_url=f"https://localhost:{tls_server.port}"))
    assert problem.code == "tls"
    assert "certificate" in problem.message


def test_tls_checks_the_name_streams_and_stops(tls_server, tmp_path, monkeypatch):
    trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    trusting.load_verify_locations(tmp_path / "server.pem")
    monkeypatch.setattr(outbound, "_tls_context", lambda: trusting)
    assert failure(probe, connect(tls_server, "anthropic")).code == "tls"
    connection = connect(tls_server, "anthropic", base_url=f"https://localhost:{tls_server.port}")
    resumed, stopped = say("Half and half").held("Half"), say("Late").held()
    tls_server.script(resumed, stopped)
    answer = ask(connection, should_stop=lambda: bool(resumed.reached.is_set() and resumed.release()))
    assert answer.text == "Half and half"
    with pytest.raises(Cancelled):
        ask(connection, should_stop=stopped.reached.is_set)
    stopped.wait_hung_up()
