"""Keeps the garbage collector away from the media libraries, whose import the first picture waits for."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uncollected() -> Iterator[None]:
    """Modules hold no garbage. Walking them slows their import, and later stops input for tens of milliseconds."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
