"""Everything that reaches into aiortc's internals, which is why its version is pinned.

Importing this changes aiortc for the whole process. tests/desktop/test_patches.py tries each change.
"""

import asyncio
import dataclasses
import time
from collections.abc import Callable
from typing import Any

from aiortc import MediaStreamTrack, RTCRtpSender, clock, codecs, rtcpeerconnection, rtcrtpsender, rtcsctptransport, rtp
from aiortc.codecs import h264, vpx
from aiortc.rtcrtpparameters import (
    RTCRtcpFeedback,
    RTCRtpCodecParameters,
    RTCRtpHeaderExtensionParameters,
    RTCRtpParameters,
    RTCRtpSendParameters,
)
from aiortc.rtcrtpsender import RTCEncodedFrame

from edge_agent.desktop import payloads
from edge_agent.desktop.pipes import Audio, Video
from edge_agent.desktop.rate import Rate

PLAYOUT_DELAY = "http://www.webrtc.org/experiments/rtp-hdrext/playout-delay"
HISTORY_PACKETS = 2048
# Longer than the time between two frames of a moving picture.
TAIL_S = 0.05
MAX_QUEUED_SOUNDS = 10
_PROFILE_PARAMETERS = {"video/VP9": "profile-id", "video/AV1": "profile"}
_compatible = rtcpeerconnection.is_codec_compatible


def _same_profile(ours: RTCRtpCodecParameters, theirs: RTCRtpCodecParameters) -> bool:
    parameter = _PROFILE_PARAMETERS.get(ours.mimeType, "")
    return _compatible(ours, theirs) and str(theirs.parameters.get(parameter, 0)) == "0"


def _replace(owner: object, name: str, value: object) -> None:
    getattr(owner, name)  # Fails if aiortc has renamed it.
    setattr(owner, name, value)


def _install() -> None:
    feedback = [RTCRtcpFeedback(type="nack"), RTCRtcpFeedback(type="nack", parameter="pli")]
    for number, (name, parameter) in enumerate(_PROFILE_PARAMETERS.items(), start=120):
        added = RTCRtpCodecParameters(name, 90000, None, number, feedback, {parameter: "0"})
        codecs.CODECS["video"].append(added)
    codecs.CODECS["audio"][0].parameters["sprop-stereo"] = "1"
    codecs.HEADER_EXTENSIONS["video"].append(RTCRtpHeaderExtensionParameters(id=5, uri=PLAYOUT_DELAY))
    changes: list[tuple[Any, str, Any]] = [
        (rtcpeerconnection, "is_codec_compatible", _same_profile),
        # Browsers have run out of payload types above 95, and offer AV1 under a lower one.
        (rtp, "DYNAMIC_PAYLOAD_TYPES", [*range(35, 64), *rtp.DYNAMIC_PAYLOAD_TYPES]),
        # 128 packets are fewer than a keyframe has, so one lost early in it could never be repaired.
        (rtcrtpsender, "RTP_HISTORY_SIZE", HISTORY_PACKETS),
        (h264, "PACKET_MAX", payloads.MAX_PAYLOAD_BYTES),
        (vpx, "PACKET_MAX", payloads.MAX_PAYLOAD_BYTES),
        # One lost packet would hold up the data channel for 3 s at its start, and for 1 s later.
        (rtcsctptransport, "SCTP_RTO_INITIAL", 0.5),
        (rtcsctptransport, "SCTP_RTO_MIN", 0.4),
    ]
    for module, name, value in changes:
        _replace(module, name, value)


_install()


class _ShowAtOnce(rtp.HeaderExtensionsMap):
    """Gives each packet a playout delay of zero. Without it the browser holds frames back to smooth them."""

    def configure(self, parameters: RTCRtpParameters) -> None:
        values = {PLAYOUT_DELAY: bytes(3), "urn:ietf:params:rtp-hdrext:sdes:mid": parameters.muxId.encode()}
        agreed = [(each.id, values[each.uri]) for each in parameters.headerExtensions if each.uri in values]
        self._packed = rtp.pack_header_extensions(agreed)

    def set(self, values: rtp.HeaderExtensions) -> tuple[int, bytes]:
        return self._packed


