import os

from edge_agent import sessions


def test_each_local_display_that_a_process_uses_is_a_session(tmp_path):
    for pid, environment in {
        10: "DISPLAY=:1.0\0XAUTHORITY=/first\0SECRET=x",
        9: "DISPLAY=localhost:10.0",
        11: "DISPLAY=:1\0XAUTHORITY=/second",
        12: "DISPLAY=:0\0WAYLAND_DISPLAY=wayland-0",
        13: "DISPLAY=:2",
        14: "DISPLAY=:3",
    }.items():
        (tmp_path / str(pid)).mkdir()
        (tmp_path / str(pid) / "environ").write_text(environment)
    # :2 has no server, and :3 is another user's.
    found = sessions.discover({":0": 0, ":1": os.geteuid(), ":3": os.geteuid() + 1, ":10": 0}, tmp_path)
    assert [(each.name, each.wayland) for each in found] == [(":0", True), (":1", False)]
    assert found[1].variables == {"DISPLAY": ":1", "XAUTHORITY": "/first"}


def test_display_decides_where_it_is_set(tmp_path, monkeypatch):
    monkeypatch.setattr(sessions, "SOCKETS", tmp_path)
    for name in ("X5", "X6"):
        (tmp_path / name).touch()
    for display, names in ((":5", [":5"]), (":7", []), ("", [])):
        monkeypatch.setenv("DISPLAY", display)
        assert [each.name for each in sessions.Sessions().current()] == names
