"""Findings over time: the geometry of a step chart."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

WIDTH, HEIGHT = 900, 200
LEFT, RIGHT, TOP, BOTTOM = 40, 870, 14, 170

_MAX_TICKS = 6
_TIME_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200)
_DAY = 86400


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    parts = [(hours, "h"), (minutes, "min"), (0 if hours else rest, "s")]
    return " ".join(f"{count} {unit}" for count, unit in parts if count) or "0 s"


@dataclass(frozen=True)
class StepChart:
    """How many findings there were at each moment, in the picture's coordinates."""

    path: str
    points: list[tuple[float, float]]
    """One for each moment that was given, in that order."""
    time_ticks: list[tuple[float, str]]
    count_ticks: list[tuple[float, int]]


def timeline(moments: Sequence[float], seconds: float) -> StepChart:
    end = max(seconds, *moments, 1.0)
    count_step = max(1, math.ceil(len(moments) / (_MAX_TICKS - 2)))
    top = count_step * max(1, math.ceil(len(moments) / count_step))
    fitting = (step for step in _TIME_STEPS if end / step <= _MAX_TICKS)
    time_step = next(fitting, _DAY * math.ceil(end / _DAY / _MAX_TICKS))

    def x(moment: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * moment / end, 1)

    def y(count: int) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * count / top, 1)

    by_time = sorted(range(len(moments)), key=moments.__getitem__)
    points = {number: (x(moments[number]), y(count)) for count, number in enumerate(by_time, 1)}
    return StepChart(
        path=f"M{LEFT} {BOTTOM}" + "".join(f"H{across}V{up}" for across, up in points.values()) + f"H{RIGHT}",
        points=[points[number] for number in range(len(moments))],
        time_ticks=[(x(moment), duration(moment)) for moment in range(0, int(end) + 1, time_step)],
        count_ticks=[(y(count), count) for count in range(0, top + 1, count_step)],
    )
