"""`[tool.anyorder]` in pyproject.toml: read, checked, and turned into the commands' defaults."""

from __future__ import annotations

import contextlib
import difflib
import glob
import os
import re
import shlex
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from anyorder.harness.engine.plugins import VARY_CHOICES, can_vary
from anyorder.harness.engine.target import EXEC, Target, is_dotted_name
from anyorder.harness.errors import OptionError, UsageError
from anyorder.harness.isolation.settings import REAL_FOLDERS_KEY
from anyorder.harness.paths import project_root, read_toml

TABLE = "tool.anyorder"
MAX_BYTES = 4 << 20

_T = TypeVar("_T")
_FINDING_ID = re.compile("[0-9a-f]{12}")
_TYPE_NAMES = {str: "a string", bool: "true or false", int: "a whole number", list: "a list", dict: "a table"}


class ConfigError(UsageError):
    """Its message names the key that is wrong."""


@dataclass(frozen=True)
class Interpreter:
    """Looked for only when it is needed, so that one missing environment does not stop every command."""

    text: str
    key: _Key

    def find(self) -> str:
        is_path = os.sep in self.text
        wanted = str(self.key.root / os.path.expanduser(self.text)) if is_path else self.text
        found = shutil.which(wanted)
        if found is None:
            advice = _nearest_path(self.key.root, self.text) if is_path else ""
            self.key.refuse(f"no such executable: {self.text}{advice}")
        return os.path.abspath(found)


@dataclass(frozen=True)
class Check:
    """One entry of `checks`. `options` holds what its own table sets."""

    target: str
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """As reports show it. For a command, that is all its words."""
        arguments = self.options.get("arguments", ())
        if self.target.startswith(EXEC):
            return shlex.join([self.target.removeprefix(EXEC), *arguments])
        return f"{self.target} -- {shlex.join(arguments)}" if arguments else self.target


@dataclass(frozen=True)
class Config:
    """The whole table, checked. `root` is the folder of its file."""

    root: Path
    options: Mapping[str, Any] = field(default_factory=dict)  # By the name of the flag, but for `packages`.
    checks: tuple[Check, ...] = ()
    reproducers: tuple[Path, ...] = ()
    source_roots: tuple[Path, ...] = ()
    interpreters: Mapping[str, Interpreter] = field(default_factory=dict)  # By a pattern of reproducers' paths.
    accepted: Mapping[str, str] = field(default_factory=dict)  # Reasons by finding id.
    fuzz: Mapping[str, Any] = field(default_factory=dict)
    campaign: Mapping[str, Any] = field(default_factory=dict)
    pytest: Mapping[str, Any] | None = None  # Even an empty table has the gate run the suite.

    @property
    def file(self) -> Path:
        return self.root / "pyproject.toml"

    @contextlib.contextmanager
    def naming_keys(self, owner: Check | str = "", flags: Iterable[str] = ()) -> Iterator[None]:
        """Some values prove wrong only when they are used. This adds the key that gave the value to the error.

        `owner` is the check or the key at work, and `flags` are the words of the command line.
        """
        try:
            yield
        except ConfigError:
            raise
        except UsageError as error:
            own = f"checks[{self.checks.index(owner)}]" if isinstance(owner, Check) else owner
            given = {word.partition("=")[0] for word in flags}
            if isinstance(error, OptionError) and (key := self._key_of(error.option, owner, own, given)):
                _Key(self.root, f"{TABLE}.{key}").refuse(error.detail)
            if own:
                _Key(self.root, f"{TABLE}.{own}").refuse(str(error))
            raise

    def _key_of(self, option: str, owner: Check | str, owner_key: str, flags: Collection[str]) -> str | None:
        """The key that gave this option its value, unless a flag did."""
        keys = {name: name for name in self.options}
        if "--target" not in flags:  # The `fuzz` table describes the configured target only.
            keys |= {name: f"fuzz.{name}" for name in self.fuzz}
        if isinstance(owner, Check):
            keys |= {name: f"{owner_key}.{name}" for name in owner.options}
        return None if f"--{option}" in flags else keys.get(option) or keys.get(f"{option}s")


@dataclass(frozen=True)
class _Key:
    """Where a value stands, for messages."""

    root: Path
    name: str

    def refuse(self, cause: str) -> NoReturn:
        raise ConfigError(f"{os.path.relpath(self.root / 'pyproject.toml')}: {self.name}: {cause}")

    def below(self, part: str | int) -> _Key:
        return _Key(self.root, f"{self.name}[{part}]" if isinstance(part, int) else f"{self.name}.{part}")


