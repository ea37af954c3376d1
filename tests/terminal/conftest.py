"""One Manager and one agent for all of these tests. The agent, and any browser, reach the Manager through TLS."""

import pytest

from tests.support.model_server import ModelServer
from tests.support.stack import PASSWORD, Agent, Manager
from tests.terminal.proxy import Proxy
from tests.terminal.rig import BehindTheProxy, terminal, use_bash

EMAIL = "owner@example.com"


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    return Proxy(tmp_path_factory.mktemp("proxy"))


@pytest.fixture(scope="module")
def owner(tmp_path_factory, proxy):
    manager = Manager(tmp_path_factory.mktemp("terminal"), LCXL_PUBLIC_URL=proxy.url)
    proxy.start(manager.port)
    try:
        made = manager.start().cli("create-org", "--name", "Acme", "--owner", EMAIL, LCXL_PASSWORD=PASSWORD)
        assert made.returncode == 0, made.stderr
        yield BehindTheProxy(manager, EMAIL)
    finally:
        manager.close()
        proxy.close()
    assert "Traceback" not in manager.output()


@pytest.fixture(scope="module")
def device(owner, proxy):
    agent = use_bash(Agent(owner, owner.manager.base))
    owner.manager.agents.append(agent)
    agent.env["SSL_CERT_FILE"] = str(proxy.certificate)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SSL_CERT_FILE", str(proxy.certificate))
        agent.id = agent.enroll(proxy.url, owner.post(f"orgs/{owner.org}/enrollment-tokens/")["token"]).device
    agent.configure(ceiling="confirm", terminal="allow")
    yield agent.start()
    assert "Traceback" not in agent.output.read_text()


@pytest.fixture(scope="module")
def shell(device):
    """At its prompt, where each test must leave it."""
    with terminal(device) as shell, shell.attach():
        shell.prompt()
        yield shell


@pytest.fixture
def model(owner):
    with ModelServer() as server:
        owner.connect_model(server)
        yield server
        owner.request("DELETE", f"orgs/{owner.org}/model/")
    assert not server.rejections
