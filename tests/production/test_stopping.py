"""SIGTERM, on a Manager of one process. test_compose.py stops a cluster's."""

from socket import create_connection

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from edge_agent.protocol.enrollment import LINK_PATH
from tests.support.model_server import say
from tests.support.scripted_manager import wait_for
from tests.support.stack import eventually


def test_work_in_flight_ends_sockets_come_back_and_nothing_is_repeated(fresh_manager, model, tmp_path):
    manager = fresh_manager
    manager.env |= {"LCXL_SHUTDOWN_S": "120", "LCXL_SHUTDOWN_NOTICE_S": "1"}
    owner = manager.start().create_org()
    device, link = owner.add_device(), f"ws://127.0.0.1:{manager.port}{LINK_PATH}"
    action = owner.approve(owner.propose(device, command=f"{wait_for(tmp_path / 'go')}; echo x >> {tmp_path}/lines"))
    owner.connect_model(model)
    model.script(answer := say("Done.").held())
    conversation = owner.ask(device, "Think.", wait=0)
    answer.wait_reached()
    owner.until(action, "accepted")

    with (
        connect(link, proxy=None) as socket,
        create_connection(("127.0.0.1", manager.port), 60) as poll,
    ):
        socket.recv(30)
        cookie = f"Cookie: sessionid={owner.http.cookies['sessionid']}"
        poll.sendall(
            f"GET /api/v1/actions/{action['id']}/?wait=300 HTTP/1.1\r\nHost: localhost\r\n{cookie}\r\n\r\n".encode()
        )
        owner.get("me/")
        manager.process.terminate()
        assert eventually(lambda: (health := owner.http.get("/healthz")).is_error and health).json() == {
            "status": "stopping"
        }
        assert poll.recv(12) == b"HTTP/1.1 200"
        assert owner.post(f"actions/{action['id']}/stop/", status=503)["code"] == "stopping"
        with pytest.raises(InvalidStatus, match="503"):
            connect(link, proxy=None)
        answer.release()
        with pytest.raises(ConnectionClosed) as closed:
            socket.recv(60)
    assert (closed.value.rcvd.code, manager.process.wait(60)) == (1012, 0)
    (tmp_path / "go").touch()
    assert "Out of time" not in manager.output()

    manager.env |= {"LCXL_SHUTDOWN_S": "1", "LCXL_SHUTDOWN_NOTICE_S": "0", "LCXL_SOCKET_FAILURES": "1"}
    manager.start()
    assert owner.get(f"conversations/{conversation['id']}/")["messages"][-1]["text"] == "Done."
    assert owner.reload(action, wait=60)["state"] == "succeeded"
    assert ((tmp_path / "lines").read_text(), len(model.requests)) == ("x\n", 1)
    assert "1012" in device.output.read_text()

    def refusal():
        with pytest.raises(InvalidStatus) as refused:
            connect(f"ws://127.0.0.1:{manager.port}/ws/events/", proxy=None)
        return refused.value.response.status_code

    assert refusal() == 403
    eventually(lambda: refusal() == 429)

    model.script(endless := say("Never.").held())
    owner.ask(device, "Think again.", wait=0)
    endless.wait_reached()
    manager.process.terminate()
    assert manager.process.wait(60) == 0
    endless.release()
    assert "Out of time to stop: cutting background work" in manager.output()
    assert "Traceback" not in manager.output()
