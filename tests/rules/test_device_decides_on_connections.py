"""device-decides: whatever a Manager sends, the device lets in only what its own settings allow."""

import json

import psutil
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from edge_agent.protocol import frames
from edge_agent.protocol.signatures import Purpose, sign
from tests.support.scripted_manager import device_fixture, link_fixture, manager_fixture, new_id  # noqa: F401


def refusal(link, /, key=None, **changes):
    connection = new_id("con")
    seal = {"connection": connection, "device": link.hello.device, "link": link.id, "not_after_ms": 10**9}
    text = json.dumps(seal | {"kind": "terminal", "person": "owner@example.com"} | changes)
    link.send(
        frames.Connect(connection=connection, seal=text, signature=sign(key or link.manager.key, Purpose.CONNECT, text))
    )
    return link.expect(frames.Disconnected, lambda frame: frame.connection == connection).reason


def test_device_decides_who_is_let_in(device, link):
    assert link.readiness.connections == {"desktop": "ask", "terminal": "ask", "files": "ask"}
    assert refusal(link) == refusal(link, kind="files") == "nobody_to_ask"
    device.configure(terminal="allow", desktop="allow", files="deny")
    assert refusal(link, kind="files") == "device_policy"
    assert refusal(link, kind="desktop", session=":0") == "no_display"
    assert refusal(link, key=Ed25519PrivateKey.generate()) == "bad_seal"
    others = {"connection": new_id("con"), "device": new_id("dev"), "link": new_id("lnk")}
    for name, value in (others | {"not_after_ms": 0, "consented": True}).items():
        assert refusal(link, **{name: value}) == "bad_seal"
    device.folder.locked.touch()
    assert refusal(link) == "locked"
    device.folder.config.write_text("terminal = ")
    assert refusal(link) == "bad_settings"
    assert not psutil.Process(device.process.pid).children()
