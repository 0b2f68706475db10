"""Which of some lines a run reaches, and whether the sets that they walk or make ever offer a choice of order."""

from __future__ import annotations

import collections
import gc
import linecache
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import CodeType, FrameType
from typing import Any

from ..core import sites
from ..core.control import RunningOrder
from ..core.native import real_id

# How far a line got: it ran; it made a set or walked an empty one; its set had one element; it had two or more.
RAN, TOOK_ORDER, MET_ONE, MET_CHOICE = range(4)
SLOWDOWN = 4  # Tracing makes a run about twice as slow, and a tight loop in a traced function more so.

_MAX_WATCHED = 200  # Passes over one line in one run. Each reads the collector's youngest list twice.
_MAY_MAKE_SET = re.compile(r"set\b|\{")

Aim = Mapping[str, Sequence[int]]
"""Line numbers by absolute path."""
Line = tuple[str, int]
Reached = dict[Line, int]

running: Tracer | None = None
"""The tracer that watches this process, if there is one."""


def note_all(reached: Reached, triples: Iterable[Sequence[Any]]) -> None:
    """Keep the highest level of each line. A triple is a file, a line and a level."""
    for file, line, level in triples:
        reached[file, line] = max(level, reached.get((file, line), RAN))


def as_triples(reached: Reached) -> list[tuple[str, int, int]]:
    return [(file, line, level) for (file, line), level in sorted(reached.items())]


def _young_sets() -> dict[int, Any]:
    young = gc.get_objects(0)
    kinds = (set, frozenset, collections.defaultdict)
    return {real_id(each): each for each in young if type(each) in kinds}


class Tracer:
    """Watches one run. It walks no set itself, so the run meets the same choices as one that is not watched.

    `on_news` is called with a file, a line and a level whenever a line gets further than it had. `on_call` is called
    with the frame of a Python function when it is added to `entered`.
    """

    def __init__(self, aim: Aim, on_news: Callable[[str, int, int], None] | None = None) -> None:
        self.aim, self.on_news = aim, on_news
        self.on_call: Callable[[FrameType], None] | None = None
        self.entered: dict[int, CodeType] = {}  # By address. A listener may empty it.
        self.walks = 0  # Of sets with several elements, by chosen code. Counted only while there is an `on_call`.
        self._recent: dict[Line, None] = {}  # The lines that have run since `take_recent`.
        self._aim = {file: dict.fromkeys(lines) for file, lines in aim.items()}
        self._reached: Reached = {}
        self._files: dict[str, str | None] = {}
        self._walk_codes = [getattr(method, "__code__", None) for method in (set.__iter__, set.pop)]
        self._passes: collections.Counter[Line] = collections.Counter()
        self._open: dict[FrameType, tuple[Line, dict[int, Any]]] = {}  # With the sets from before the line began.
        self._made: dict[int, tuple[Line, Any]] = {}  # Held, so that no address is used again.
        self._tables: list[tuple[Line, Mapping[Any, Any]]] = []  # Each a `defaultdict(set)`.
        self._is_choosing = False  # The set that is being walked gives one of the lines a choice.
        self.sites: dict[str, None] = {}  # Those that decide such choices.

    def start(self) -> None:
        global running
        running = self
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    def stop(self) -> list[tuple[str, int, int]]:
        global running
        running = None
        sys.settrace(None)
        threading.settrace(None)
        return as_triples(self._reached)

    def take_recent(self) -> list[tuple[str, int, int]]:
        """The lines that have run since the last call, each with the highest level that it has ever had."""
        recent, self._recent = self._recent, {}
        return [(*line, self._reached[line]) for line in list(recent)]

    @property
    def has_entered_aimed_file(self) -> bool:
        return any(self._files.values())

    def aimed_file(self, code: CodeType) -> str | None:
        """The name that the aim has for the file of this code, or None if it has no line there."""
        name = code.co_filename
        if name not in self._files:
            real = os.path.realpath(name)  # The path of a private copy ends in the real one.
            self._files[name] = next((file for file in self._aim if real.endswith(file)), None)
        return self._files[name]

    def _note(self, line: Line, level: int) -> None:
        self._is_choosing |= level == MET_CHOICE
        if self._reached.get(line, -1) < level:
            self._reached[line] = level
            if self.on_news:
                self.on_news(*line, level)

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        code = frame.f_code
        if self.on_call and real_id(code) not in self.entered:
            self.entered[real_id(code)] = code
            self.on_call(frame)
        if code is self._walk_codes[0] or code is self._walk_codes[1]:
            self._is_choosing = False
            self._on_walk(frame)
        elif code is RunningOrder.permutation.__code__:  # Also asked for what is no set, such as a directory listing.
            for spot in frame.f_locals["site"].spots if frame.f_locals["size"] > 1 else ():
                if (file := self.aimed_file(spot.code)) and spot.line in self._aim[file]:
                    self._note((file, spot.line), MET_CHOICE)
            if self._is_choosing:
                self.sites[frame.f_locals["site"].key], self._is_choosing = None, False
        elif self._files.get(code.co_filename, True) and (file := self.aimed_file(code)):
            lines = self._aim[file]
            if code.co_firstlineno in lines:  # A signature is reached when its function is called.
                self._note((file, code.co_firstlineno), RAN)
                self._recent[file, code.co_firstlineno] = None
            return self._on_line
        return None

    def _on_line(self, frame: FrameType, event: str, argument: object) -> Any:
        if frame in self._open:
            self._register(*self._open.pop(frame))
        file, number = self._files[frame.f_code.co_filename], frame.f_lineno
        if event == "line" and file is not None and number in self._aim[file]:
            line = file, number
            self._note(line, RAN)
            self._recent[line] = None
            self._passes[line] += 1
            is_undecided = self._reached[line] < MET_CHOICE and self._passes[line] <= _MAX_WATCHED
            if is_undecided and _MAY_MAKE_SET.search(linecache.getline(*line)):
                self._open[frame] = line, _young_sets()
        return self._on_line

    def _register(self, line: Line, older: Mapping[int, Any]) -> None:
        """Credit `line` with the sets that have been made since it began, when the `older` ones were there."""
        for address, made in _young_sets().items():
            is_table = type(made) is collections.defaultdict
            if address in older or address in self._made or (is_table and made.default_factory is not set):
                continue
            self._made[address] = line, made
            if is_table:
                self._tables.append((line, made))
            self._note(line, TOOK_ORDER)

    def _on_walk(self, frame: FrameType) -> None:
        """A set is being walked. That counts for the line that walks it, and for the line that made it."""
        walked, walker = frame.f_locals["self"], frame.f_back
        while walker is not None and sites.kind_of(walker) == sites.ENGINE:
            walker = walker.f_back
        level = TOOK_ORDER + min((set if isinstance(walked, set) else frozenset).__len__(walked), 2)
        if walker is not None and (file := self.aimed_file(walker.f_code)) and walker.f_lineno in self._aim[file]:
            self._note((file, walker.f_lineno), level)
        if level == MET_CHOICE and self.on_call and sites.nearest_chosen(walker)[0]:
            self.walks += 1
        if level == TOOK_ORDER:
            return
        for line, older in list(self._open.values()):  # A set may be walked before the line that made it has ended.
            if self._reached[line] < level:
                self._register(line, older)
        if maker := self._made.get(real_id(walked)):
            self._note(maker[0], level)
        for line, table in self._tables:
            if self._reached[line] < level and any(value is walked for value in list(table.values())):
                self._note(line, level)
