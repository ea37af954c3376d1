"""Waits, warm, and forks a supervisor for each command, so that no dispatch pays for starting Python."""

import _socket
import marshal
import os
import signal
import sys

from edge_agent.redaction import Redactor
from edge_agent.supervisor.job import supervise

_FD_BYTES = 4


def serve() -> None:
    """Standard input is a socket from the agent: its secrets, then a byte and three descriptors for each command."""
    with open(0, "rb", buffering=0, closefd=False) as first:
        redactor = Redactor(marshal.load(first))
    agent = _socket.socket(fileno=0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel reaps supervisors that have ended.
    while True:
        byte, attached, _, _ = agent.recvmsg(1, _socket.CMSG_SPACE(3 * _FD_BYTES))
        if not byte:
            return
        descriptors = memoryview(attached[0][2]).cast("i").tolist()
        if os.fork() == 0:
            try:
                os.dup2(os.open(os.devnull, os.O_RDONLY), agent.detach())
                for descriptor in descriptors:
                    os.set_inheritable(descriptor, False)
                folder, live, control = descriptors
                supervise(folder, live, control, redactor)
            except BaseException:
                sys.excepthook(*sys.exc_info())
            finally:
                os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)
