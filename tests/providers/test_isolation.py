"""What the SDKs would do if left to themselves."""

import logging
import subprocess
import sys

import anthropic

from apps.assistant.providers import anthropic_messages
from tests.providers.helpers import QUESTION, ask, both_protocols, connect, failure
from tests.support.model_server import ModelServer, raw, say


@both_protocols
def test_nothing_comes_from_the_environment(protocol, monkeypatch):
    with ModelServer(api_key="") as server, ModelServer() as other:
        for name in ("API_KEY", "ADMIN_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID", "PROFILE"):
            monkeypatch.setenv(f"{protocol.upper()}_{name}", "ambient")
        monkeypatch.setenv(f"{protocol.upper()}_CUSTOM_HEADERS", "X-Extra: ambient\nAuthorization: Bearer ambient")
        for name in (f"{protocol.upper()}_BASE_URL", "http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, other.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        server.script(say("OK"))
        ask(connect(server, protocol))
        assert "ambient" not in str(server.requests[0].headers)
        assert "authorization" not in server.requests[0].headers
        assert not other.requests + other.rejections


@both_protocols
def test_a_redirect_is_not_followed(server, protocol):
    with ModelServer() as other:
        server.script(raw(307, b"", {"Location": f"{other.url}/v1/messages"}))
        assert "redirect" in failure(ask, connect(server, protocol)).message
        assert not other.requests + other.rejections


@both_protocols
def test_debug_logs_hold_no_conversation_and_no_key(server, protocol, caplog):
    for name in (None, "openai", "anthropic", "httpx2", "httpcore2"):
        caplog.set_level(logging.DEBUG, name)
    server.script(say("Private"))
    ask(connect(server, protocol))
    assert "HTTP Request" in caplog.text
    assert not any(secret in caplog.text for secret in (QUESTION.text, "Private", server.api_key))


def test_the_api_version_is_the_one_that_the_sdk_speaks():
    with anthropic.Anthropic(api_key="unused") as sdk:
        assert anthropic_messages.HEADERS["anthropic-version"] == sdk.default_headers["anthropic-version"]


def test_importing_the_package_imports_no_sdk(pytestconfig):
    code = "import sys, apps.assistant.providers; print({'openai', 'anthropic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=pytestconfig.rootpath, text=True) == "set()\n"
