"""Interrupting the Manager's real code, in this process."""

import contextlib
from unittest import mock

import pytest

from apps.audit import trail


class Crash(BaseException):
    """Nothing in the product catches it, so it ends the work as a kill would, and its transaction with it."""


@contextlib.contextmanager
def crash_at(world, kind):
    """Crash just before the commit that holds an audit event of this kind. Then start again, as a new process."""
    record = trail.record

    def fatal(event_kind, **details):
        record(event_kind, **details)
        if event_kind == kind:
            raise Crash

    with mock.patch.object(trail, "record", fatal), pytest.raises(Crash):
        yield
    restart(world)


@contextlib.contextmanager
def crash_in(world, owner, name):
    """The same, on entering a function."""
    with mock.patch.object(owner, name, side_effect=Crash), pytest.raises(Crash):
        yield
    restart(world)


def restart(world):
    """The device connects again, as an agent does."""
    world.restart()
    world.device.connect()
