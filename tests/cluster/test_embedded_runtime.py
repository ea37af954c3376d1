"""The traps that embedded mode steers round, in place of those of Redis and Celery."""

import asyncio

from channels.layers import InMemoryChannelLayer

from apps.core import live
from lcxl_site.embedded import ProcessLayer


def test_the_in_process_layer_does_not_sweep_on_each_receive(monkeypatch):
    sweeps = []
    monkeypatch.setattr(InMemoryChannelLayer, "_clean_expired", lambda self: sweeps.append(self))

    async def exchange():
        layer = ProcessLayer()
        for number in range(20):
            await layer.send("channel", {"number": number})
            assert await layer.receive("channel") == {"number": number}

    asyncio.run(exchange())
    assert len(sweeps) <= 1


def test_a_wake_up_from_a_thread_is_sent_on_the_loop_that_listens(transactional_db, monkeypatch):
    loops, stock = [], InMemoryChannelLayer.group_send

    async def group_send(self, *arguments):
        loops.append(asyncio.get_running_loop())
        await stock(self, *arguments)

    monkeypatch.setattr(InMemoryChannelLayer, "group_send", group_send)
    with live.listening("topic") as wait:
        live.changed("topic")
        wait(30)
    assert set(loops) == {live._loop}
