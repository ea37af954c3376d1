"""`lcxl-agent run`, in the foreground or the background."""

import logging
import os
import subprocess
import sys
import time
from contextlib import ExitStack

from edge_agent import config, host, state
from edge_agent.errors import AgentError
from edge_agent.folder import Folder, open_private
from edge_agent.identity import Identity

MAX_LOG_BYTES = 1 << 20
CONNECT_WAIT_S = 15


def run(folder: Folder, *, log_to_file: bool) -> None:
    _check(folder)
    os.umask(0o077)
    host.keep_heap_small()
    with ExitStack() as held:
        try:
            # `status` takes the lock for an instant to see whether it is free.
            held.enter_context(host.exclusive(folder.running_lock, patience_s=0.5))
        except BlockingIOError:
            raise AgentError(f"An agent is already running from {folder.path}.") from None
        _start_log(folder if log_to_file else None)
        now = state.State(folder)

        import asyncio

        from edge_agent.daemon import serve

        try:
            asyncio.run(serve(folder, now))
        except AgentError as error:
            logging.disable()  # The command line says it.
            now.fail(str(error))
            raise


def detach(folder: Folder) -> str:
    """Start the agent in the background and wait for its link. Returns what to tell the person."""
    identity = _check(folder)
    with host.exclusive(folder.editing_lock):  # Of two that start together, the second finds the first.
        if (found := state.read(folder)).running:
            return f"The agent is already running (pid {found.pid})."
        folder.state.unlink(missing_ok=True)
        with open(folder.log, "ab", opener=open_private) as log:
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", "edge_agent", "run", "--log-to-file"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                env=os.environ | {"LCXL_AGENT_DIR": str(folder.path)},
                start_new_session=True,
            )
        deadline = time.monotonic() + CONNECT_WAIT_S
        while child.poll() is None and not state.read(folder).running and time.monotonic() < deadline:
            time.sleep(0.05)
    while not (found := state.read(folder)).connected:
        if child.poll() is not None:
            raise AgentError(f"The agent stopped. {found.last_error or f'See {folder.log}.'}")
        if time.monotonic() > deadline:
            raise AgentError(
                f"The agent is running (pid {child.pid}) and keeps trying, but is not connected yet. "
                f"{found.last_error or f'See {folder.log}.'}"
            )
        time.sleep(0.05)
    return f"The agent is running (pid {child.pid}) and connected to {identity.server}. Its log is {folder.log}."


def _check(folder: Folder) -> Identity:
    identity = Identity.require(folder)
    folder.prepare()
    config.load(folder.config)
    return identity


def _start_log(folder: Folder | None) -> None:
    handler: logging.Handler = logging.StreamHandler()
    if folder:
        from logging.handlers import RotatingFileHandler

        handler = RotatingFileHandler(folder.log, maxBytes=MAX_LOG_BYTES, backupCount=1, encoding="utf-8")
    logging.basicConfig(level=logging.INFO, format="%(asctime)s lcxl-agent: %(message)s", handlers=[handler])
