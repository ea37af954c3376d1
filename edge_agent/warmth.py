"""When it is worth keeping a process ready for the next command."""

from collections import deque

from edge_agent.supervisor.system import clock

LINGER_S = 10
_MAX_HINTS = 200


class Warmth:
    def __init__(self) -> None:
        # When each hint lapses. A command uses one up, so that it doesn't outlast what it announced.
        self._hints: deque[float] = deque(maxlen=_MAX_HINTS)
        self._lingers_until = 0.0

    def expect(self, seconds: int) -> None:
        self._hints.append(clock() + seconds)

    def arrived(self) -> None:
        while self._hints and self._hints.popleft() <= clock():
            pass

    def ended(self) -> None:
        self._lingers_until = clock() + LINGER_S

    @property
    def is_wanted(self) -> bool:
        return clock() < max([self._lingers_until, *self._hints])
