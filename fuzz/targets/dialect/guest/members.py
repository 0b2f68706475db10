"""A plug-in's class with its defaults filled in, and with what each member returns held to the protocol.

A slip in the class must be neither charged to a pass nor taken for "clean".
"""

from __future__ import annotations

import base64
import contextlib
import functools
import importlib
import inspect
import itertools
import os
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from random import Random
from typing import Any

from anyorder_guest import Arranger, loading

Data = dict[str, Any]

_BYTES = "base64:"
"""Starts the text that carries a program whose `print` gives bytes."""
_VERDICTS = ("wrong", "race", "invalid", "undecided")
_DRAWS = 8
"""Hypothesis starts with its simplest examples."""
_OWN_FOLDERS = (*map(os.path.dirname, (__file__, loading.__file__, os.__file__, importlib.__file__)), "")
"""Of the frames that lead to the user's code. Frozen modules have none."""


class ProtocolError(BaseException):
    """A member is missing, or gave what the protocol does not allow. The message names it, and ends the command.

    It is no `Exception`, since those are taken for a verdict on a program.
    """


class Unfit(Exception):
    """The class cannot judge this program, for the reason that the message gives."""


def _unexpected(member: str, expected: str, returned: object) -> ProtocolError:
    what = "None" if returned is None else f"a value of type {type(returned).__name__}"
    return ProtocolError(f"{member}() must return {expected}, but it returned {what}")


def _as_bool(value: Any) -> bool | None:
    """numpy and torch have booleans of their own. None for any other value."""
    if getattr(value, "shape", None) == () and hasattr(value, "item"):
        value = value.item()
    return value if isinstance(value, bool) else None


def _takes(function: Callable[..., Any], parameter: str) -> bool:
    try:
        return parameter in inspect.signature(function).parameters
    except ValueError:  # Native code need not tell its parameters.
        return False


def _error_classes(raw: Any, member: str) -> tuple[type[Exception], ...]:
    given: Any = getattr(raw, member, ())
    classes = tuple(given) if isinstance(given, Iterable) else (given,)
    if not all(isinstance(each, type) and issubclass(each, Exception) for each in classes):
        raise ProtocolError(f"{member} must list classes of exceptions")
    return classes


