"""Each fault that `lcxl doctor` should name. test_compose.py has a Manager with none."""

import json
import shutil
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from cryptography.fernet import Fernet
from django.db import connection, transaction
from django.db.migrations.recorder import MigrationRecorder

from apps.assistant.models import ModelSettings
from lcxl_site import cli, embedded, key_digests
from lcxl_site.doctor import background, command, keys, mail, public_url, storage, turn
from lcxl_site.doctor.findings import ok
from lcxl_site.monitoring.board import board
from lcxl_site.monitoring.pulse import Pulse
from tests.support.stack import free_port
from tests.terminal.proxy import self_signed


def faults(check):
    return "\n".join(f"{finding.verdict}: {finding.found} {finding.mend}" for finding in check() if finding.mend)


def test_it_makes_no_keys_in_place_of_lost_ones_and_exits_with_1(fresh_manager):
    result = fresh_manager.cli("doctor")
    assert (result.returncode, result.stderr, fresh_manager.data.exists()) == (1, "", False)
    assert result.stdout.startswith("FAILED   keys")
    assert "To mend: " in result.stdout


def test_a_check_that_hangs_or_breaks_holds_up_no_other():
    over = threading.Event()
    checks = {"hangs": lambda: [over.wait(60)] * 0, "breaks": lambda: 1 / 0, "sound": lambda: [ok("Fine.")]}
    report = command.run_checks(checks, limit_s=0.5)
    over.set()
    assert [finding.found for (finding,) in report.values()] == [
        "No answer within 0.5 s.",
        "The check broke off: division by zero.",
        "Fine.",
    ]


def test_a_database_that_is_behind_or_ahead(world):
    applied = MigrationRecorder.Migration.objects
    assert "failed" not in faults(storage.database)
    with transaction.atomic():
        applied.filter(app="sessions").delete()
        assert "lacks 1 migration" in faults(storage.database)
        applied.create(app="devices", name="9999_from_later")
        assert "newer release" in faults(storage.database)
        transaction.set_rollback(True)


def test_servers_that_are_down(settings):
    port = free_port()
    settings.CLUSTER, settings.REDIS_URL = True, f"redis://:PASSWORD@127.0.0.1:{port}/0"
    settings.POSTGRESQL = {"host": "127.0.0.1", "port": port, "password": "PASSWORD", "dbname": "lcxl"}
    settings.ICE_URLS = [f"turn:127.0.0.1:{port}"]
    settings.PUBLIC_URL, settings.EMAIL_HOST, settings.EMAIL_PORT = f"https://127.0.0.1:{port}", "127.0.0.1", port
    for check, mend in (
        (storage.database, "Start PostgreSQL"),
        (storage.redis, "Start Redis"),
        (turn.check, "Start coturn"),
        (public_url.check, "Start the proxy"),
        (mail.check, "Check LCXL_EMAIL_URL"),
    ):
        found = faults(check)
        assert (found.startswith("failed"), mend in found, "PASSWORD" in found) == (True, True, False), found


def test_what_is_not_set_is_not_tried():
    checks = (storage.redis, public_url.check, turn.check, mail.check)
    assert [finding.verdict for check in checks for finding in check()] == ["unused"] * 4


def test_an_embedded_manager_that_is_running_stuck_or_stopped(monkeypatch):
    board.cache_clear()
    for lag, fault in ((0, ""), (61, "failed: 1 scan(s) are overdue")):
        monkeypatch.setattr("lcxl_site.monitoring.board.Reading.scan_lags", lambda _, lag=lag: {"scan": lag})
        (pulse := Pulse("serve")).start()
        found = faults(background.check)
        pulse.finish()
        assert found.partition(",")[0] == fault
    assert "Start `lcxl serve`" in faults(background.check)


