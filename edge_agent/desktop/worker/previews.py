"""A small change as an H.264 frame that is written directly, without the encoder.

x264 walks the whole picture however little changed, which is most of the time from a key to its echo. A preview holds
only the changed macroblocks, exactly. No other frame refers to it, so the decoder's reference stays the encoder's, and
the encoder's own frame follows a moment later. Names are those of the standard's section 7.3.
"""

import re

from av import VideoFrame

from edge_agent.desktop.worker.seam import Box

_MACROBLOCK = 16
# Beyond this the encoder is as quick.
_MAX_MACROBLOCKS = 200
_BASELINE = 66
_P_SLICE = 5
_I_PCM = 30
# mb_type of Intra 16x16 without a residual, and the intra_chroma_pred_mode of the same direction.
_VERTICAL, _HORIZONTAL = (6, 2), (7, 1)

# Luma, then the two chroma blocks.
_Samples = list[bytes]
_SIDES = (16, 8, 8)


def _ue(value: int) -> str:
    return f"{value + 1:0{2 * (value + 1).bit_length() - 1}b}"


def _aligned(bits: str) -> bytes:
    length = -(-len(bits) // 8)
    return int(bits.ljust(8 * length, "0"), 2).to_bytes(length)


class Previewer:
    """Is shown each of the encoder's packets. They must be Baseline, with every frame a reference."""

    def __init__(self) -> None:
        self._frame_num_bits = self._frame_num = 0
        self._allowed = False

    def follow(self, packet: bytes, *, keyframe: bool) -> None:
        if keyframe:
            self._frame_num, self._frame_num_bits = 0, _frame_num_bits(packet)
        self._frame_num += 1
        self._allowed = self._frame_num_bits > 0

    def preview(self, frame: VideoFrame, changed: Box, limit: int) -> bytes | None:
        """None if it would take too long, or more than `limit` bytes."""
        columns = range(changed.left // _MACROBLOCK, -(-changed.right // _MACROBLOCK))
        rows = range(changed.top // _MACROBLOCK, -(-changed.bottom // _MACROBLOCK))
        if not self._allowed or len(columns) * len(rows) > _MAX_MACROBLOCKS:
            return None
        width, height = -(-frame.width // _MACROBLOCK), -(-frame.height // _MACROBLOCK)
        frame_num = f"{self._frame_num % (1 << self._frame_num_bits):0{self._frame_num_bits}b}"
        # After frame_num: the default reference, no slice_qp_delta, and no deblocking.
        bits = _ue(0) + _ue(_P_SLICE) + _ue(0) + frame_num + "00" + _ue(0) + _ue(1)
        data, address = bytearray(), 0
        coded: dict[tuple[int, int], _Samples] = {}
        raw: set[tuple[int, int]] = set()
        for y in rows:
            for x, samples in zip(columns, _macroblocks(frame, columns, y), strict=True):
                bits += _ue(y * width + x - address)  # mb_skip_run
                address, coded[x, y] = y * width + x + 1, samples
                if mode := _prediction(samples, above=coded.get((x, y - 1)), left=coded.get((x - 1, y))):
                    # No mb_qp_delta, then the coeff_token for no coefficients, whose table the neighbours choose.
                    token = "000011" if (x, y - 1) in raw or (x - 1, y) in raw else "1"
                    bits += _ue(mode[0]) + _ue(mode[1]) + _ue(0) + token
                else:
                    data += _aligned(bits + _ue(_I_PCM)) + b"".join(samples)
                    bits = ""
                    raw.add((x, y))
            if len(data) > limit:
                return None
        rest = width * height - address
        data += _aligned(bits + (_ue(rest) if rest else "") + "1")
        # The order of pictures follows from frame_num, which leaves room for one such frame between two others.
        self._allowed = False
        return b"\0\0\0\1\1" + re.sub(b"\0\0(?=[\0-\3])", b"\0\0\3", data)


def _frame_num_bits(keyframe: bytes) -> int:
    """From the sequence parameter set, or 0 if the stream is of another kind than previews are written for."""
    sps = keyframe.partition(b"\0\0\1\x67")[2][:8]
    bits, values = f"{int.from_bytes(sps[3:]):040b}", []
    for _ in ("seq_parameter_set_id", "log2_max_frame_num_minus4", "pic_order_cnt_type"):
        length = 2 * max(0, bits.find("1")) + 1
        values.append(int(bits[:length], 2) - 1)
        bits = bits[length:]
    return values[1] + 4 if sps.startswith(bytes([_BASELINE])) and values[2] == 2 else 0


def _macroblocks(frame: VideoFrame, columns: range, y: int) -> list[_Samples]:
    blocks = []
    for plane, side in zip(frame.planes, _SIDES, strict=True):
        view, left, right = memoryview(plane), columns.start * side, columns.stop * side
        # The last macroblocks may reach beyond the picture, and repeat its edge there.
        starts = (min(row, plane.height - 1) * plane.line_size for row in range(y * side, (y + 1) * side))
        lines = [bytes(view[start + left : start + min(right, plane.width)]) for start in starts]
        lines = [line.ljust(right - left, line[-1:]) for line in lines]
        blocks.append([b"".join([line[x : x + side] for line in lines]) for x in range(0, right - left, side)])
    return [list(samples) for samples in zip(*blocks, strict=True)]


def _prediction(samples: _Samples, *, above: _Samples | None, left: _Samples | None) -> tuple[int, int] | None:
    """The direction in which a neighbour's edge continues exactly, as it does along a box or a bar."""
    if above and all(own == other[-side:] * side for own, other, side in zip(samples, above, _SIDES, strict=True)):
        return _VERTICAL
    if left and all(
        own[column::side] == other[side - 1 :: side]
        for own, other, side in zip(samples, left, _SIDES, strict=True)
        for column in range(side)
    ):
        return _HORIZONTAL
    return None
