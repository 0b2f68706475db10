"""The lines of chosen code that a run executes once it has reached a given line.

They go straight to a file, so that a run which crashes or hangs leaves them too.
"""

from __future__ import annotations

import json
import os
import sys
from types import FrameType
from typing import Any

from ..core import sites

MAX_LINES = 500_000


class LineLog:
    """Each entry is a step: a file, a function, the line before in that frame (0 on entry), and the line now.

    A step is written out the first time, and after that as its number.
    """

    def __init__(self, file: str, line: int, log: str) -> None:
        self._file, self._line = file, line
        self._descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
        self._entries: dict[tuple[str, str, int, int], bytes] = {}
        self._last_lines: dict[FrameType, int] = {}
        self._count = 0

    def __enter__(self) -> None:
        sys.settrace(self._on_call)

    def __exit__(self, *_: object) -> None:
        sys.settrace(None)
        os.close(self._descriptor)

    def _on_call(self, frame: FrameType, *_: object) -> Any:
        if self._count:
            return self._on_event if sites.kind_of(frame) == sites.CHOSEN else None
        return self._on_event if frame.f_code.co_filename.endswith(self._file) else None

    def _on_event(self, frame: FrameType, event: str, _: object) -> Any:
        if event == "return":
            self._last_lines.pop(frame, None)
        elif event == "line" and (self._count or frame.f_lineno == self._line):
            if not self._count:
                for caller in sites.chosen_frames(frame.f_back):
                    caller.f_trace, self._last_lines[caller] = self._on_event, caller.f_lineno
            self._write(frame)
        return self._on_event

    def _write(self, frame: FrameType) -> None:
        code = frame.f_code
        step = (
            code.co_filename,
            getattr(code, "co_qualname", code.co_name),
            self._last_lines.get(frame, 0),
            frame.f_lineno,
        )
        self._last_lines[frame] = frame.f_lineno
        os.write(self._descriptor, self._entries.get(step) or json.dumps(step).encode() + b"\n")
        if step not in self._entries:
            self._entries[step] = b"%d\n" % len(self._entries)
        self._count += 1
        if self._count >= MAX_LINES:
            sys.settrace(None)