_Reader = Callable[[Any, _Key], Any]


def _nearest(word: str, valid: Iterable[str]) -> str | None:
    return next(iter(difflib.get_close_matches(word[:200], sorted(valid), n=1, cutoff=0)), None)


def _nearest_path(root: Path, text: str) -> str:
    """The end of a message: the existing path that is most like `text`, part by part."""
    path = Path()
    for part in Path(text).parts:
        if os.path.exists(root / path / part):
            path /= part
            continue
        names = os.listdir(root / path) if os.path.isdir(root / path) else []
        similar = difflib.get_close_matches(part[:200], sorted(names), n=1, cutoff=0.5)
        if not similar:
            break
        path /= similar[0]
    return f"; the nearest that exists is {path}" if path.parts else ""


def _typed(value: object, wanted: type[_T], key: _Key) -> _T:
    if type(value) is not wanted:
        advice = f"; write [{value!r}]".replace("'", '"') if wanted is list and isinstance(value, str) else ""
        key.refuse(f"expected {_TYPE_NAMES[wanted]}, found {value!r:.80}{advice}")
    return value


def _text(value: object, key: _Key) -> str:
    text = _typed(value, str, key)
    if not text.strip() or "\0" in text:
        key.refuse("must not be empty or hold a NUL character")
    return text


def _flag(value: object, key: _Key) -> bool:
    return _typed(value, bool, key)


def _whole(least: int, most: int) -> _Reader:
    def read(value: object, key: _Key) -> int:
        number = _typed(value, int, key)
        if not least <= number <= most:
            key.refuse(f"must be from {least} to {most:,}")
        return number

    return read


def _seconds(value: Any, key: _Key) -> float:
    if type(value) not in (int, float) or not 0 < value < 1e9:
        key.refuse(f"expected a number of seconds above 0, found {value!r:.80}")
    return float(value)


def _list_of(read: _Reader) -> _Reader:
    return lambda value, key: tuple(read(part, key.below(at)) for at, part in enumerate(_typed(value, list, key)))


def _table_of(readers: Mapping[str, _Reader], required: Iterable[str] = ()) -> _Reader:
    def read(value: object, key: _Key) -> dict[str, Any]:
        table = _typed(value, dict, key)
        for name in table:
            if name not in readers:
                key.below(name).refuse(f"unknown key; the nearest valid one is {_nearest(name, readers)}")
        for name in required:
            if name not in table:
                key.refuse(f"the key {name} is missing")
        return {name: readers[name](part, key.below(name)) for name, part in table.items()}

    return read


def _text_that(is_valid: Callable[[str], object], fault: str) -> _Reader:
    def read(value: object, key: _Key) -> str:
        text = _text(value, key)
        if not is_valid(text):
            key.refuse(f"{text!r} {fault}")
        return text

    return read


def _existing(value: object, key: _Key) -> Path:
    text = _text(value, key)
    if not os.path.exists(key.root / text):
        key.refuse(f"no such file or folder: {text}{_nearest_path(key.root, text)}")
    return key.root / text


def _paths(value: object, key: _Key) -> Any:
    if isinstance(value, str):
        return (_existing(value, key),)
    if not isinstance(value, list):
        key.refuse(f"expected a path or a list of paths, found {value!r:.80}")
    return _list_of(_existing)(value, key)


def _out(value: object, key: _Key) -> Path:
    path = key.root / _text(value, key)
    if os.path.isfile(path):
        key.refuse(f"{value} is a file, not a folder")
    return Path(os.path.relpath(path))


def _interpreter(value: object, key: _Key) -> Interpreter:
    return Interpreter(_text(value, key), key)


def _interpreters(value: object, key: _Key) -> dict[str, Interpreter]:
    table = _typed(value, dict, key)
    for pattern in table:
        if not glob.glob(_text(pattern, key), root_dir=key.root, recursive=True):
            key.below(pattern).refuse(f"matches no file or folder{_nearest_path(key.root, pattern)}")
    return {pattern: _interpreter(python, key.below(pattern)) for pattern, python in table.items()}


