"""Waiting for the disk, and for whichever comes first."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, NoReturn, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


async def _outwait(*futures: asyncio.Future[Any]) -> None:
    while not all(future.done() for future in futures):
        with suppress(asyncio.CancelledError):
            await asyncio.wait(futures)
    for future in futures:
        if not future.cancelled():
            future.exception()  # Or asyncio logs it as never looked at.


async def on_disk(function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
    """In a thread. A cancelled caller waits for it too, and so never closes a descriptor that it still uses."""
    work = asyncio.get_running_loop().run_in_executor(None, lambda: function(*args, **kwargs))
    try:
        return await asyncio.shield(work)
    finally:
        await _outwait(work)


async def unless(work: Coroutine[Any, Any, Result], *alarms: Coroutine[Any, Any, NoReturn]) -> Result:
    """The work's result, unless an alarm raises first. None of them outlasts this."""
    tasks = [asyncio.create_task(each) for each in (work, *alarms)]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task in done).result()
    finally:
        for task in tasks:
            task.cancel()
        await _outwait(*tasks)
        # A cancellation that came during the wait above must not be lost.
        if (caller := asyncio.current_task()) and caller.cancelling():
            raise asyncio.CancelledError


async def alarm(event: asyncio.Event, error: Exception) -> NoReturn:
    await event.wait()
    raise error