class CheckedDialect:
    """`raw` is the instance of the plug-in's class."""

    def __init__(self, raw: Any) -> None:
        self.raw = raw
        self.is_built_in = type(raw).__module__.startswith(loading.OWN_PREFIX)
        self.declines, self.rejections = _error_classes(raw, "declines"), _error_classes(raw, "rejections")
        for choices in (["passes"], ["parse"], ["print"], ["present"], ["validate", "run", "compare"]):
            if not any(map(self.has, choices)):
                raise ProtocolError(
                    f"{type(raw).__name__} lacks the method {' or '.join(choices)}, which fuzzing needs"
                )
        for owner, name in getattr(raw, "accessors", ()):
            if not _may_have(owner, name):
                raise ProtocolError(f"accessors: {owner.__name__} has no method or property {name}")
        self._with_inputs = [
            name for name in ("run", "compare") if self.has(name) and _takes(getattr(raw, name), "inputs")
        ]
        self._parsed_once = functools.lru_cache(maxsize=16)(self.parse)

    def has(self, member: str) -> bool:
        return hasattr(self.raw, member)

    @functools.cached_property
    def passes(self) -> Mapping[str, Any]:
        passes = self.raw.passes()
        if not isinstance(passes, Mapping) or not all(isinstance(name, str) for name in passes):
            raise ProtocolError(f"passes() must give a dict from name to function, not a {type(passes).__name__}")
        return passes

    def parse(self, text: str) -> Any:
        program = self.raw.parse(base64.b64decode(text[len(_BYTES) :]) if text.startswith(_BYTES) else text)
        if program is None or isinstance(program, Iterator):
            raise Unfit(str(_unexpected("parse", "the program", program)))  # It may be how it refuses a text.
        return program

    def fresh(self, text: str) -> Any:
        """A program that the caller may change. Copying one can be much faster than parsing it."""
        if not self.has("copy"):
            return self.parse(text)
        original = self._parsed_once(text)
        if (program := self.raw.copy(original)) is None or program is original:
            raise ProtocolError("copy() must return a new program, which shares nothing that a pass can change")
        return program

    def print(self, program: Any) -> str:
        printed = self.raw.print(program)
        if isinstance(printed, bytes):
            return _BYTES + base64.b64encode(printed).decode()
        if not isinstance(printed, str):
            raise _unexpected("print", "the text or the bytes of the program", printed)
        return printed

    def show(self, program: Any) -> str:
        if not isinstance(shown := self.raw.show(program), str):
            raise _unexpected("show", "text", shown)
        return shown

    def present(self, program: Any, arrange: Arranger) -> Any:
        return _in_place_or_new("present", program, self.raw.present(program, arrange))

    def mutate(self, program: Any, rng: Random) -> Any:
        return _in_place_or_new("mutate", program, self.raw.mutate(program, rng))

    def validate(self, program: Any) -> None:
        """Raises if the program is invalid."""
        answer = self.raw.validate(program) if self.has("validate") else None
        if answer is None or answer is program:
            return
        if (is_valid := _as_bool(answer)) is None:
            raise _unexpected(
                "validate", "None or True for a valid program, and raise or return False otherwise", answer
            )
        if not is_valid:
            raise ValueError("validate() returned False")

    def _inputs_for(self, member: str, inputs: object) -> Data:
        if inputs is not None and not self._with_inputs:
            raise Unfit("its file gives inputs, but neither run() nor compare() has a parameter named `inputs`")
        return {"inputs": inputs} if member in self._with_inputs else {}

    def run(self, program: Any, rng: Random, inputs: object) -> Any:
        return self.raw.run(program, rng, **self._inputs_for("run", inputs))

    def compare(self, before: Any, after: Any, rng: Random, inputs: object) -> Data | None:
        """The fields of a `Failure`, or None if the two compute the same."""
        answer = self.raw.compare(before, after, rng, **self._inputs_for("compare", inputs))
        if isinstance(answer, Mapping) and answer:
            if answer.get("kind") not in _VERDICTS or not answer.keys() <= {"kind", "message", "signature"}:
                kinds = ", ".join(_VERDICTS)
                raise ProtocolError(f"a dict from compare() must hold `kind` ({kinds}), `message` and `signature` only")
            return {"message": "", **{key: str(value) for key, value in answer.items()}}
        is_plain = answer is None or isinstance(answer, (str, list, tuple, dict)) or _as_bool(answer) is not None
        if not is_plain:
            raise _unexpected("compare", "None, or the first difference as text", answer)
        return {"kind": "wrong", "message": str(answer)[:1000]} if answer else None

    def is_rewritten(self, before: Callable[[], Any], after: Any) -> bool:
        """`before` parses the input, which a plain `is_rewritten = True` saves."""
        answer = self.raw.is_rewritten(before(), after) if callable(self.raw.is_rewritten) else self.raw.is_rewritten
        if (is_rewritten := _as_bool(answer)) is None:
            raise _unexpected("is_rewritten", "True or False", answer)
        return is_rewritten

    def faulty_edit(self, before: Any, apply: Callable[[Any], Any], rng: Random) -> Any:
        return self.raw.faulty_edit(before, apply, **({"rng": rng} if _takes(self.raw.faulty_edit, "rng") else {}))

    def strings(self, member: str, *arguments: Any) -> list[str]:
        """What `traits`, `lessons` or `hints` gives."""
        answer = getattr(self.raw, member)(*arguments)
        listed = list(_iterated(member, "strings", answer))
        if not all(isinstance(each, str) for each in listed):
            raise _unexpected(member, "strings", next(each for each in listed if not isinstance(each, str)))
        return sorted(listed)

    def generate(self, seed: int, lessons: list[str]) -> Any:
        if not self.has("generate"):
            return _drawn(self.raw.strategy(), seed)
        program = self.raw.generate(Random(seed), lessons) if lessons else self.raw.generate(Random(seed))
        if program is None or isinstance(program, Iterator):
            raise _unexpected("generate", "one program", program)
        return program

    def programs(self, member: str, *arguments: Any) -> Iterator[Any]:
        """What `smaller` or `damage` gives. It is empty if the class lacks that member."""
        return _iterated(member, "programs", getattr(self.raw, member)(*arguments)) if self.has(member) else iter(())

    def size(self, program: Any) -> list[int]:
        size = self.raw.size(program)
        numbers = list(size) if isinstance(size, (list, tuple)) else [size]
        if not numbers or not all(hasattr(each, "__index__") for each in numbers):
            raise _unexpected("size", "a whole number, or a tuple of them", size)
        return list(map(int, numbers))

    def picture(self, program: Any) -> Data:
        drawn = self.raw.picture(program)
        if not (isinstance(drawn, (list, tuple)) and len(drawn) == 2 and isinstance(drawn[0], Mapping)):
            raise _unexpected("picture", "a dict of labels and a list of edges", drawn)
        nodes = {str(name): str(label) for name, label in drawn[0].items()}
        return {"nodes": nodes, "edges": [[*map(str, edge), ""][:3] for edge in drawn[1]]}

    def export(self, program: Any, pass_name: str, finding: Data) -> Mapping[str, str | bytes]:
        more = {"finding": finding} if _takes(self.raw.export, "finding") else {}
        files = self.raw.export(program, pass_name, **more)
        if not isinstance(files, Mapping) or not all(isinstance(each, (str, bytes)) for each in files.values()):
            raise _unexpected("export", "a dict from file name to text or bytes", files)
        return files

    def read(self, path: str) -> list[Mapping[str, Any]]:
        answer = self.raw.read(path)
        examples = [answer] if isinstance(answer, Mapping) else list(_iterated("read", "dicts", answer))
        for each in examples:
            if not isinstance(each, Mapping) or ("program" in each) == ("text" in each):
                raise _unexpected("read", "dicts, each with either `program` or `text`", each)
            if unknown := each.keys() - {"program", "text", "name", "passes", "setup", "inputs", "large"}:
                raise ProtocolError(f"read() returned a dict with the unknown key {min(map(repr, unknown))}")
        return examples

    def try_optional_members(self, text: str) -> None:
        """These are first needed once there is a finding, which is too late to learn of a slip in them."""
        trials: dict[str, Callable[[Any], object]] = {
            "size": self.size,
            "show": self.show,
            "picture": self.picture,
            "smaller": lambda program: list(itertools.islice(self.programs("smaller", program), 1)),
        }
        for member, trial in trials.items():
            if self.has(member):
                with contextlib.suppress(Exception):  # Only this program may be beyond it.
                    trial(self.fresh(text))

    def describe_error(self, error: BaseException) -> str:
        """With the line at which the call entered a user's class, which names the member."""
        if isinstance(error, Unfit):
            return str(error)
        return summary(error) if self.is_built_in else summary(error) + _entry_line(error)


