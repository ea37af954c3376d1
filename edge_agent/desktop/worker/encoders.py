"""The video encoders, set up to give one packet for each frame at once, at the quantizers that they are told."""

import os
from fractions import Fraction
from typing import cast

import av
from av import VideoCodecContext, VideoFrame
from av.filter import Graph
from av.video.frame import PictureType

from edge_agent.desktop.pipes import Codec
from edge_agent.desktop.worker.pacing import COARSEST, SHARP, Region
from edge_agent.desktop.worker.picture import BAND, MATRIX, PRIMARIES, RANGE, TRANSFER
from edge_agent.desktop.worker.previews import Previewer
from edge_agent.desktop.worker.seam import Box

_TICK = Fraction(1, 30)
_STARVED = 1000


class Encoder:
    library: str
    options: dict[str, str]
    # Whether bands of one frame may differ in their quantizer.
    regional = False
    threads = min(4, os.cpu_count() or 1)

    def __init__(self, width: int, height: int) -> None:
        self._context = context = cast(VideoCodecContext, av.CodecContext.create(self.library, "w"))
        context.width, context.height, context.pix_fmt = width, height, "yuv420p"
        context.time_base, context.framerate, context.gop_size = _TICK, 1 / _TICK, 1 << 30
        context.colorspace, context.color_range = MATRIX, RANGE
        context.color_primaries, context.color_trc = PRIMARIES, TRANSFER
        context.thread_type, context.thread_count = "SLICE", self.threads
        context.bit_rate = 0
        context.options = dict(self.options)
        self._count = 0

    def encode(self, frame: VideoFrame, regions: list[Region], *, keyframe: bool) -> tuple[bytes, bool]:
        """The packet, and whether it is a keyframe."""
        frame.pts, frame.time_base = self._count, _TICK
        frame.pict_type = PictureType.I if keyframe else PictureType.NONE
        self._count += 1
        (packet,) = self._context.encode(self._quantized(frame, regions))
        return bytes(packet), packet.is_keyframe

    def preview(self, frame: VideoFrame, changed: Box, limit: int) -> bytes | None:
        """A quicker packet for a small change, if the codec has one. The change still has to be encoded."""
        return None

    def close(self) -> None:
        if self._context.is_open:
            self._context.encode(None)

    def _quantized(self, frame: VideoFrame, regions: list[Region]) -> VideoFrame:
        return frame


class _H264(Encoder):
    library = "libx264"
    regional = True
    # PyAV can't change x264's quantizer between frames, but regions of interest can offset it. So the base is pinned
    # (qcomp, ipratio) at the coarsest, where nothing is coded, and adaptive quantization, which regions need, is all
    # but off. The wide search finds scrolled text, which makes such frames many times smaller. Small blocks and a
    # narrow dead zone suit the edges of letters: scrolling takes fewer bytes and is sharper.
    _BASE = 51
    options = {
        "preset": "ultrafast",
        "tune": "zerolatency",
        "crf": str(_BASE),
        "forced-idr": "1",
        "x264-params": "keyint=infinite:qcomp=1:ipratio=1:aq-mode=1:aq-strength=0.001"
        ":me=umh:merange=64:subme=0:partitions=i4x4:deadzone-inter=8:deadzone-intra=6",
    }

    def __init__(self, width: int, height: int) -> None:
        super().__init__(width, height)
        self._previewer = Previewer()

    def encode(self, frame: VideoFrame, regions: list[Region], *, keyframe: bool) -> tuple[bytes, bool]:
        packet, keyframe = super().encode(frame, regions, keyframe=keyframe)
        self._previewer.follow(packet, keyframe=keyframe)
        return packet, keyframe

    def preview(self, frame: VideoFrame, changed: Box, limit: int) -> bytes | None:
        return self._previewer.preview(frame, changed, limit)

    def _quantized(self, frame: VideoFrame, regions: list[Region]) -> VideoFrame:
        if not regions:
            return frame
        graph = Graph()
        graph.threads = 1
        source = graph.add(
            "buffer",
            f"video_size={frame.width}x{frame.height}:pix_fmt=yuv420p:time_base={_TICK}"
            f":colorspace={MATRIX}:range={RANGE.value}",
        )
        marks = [
            graph.add("addroi", f"y={first * BAND}:w=iw:h={(end - first) * BAND}:qoffset={quantizer - self._BASE}/51")
            for first, end, quantizer in regions
        ]
        graph.link_nodes(source, *marks, graph.add("buffersink")).configure()
        graph.push(frame)
        return cast(VideoFrame, graph.pull())


class _Vpx(Encoder):
    """libvpx takes a new `qmax` at any frame, and stays at it while it is starved of bits."""

    common = {"deadline": "realtime", "lag-in-frames": "0", "static-thresh": "1", "qmin": "0"}

    def __init__(self, width: int, height: int) -> None:
        super().__init__(width, height)
        self._context.bit_rate = _STARVED

    def _quantized(self, frame: VideoFrame, regions: list[Region]) -> VideoFrame:
        quantizer = regions[0].quantizer if regions else COARSEST
        self._context.qmax = round(12 + (63 - 12) * (quantizer - SHARP) / (COARSEST - SHARP))
        return frame


class _Vp8(_Vpx):
    library = "libvpx"
    # Its threads spin while they wait for each other, which on a busy machine makes a frame take ten times as long.
    threads = 1
    # Any faster, and it no longer finds scrolled text.
    options = _Vpx.common | {"cpu-used": "-6", "screen-content-mode": "1"}


class _Vp9(_Vpx):
    library = "libvpx-vp9"
    options = _Vpx.common | {"cpu-used": "8", "tune-content": "screen", "aq-mode": "0", "row-mt": "1"}
    # Its real-time tools need the constant-rate mode, in which VP8 would lower its quantizer only by steps.
    options |= {"minrate": str(_STARVED), "maxrate": str(_STARVED)}


class _Av1(Encoder):
    """Its quantizer can't be changed, so it is always sharp, and keeps to the bit rate by fewer frames."""

    library = "libsvtav1"
    # 8 is the fastest preset that has the tools for screen content.
    options = {"preset": "8", "crf": "42", "svtav1-params": "rtc=1:pred-struct=1:scm=1:keyint=-1:lp=2"}

    def __init__(self, width: int, height: int) -> None:
        os.environ.setdefault("SVT_LOG", "1")  # Errors only.
        super().__init__(width, height)


ENCODERS: dict[Codec, type[Encoder]] = {"h264": _H264, "vp8": _Vp8, "vp9": _Vp9, "av1": _Av1}


def available() -> list[Codec]:
    return [codec for codec, encoder in ENCODERS.items() if encoder.library in av.codecs_available]
