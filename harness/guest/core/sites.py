"""Sites: the places in chosen code at which an arbitrary order is taken, with keys that survive moved lines."""

from __future__ import annotations

import functools
import importlib.util
import itertools
import opcode
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from types import CodeType, FrameType
from typing import Any, Literal

from .loading import OWN_PREFIX
from .native import real_id

Source = Literal[
    "set", "steady set", "id()", "hash()", "id reuse", "random", "listing", "completion", "graph", "graph read first"
]
"""What is arbitrary at a site. A steady set is one whose hashes are the same in every process."""

CHOSEN, FOREIGN, STANDARD, IMPORTER, ENGINE = range(5)
MAX_HELPER_DEPTH = 4  # Callers that hand a set on. Each is part of a site's key.
MAX_CALLERS = 6  # As many as a finding shows.

COMMAND_FILE = "<string>"  # The file name of the code of `python -c`, and also of all code given to `exec`.
ENGINE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD_FOLDER = os.path.dirname(os.__file__) + os.sep
_BARE_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*(?![\w.\[(])")
_ANONYMOUS = re.compile(r"(\.<locals>)?\.<(listcomp|setcomp|dictcomp|genexpr|lambda)>")
_COMMAND_OPTION = re.compile(r"-[bBdiOPqRsuvx]*c")
_GET_ITER = opcode.opmap["GET_ITER"]
_VARARGS_FLAGS = (0x04, 0x08)

_packages: tuple[str, ...] | None = ()
_own_file: str | None = None
_ignored_file: str | None = None
_spots: dict[tuple[int, int], Spot] = {}
file_kinds: dict[str, int] = {}
by_key: dict[str, Site] = {}


def choose(packages: Iterable[str] | None, own_file: str | None = None, ignored_file: str | None = None) -> None:
    """Say whose code has sites: these packages (None: every non-standard one) and the target's own file."""
    global _packages, _own_file, _ignored_file
    _packages = None if packages is None else tuple(f"{name}." for name in packages)
    _own_file, _ignored_file = own_file, ignored_file
    file_kinds.clear()


def classify(file: str, module: str) -> int:
    if file == _own_file:
        return CHOSEN
    if file.startswith(ENGINE_FOLDER) or file == _ignored_file or module.startswith(OWN_PREFIX):
        return ENGINE
    if file == "<frozen importlib._bootstrap>":
        return IMPORTER
    if file.startswith("<"):  # Generated code has no line to blame, so its caller answers for it.
        return STANDARD
    if _packages is not None and f"{module}.".startswith(_packages):
        return CHOSEN
    if file.startswith(_STANDARD_FOLDER) and "-packages" not in file[len(_STANDARD_FOLDER) :]:
        return STANDARD
    return CHOSEN if _packages is None else FOREIGN


def kind_of(frame: FrameType) -> int:
    file = frame.f_code.co_filename
    kind = file_kinds.get(file)
    if kind is None and file == _own_file == COMMAND_FILE:
        return CHOSEN if frame.f_globals.get("__name__") == "__main__" else STANDARD
    if kind is None:
        kind = file_kinds[file] = classify(file, _module_of(frame))
    return kind


def _module_of(frame: FrameType) -> str:
    name = str(frame.f_globals.get("__name__"))
    if name not in ("__main__", "__mp_main__"):
        return name
    spec = frame.f_globals.get("__spec__")  # Set for `-m module`.
    return str(spec.name) if spec else os.path.splitext(os.path.basename(frame.f_code.co_filename))[0]


def command_code() -> str:
    """In a `python -c`, its code."""
    words = sys.orig_argv
    at = next(at for at, word in enumerate(words) if _COMMAND_OPTION.match(word))
    return words[at].partition("c")[2] or words[at + 1]


@functools.cache
def lines_of(file: str) -> list[str]:
    if file == _own_file == COMMAND_FILE:
        return command_code().split("\n")
    try:
        with open(file, "rb") as stream:
            return importlib.util.decode_source(stream.read()).split("\n")
    except (OSError, SyntaxError, ValueError):
        return []


def _code_of(line: str) -> str:
    """A line without its layout and trailing comment, so that neither changes a key."""
    code, mark, _ = line.rpartition("#")
    outside_string = code.count('"') % 2 == 0 and code.count("'") % 2 == 0
    return _code_of(code) if mark and outside_string else " ".join(line.split())


def _line_of(frame: FrameType) -> int:
    """In a loop or comprehension of several lines, the line of what is walked says more than the first."""
    code, offset = frame.f_code, frame.f_lasti
    line = frame.f_lineno
    if offset > 0 and code.co_code[offset] == _GET_ITER:
        line = next((at for start, end, at in code.co_lines() if start < offset <= end), None) or line
    return line or code.co_firstlineno


class Spot:
    """One instruction of one function."""

    __slots__ = ("code", "function", "key", "line", "module", "own_sites", "parameters", "position", "source")

    def __init__(self, frame: FrameType) -> None:
        self.code = code = frame.f_code  # Held, so that its address stays a valid cache key.
        self.position = real_id(code), frame.f_lasti
        self.line = line = _line_of(frame)
        self.function = _ANONYMOUS.sub("", getattr(code, "co_qualname", code.co_name))
        lines = lines_of(code.co_filename)
        self.source = lines[line - 1].strip() if line <= len(lines) else ""
        text = _code_of(self.source)
        last = max(at or 0 for _, _, at in code.co_lines())
        body = enumerate(lines[code.co_firstlineno - 1 : last], code.co_firstlineno)
        twins = [at for at, other in body if text[:6] in other and _code_of(other) == text]
        # The count is part of the key, so that no line inherits the key of a twin that has been mended.
        repeat = f" ({twins.index(line) + 1} of {len(twins)})" if len(twins) > 1 and line in twins else ""
        self.module = _module_of(frame)
        self.key = f"{self.module}:{self.function}: {text or line}{repeat}"
        names = _BARE_NAME.findall(text)
        self.parameters = [name for name in parameters_of(code) if name in names]
        self.own_sites: dict[str, Site] = {}  # By source: the site of whatever this very instruction walks.

    def place(self, role: str) -> dict[str, Any]:
        return {
            **place_in(self.code.co_filename, self.line, self.function, role),
            "key": self.key,
            "module": self.module,
        }


def parameters_of(code: CodeType) -> tuple[str, ...]:
    starred = sum(bool(code.co_flags & flag) for flag in _VARARGS_FLAGS)
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred]


def spot_of(frame: FrameType) -> Spot:
    position = (real_id(frame.f_code), frame.f_lasti)
    spot = _spots.get(position)
    if spot is None:
        spot = _spots[position] = Spot(frame)
    return spot


def salt_of(key: str) -> int:
    return zlib.crc32(key.encode(errors="replace"))


class Site:
    """A line that takes an order.

    `spots` are that line and the callers that handed it the collection. `inner` is the line in another package at which
    the order is really taken, if any. A site without spots stands for a source that has one rule for the whole run.
    `label` is the source's name in the key, where that says more than `source`. Keys are stored in reproducers.
    """

    __slots__ = ("cause", "inner", "inside", "is_users", "key", "salt", "source", "spots")

    def __init__(self, source: Source, spots: tuple[Spot, ...], inner: Spot | None, label: str = "") -> None:
        self.source, self.spots, self.inner = source, spots, inner
        self.inside = inner.module.partition(".")[0] if inner else ""
        self.is_users = any("-packages/" not in spot.code.co_filename for spot in spots)
        self.cause = " <- ".join(spot.key for spot in spots)
        within = f" -> {inner.key}" if inner else ""
        suffix = "" if source == "set" else f" [{label or source}]"
        self.key = f"{self.cause}{within}{suffix}" if spots else source
        self.salt = salt_of(self.key)
        by_key[self.key] = self

    def places(self) -> list[dict[str, Any]]:
        places = [spot.place("caller" if depth else "iterated") for depth, spot in enumerate(self.spots)]
        return [*places, self.inner.place("iterated")] if self.inner else places


def nearest_chosen(frame: FrameType | None) -> tuple[FrameType | None, FrameType | None]:
    """The nearest frame of chosen code, and the innermost frame of another package on the way to it."""
    inner = None
    while frame is not None:
        kind = file_kinds.get(frame.f_code.co_filename)
        if kind is None:
            kind = kind_of(frame)
        if kind == CHOSEN:
            return frame, inner
        if kind == IMPORTER:  # What another package does while it loads is not the importer's choice.
            break
        if kind == FOREIGN and inner is None:
            inner = frame
        frame = frame.f_back
    return None, None


def stack(frame: FrameType | None) -> Iterator[FrameType]:
    """From `frame` outwards."""
    while frame is not None:
        yield frame
        frame = frame.f_back


def chosen_frames(start: FrameType | None) -> Iterator[FrameType]:
    """From `start` outwards."""
    while frame := nearest_chosen(start)[0]:
        yield frame
        start = frame.f_back


def _was_handed(frame: FrameType, spot: Spot, collection: object) -> bool:
    variables = frame.f_locals
    return any(variables.get(name) is collection for name in spot.parameters)


def _handing_chain(frame: FrameType, spot: Spot, collection: object) -> tuple[Spot, ...]:
    """A helper that walks its argument has as many sites as callers, so that each is blamed by itself."""
    spots = [spot]
    while len(spots) < MAX_HELPER_DEPTH and spot.parameters and _was_handed(frame, spot, collection):
        caller, _ = nearest_chosen(frame.f_back)
        if caller is None:
            break
        frame, spot = caller, spot_of(caller)
        spots.append(spot)
    return tuple(spots)


site_at = functools.cache(Site)


def locate(start: FrameType | None, source: Source, collection: object = None) -> Site | None:
    frame, inner = nearest_chosen(start)
    if frame is None:
        return None
    spot = spot_of(frame)
    if not spot.parameters and inner is None:
        site = spot.own_sites.get(source)
        return site or spot.own_sites.setdefault(source, site_at(source, (spot,), None))
    spots = _handing_chain(frame, spot, collection) if spot.parameters and collection is not None else (spot,)
    return site_at(source, spots, spot_of(inner) if inner else None)


def callers(start: FrameType | None, limit: int) -> list[dict[str, Any]]:
    return [spot_of(frame).place("caller") for frame in itertools.islice(chosen_frames(start), limit)]


def visit(start: FrameType | None) -> int:
    """A checksum of the chosen frames from `start` outwards, which tells the callers of one site apart."""
    return salt_of("".join(spot_of(frame).key for frame in itertools.islice(chosen_frames(start), MAX_CALLERS)))


def place_in(file: str, line: int, function: str, role: str) -> dict[str, Any]:
    lines = lines_of(file)
    source = lines[line - 1].strip() if 0 < line <= len(lines) else ""
    return {"file": file, "function": function, "line": line, "role": role, "source": source}
