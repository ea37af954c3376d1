import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2
import psutil
import pytest
from websockets.sync.client import connect

from apps.core.ids import new_id
from edge_agent.identity import Identity, key_from
from edge_agent.protocol.connections import DEVICE_PATH, Join
from edge_agent.protocol.signatures import Purpose, sign
from edge_agent.transfers.downloads import MAX_DOWNLOADS
from tests.support.files_page import FilesPage, connection_processes, files_page, sha256, wire
from tests.support.stack import Person, eventually
from tests.support.viewer import Viewer, ask_for, attached, connected

CONTENT = os.urandom(3 << 20)
LARGE = 512 << 20
# The window, and what the kernel may hold at both ends of the browser's socket.
BUFFERED = 64 << 20


@pytest.fixture
def large(root):
    with (path := root / "large").open("wb") as file:
        file.truncate(LARGE)
    return path


@contextmanager
def stalled(files, path):
    """A download whose browser has taken a little. Yields its line and the rest."""
    line = files.offer(path)
    with files.person.http.stream("GET", files.address(line)) as response:
        rest = response.iter_raw()
        next(rest)
        yield line, rest


def is_cut(rest):
    with pytest.raises(httpx2.TransportError):
        for _ in rest:
            pass
    return True


def open_sockets(manager):
    """By the port of the other end."""
    return {each.raddr.port for each in psutil.Process(manager.process.pid).net_connections() if each.raddr}


@pytest.mark.parametrize("content", [CONTENT, b""], ids=["several chunks", "empty"])
def test_a_download_is_an_attachment_of_known_length_and_is_audited(files, owner, root, content):
    (path := root / "page.html").write_bytes(content)
    line = files.offer(path)
    facts = {"what": "download", "path": str(path), "size_bytes": len(content)}
    assert files.deeds()[-1] == facts | {"outcome": "started"}
    assert owner.http.head(files.address(line)).status_code == 200
    response = owner.http.get(files.address(line))
    assert response.content == content
    assert {
        "content-length": str(len(content)),
        "content-type": "application/octet-stream",
        "content-disposition": 'attachment; filename="page.html"',
        "x-content-type-options": "nosniff",
    }.items() <= dict(response.headers).items()
    assert files.ending(line) == {"code": "succeeded", "sha256": sha256(content)}
    assert files.deeds()[-1] == facts | {"outcome": "succeeded", "sha256": sha256(content)}
    assert owner.http.get(files.address(line)).status_code == 409


def test_a_slow_browser_holds_the_device_back_and_can_give_up(files, device, large):
    files.list(large.parent)
    process = connection_processes(device)[-1]
    before = process.io_counters().read_chars

    def has_settled():
        read = process.io_counters().read_chars
        time.sleep(0.4)
        return process.io_counters().read_chars - read < 100_000

    with stalled(files, large) as (line, rest):
        eventually(has_settled)
        assert process.io_counters().read_chars - before < BUFFERED
        assert files.list(large.parent)["entries"]
        taken = 0
        while taken < BUFFERED:
            taken += len(next(rest))
    assert files.ending(line)["code"] == "cancelled"


@pytest.mark.parametrize("cause", ["cancelled", "changed", "shortened", "not allowed"])
def test_a_download_that_goes_wrong_is_cut(files, device, large, cause):
    with stalled(files, large) as (line, rest):
        if cause == "cancelled":
            files.viewer.send({"type": "cancel_download", "line": line})
        elif cause == "not allowed":
            device.configure(files="allow")
            files.hear(lambda message: message.get("roots") == [])
        else:
            with large.open("r+b") as file:
                file.write(b"x") if cause == "changed" else file.truncate(1)
        assert is_cut(rest)
    assert files.ending(line)["code"] == {"cancelled": "cancelled", "not allowed": "refused"}.get(cause, "failed")
    assert files.outcomes(large)[1:] == [("download", "cancelled" if cause == "cancelled" else "failed")]


