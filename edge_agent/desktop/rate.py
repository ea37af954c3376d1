"""How many bits a second a route can take, judged from loss and round-trip time.

The browser's own estimate (REMB) is not used: it falls to what a quiet screen sent, and the next scroll is a blur.
"""

from collections import deque

CEILING, FLOOR = 4_500_000, 250_000
# Less loss than this is taken for a noisy link, which retransmission repairs and slowing down would not.
HEAVY_LOSS, LIGHT_LOSS = 0.10, 0.06
QUEUEING_S = 0.15
# One lost packet in a handful says nothing about the link.
TELLING_PACKETS, TELLING_BYTES = 100, 20_000
# The shortest of this many round trips is taken for the empty path's.
REMEMBERED = 60
CALM_REPORTS = 2
BURST_BYTES, PACE = 64_000, 6


class Rate:
    def __init__(self) -> None:
        self.bitrate = CEILING
        self._round_trips: deque[float] = deque(maxlen=REMEMBERED)
        self._bytes = self._packets = self._lost = self._calm = 0
        self._reported_at: float | None = None
        self._clear_at = 0.0

    def sent(self, size: int, now: float) -> float:
        """Counts a packet, and returns how long to wait before the next. Only a large frame is spread out."""
        self._bytes += size
        bytes_per_s = self.bitrate * PACE / 8
        self._clear_at = max(self._clear_at, now) + size / bytes_per_s
        return max(0.0, self._clear_at - now - BURST_BYTES / (CEILING * PACE / 8))

    def report(self, now: float, round_trip_s: float | None, packets: int = 0, lost: int = 0) -> None:
        """About once a second, with the packets that were due and lost since the last time."""
        self._packets, self._lost = self._packets + packets, self._lost + lost
        elapsed = now - self._reported_at if self._reported_at is not None else 1.0
        if elapsed < 0.5:  # Reports also ride on each request for a lost packet.
            return
        sent, self._bytes, self._reported_at = self._bytes, 0, now
        loss = self._lost / max(self._packets, TELLING_PACKETS)
        if self._packets >= TELLING_PACKETS or loss > HEAVY_LOSS:
            self._packets = self._lost = 0
        if round_trip_s is not None:
            self._round_trips.append(round_trip_s)
        # One slow round trip may be a busy processor.
        latest = list(self._round_trips)[-2:]
        queued = bool(latest) and min(latest) > min(self._round_trips) + QUEUEING_S
        if sent >= TELLING_BYTES and (queued or loss > HEAVY_LOSS):
            got_through = min(self.bitrate, 8 * sent / elapsed) * (1 - loss)
            self.bitrate, self._calm = int(max(FLOOR, self.bitrate / 2, 0.8 * got_through)), 0
        elif not queued and loss < LIGHT_LOSS:
            self._calm += 1
            if self._calm >= CALM_REPORTS:
                self.bitrate, self._calm = min(CEILING, int(self.bitrate * 1.25)), 0
