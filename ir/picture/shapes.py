"""Pieces of SVG. They use no ids, classes, scripts or style sheets, so a page may hold any number of them."""

from __future__ import annotations

import textwrap
import unicodedata
from dataclasses import dataclass, field
from html import escape
from itertools import pairwise

from anyorder.ir.picture.layout import Point

FONT = "ui-monospace, 'DejaVu Sans Mono', Menlo, Consolas, monospace"
LINE_HEIGHT = 15.0
INK, FAINT = "#1f2937", "#64748b"
_ADVANCE = 0.61  # Of a monospaced character, in ems.
_MAX_COLUMNS, _MAX_ROWS = 56, 40  # One long tasklet must not dwarf the rest of a picture.


@dataclass
class Figure:
    """A drawing whose top left corner is (0, 0)."""

    width: float
    height: float
    svg: str
    #: Where edges must meet it, from its centre.
    ports: dict[object, float] = field(default_factory=dict)

    def at(self, x: float, y: float) -> str:
        return f'<g transform="translate({x:.1f} {y:.1f})">{self.svg}</g>'


def safe(text: str) -> str:
    """Text that XML can hold, and that stays text."""
    return escape("".join(char if char.isprintable() else "\N{REPLACEMENT CHARACTER}" for char in text))


def _columns(line: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in line)


def _wrapped(line: str) -> list[str]:
    if len(line) <= _MAX_COLUMNS:
        return [line]
    indent = min(len(line) - len(line.lstrip(" ")) + 2, _MAX_COLUMNS // 2)
    return textwrap.wrap(line[: _MAX_COLUMNS * _MAX_ROWS], _MAX_COLUMNS, subsequent_indent=" " * indent)


def text(lines: list[str], size: float = 12, colour: str = INK, bold: bool = False, centred: bool = True) -> Figure:
    """Some lines, wrapped if they are long and cut short if they are many."""
    rows = [part for line in lines[: _MAX_ROWS + 1] for part in _wrapped(line)]
    shown = [*rows[:_MAX_ROWS], "…"] if len(rows) > _MAX_ROWS else rows
    width = max(map(_columns, shown), default=0) * size * _ADVANCE
    style = f'font-size="{size}" fill="{colour}"'
    if bold:
        style += ' font-weight="bold"'
    if centred:
        style += ' text-anchor="middle"'
    parts = []
    for row, line in enumerate(shown):
        x = width / 2 if centred else (len(line) - len(line.lstrip(" "))) * size * _ADVANCE
        parts.append(f'<text x="{x:.1f}" y="{(row + 0.75) * LINE_HEIGHT:.1f}" {style}>{safe(line.strip(" "))}</text>')
    return Figure(width, len(shown) * LINE_HEIGHT, "".join(parts))


def column(figures: list[Figure], gap: float = 0, centred: bool = True) -> Figure:
    figures = [figure for figure in figures if figure.height]
    width = max((figure.width for figure in figures), default=0)
    parts, y = [], 0.0
    for figure in figures:
        parts.append(figure.at((width - figure.width) / 2 * centred, y))
        y += figure.height + gap
    return Figure(width, max(y - gap, 0), "".join(parts))


def row(figures: list[Figure], gap: float) -> Figure:
    parts, x = [], 0.0
    for figure in figures:
        parts.append(figure.at(x, 0))
        x += figure.width + gap
    return Figure(max(x - gap, 0), max((figure.height for figure in figures), default=0), "".join(parts))


def rectangle(width: float, height: float, radius: float, style: str) -> str:
    return f'<rect width="{width:.1f}" height="{height:.1f}" rx="{radius:.1f}" {style}/>'


def polygon(points: list[Point], style: str) -> str:
    corners = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polygon points="{corners}" stroke-linejoin="round" {style}/>'


def framed(content: Figure, padding: Point, radius: float, style: str) -> Figure:
    width, height = content.width + 2 * padding[0], content.height + 2 * padding[1]
    return Figure(width, height, rectangle(width, height, min(radius, height / 2), style) + content.at(*padding))


def arrow(route: list[Point], colour: str, dashed: bool) -> str:
    """A curve that is vertical at each point, with a head at the last."""
    points = [route[0], *(point for before, point in pairwise(route) if point != before)]
    tip_x, tip_y = points[-1]
    back = 7 if points[-2][1] > tip_y else -7
    points[-1] = tip_x, tip_y + back
    if len(points) > 2 and abs(points[-2][1] - tip_y) < 7:
        del points[-2]
    path = f"M{points[0][0]:.1f} {points[0][1]:.1f}"
    for (x0, y0), (x1, y1) in pairwise(points):
        middle = (y0 + y1) / 2
        path += f"C{x0:.1f} {middle:.1f} {x1:.1f} {middle:.1f} {x1:.1f} {y1:.1f}"
    dashes = ' stroke-dasharray="4 3"' if dashed else ""
    head = polygon([(tip_x, tip_y), (tip_x - 3.5, tip_y + back), (tip_x + 3.5, tip_y + back)], f'fill="{colour}"')
    return f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="1.2"{dashes}/>{head}'


def document(figure: Figure, title: str) -> str:
    page = framed(figure, (16, 16), 0, 'fill="#ffffff"')
    size = f'width="{page.width:.0f}" height="{page.height:.0f}" viewBox="0 0 {page.width:.0f} {page.height:.0f}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size} font-family="{FONT}">'
        f"<title>{safe(title)}</title>{page.svg}</svg>\n"
    )