def test_downloads_at_a_time_are_limited(files, large):
    lines = [files.offer(large) for _ in range(MAX_DOWNLOADS)]
    assert files.ask("download", path=wire(large))["code"] == "busy"
    for line in lines:
        files.viewer.send({"type": "cancel_download", "line": line})
        assert files.ending(line)["code"] == "cancelled"


@contextmanager
def device_on_a_line(device, connection, line):
    identity = Identity.require(device.folder)
    with connect(f"ws{device.manager.url.removeprefix('http')}{DEVICE_PATH}", proxy=None) as socket:
        nonce = json.loads(socket.recv())["nonce"]
        signature = sign(key_from(identity.private_key), Purpose.JOIN, identity.manager_key, nonce, connection)
        socket.send(Join(connection=connection, line=line, signature=signature, nonce=nonce).model_dump_json())
        yield Viewer(socket, connection)


@pytest.mark.parametrize("last", [b"damaged", b"too many bytes"])
def test_the_last_bytes_go_out_only_if_the_hashes_agree(files, owner, device, last):
    line, received = new_id("get"), b""
    request = owner.http.build_request("GET", files.address(line))
    with device_on_a_line(device, files.id, line) as end, ThreadPoolExecutor(1) as pool:
        answered = pool.submit(owner.http.send, request, stream=True)
        end.until("paired")
        end.send({"name": "f", "size_bytes": 12})
        end.send(b"first")
        rest = answered.result().iter_raw()
        while len(received) < 5:
            received += next(rest)
        end.send(last)
        end.send({"sha256": sha256(b"firstcorrect")})
        assert end.receive() == {"outcome": "failed"}
        with pytest.raises(httpx2.TransportError):
            next(rest)


def test_a_download_outlasts_its_page_and_belongs_to_one_sign_in(owner, device, root):
    (path := root / "f").write_bytes(CONTENT)
    person = Person(owner.manager, owner.email)
    with files_page(person, device) as first:
        line = first.offer(path)
        first.viewer.socket.close()
        assert owner.http.get(first.address(line)).status_code == 404
        assert person.http.get(first.address("main")).status_code == 404
        assert person.http.get(first.address(line)).content == CONTENT
        with attached(person, first.id) as viewer:
            viewer.until("paired")
            assert FilesPage(person, viewer).ending(line)["sha256"] == sha256(CONTENT)


def test_removing_the_member_ends_their_terminal_and_their_download(owner, large):
    member = owner.manager.create_org("Other", "member@example.com")
    device = member.add_device(files="allow", terminal="allow", read_roots=[str(large.parent)])
    with (
        connected(member, device, "terminal") as terminal,
        attached(member, ask_for(member, device, "files")["id"]) as viewer,
    ):
        viewer.until("paired")
        with stalled(FilesPage(member, viewer), large) as (_, rest):
            owner.manager.remove_members(member.org)
            assert terminal.until("ended")["reason"] == "access_lost"
            eventually(lambda: not connection_processes(device), 5)
            assert is_cut(rest)


@pytest.mark.parametrize("loss", ["signed out", "panic", "lock"])
def test_losing_access_ends_a_download_whose_browser_is_not_even_reading(owner, device, large, loss):
    person = Person(owner.manager, owner.email) if loss == "signed out" else owner
    try:
        with files_page(person, device) as files, person.http.stream("GET", files.address(files.offer(large))) as reply:
            port = reply.extensions["network_stream"].get_extra_info("client_addr")[1]
            assert port in open_sockets(owner.manager)
            if loss == "signed out":
                person.http.post("/accounts/logout/", headers={"X-CSRFToken": person.http.cookies["csrftoken"]})
            elif loss == "panic":
                owner.post(f"devices/{device.id}/panic/")
            else:
                device.folder.locked.touch()
            eventually(lambda: port not in open_sockets(owner.manager), 5)
            assert is_cut(reply.iter_raw())
            files.person = owner
            eventually(lambda: files.outcomes(large)[1:] in ([("download", "unknown")], [("download", "failed")]))
    finally:
        device.folder.locked.unlink(missing_ok=True)
        owner.post(f"devices/{device.id}/resume/")
        eventually(lambda: not device.shown()["locked"])