def summary(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _entry_line(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    first = next((each for each in frames if os.path.dirname(each.filename) not in _OWN_FOLDERS), None)
    return f", in {first.name}() at {os.path.basename(first.filename)}:{first.lineno}" if first else ""


def _may_have(owner: type, name: str) -> bool:
    """A plain attribute is known by its annotation, or by the constructor's mention of it."""
    constructors = [vars(base).get("__init__") for base in owner.__mro__]
    mentioned = any(name in each.__code__.co_names for each in constructors if inspect.isfunction(each))
    annotated = any(name in getattr(base, "__annotations__", ()) for base in owner.__mro__)
    return hasattr(owner, name) or mentioned or annotated


def _in_place_or_new(member: str, given: Any, returned: Any) -> Any:
    if isinstance(returned, (bool, Iterator)) and type(returned) is not type(given):
        raise _unexpected(member, "the new program, or None after changing it in place", returned)
    return given if returned is None else returned


def _iterated(member: str, what: str, answer: object) -> Iterator[Any]:
    if not isinstance(answer, Iterable) or isinstance(answer, (str, bytes)):
        raise _unexpected(member, f"a list or an iterator of {what}", answer)
    return iter(answer)


def _drawn(strategy: Any, seed: int) -> Any:
    import hypothesis  # Only a class with `strategy` needs it installed.

    if not isinstance(strategy, hypothesis.strategies.SearchStrategy):
        raise _unexpected("strategy", "a Hypothesis strategy", strategy)
    drawn = []
    checks = list(hypothesis.HealthCheck)

    @hypothesis.seed(seed)
    @hypothesis.settings(max_examples=_DRAWS, database=None, deadline=None, suppress_health_check=checks)
    @hypothesis.given(strategy)
    def keep(program: Any) -> None:
        drawn.append(program)

    keep()
    return drawn[-1]
