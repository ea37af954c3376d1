"""A TLS proxy on loopback that, like nginx as it comes, rewrites Host and says nothing of the scheme."""

import asyncio
import datetime
import ipaddress
import ssl
import threading
from contextlib import suppress

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.support.stack import free_port


def self_signed(path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=proxy"), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    path.write_bytes(private + certificate.public_bytes(Encoding.PEM))
    return path


class Proxy:
    def __init__(self, folder):
        self.port, self.certificate = free_port(), self_signed(folder / "proxy.pem")
        self.url = f"https://127.0.0.1:{self.port}"

    def start(self, backend_port):
        self._backend_port, listening = backend_port, threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(listening)), daemon=True)
        self._thread.start()
        assert listening.wait(30)

    def close(self):
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(30)

    async def _serve(self, listening):
        self._loop, self._closing = asyncio.get_running_loop(), asyncio.Event()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate)
        server = await asyncio.start_server(self._relay, "127.0.0.1", self.port, ssl=context)
        listening.set()
        await self._closing.wait()
        server.close()

    async def _relay(self, outside, to_outside):
        inward = b"X-Forwarded-For: 127.0.0.1\r\nHost: localhost"

        async def carry(reader, writer):
            with suppress(OSError):
                while data := await reader.read(1 << 16):
                    writer.write(data.replace(b"Host: 127.0.0.1:%d" % self.port, inward))
                    await writer.drain()

        with suppress(OSError, asyncio.CancelledError):
            inside, to_inside = await asyncio.open_connection("127.0.0.1", self._backend_port)
            ways = [asyncio.create_task(carry(*ends)) for ends in ((outside, to_inside), (inside, to_outside))]
            await asyncio.wait(ways, return_when=asyncio.FIRST_COMPLETED)
            to_inside.close()
        to_outside.close()
