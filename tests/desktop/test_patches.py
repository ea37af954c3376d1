"""Each change to aiortc, on its real sender with the test in place of the network."""

import asyncio
import time

import pytest
from aiortc import RTCConfiguration, RTCPeerConnection, RTCRtpSender, RTCSessionDescription, clock, rtp
from aiortc.rtcrtpparameters import RTCRtpCodecParameters, RTCRtpHeaderExtensionParameters, RTCRtpSendParameters
from aiortc.rtcsctptransport import RTCSctpTransport
from hypothesis import given
from hypothesis import strategies as st

from edge_agent.desktop import payloads
from edge_agent.desktop.patches import PLAYOUT_DELAY, VideoFeed
from edge_agent.desktop.pipes import Video
from edge_agent.desktop.rate import BURST_BYTES, CEILING, FLOOR, PACE, Rate

TYPES = {"H264": 102, "VP8": 96, "VP9": 98, "AV1": 45}
RTX = 103
OFFER = f"""v=0
o=- 1 1 IN IP4 0.0.0.0
s=-
t=0 0
m=video 9 UDP/TLS/RTP/SAVPF 100 98 47 45
c=IN IP4 0.0.0.0
a=mid:0
a=recvonly
a=rtcp-mux
a=ice-ufrag:abcd
a=ice-pwd:{"a" * 22}
a=fingerprint:sha-256 {":".join(["AB"] * 32)}
a=setup:actpass
a=extmap:7 {PLAYOUT_DELAY}
a=rtpmap:100 VP9/90000
a=fmtp:100 profile-id=2
a=rtpmap:98 VP9/90000
a=fmtp:98 profile-id=0
a=rtpmap:47 AV1/90000
a=fmtp:47 profile=1
a=rtpmap:45 AV1/90000
"""


class Wire:
    state = "connected"
    _stats_id = ""

    def __init__(self):
        self.sent, self.keyframes_wanted, self.rate = [], [], Rate()
        self.sender = RTCRtpSender("video", self)
        self.feed = VideoFeed(self.sender, self.rate, lambda: self.keyframes_wanted.append(True))

    async def __aenter__(self):
        codecs = [RTCRtpCodecParameters(f"video/{name}", 90000, payloadType=number) for name, number in TYPES.items()]
        codecs.append(RTCRtpCodecParameters("video/rtx", 90000, payloadType=RTX, parameters={"apt": TYPES["H264"]}))
        await self.sender.send(RTCRtpSendParameters(codecs, [RTCRtpHeaderExtensionParameters(7, PLAYOUT_DELAY)]))
        return self

    async def __aexit__(self, *_):
        await self.sender.stop()

    def _register_rtp_sender(self, *_):
        pass

    _unregister_rtp_sender = _register_rtp_sender

    async def _send_rtp(self, data):
        self.sent += [data] * (not rtp.is_rtcp(data))

    async def show(self, size, codec="h264"):
        start = {"h264": b"\0\0\1\x65", "av1": b"\x30"}.get(codec, b"")
        await self.feed.send(Video(1, time.monotonic_ns(), codec, True, 64, 64, start + b"x" * size))

    def packets(self, *types):
        return [packet for packet in map(rtp.RtpPacket.parse, self.sent) if packet.payload_type in types]

    def repaired(self):
        return [int.from_bytes(packet.payload[:2]) for packet in self.packets(RTX)]


def on_wire(test):
    async def run():
        async with asyncio.timeout(30), Wire() as wire:
            await test(wire)

    return lambda: asyncio.run(run())


@on_wire
async def test_each_packet_asks_for_no_playout_delay(wire):
    await wire.show(3000)
    assert {data[12:20] for data in wire.sent} == {b"\xbe\xde\0\1\x72\0\0\0"}


@on_wire
async def test_the_first_packet_of_a_large_keyframe_can_be_sent_again(wire):
    await wire.show(400_000)
    first = wire.packets(TYPES["H264"])[0].sequence_number
    await wire.sender._handle_rtcp_packet(rtp.RtcpRtpfbPacket(rtp.RTCP_RTPFB_NACK, 1, wire.sender._ssrc, [first]))
    assert first in wire.repaired()


@on_wire
async def test_the_last_packet_before_a_pause_is_sent_twice(wire):
    await wire.show(3000)
    while not wire.repaired():  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    assert wire.repaired() == [wire.packets(TYPES["H264"])[-1].sequence_number]


