"""The socket that keeps a page live.

The page sends `{"topics": [...]}`, and from then on gets `{"topic": name}` whenever that topic changes. It then
fetches what it shows over HTTP, so no data and no authority travel here.
"""

import asyncio
import time
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field, StringConstraints, ValidationError

from apps.accounts.access import organizations, signed_in
from apps.actions.access import visible_actions
from apps.assistant.access import visible_conversations
from apps.audit.actors import Actor
from apps.core import live
from apps.core.ids import ID_PATTERN
from apps.devices.access import visible_devices
from apps.devices.models import watch_topic
from apps.fleet.access import visible_fleet_runs
from apps.runs.access import visible_runs
from apps.schedules.access import visible_tasks
from apps.signaling.base import CLOSE_FORBIDDEN, CLOSE_VIOLATION, Consumer, in_database
from edge_agent.protocol.base import Strict

RECHECK_S = 2
WATCH_EVERY_S = 15
MAX_REQUESTS_PER_RECHECK = 100

_VISIBLE: dict[str, Callable[[Actor], Any]] = {
    "org": organizations,
    "dev": visible_devices,
    "act": visible_actions,
    "conv": visible_conversations,
    "task": visible_tasks,
    "run": visible_runs,
    "fleet": visible_fleet_runs,
}


class Subscription(Strict):
    topics: list[Annotated[str, StringConstraints(pattern=rf"^{ID_PATTERN}(\.[a-z]{{1,16}})?$")]] = Field(
        max_length=200
    )


def allowed(session_key: str, topics: set[str]) -> bool:
    """Whether the session is still signed in, and may see every row that the topics name."""
    if not (actor := signed_in(session_key)):
        return False
    ids = {topic.partition(".")[0] for topic in topics}
    seen = 0
    for prefix, visible in _VISIBLE.items():
        if wanted := [pk for pk in ids if pk.startswith(f"{prefix}_")]:
            seen += visible(actor).filter(pk__in=wanted).count()
    return seen == len(ids)


class PageEvents(Consumer):
    requests = 0

    async def connect(self) -> None:
        self.session_key = self.sign_in()
        if not await in_database(allowed, self.session_key, set()):
            await self.close()
            return
        await self.accept()
        self.start_timer(self._recheck())

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        self.requests += 1
        try:
            topics = set(Subscription.model_validate_json(text_data or "").topics)
        except ValidationError:
            await self.close(CLOSE_VIOLATION)
            return
        if self.requests > MAX_REQUESTS_PER_RECHECK:
            await self.close(CLOSE_VIOLATION)
        elif await in_database(allowed, self.session_key, topics):
            new = topics - self.topics
            await self.listen_to(topics)
            # A change may have come between the page's rendering and now.
            for topic in new:
                await self.wake({"topic": topic})
            await self._ask_for_health(new)
        else:
            await self.close(CLOSE_FORBIDDEN)

    async def wake(self, message: dict[str, Any]) -> None:
        await self.send(f'{{"topic":"{message["topic"]}"}}')

    async def _ask_for_health(self, topics: set[str]) -> None:
        await live.send(*(watch_topic(topic) for topic in topics if topic.startswith("dev_") and "." not in topic))

    async def _recheck(self) -> None:
        watched_at = time.monotonic()
        try:
            while await in_database(allowed, self.session_key, self.topics):
                self.requests = 0
                if time.monotonic() - watched_at > WATCH_EVERY_S:
                    watched_at = time.monotonic()
                    await self._ask_for_health(self.topics)
                await asyncio.sleep(RECHECK_S)
        except Exception:  # Access that can't be checked doesn't go on. The page reconnects.
            await self.close()
        else:
            await self.close(CLOSE_FORBIDDEN)
