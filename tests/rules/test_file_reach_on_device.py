"""device-decides, for files: nothing leads out of the device's roots or the approved folder."""

import os

import pytest

from edge_agent.files.access import version_of
from edge_agent.protocol import PRIVATE_MARKER
from tests.support.scripted_manager import device_fixture, eventually, link_fixture, manager_fixture  # noqa: F401


@pytest.fixture
def base(device, tmp_path):
    for name in ("root/granted", "root/other", "root-2", "readable"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "f").write_text(f"in {name}")
    device.configure(ceiling="confirm", read_roots=[str(tmp_path / "readable")], write_roots=[str(tmp_path / "root")])
    return tmp_path


def on_file(link, path, **more):
    version = version_of(path.stat())
    return [
        link.do("read_file", path=path, **more),
        link.do("recent_logs", path=path, **more),
        link.do("edit_file", path=path, version=version, old_text="in", new_text="x", **more),
        link.do("trash_file", path=path, version=version, **more),
    ]


def reasons(link, folder, **more):
    endings = [
        link.do("list_files", path=folder, **more),
        link.do("search_files", path=folder, contains="in", **more),
        link.do("create_file", path=folder / "new", content="", **more),
        *on_file(link, folder / "f", **more),
    ]
    return [ending.reason for ending in endings]


def test_device_decides_that_no_link_or_dots_leave_its_roots(base, link):
    (base / "root/out").symlink_to(base / "root-2")
    for folder in ("root-2", "root/out", "root/../root-2", "root/out/../root-2"):
        assert set(reasons(link, base / folder)) == {"device_policy"}
    no = "device_policy"
    assert reasons(link, base / "readable") == [None, None, no, None, None, no, no]
    found = link.do("search_files", path=base / "root", contains="in").result["matches"]
    assert [match["text"] for match in found] == ["in root/granted", "in root/other"]


def test_device_decides_that_nothing_leaves_the_approved_folder(base, link):
    granted = base / "root/granted"
    (granted / "aside").symlink_to(base / "root/other")
    for folder in ("aside", "../other"):
        assert set(reasons(link, granted / folder, within=granted)) == {"device_policy"}
    for within in (base, "/", "", "root"):
        assert link.do("read_file", path=granted / "f", within=within).reason == "device_policy"
    assert link.do("disk_usage", path=granted, within=granted).reason == "device_policy"
    assert link.do("read_file", path=granted / "f", within=granted / "f").outcome == "succeeded"
    assert reasons(link, granted, within=granted) == [*[None] * 6, "file_changed"]


def test_device_decides_against_hard_links_and_pipes(base, link):
    os.link(base / "root-2/f", base / "root/hard")
    os.mkfifo(base / "root/pipe")
    assert {ending.reason for ending in on_file(link, base / "root/hard")} == {"device_policy"}
    read, logs, *written = on_file(link, base / "root/pipe")
    assert all("not a regular file" in ending.detail for ending in (read, *written))
    assert "not a regular file" in logs.result["unavailable"]
    assert link.do("search_files", path=base / "root", contains="root-2").result["matches"] == []


def test_device_decides_that_private_folders_stay_private(device, base, link):
    device.configure(ceiling="confirm", write_roots=[str(base)])
    (device.folder.path / "f").write_text("in private")
    assert set(reasons(link, device.folder.path)) == {"device_policy"}
    assert {ending.reason for ending in on_file(link, device.folder.path / PRIVATE_MARKER)} == {"device_policy"}
    assert link.do("create_file", path=base / "root" / PRIVATE_MARKER, content="").reason == "device_policy"
    assert link.do("search_files", path=base, name="identity").result["matches"] == []
    device.configure(read_roots=["/"])
    assert link.do("read_file", path="/proc/self/status").reason == "device_policy"


def test_device_decides_that_a_write_needs_an_approver_and_its_ceiling(device, base, link):
    plan = link.plan("create_file", path=str(base / "root/new"), content="")
    assert link.ending(link.dispatch(plan, approver=None)).reason == "bad_seal"
    as_read = plan.model_validate(plan.as_json() | {"op_class": "read", "risk": "low"})
    assert link.ending(link.dispatch(as_read)).reason == "bad_basis"
    device.configure(write_roots=[str(base / "root")])
    assert link.ending(link.dispatch(plan)).reason == "device_ceiling"
    assert not (base / "root/new").exists()


@pytest.mark.parametrize(
    ("op", "point"),
    [
        ("read_file", "edge_agent.files.access:folder_at"),
        ("edit_file", "edge_agent.files.access:folder_at"),
        ("edit_file", "edge_agent.files.writing:Write.commit"),
        ("trash_file", "edge_agent.files.writing:Write.commit"),
    ],
)
def test_device_decides_though_a_folder_is_swapped_after_the_check(device, base, op, point):
    link, path = device.start(f"pause {point}"), base / "root/granted/f"
    more = {"version": version_of(path.stat())} if op != "read_file" else {}
    more |= {"old_text": "in", "new_text": "x"} if op == "edit_file" else {}
    action = link.dispatch(link.plan(op, path=str(path), **more))
    eventually((device.home / "paused").exists)
    path.parent.rename(base / "moved")
    path.parent.symlink_to(base / "moved")
    (device.home / "resume").touch()
    assert link.ending(action).outcome == "failed"
    assert [file.read_text() for file in (base / "moved").iterdir()] == ["in root/granted"]
