import json

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from edge_agent.identity import Identity
from edge_agent.protocol import frames
from edge_agent.protocol.signatures import Purpose, sign
from edge_agent.rules import Rules
from tests.support.scripted_manager import new_id


def send(link, revision, patterns, /, key=None, **changes):
    rules = [{"pattern": pattern} for pattern in patterns]
    text = json.dumps({"device": link.hello.device, "link": link.id, "revision": revision, "rules": rules} | changes)
    link.send(frames.Rules(seal=text, signature=sign(key or link.manager.key, Purpose.RULES, text)))


def test_the_device_keeps_and_enforces_the_latest_signed_rules(device, link):
    assert link.readiness.blocklist.revision == 0
    send(link, 5, ["touch marker"])
    assert link.run("touch marker").reason == "blocklist"
    link.expect(frames.Heartbeat, lambda beat: beat.readiness.blocklist.revision == 5)

    send(link, 5, [])
    send(link, 4, [])
    send(link, 6, [], key=Ed25519PrivateKey.generate())
    send(link, 6, [], device=new_id("dev"))
    send(link, 6, [], link=new_id("lnk"))
    send(link, 6, [], later=1)
    assert link.run("touch marker").reason == "blocklist"

    device.kill()
    link = device.start()
    assert (link.hello.readiness.blocklist.revision, link.run("touch marker").reason) == (5, "blocklist")
    assert not (device.home / "marker").exists()
    send(link, 6, [])
    assert link.run("touch marker").outcome == "succeeded"

    stored, identity = device.folder.rules.read_text(), Identity.load(device.folder)
    for text, revision in ((stored, 6), (stored.replace(": 6", ": 7"), 0), ("{", 0)):
        device.folder.rules.write_text(text)
        assert Rules(device.folder, identity).held.revision == revision
