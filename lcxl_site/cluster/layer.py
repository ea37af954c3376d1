"""channels-redis's pub/sub layer, on a connection to Redis that may come and go.

The stock connection raises when a socket joins or leaves a group during an outage, never notices a server that has
gone silent, and doesn't tell its listeners that they have missed something. This one replaces it, and so depends on
the layer's internals: channels-redis is pinned to one minor version.
"""

import asyncio
import contextlib
from typing import Any, cast

from channels_redis.pubsub import RedisPubSubChannelLayer, RedisPubSubLoopLayer, RedisSingleShardConnection
from redis import RedisError
from redis.asyncio import ConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ConnectionError as RedisConnectionError

from apps.core.live import NOT_A_CHANGE
from lcxl_site.cluster.outage import Outage

PING_EVERY_S = 2
SILENCE_S = 5
RETRY_S = 0.5
_CONFIRM_S = 0.5


class _Connection(RedisSingleShardConnection):  # type: ignore[misc]
    def __init__(self, url: str, layer: "_LoopLayer") -> None:
        super().__init__(url, layer)
        options: dict[str, Any] = {"socket_timeout": SILENCE_S, "socket_connect_timeout": SILENCE_S, "protocol": 2}
        self._pool = ConnectionPool.from_url(url, **options)
        # The one retry is for a connection that was made before a restart.
        self._publisher = Redis.from_url(url, retry=Retry(NoBackoff(), 1, (RedisConnectionError,)), **options)
        self._sending = Outage("wake-ups reach only this process", pause_s=RETRY_S)
        self._hearing = Outage("this process hears no other's wake-ups", pause_s=RETRY_S)
        self._orders: asyncio.Queue[tuple[str, ...]] = asyncio.Queue()
        self._unconfirmed: dict[str, asyncio.Event] = {}
        self._receive_task: asyncio.Task[None] | None = None
        # A cancellation alone can be lost: before Python 3.12, `wait_for` and task groups swallow one that comes late.
        self._closing = False
        self.deaf = False

    async def publish(self, channel: str, message: bytes) -> None:
        sent = False
        async with self._lock:  # Keeps the order, and a burst to one connection.
            if self._sending.may_try():
                try:
                    await self._publisher.publish(channel, message)
                except (RedisError, OSError) as error:
                    self._sending.failed(error)
                else:
                    sent = True
                    self._sending.over()
        if self.deaf or not sent:
            self.deliver(channel, message)

    def deliver(self, channel: str | bytes, message: bytes) -> None:
        self._receive_message({"channel": channel, "data": message})

    async def subscribe(self, channel: str) -> None:
        """Returns once Redis has confirmed it, so that the caller can read the database and miss nothing."""
        self._receive_task = self._receive_task or asyncio.create_task(self._stay_subscribed())
        if channel not in self._subscribed_to:
            self._subscribed_to.add(channel)
            self._unconfirmed[channel] = asyncio.Event()
            self._order("SUBSCRIBE", channel)
        if (confirmed := self._unconfirmed.get(channel)) and not self.deaf:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(confirmed.wait(), _CONFIRM_S)

    async def unsubscribe(self, channel: str) -> None:
        if channel in self._subscribed_to:
            self._subscribed_to.remove(channel)
            self._unconfirmed.pop(channel, None)
            self._order("UNSUBSCRIBE", channel)

    async def flush(self) -> None:
        self._closing = True
        await super().flush()
        self._closing = False
        await self._publisher.aclose()

    def _order(self, *command: str) -> None:
        if not self.deaf:
            self._orders.put_nowait(command)

    async def _stay_subscribed(self) -> None:
        while not self._closing:
            connection = self._pool.make_connection()  # type: ignore[no-untyped-call]
            try:
                await connection.connect()
                async with asyncio.TaskGroup() as tasks:
                    if self.deaf:
                        self.deaf, self._orders = False, asyncio.Queue()
                        self._hearing.over()
                        for channel in self._subscribed_to:
                            self._order("SUBSCRIBE", channel)
                        tasks.create_task(self._catch_up())
                    tasks.create_task(self._write(connection))
                    tasks.create_task(self._read(connection))
            except* Exception as errors:
                self.deaf = True
                self._hearing.failed(errors.exceptions[0])
            finally:
                with contextlib.suppress(RedisError, OSError):
                    await connection.disconnect(nowait=True)
            await asyncio.sleep(RETRY_S)

    async def _write(self, connection: Any) -> None:
        while not (self._closing or cast(asyncio.Task[None], asyncio.current_task()).cancelling()):
            try:
                async with asyncio.timeout(PING_EVERY_S):
                    command = await self._orders.get()
            except TimeoutError:
                command = ("PING",)
            await connection.send_command(*command)

    async def _read(self, connection: Any) -> None:
        """Every order gets an answer, so a read that times out means that the server is gone."""
        while True:
            match await connection.read_response():
                case [b"message", channel, message]:
                    self.deliver(channel, message)
                case [b"subscribe", channel, _] if confirmed := self._unconfirmed.pop(channel.decode(), None):
                    confirmed.set()

    async def _catch_up(self) -> None:
        await asyncio.sleep(2 * RETRY_S)  # By then the other processes are publishing again.
        for topic in self.channel_layer.topics():
            if not topic.endswith(NOT_A_CHANGE):
                self.channel_layer.wake_here(topic)


class _LoopLayer(RedisPubSubLoopLayer):  # type: ignore[misc]
    def __init__(self, hosts: list[str], **more: Any) -> None:
        super().__init__(hosts, **more)
        self.connection = _Connection(hosts[0], self)
        self._shards = [self.connection]

    def topics(self) -> list[str]:
        """Those that something in this process listens to."""
        return [group.removeprefix(self._get_group_channel_name("")) for group in self.groups]

    def wake_here(self, topic: str) -> None:
        message = self.channel_layer.serialize({"type": "wake", "topic": topic})
        self.connection.deliver(self._get_group_channel_name(topic), message)

    async def forget(self, channel: str) -> None:
        self.channels.pop(channel, None)
        await self.connection.unsubscribe(channel)


class ClusterLayer(RedisPubSubChannelLayer):  # type: ignore[misc]
    def _get_layer(self) -> _LoopLayer:
        loop = asyncio.get_running_loop()
        if loop not in self._layers:
            self._layers[loop] = _LoopLayer(*self._args, **self._kwargs, channel_layer=self)
        layer: _LoopLayer = self._layers[loop]
        return layer
