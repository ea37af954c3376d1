"""The screen as the encoder takes it, kept up to date band by band."""

from av import VideoFrame
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, Interpolation, VideoReformatter

# Rows in a band: whole macroblocks, and few enough to stay in the processor's cache.
BAND = 32

# BT.601 in limited range is what browsers assume where a stream can't say, as in VP8.
MATRIX = 6  # AVCOL_SPC_SMPTE170M
RANGE, PRIMARIES, TRANSFER = ColorRange.MPEG, ColorPrimaries.BT709, ColorTrc.IEC61966_2_1


class Picture:
    def __init__(self, width: int, height: int) -> None:
        self._source_width, self._source_height = width, height
        self.width, self.height = width + width % 2, height + height % 2
        self._reformatter = VideoReformatter()
        # What was last captured. A compositor reports the whole screen as drawn, so only comparing finds the change.
        self._bands = [VideoFrame(self.width, BAND, "bgr0") for _ in range(0, height, BAND)]
        self._unseen = set(range(len(self._bands)))
        self._stride = self._bands[0].planes[0].line_size
        # Made by the same means as each band's conversion, so that their rows are equally long.
        self.frame = self._converted(VideoFrame(self.width, self.height, "gray"), VideoReformatter())
        self._planes = [memoryview(plane) for plane in self.frame.planes]

    def covering(self, top: int, bottom: int) -> tuple[int, int]:
        """These rows, widened to whole bands."""
        return top - top % BAND, min(bottom + -bottom % BAND, self._source_height)

    def update(self, top: int, pixels: bytearray) -> list[int]:
        """Take in rows as `covering` gave them, and name the bands that differ."""
        pixels = self._padded(pixels)
        size, changed = self._stride * BAND, []
        for index, start in enumerate(range(0, len(pixels), size), top // BAND):
            band = self._bands[index]
            rows = memoryview(pixels)[start : start + size]
            kept = memoryview(band.planes[0])
            if index not in self._unseen and pixels.startswith(kept[: len(rows)], start):
                continue
            kept[: len(rows)] = rows
            if len(rows) < size:
                # Chroma is filtered across rows, so what lies below the last one must look like it.
                kept[len(rows) :] = bytes(rows[-self._stride :]) * ((size - len(rows)) // self._stride)
            for target, plane in zip(self._planes, self._converted(band, self._reformatter).planes, strict=True):
                part = target[index * plane.buffer_size : (index + 1) * plane.buffer_size]
                part[:] = memoryview(plane)[: len(part)]
            changed.append(index)
        self._unseen.difference_update(changed)
        return changed

    def _padded(self, pixels: bytearray) -> bytearray:
        length = self._source_width * 4
        if length == self._stride:
            return pixels
        spare, padded, view = (self._stride - length) // 4, bytearray(), memoryview(pixels)
        for end in range(length, len(pixels) + 1, length):
            padded += view[end - length : end]
            padded += pixels[end - 4 : end] * spare
        return padded

    @staticmethod
    def _converted(frame: VideoFrame, reformatter: VideoReformatter) -> VideoFrame:
        return reformatter.reformat(
            frame,
            format="yuv420p",
            dst_colorspace=Colorspace.ITU601,
            dst_color_range=RANGE,
            interpolation=Interpolation.AREA,
            threads=1,
        )
