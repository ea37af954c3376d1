"""The channel layer, the job queue and the rate-limit cache against a real Redis, within one process."""

import asyncio
import contextlib
import pickle
import signal
import threading

import pytest
from redis.asyncio import Connection

from lcxl_site.cluster import layer as cluster_layer
from lcxl_site.cluster.cache import CounterCache
from lcxl_site.cluster.layer import ClusterLayer
from lcxl_site.cluster.worker import Lane

WAKE = {"type": "wake", "topic": "topic"}


def with_two_layers(redis, scenario):
    async def run():
        layers = [ClusterLayer(hosts=[redis.url()]) for _ in range(2)]
        try:
            async with asyncio.timeout(60):
                await scenario(*layers)
        finally:
            for layer in layers:
                await layer.flush()

    asyncio.run(run())


async def join(layer, *topics):
    channel = await layer.new_channel()
    for topic in topics:
        await layer.group_add(topic, channel)
    return channel


async def until(check):
    while not check():  # noqa: ASYNC110
        await asyncio.sleep(0.02)


def test_a_listener_outlasts_the_clients_socket_time_out_on_one_connection(redis):
    async def scenario(here, there):
        channel = await join(here, "topic")
        with redis.client() as client:
            (before,) = client.client_list("pubsub")
            await asyncio.sleep(cluster_layer.SILENCE_S + 1)
            assert [each["id"] for each in client.client_list("pubsub")] == [before["id"]]
        await there.group_send("topic", WAKE)
        assert await here.receive(channel) == WAKE

    with_two_layers(redis, scenario)


def test_hundreds_of_sockets_share_two_connections(redis):
    async def scenario(here, there):
        topics = [f"topic{number}" for number in range(300)]
        channels = await asyncio.gather(*(join(here, topic) for topic in topics))
        with redis.client() as client:
            await until(lambda: len(client.pubsub_channels("*topic*")) == len(topics))
            await asyncio.gather(*(there.group_send(topic, {"topic": topic}) for topic in topics))
            assert [(await here.receive(channel))["topic"] for channel in channels] == topics
            assert len(client.client_list()) == 3  # With the one that asks.

    with_two_layers(redis, scenario)


def test_a_socket_that_joins_during_an_outage_is_woken_locally_and_subscribed_afterwards(redis):
    async def scenario(here, there):
        redis.stop()
        channel = await join(here, "topic.watch", "topic")
        await here.group_send("topic", WAKE | {"from": "here"})
        assert (await here.receive(channel))["from"] == "here"
        await there.group_send("topic", WAKE | {"from": "lost"})
        await asyncio.to_thread(redis.start)
        assert await here.receive(channel) == WAKE
        await there.group_send("topic", WAKE | {"from": "there"})
        assert (await here.receive(channel))["from"] == "there"

    with_two_layers(redis, scenario)


def test_a_redis_that_goes_silent_is_noticed(redis, monkeypatch):
    monkeypatch.setattr(cluster_layer, "SILENCE_S", 1)
    monkeypatch.setattr(cluster_layer, "PING_EVERY_S", 0.2)

    async def scenario(here, _):
        channel = await join(here, "topic")
        redis.process.send_signal(signal.SIGSTOP)
        try:
            await until(lambda: here.connection.deaf)
        finally:
            redis.process.send_signal(signal.SIGCONT)
        assert await here.receive(channel) == WAKE

    with_two_layers(redis, scenario)


def test_closing_ends_though_a_send_swallows_the_cancellation(redis, monkeypatch):
    monkeypatch.setattr(cluster_layer, "PING_EVERY_S", 0.05)
    send, pinging = Connection.send_command, []

    async def swallowing(self, *command, **more):
        if command == ("PING",) and not pinging:
            pinging.append(True)
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.sleep(30)
        else:
            await send(self, *command, **more)

    monkeypatch.setattr(Connection, "send_command", swallowing)

    async def scenario(here, _):
        await join(here, "topic")
        await until(lambda: pinging)
        ended, _ = await asyncio.wait([asyncio.create_task(here.flush())], timeout=10)
        assert ended

    with_two_layers(redis, scenario)


def test_counts_are_shared_through_redis_and_never_unpickled(redis):
    cache = CounterCache(redis.url(), {})
    assert cache.add("count", 0)
    assert cache.incr("count") == 1
    with redis.client() as client:
        assert client.incr(cache.make_key("count")) == cache.get("count") == 2
        client.set(cache.make_key("other"), pickle.dumps([1.5], protocol=0))
    with pytest.raises(ValueError, match="Expecting value"):
        cache.get("other")


def test_a_job_waits_once_however_often_it_is_offered_and_runs_again_if_offered_while_running():
    lane, began, may_end, last, ran = Lane(1), threading.Event(), threading.Event(), threading.Event(), []

    def work(row_id):
        ran.append(row_id)
        began.set()
        assert may_end.wait(30)

    lane.offer("job", work, "a")
    assert began.wait(30)
    for row_id in "abab":
        lane.offer("job", work, row_id)
    lane.offer("last", last.set)
    may_end.set()
    assert last.wait(30)
    lane.finish()
    assert ran == ["a", "a", "b"]
