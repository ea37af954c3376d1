import os
import resource
import stat

import pytest

from tests.support.files_page import FilesPage, connection_processes, files_page, sha256
from tests.support.stack import eventually
from tests.support.viewer import attached

NEW = os.urandom(2 << 20)
HALF = len(NEW) // 2


@pytest.fixture
def old(root):
    (path := root / "report").write_text("old")
    path.chmod(0o751)
    return path


def halfway(files, path):
    ready = files.begin_upload(path, len(NEW), replace=True)
    files.pour(NEW[:HALF])
    while files.viewer.sent - files.viewer.confirmed > 1000:
        files.viewer.until("took")
    return ready


def is_untouched(old):
    return list(old.parent.iterdir()) == [old] and old.read_text() == "old"


def retry_works(files, old):
    assert is_untouched(old)
    assert files.upload(old, NEW, replace=True)["sha256"] == sha256(NEW)
    return (list(old.parent.iterdir()), old.read_bytes(), stat.S_IMODE(old.stat().st_mode)) == ([old], NEW, 0o751)


def test_an_upload_is_audited_before_its_first_byte_and_at_its_end(files, root):
    ready = files.begin_upload(path := root / "new", len(NEW))
    facts = {"what": "upload", "path": str(path), "size_bytes": len(NEW)}
    assert files.deeds()[-1] == facts | {"outcome": "started"}
    assert files.begin_upload(root / "second", 1)["code"] == "busy"
    files.pour(NEW)
    assert not list(root.iterdir())
    assert files.finish(ready, NEW)["type"] == "done"
    assert files.deeds()[-1] == facts | {"outcome": "succeeded", "sha256": sha256(NEW)}
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (NEW, 0o644)
    assert files.upload(root / ".env", b"")["type"] == "done"
    assert stat.S_IMODE((root / ".env").stat().st_mode) == 0o600


def test_only_the_file_that_was_asked_about_is_replaced(files, old):
    assert files.upload(old, NEW)["code"] == "exists"
    assert files.outcomes(old) == []
    for path in (old, old.with_name("newcomer")):
        ready = halfway(files, path)
        path.write_text("someone else's")
        files.pour(NEW[HALF:])
        assert files.finish(ready, NEW)["type"] == "failed"
        assert path.read_text() == "someone else's"


@pytest.mark.parametrize("arrives", [NEW[:-1], NEW + b"x", bytes(len(NEW))], ids=["short", "long", "damaged"])
def test_what_arrives_wrong_is_dropped(files, old, arrives):
    ready = files.begin_upload(old, len(NEW), replace=True)
    files.pour(arrives)
    assert files.finish(ready, NEW)["code"] == "failed"
    assert retry_works(files, old)


def test_cut_halfway_by_cancel(files, old):
    ready = halfway(files, old)
    files.viewer.send({"type": "cancel_upload"})
    assert files.reply(ready["id"])["code"] == "cancelled"
    assert files.outcomes(old) == [("upload", "started"), ("upload", "cancelled")]
    assert retry_works(files, old)


def test_cut_halfway_by_a_disk_that_takes_no_more(files, device, old):
    files.list(old.parent)
    process = connection_processes(device)[-1]
    before = process.rlimit(resource.RLIMIT_FSIZE)
    process.rlimit(resource.RLIMIT_FSIZE, (HALF, before[1]))
    try:
        assert "too large" in files.upload(old, NEW, replace=True)["detail"]
    finally:
        process.rlimit(resource.RLIMIT_FSIZE, before)
    assert retry_works(files, old)


@pytest.mark.parametrize("then", ["waits", "finishes"])
def test_cut_halfway_by_the_devices_settings(files, device, old, then):
    ready = halfway(files, old)
    device.configure(files="allow", read_roots=[str(old.parent)])
    if then == "finishes":
        files.pour(NEW[HALF:])
    assert (files.finish(ready, NEW) if then == "finishes" else files.reply(ready["id"]))["code"] == "refused"
    assert is_untouched(old)


def test_cut_halfway_by_a_closed_page_and_then_by_a_killed_process(owner, device, files, old):
    with files_page(owner, device) as first:
        halfway(first, old)
        first.viewer.socket.close()
        with attached(owner, first.id) as viewer:
            viewer.until("paired")
            eventually(lambda: first.outcomes(old) == [("upload", "started"), ("upload", "failed")])
            assert is_untouched(old)

            halfway(FilesPage(owner, viewer), old)
            connection_processes(device)[-1].kill()
            eventually(lambda: first.outcomes(old)[2:] == [("upload", "started"), ("upload", "unknown")])
    assert retry_works(files, old)
