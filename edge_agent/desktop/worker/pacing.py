"""When to make a frame, and how finely to code each band of it. No I/O.

The encoders' own rate control is made for film. It can't see that scrolled text will cost little, so it blurs it, and
it sharpens a still screen by coding it again many times. Here each band gets its quantizer (H.264's scale: six more is
twice as coarse). What moves is as coarse as its area and the bits already spent require. What has come to rest is coded
once more, sharply, a few bands at a time, so that a click doesn't wait behind a large frame.
"""

import math
from typing import NamedTuple

SHARP, COARSEST = 20, 44
# The quantizer for a change of one pixel per two bits a second: a 1080p screen at about 4 Mbit/s.
_MOVING = 28
# A keyframe has nothing to copy from. Of dense text, a finer one would use up all the credit, and hold up what follows.
_KEYFRAME = 36
# The same goes for this many bands that change after a pause, as when a window opens: half the bytes show it sooner.
_SUDDEN_BANDS, _PAUSE_S = 6, 0.1
# Seconds' worth of bits that may be spent ahead: the quantizer is at its coarsest there, and frames wait beyond it.
_CREDIT_S = 1.25
# An application draws its answer to a click in steps, and the last one shouldn't wait for the frame rate.
_BURST_FRAMES = 3
_REST_S = 0.15
_SHARPENING_S = 0.1
# What sharpening takes at worst, in dense text.
_BITS_PER_PIXEL = 1.6
# Without a frame, a browser keeps asking for keyframes.
_REPEAT_S = 1.0


class Region(NamedTuple):
    """Bands from `first` up to `end`."""

    first: int
    end: int
    quantizer: int


class Pacer:
    def __init__(self, bitrate: int, max_fps: int) -> None:
        self._bitrate, self._max_fps = bitrate, max_fps
        self._bands, self._band_pixels, self._regional = 0, 0, True
        # When each band that isn't sharp last changed.
        self._rough: dict[int, float] = {}
        self._bits_paid_at = self._frames_paid_at = self._looks_paid_at = self._last_frame_at = -math.inf
        self._credit_s = _CREDIT_S

    def limit(self, bitrate: int, max_fps: int, now: float) -> None:
        # What is owed is paid sooner at a higher rate. At a lower one, it has been sent already.
        if bitrate > self._bitrate and self._bits_paid_at > now:
            self._bits_paid_at = now + (self._bits_paid_at - now) * self._bitrate / bitrate
        self._bitrate, self._max_fps = bitrate, max_fps

    def restart(self, bands: int, band_pixels: int, *, regional: bool) -> None:
        """Begin another picture. Unless `regional`, the encoder has one quantizer for all of a frame."""
        self._bands, self._band_pixels, self._regional = bands, band_pixels, regional
        self._rough.clear()

    def change_at(self) -> float:
        """The earliest time for a frame that shows a change."""
        frame_at = max(self._frames_paid_at, self._looks_paid_at) - (_BURST_FRAMES - 1) / self._max_fps
        return max(frame_at, self._bits_paid_at - self._credit_s)

    def unchanged_at(self) -> float:
        """When a frame is due although nothing changed."""
        due = self._last_frame_at + _REPEAT_S
        if self._rough:
            rested_at = (min if self._regional else max)(self._rough.values()) + _REST_S
            due = min(due, max(rested_at, self._bits_paid_at - _SHARPENING_S, self._last_frame_at + 1 / self._max_fps))
        return due

    def plan(self, changed: list[int], now: float, *, keyframe: bool = False) -> list[Region]:
        """The bands to code in this frame. The others stay as the decoder has them."""
        quantizer = self._quantizer(len(changed), now) if changed else SHARP
        sudden = len(changed) >= _SUDDEN_BANDS and now >= self._frames_paid_at + _PAUSE_S
        if (quantizer > SHARP) if keyframe else (sudden and self._regional):
            quantizer = max(quantizer, _KEYFRAME)
        if changed and not self._regional:
            changed = list(range(self._bands))
        self._rough.update(dict.fromkeys(changed, now))
        if rested := self._to_sharpen(now):
            # Sharpening keeps up a small debt, so a change that had no credit would wait until all was sharp.
            self._credit_s = _CREDIT_S
        quantizers = dict.fromkeys(changed, quantizer) | dict.fromkeys(rested, SHARP)
        regions: list[Region] = []
        for band, quantizer in sorted(quantizers.items()):
            if quantizer == SHARP:
                del self._rough[band]
            if regions and regions[-1][1:] == (band, quantizer):
                regions[-1] = regions[-1]._replace(end=band + 1)
            else:
                regions.append(Region(band, band + 1, quantizer))
        return regions

    def found_nothing(self, now: float) -> None:
        """A program may draw the same thing without end. Looking at that is limited too, to twice the frame rate."""
        self._looks_paid_at = max(self._looks_paid_at, now) + 0.5 / self._max_fps

    def spent(self, size: int, now: float, *, changed: bool) -> None:
        cost_s = size * 8 / self._bitrate
        self._bits_paid_at = max(self._bits_paid_at, now) + cost_s
        # After a wait, scrolling has gone too far for the motion search, so the next frame is large too. Unless there
        # is credit for that one and another right behind it, every frame from then on would be.
        if self._bits_paid_at - now > _CREDIT_S:
            self._credit_s = max(0, _CREDIT_S - 1.5 * cost_s)
        elif changed:
            self._credit_s = _CREDIT_S
        self._last_frame_at = now
        if changed:
            self._frames_paid_at = max(self._frames_paid_at, now) + 1 / self._max_fps

    def _quantizer(self, bands: int, now: float) -> int:
        finest = max(SHARP, _MOVING + 5 * math.log2(2 * bands * self._band_pixels / self._bitrate))
        owed = max(0, self._bits_paid_at - now) / _CREDIT_S
        return min(COARSEST, round(finest + max(0, COARSEST - finest) * owed))

    def _to_sharpen(self, now: float) -> list[int]:
        if now < self._bits_paid_at - _SHARPENING_S:
            return []
        rested = sorted(band for band, changed_at in self._rough.items() if now >= changed_at + _REST_S)
        if not self._regional:
            return rested
        return rested[: math.ceil(self._bitrate * _SHARPENING_S / (self._band_pixels * _BITS_PER_PIXEL))]
