"""A scripted model server on loopback. It speaks both protocols and refuses what the real APIs refuse.

with ModelServer() as server:
    answer = say("The logs fill it.").held(after="The logs")
    server.script(call("disk_usage", path="/var"), answer)
    ...  # Point the product at server.settings("anthropic") and ask.
    answer.wait_reached()
    answer.release()
    assert server.requests[1].tool_results and not server.rejections
"""

from tests.support.model_server.script import Request, call, error, events, raw, reply, say
from tests.support.model_server.server import ModelServer

__all__ = ["ModelServer", "Request", "call", "error", "events", "raw", "reply", "say"]
