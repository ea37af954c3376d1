"""Two ends on a layer that the test may make lose messages."""

import asyncio
from collections import defaultdict, deque

import pytest

from apps.signaling import pairing
from apps.signaling.pairing import Broken, Pairing, Replaced
from edge_agent.protocol.connections import MAX_IN_FLIGHT_BYTES, MAX_MESSAGE_BYTES, Paired, Took


class Layer:
    def __init__(self):
        self.queues = defaultdict(deque)

    def end(self, name, side):
        self.queues[name].clear()
        end = Pairing(self, name, side, "con_1", "main")
        end.queue = self.queues[name]
        asyncio.run(end.tick())
        return end

    async def send(self, channel, event):
        self.queues[channel].append(event)

    async def group_send(self, _, event):
        for queue in self.queues.values():
            queue.append(event)


def heard(end):
    found = []
    while end.queue:
        found.append(asyncio.run(end.hear(end.queue.popleft())))
    return [each for each in found if each is not None]


@pytest.fixture(params=[("device", "viewer"), ("viewer", "device")])
def ends(request):
    layer = Layer()
    made = {side: layer.end(side, side) for side in request.param}
    assert [each for _ in range(3) for end in made.values() for each in heard(end)] == [Paired(), Paired()]
    return layer, made["device"], made["viewer"]


def test_a_lost_message_breaks_the_pairing_before_a_later_one_is_passed_on(ends):
    _, device, viewer = ends
    for data in (b"rm -r /tmp", b"/x", b"\n"):
        asyncio.run(viewer.send(data))
    del device.queue[1]
    assert asyncio.run(device.hear(device.queue.popleft())) == b"rm -r /tmp"
    with pytest.raises(Broken):
        heard(device)


def test_a_lost_last_message_or_a_silent_partner_is_noticed(ends, monkeypatch):
    _, device, viewer = ends
    asyncio.run(device.send(b"last"))
    viewer.queue.clear()
    asyncio.run(device.tick())
    with pytest.raises(Broken):
        heard(viewer)
    monkeypatch.setattr(pairing, "SILENCE_S", -1)
    with pytest.raises(Broken):
        asyncio.run(device.tick())


def test_an_end_can_be_only_so_far_ahead_of_its_reader(ends):
    _, device, viewer = ends

    def fill():
        for _ in range(MAX_IN_FLIGHT_BYTES // MAX_MESSAGE_BYTES):
            asyncio.run(device.send(bytes(MAX_MESSAGE_BYTES)))
        heard(viewer)

    fill()
    with pytest.raises(Broken):
        asyncio.run(viewer.took(MAX_IN_FLIGHT_BYTES + 1))
    asyncio.run(viewer.took(MAX_IN_FLIGHT_BYTES))
    assert heard(device) == [Took(total=MAX_IN_FLIGHT_BYTES)]
    fill()
    with pytest.raises(Broken):
        asyncio.run(device.send(b"x"))


def test_the_later_viewer_takes_over_and_the_earlier_is_told(ends):
    layer, device, viewer = ends
    later = layer.end("later", "viewer")
    with pytest.raises(Broken):
        heard(device)
    with pytest.raises(Replaced):
        heard(viewer)
    device = layer.end("device again", "device")
    assert heard(later) + heard(device) + heard(later) == [Paired(), Paired()]


def test_an_earlier_viewer_that_is_heard_last_does_not_take_over():
    layer = Layer()
    earlier, later, device = layer.end("earlier", "viewer"), layer.end("later", "viewer"), layer.end("device", "device")
    assert heard(later) + heard(earlier) + heard(device) + heard(later) == [Paired(), Paired()]
    with pytest.raises(Replaced):
        heard(earlier)
    asyncio.run(later.send(b"ls"))
    assert heard(device) == [b"ls"]