def test_keys_that_are_exposed_swapped_or_not_those_of_the_secrets(world, model, settings, tmp_path, request):
    request.addfinalizer(lambda: connection.cursor().execute(f"DROP TABLE {key_digests.TABLE}"))
    shutil.copytree(settings.DATA_DIR / "keys", tmp_path / "keys")
    settings.DATA_DIR = tmp_path
    world.owner.connect_model(model)
    embedded.note_keys()
    assert faults(keys.check) == ""

    (tmp_path / "keys" / "signing.key").chmod(0o640)
    assert faults(keys.check).endswith(f"chmod go= {tmp_path}/keys/signing.key")
    (tmp_path / "keys" / "signing.key").chmod(0o600)

    settings.SIGNING_SEED = bytes(32)
    embedded.note_keys()  # A start doesn't make it forget.
    assert faults(keys.check).startswith("failed: signing.key is not the key")
    cli._accept_keys(None)
    assert faults(keys.check) == ""

    ModelSettings.objects.update(encrypted_key=Fernet(Fernet.generate_key()).encrypt(b"key").decode())
    assert "can't read secrets that are stored in assistant.ModelSettings" in faults(keys.check)


class Front(BaseHTTPRequestHandler):
    """A proxy that passes no upgrade, with the test's `answer` behind it."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.asked.append(self.path)
        status, body = self.server.answer(self.headers) if self.path == "/healthz" else (404, b"")
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def test_a_public_url_that_leads_elsewhere_or_through_a_poor_proxy(world, settings, tmp_path, monkeypatch):
    def manager(headers):
        try:
            return 200, world.nobody.send("GET", "/healthz", **{"X-LCXL-Doctor": headers["X-LCXL-Doctor"]}).content
        finally:
            connection.close()

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate := self_signed(tmp_path / "proxy.pem"))
    with ThreadingHTTPServer(("127.0.0.1", 0), Front) as front:
        front.socket, front.asked = context.wrap_socket(front.socket, server_side=True), []
        threading.Thread(target=front.serve_forever, args=[0.01], daemon=True).start()
        settings.PUBLIC_URL, settings.ALLAUTH_TRUSTED_PROXY_COUNT = f"https://127.0.0.1:{front.server_port}", 1
        assert "certificate is not trusted: self-signed" in faults(public_url.check)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))

        replies = []
        front.answer = lambda headers: replies.append(manager(headers)) or replies[0]
        found = faults(public_url.check)
        assert "failed: X-Forwarded-For arrives with 0" in found
        assert "failed: Agents can't open a WebSocket" in found
        assert "another Manager" in faults(public_url.check), "an earlier answer proves nothing"
        for reply, words in (
            ((200, json.dumps({"status": "ok", "answer": "forged"}).encode()), "another Manager"),
            ((200, b"<html>"), "is no Manager"),
            ((502, b""), "proxy can't reach"),
            ((301, b""), "redirect"),
        ):
            front.answer = lambda _, reply=reply: reply
            assert words in faults(public_url.check)
        front.shutdown()
    assert "/elsewhere" not in front.asked
    assert world.nobody.get("/healthz", **{"X-LCXL-Doctor": "unsigned"}) == {"status": "ok"}


@pytest.mark.filterwarnings("ignore:Session.login_data")
def test_a_mail_server_is_signed_in_to(settings):
    def authenticate(server, session, envelope, mechanism, given):
        return AuthResult(success=given.password == b"right", handled=False)

    server = Controller(object(), "127.0.0.1", free_port(), authenticator=authenticate, auth_require_tls=False)
    server.start()
    try:
        settings.EMAIL_HOST, settings.EMAIL_PORT, settings.EMAIL_HOST_USER = "127.0.0.1", server.port, "lcxl"
        settings.EMAIL_HOST_PASSWORD = "wrong"
        assert "refused the user or password" in faults(mail.check)
        settings.EMAIL_HOST_PASSWORD = "right"
        assert faults(mail.check).endswith("Set LCXL_EMAIL_FROM.")
        settings.DEFAULT_FROM_EMAIL = "lcxl@example.com"
        assert faults(mail.check) == ""
    finally:
        server.stop()
