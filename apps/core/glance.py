"""Drawing one page asks dozens of times who its viewer is. Within a glance, each such question is answered once.

Only code that changes nothing and waits for nothing may run in one.
"""

import contextlib
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar

Asker = TypeVar("Asker", bound=Hashable)
Answer = TypeVar("Answer")

_answers: ContextVar[dict[Hashable, Any] | None] = ContextVar("answers", default=None)


@contextlib.contextmanager
def glance() -> Iterator[None]:
    token = _answers.set({})
    try:
        yield
    finally:
        _answers.reset(token)


def once_a_glance(question: Callable[[Asker], Answer]) -> Callable[[Asker], Answer]:
    @wraps(question)
    def ask(asker: Asker) -> Answer:
        answers = _answers.get()
        if answers is None:
            return question(asker)
        if (question, asker) not in answers:
            answers[question, asker] = question(asker)
        answer: Answer = answers[question, asker]
        return answer

    return ask
