"""Where the bars of a chart go. Lengths along its width are percentages, so that it fits any screen with no script."""

import math
from dataclasses import dataclass
from datetime import date

from apps.assistant.usage import KINDS, Sums

HEIGHT = 150
_SERIES = (*KINDS, "estimated")


@dataclass(frozen=True)
class Piece:
    series: str
    start: float
    length: float


@dataclass(frozen=True)
class Column:
    day: date
    sums: Sums
    left: float
    middle: float
    top: float
    pieces: list[Piece]


@dataclass(frozen=True)
class Columns:
    columns: list[Column]
    width: float
    # Each line's height from the top, and its label.
    lines: list[tuple[float, str]]


def stacked(sums: Sums, largest: int, room: float = 100) -> list[Piece]:
    """End to end. An unknown count has no piece: only an estimate stands in for it."""
    pieces, start = [], 0.0
    for series in _SERIES:
        if count := getattr(sums, series):
            length = room * count / largest
            pieces.append(Piece(series, round(start, 2), round(length, 2)))
            start += length
    return pieces


def by_day(days: list[tuple[date, Sums]]) -> Columns:
    ceiling, slot = _rounded_up(max(sums.charged for _day, sums in days)), 100 / len(days)
    columns = []
    for place, (day, sums) in enumerate(days):
        rising = stacked(sums, ceiling, HEIGHT)
        pieces = [Piece(piece.series, round(HEIGHT - piece.start - piece.length, 2), piece.length) for piece in rising]
        top = pieces[-1].start if pieces else HEIGHT
        columns.append(Column(day, sums, round((place + 0.12) * slot, 2), round((place + 0.5) * slot, 2), top, pieces))
    lines = [(HEIGHT - HEIGHT * step / 2, _short(ceiling * step // 2)) for step in range(3)]
    return Columns(columns, round(slot * 0.76, 2), lines)


def _rounded_up(count: int) -> int:
    """To a round number whose half is one too."""
    unit = 10 ** int(math.log10(max(count, 10)))
    return next(int(unit * step) for step in (1, 1.6, 2, 3, 4, 5, 6, 8, 10) if unit * step >= count)


def _short(count: int) -> str:
    units = ((10**12, "T"), (10**9, "B"), (10**6, "M"), (1000, "k"))
    return next((f"{count / unit:g}{letter}" for unit, letter in units if count >= unit), str(count))