@on_wire
async def test_a_large_frame_is_spread_out(wire):
    began = time.monotonic()
    await wire.show(BURST_BYTES + CEILING * PACE // 80)
    assert time.monotonic() - began > 0.09


@on_wire
async def test_keyframe_requests_are_passed_on(wire):
    for kind in (rtp.RTCP_PSFB_PLI, rtp.RTCP_PSFB_FIR):
        await wire.sender._handle_rtcp_packet(rtp.RtcpPsfbPacket(kind, 1, wire.sender._ssrc))
    assert len(wire.keyframes_wanted) == 2


@on_wire
async def test_loss_and_round_trip_reach_the_rate_control(wire):
    reports = []
    wire.rate.report = lambda _, *figures: reports.append(figures)
    # It was sent 3 s ago, and the browser held it for 1 s.
    sent_at = ((clock.current_ntp_time() >> 16) - 3 * 65536) & 0xFFFFFFFF
    for lost, highest, lsr in ((5, 1000, 0), (30, 1100, sent_at)):
        block = rtp.RtcpReceiverInfo(wire.sender._ssrc, 0, lost, highest, 0, lsr=lsr, dlsr=65536)
        await wire.sender._handle_rtcp_packet(rtp.RtcpRrPacket(1, [block]))
    assert reports == [(None, 0, 0), (pytest.approx(2, abs=0.9), 100, 25)]


@on_wire
async def test_the_codec_changes_within_one_stream_and_every_packet_fits_a_tunnel(wire):
    for name in TYPES:
        await wire.show(5000, name.lower())
    packets = wire.packets(*TYPES.values())
    assert [packet.payload_type for packet in packets if packet.marker] == list(TYPES.values())
    assert [packet.sequence_number - packets[0].sequence_number for packet in packets] == list(range(len(packets)))
    assert max(len(packet.payload) for packet in packets) <= payloads.MAX_PAYLOAD_BYTES


def test_vp9_and_av1_are_agreed_under_the_browsers_numbers_for_profile_0():
    async def answer():
        peer = RTCPeerConnection(RTCConfiguration(iceServers=[]))
        peer.addTransceiver("video", "sendonly")
        await peer.setRemoteDescription(RTCSessionDescription(OFFER, "offer"))
        made = await peer.createAnswer()
        await peer.close()
        return made.sdp.splitlines()

    lines = asyncio.run(answer())
    assert [line for line in lines if "rtpmap" in line] == ["a=rtpmap:98 VP9/90000", "a=rtpmap:45 AV1/90000"]
    assert f"a=extmap:7 {PLAYOUT_DELAY}" in lines


@on_wire
async def test_the_data_channel_repairs_a_loss_in_half_a_second(wire):
    association = RTCSctpTransport(wire)
    assert association._rto <= 0.5
    association._update_rto(0.001)
    assert association._rto <= 0.5


@given(st.integers(1, 5000), st.booleans())
def test_vp9_payloads_mark_the_ends_of_a_frame_and_add_up_to_it(size, keyframe):
    frame = bytes(number % 251 for number in range(size))
    cut = payloads.vp9(frame, 300, keyframe=keyframe, width=640, height=480)
    assert b"".join(one[8 if one[0] & 0x02 else 3 :] for one in cut) == frame
    assert [bool(one[0] & 0x08) for one in cut] == [bool(one[0] & 0x04) for one in cut][::-1]
    assert [one[0] & 0x08 for one in cut] == [8] + [0] * (len(cut) - 1)
    assert {(one[0] & 0x40 == 0, one[1:3]) for one in cut} == {(keyframe, b"\x81\x2c")}


def leb128(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + leb128(number >> 7)


@given(st.lists(st.integers(1, 3000) | st.integers(1140, 1160), min_size=1, max_size=5))
def test_av1_payloads_end_inside_an_obu_and_add_up_to_the_frame(sizes):
    bodies = [bytes([number]) * size for number, size in enumerate(sizes)]
    cut = payloads.av1(b"\x12\0" + b"".join(b"\x32" + leb128(len(body)) + body for body in bodies), keyframe=True)
    assert [one[0] for one in cut] == ([0x48, *[0xC0] * (len(cut) - 2), 0x80] if len(cut) > 1 else [0x08])
    assert max(map(len, cut)) <= payloads.MAX_PAYLOAD_BYTES
    obus = []
    for one in cut:
        rest, continued = one[1:], one[0] & 0x80
        while rest:
            size, rest = (rest[0], rest[1:]) if rest[0] < 0x80 else (rest[0] & 0x7F | rest[1] << 7, rest[2:])
            obus.append((obus.pop() if continued else b"") + rest[:size])
            rest, continued = rest[size:], False
    assert obus == [b"\x30" + body for body in bodies]


def rates(*seconds):
    """The bit rate after each second of (bits that the path takes, round trip, loss), with the screen busy."""
    rate, found = Rate(), []
    for now, (capacity, round_trip_s, loss) in enumerate(seconds):
        rate.sent(rate.bitrate // 8, now)
        over = max(0, 1 - capacity / rate.bitrate)
        packets = rate.bitrate // 8 // payloads.MAX_PAYLOAD_BYTES
        rate.report(now, round_trip_s, packets, round(packets * max(loss, over)))
        found.append(rate.bitrate)
    return found


def test_the_rate_holds_under_light_loss_and_on_a_long_path():
    assert set(rates(*[(1e9, 0.3, 0.05)] * 20)) == {CEILING}


def test_the_rate_finds_a_narrow_path_and_recovers_after_it():
    found = rates(*[(1e6, 0.02, 0)] * 30, *[(1e9, 0.02, 0)] * 20)
    assert all(0.6e6 < each < 1.4e6 for each in found[3:30])
    assert found[-1] == CEILING


def test_the_rate_falls_while_a_queue_grows_but_not_below_the_floor():
    assert [each < CEILING for each in rates((1e9, 0.02, 0), *[(1e9, 0.4, 0)] * 2)] == [False, False, True]
    assert rates(*[(1e3, 0.02, 0)] * 20)[-1] == FLOOR


def test_a_loss_on_a_still_screen_changes_nothing():
    rate = Rate()
    rate.sent(200, 0)
    rate.report(1, 0.02, 2, 1)
    assert rate.bitrate == CEILING
