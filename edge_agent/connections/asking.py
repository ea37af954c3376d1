"""Tells the agent's other processes that a question is on the screen, by a lock that ends with its holder."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from edge_agent.folder import Folder, open_private


@contextmanager
def question_shown(folder: Folder) -> Iterator[None]:
    with open(folder.asking_lock, "a", opener=open_private) as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


def is_question_shown(folder: Folder) -> bool:
    with open(folder.asking_lock, "a", opener=open_private) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
