"""The Manager's real socket consumers, run in the test's process and driven from ordinary test code."""

import asyncio
from contextlib import contextmanager

from asgiref.testing import ApplicationCommunicator

from apps.core import live
from apps.signaling.routing import sockets

PATIENCE_S = 10
OWN_ORIGIN = "http://testserver"


def _run(work):
    # On the loop that carries wake-ups, as in a server.
    return live._submit(work).result(2 * PATIENCE_S)


class Socket:
    def __init__(self, path, headers):
        async def connect():
            encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
            self._peer = ApplicationCommunicator(sockets, {"type": "websocket", "path": path, "headers": encoded})
            await self._peer.send_input({"type": "websocket.connect"})

        _run(connect())
        self.accepted = self._next()["type"] == "websocket.accept"

    def _next(self):
        return _run(self._peer.receive_output(PATIENCE_S))

    def send(self, text):
        _run(self._peer.send_input({"type": "websocket.receive", "text": text}))

    def receive(self):
        return self._next()["text"]

    def close_code(self):
        """The next thing that happens must be a close."""
        message = self._next()
        assert message["type"] == "websocket.close", message
        return message.get("code")

    def disconnect(self):
        async def leave():
            await self._peer.send_input({"type": "websocket.disconnect", "code": 1000})
            await asyncio.wait_for(self._peer.future, PATIENCE_S)

        _run(leave())


@contextmanager
def open_socket(path, caller=None, *, origin=OWN_ORIGIN):
    """With the cookies and the token that the caller's requests carry."""
    headers = {"host": "testserver"} | ({"origin": origin} if origin else {})
    if caller:
        headers["cookie"] = "; ".join(f"{name}={cookie.value}" for name, cookie in caller.client.cookies.items())
        headers |= {name.lower(): value for name, value in caller.headers.items()}
    socket = Socket(path, headers)
    try:
        yield socket
    finally:
        socket.disconnect()