class _Unread(MediaStreamTrack):
    """A sender runs only while it has a track."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind = kind

    async def recv(self) -> Any:
        raise AssertionError("Encoded frames are given to the sender itself.")


class AudioFeed:
    """Makes a sender send Opus that is already encoded."""

    def __init__(self, sender: RTCRtpSender) -> None:
        self._sounds: asyncio.Queue[Audio] = asyncio.Queue()
        sender.replaceTrack(_Unread("audio"))
        _replace(sender, "_next_encoded_frame", self._next)
        # In one stream with the picture, the browser would delay the picture to match the sound.
        _replace(sender, "_stream_id", "sound")

    def play(self, sound: Audio) -> None:
        if self._sounds.qsize() < MAX_QUEUED_SOUNDS:
            self._sounds.put_nowait(sound)

    async def _next(self, *_: object) -> RTCEncodedFrame:
        sound = await self._sounds.get()
        return RTCEncodedFrame([sound.data], sound.position, None)  # type: ignore[arg-type]


class VideoFeed:
    """Makes a sender send encoded frames, in any of the agreed codecs and at a pace, and passes on its feedback."""

    def __init__(self, sender: RTCRtpSender, rate: Rate, keyframe_wanted: Callable[[], None]) -> None:
        self._sender = sender
        self._rate = rate
        self._frames: asyncio.Queue[Video] = asyncio.Queue()
        self._turned_back: Video | None = None
        self._taken = False
        self._picture_id = 0
        self._last_packet: bytes | None = None
        self._last_report: rtp.RtcpReceiverInfo | None = None
        self._parameters = RTCRtpSendParameters()
        self._start, self._hear = sender.send, sender._handle_rtcp_packet
        sender.replaceTrack(_Unread("video"))
        replacements = {
            "_RTCRtpSender__rtp_header_extensions_map": _ShowAtOnce(),
            "_next_encoded_frame": self._next,
            "_send_keyframe": keyframe_wanted,
            "_handle_rtcp_packet": self._feedback,
            "send": self._begin,
        }
        for name, value in replacements.items():
            _replace(sender, name, value)

    async def send(self, frame: Video) -> None:
        """Returns once its last packet has left."""
        self._frames.put_nowait(frame)
        await self._frames.join()

    async def _begin(self, parameters: RTCRtpSendParameters) -> None:
        if not self._parameters.codecs:
            transport = self._sender.transport
            self._transmit = transport._send_rtp
            _replace(transport, "_send_rtp", self._paced)
        self._parameters = parameters
        await self._start(parameters)

    async def _paced(self, packet: bytes) -> None:
        await self._transmit(packet)
        if int.from_bytes(packet[8:12]) == self._sender._ssrc:
            self._last_packet = packet
            if (wait_s := self._rate.sent(len(packet), time.monotonic())) > 0.002:
                await asyncio.sleep(wait_s)

    async def _feedback(self, packet: rtp.AnyRtcpPacket) -> None:
        await self._hear(packet)
        if isinstance(packet, rtp.RtcpRrPacket | rtp.RtcpSrPacket):
            for report in packet.reports:
                if report.ssrc == self._sender._ssrc:
                    # aiortc's own figure is smoothed over many seconds, which is too late to see a queue grow.
                    ticks = ((clock.current_ntp_time() >> 16) - report.lsr - report.dlsr) & 0xFFFFFFFF
                    round_trip_s = ticks / 65536 if report.lsr and ticks < 1 << 22 else None
                    last, self._last_report = self._last_report or report, report
                    due, lost = report.highest_sequence - last.highest_sequence, report.packets_lost - last.packets_lost
                    self._rate.report(time.monotonic(), round_trip_s, due, lost)

    async def _wait_for_frame(self) -> Video:
        if self._taken:
            self._frames.task_done()
        self._taken = True
        try:
            async with asyncio.timeout(TAIL_S):
                return await self._frames.get()
        except TimeoutError:
            # The browser notices a loss by the packet after it, and a still screen sends none for a second.
            if self._last_packet:
                await self._sender._retransmit(int.from_bytes(self._last_packet[2:4]))
            return await self._frames.get()

    async def _next(self, codec: RTCRtpCodecParameters, _: object) -> RTCEncodedFrame | None:
        frame, self._turned_back = self._turned_back or await self._wait_for_frame(), None
        if codec.name.lower() != frame.codec:
            # The sender takes the first codec of its list, on its next round. The browser follows the payload type.
            ordered = sorted(self._parameters.codecs, key=lambda each: each.name.lower() != frame.codec)
            if ordered[0].name.lower() == frame.codec:
                await self._start(dataclasses.replace(self._parameters, codecs=ordered))
                self._turned_back = frame
            return None
        return RTCEncodedFrame(self._cut(frame), frame.captured_ns * 9 // 100_000, None)  # type: ignore[arg-type]

    def _cut(self, frame: Video) -> list[bytes]:
        self._picture_id = (self._picture_id + 1) & 0x7FFF
        match frame.codec:
            case "h264":
                return h264.H264Encoder._packetize(h264.H264Encoder._split_bitstream(frame.data))
            case "vp8":
                return vpx.Vp8Encoder._packetize(frame.data, self._picture_id)
            case "vp9":
                size = {"width": frame.width, "height": frame.height}
                return payloads.vp9(frame.data, self._picture_id, keyframe=frame.keyframe, **size)
            case "av1":
                return payloads.av1(frame.data, keyframe=frame.keyframe)
