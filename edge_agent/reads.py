"""Reads in progress. Each has a thread, so that heartbeats and stops go on meanwhile."""

import asyncio
import logging
from collections.abc import Callable, Sequence

from edge_agent import evidence
from edge_agent.protocol.frames import Ending
from edge_agent.protocol.plans import Plan
from edge_agent.protocol.terms import DeviceReason, Outcome
from edge_agent.redaction import Redactor
from edge_agent.threads import in_thread

log = logging.getLogger(__name__)

TIME_LIMIT_S = 120


class Reads:
    def __init__(self, secrets: Sequence[str], on_ending: Callable[[str, Ending], None]) -> None:
        self._redactor, self._on_ending = Redactor(secrets), on_ending
        self._awaited: dict[str, asyncio.TimerHandle] = {}
        # A thread can't be stopped, so one whose result is no longer awaited still counts.
        self.running = 0

    def start(self, action: str, plan: Plan, reach: evidence.Reach) -> None:
        def done(future: asyncio.Future[Ending]) -> None:
            self.running -= 1
            self._end(action, future.result())

        late = Ending(outcome=Outcome.TIMED_OUT, detail=f"The read took more than {TIME_LIMIT_S} s.")
        self._awaited[action] = asyncio.get_running_loop().call_later(TIME_LIMIT_S, self._end, action, late)
        in_thread(lambda: self._collect(plan, reach)).add_done_callback(done)
        self.running += 1

    def stop(self, action: str, detail: str | None = None) -> None:
        self._end(action, Ending(outcome=Outcome.STOPPED, detail=detail))

    def stop_all(self, detail: str) -> None:
        for action in list(self._awaited):
            self.stop(action, detail)

    def _end(self, action: str, ending: Ending) -> None:
        if timer := self._awaited.pop(action, None):
            timer.cancel()
            self._on_ending(action, ending)

    def _collect(self, plan: Plan, reach: evidence.Reach) -> Ending:
        try:
            result = evidence.collect(plan.op, plan.typed_input, reach, self._redactor)
        except evidence.ReadError as error:
            return Ending(outcome=Outcome.FAILED, reason=error.reason, detail=error.detail[:1000])
        except Exception as error:
            log.exception("The read %s failed.", plan.op)
            # The error's own text has not been redacted.
            detail = f"The read failed with {type(error).__name__}. The agent's log has more."
            return Ending(outcome=Outcome.FAILED, reason=DeviceReason.READ_ERROR, detail=detail)
        return Ending(outcome=Outcome.SUCCEEDED, result=result)