def _target(value: object, key: _Key) -> str:
    text = _text(value, key)
    file = text.rpartition("::")[0] or text
    if file.endswith(".py"):
        _existing(file, key)
    try:
        Target.parse(text, key.root)
    except (UsageError, OSError) as error:
        key.refuse(str(error))
    return text


_RUN_OPTIONS: Mapping[str, _Reader] = {
    "packages": _list_of(_text_that(is_dotted_name, "is not an import name")),
    "python": _interpreter,
    "orders": _whole(2, 1_000_000),
    "timeout": _seconds,
    "memory": _whole(1, 1 << 30),
    "strict": _flag,
    "vary": _list_of(_text_that(can_vary, f"cannot be varied; give {VARY_CHOICES}")),
}
_OPTIONS: Mapping[str, _Reader] = {**_RUN_OPTIONS, "seed": _whole(0, 2**63 - 1), "jobs": _whole(1, 256), "out": _out}


def _check(value: object, key: _Key) -> Check:
    if not isinstance(value, dict):
        return Check(_target(value, key))
    own = {"target": _target, "exec": _list_of(_text), "watch": _list_of(_text), "arguments": _list_of(_text)}
    options = _table_of({**own, **_RUN_OPTIONS}, [] if "exec" in value else ["target"])(value, key)
    if "exec" in options:
        words = options.pop("exec")
        if not words or "target" in options or "arguments" in options:
            key.below("exec").refuse(
                'give the whole command here, such as ["make", "test"], and no target or arguments'
            )
        return Check(EXEC + words[0], {**options, "arguments": words[1:]})
    return Check(options.pop("target"), options)


def _accepted(value: object, key: _Key) -> dict[str, str]:
    fault = "is not a finding's id: the 12 hexadecimal digits that a report shows in brackets"
    readers = {"id": _text_that(_FINDING_ID.fullmatch, fault), "reason": _text}
    entries = _list_of(_table_of(readers, required=readers))(value, key)
    return {entry["id"]: entry["reason"] for entry in entries}


def _pass_options(value: object, key: _Key) -> tuple[str, ...]:
    from anyorder.cli.campaigns import parse_options  # Slow to import, and seldom needed.

    texts = tuple(_list_of(_text)(value, key))
    try:
        parse_options(texts)
    except ValueError as error:
        key.refuse(str(error))
    return texts


def _campaign(value: object, key: _Key) -> Any:
    limits = _table_of({"time": _seconds, "programs": _whole(1, 1 << 40)})(value, key)
    return limits or key.refuse("give time or programs, or leave the table out to run no campaign")


_KEYS: Mapping[str, _Reader] = {
    **_OPTIONS,
    "checks": _list_of(_check),
    "reproducers": _paths,
    "source-roots": _paths,
    REAL_FOLDERS_KEY: _list_of(_text),
    "interpreters": _interpreters,
    "accept": _accepted,
    "fuzz": _table_of(
        {"target": _text, "passes": _list_of(_text), "options": _pass_options, "corpus": _paths, "compile": _flag}
    ),
    "campaign": _campaign,
    "pytest": _table_of({"arguments": _list_of(_text), "orders": _whole(1, 100_000), "timeout": _seconds}),
}


def read_pyproject(root: Path) -> dict[str, Any]:
    """The whole file, or nothing if there is none."""
    file = root / "pyproject.toml"
    return read_toml(Path(os.path.relpath(file)), MAX_BYTES, "configuration") if file.is_file() else {}


def _own_table(root: Path) -> object:
    tools = _typed(read_pyproject(root).get("tool", {}), dict, _Key(root, "tool"))
    if "anyorder" not in tools:
        for name in difflib.get_close_matches("anyorder", list(tools), n=1, cutoff=0.85):
            _Key(root, f"tool.{name}").refuse(f"unknown table; the nearest valid one is {TABLE}")
    return tools.get("anyorder", {})


def load_config(start: Path | None = None) -> Config:
    """The configuration of the project that `start`, by default the current folder, lies in."""
    root = project_root(start)
    table = _table_of(_KEYS)(_own_table(root), _Key(root, TABLE))
    options = {name: table.pop(name) for name in _OPTIONS if name in table}
    table.pop(REAL_FOLDERS_KEY, None)  # Each view reads it, so that it holds for the Python API too.
    accepted, source_roots = table.pop("accept", {}), table.pop("source-roots", ())
    return Config(root, options, accepted=accepted, source_roots=source_roots, **table)
