"""What the Manager puts on the desktop page."""

import re

from apps.connections.views.desktop import MODULES
from tests.support.stack import ROOT


def test_several_sessions_are_offered_and_none_is_chosen(world):
    sessions = [{"name": ":0", "user": "ann"}, {"name": ":1", "user": "<b>bo"}]
    pages = []
    for offered in (sessions, sessions[:1]):
        device = world.owner.add_device(connections={"desktop": "allow"}, sessions=offered, desktop_installed=True)
        pages.append(world.owner.send("GET", f"/devices/{device.id}/desktop/").content.decode())
    choice = re.search(r'<select id="desktop-session".*?</select>', pages[0], re.DOTALL)[0]
    assert re.findall(r"<option (.*?)>(.*?)</option>", choice) == [
        ('value="" selected disabled', "Choose a session"),
        ('value=":0"', "ann on :0"),
        ('value=":1"', "&lt;b&gt;bo on :1"),
    ]
    assert "desktop-session" not in pages[1]


def test_every_module_is_preloaded():
    found = {f"js/desktop/{path.name}" for path in (ROOT / "static/js/desktop").iterdir()}
    assert found - set(MODULES) == {"js/desktop/page.js"}
