"""What a program computes by a plug-in's `validate`, `run` and `compare`, and their verdict on an output."""

from __future__ import annotations

import contextlib
import functools
import json
import math
import time
from collections.abc import Callable, Iterator, Mapping
from random import Random
from typing import Any, NamedTuple

from anyorder_guest import Declined, meaning

from .members import CheckedDialect, Data, Unfit, summary

_INPUT_SETS = 3
"""One set of inputs may hide a difference by luck, as 2 + 2 and 2 * 2 do."""
_MOST_INPUT_SETS = 12
"""More are tried while one of a program's outputs has only been zero or NaN, which hides most damage to it."""
_FURTHER_VALUES, _FURTHER_SEEDS = 64, 8
"""Once for each case, further seeds are tried: enough to compare so many values, but at most so many."""
_SLOW_SECONDS = 0.2
"""A program whose first inputs take longer gets no more, which might not end within the time limit."""
_MOST_OUTPUTS = 16
"""A longer collection is one output, and not one for each item."""


class Source(NamedTuple):
    """A program as the host sends it."""

    text: str
    seed: int
    inputs: str | None = None
    """Those that its corpus file gives, as JSON."""


class Judgement(NamedTuple):
    """An oracle's answer on one output."""

    failure: Data | None = None
    is_only_validated: bool = False


class DialectOracle:
    """Knows one program. Its constructor raises if nothing could be judged on that."""

    def __init__(self, dialect: CheckedDialect, source: Source) -> None:
        began = time.monotonic()
        self.dialect, self.source = dialect, source
        program = dialect.fresh(source.text)
        self.as_written = dialect.print(program)
        dialect.validate(program)
        self.uses_compare = dialect.has("compare") and self._can_compare(program)
        try:
            results, self.expected = self._telling_results(program)
        except Declined:
            results, self.expected = [], []
        self.is_blank = bool(results) and all(map(_shows_nothing, results))
        """Whether `run` gave only what no fault could change, such as NaN."""
        self.nan_output = next((name for name, values in _outputs(results).items() if all(map(_is_nan, values))), None)
        """The index or key of an output that was NaN for all inputs."""
        self._values_per_seed = sum(map(_count_values, results[:_INPUT_SETS]))
        self.crashes_as_written: dict[object, None] = {}
        """Another listing that crashes in one of these ways need not be checked, since it is not the cause."""
        self.seconds = time.monotonic() - began
        if not dialect.is_built_in:  # A built-in class has its own tests, and need not pay for this.
            self._require_steady()

    def _given_inputs(self) -> object:
        """Read anew for each call, which may change them."""
        return None if self.source.inputs is None else json.loads(self.source.inputs)

    def _can_compare(self, program: Any) -> bool:
        try:
            fault = self.dialect.compare(program, program, Random(self.source.seed), self._given_inputs())
        except Declined:
            return False
        if fault:
            raise Unfit(
                "compare() must return None when a program is compared with itself, but it returned: "
                f"{fault['message']}"
            )
        return True

    def _telling_results(self, program: Any) -> tuple[list[Any], list[Any]]:
        """As they are, and encoded. Each is encoded at once, since `run` may fill the same buffer every time."""
        results, encoded = [], []
        for result in self._results(program, _MOST_INPUT_SETS):
            results.append(result)
            encoded.append(_encoded(result))
            if len(results) >= _INPUT_SETS and not any(map(_is_zero_or_nan, _outputs(results).values())):
                break
        return results, encoded

    def _results(self, program: Any, count: int) -> Iterator[Any]:
        for number in range(count) if self.dialect.has("run") else ():
            yield self._result(program, self.source.seed, number)

    def _result(self, program: Any, seed: int, number: int) -> Any:
        return meaning.drained(self.dialect.run(program, Random(f"{seed} {number}"), self._given_inputs()))

    def _require_steady(self) -> None:
        again = self.dialect.fresh(self.source.text)
        if self.dialect.print(again) != self.as_written:
            raise Unfit("print() gives two texts for one program, so every pass would seem to change it")
        if self.expected and self.expected != list(map(_encoded, self._results(again, len(self.expected)))):
            raise Unfit("run() gives different results for the same program and rng; take all random numbers from rng")

    @property
    def compares(self) -> bool:
        return bool(self.expected) or self.uses_compare

    def difference(self, output: Any) -> Data | None:
        """Raises what `run` or `compare` raises."""
        for expected, result in zip(self.expected, self._results(output, len(self.expected)), strict=True):
            if (actual := _encoded(result)) != expected:
                return {"kind": "wrong", "results": [actual, expected]}
        if not self.uses_compare:
            return None
        before = self.dialect.fresh(self.source.text)
        return self.dialect.compare(before, output, Random(self.source.seed), self._given_inputs())

    def judge(self, output: Any) -> Judgement:
        try:
            self.dialect.validate(output)
        except (Exception, SystemExit) as error:
            return Judgement({"kind": "invalid", "message": summary(error), "signature": type(error).__name__})
        try:
            return Judgement(self.difference(output), is_only_validated=not self.compares)
        except Declined:
            return Judgement(is_only_validated=True)
        except (Exception, SystemExit) as error:
            return Judgement({"kind": "wrong", "message": f"the program can no longer be run: {summary(error)}"})

    def failing_seed(self, outputs: list[str]) -> tuple[int, int] | None:
        """The position of an output, and another seed with which `run` tells it from the input."""
        programs = list(map(self.dialect.parse, outputs))
        for seed, number, expected in self._further_results:
            for position, program in enumerate(programs):
                try:
                    if _encoded(self._result(program, seed, number)) != expected:
                        return position, seed
                except Declined:
                    continue
                except (Exception, SystemExit):
                    return position, seed
        return None

    @functools.cached_property
    def _further_results(self) -> list[tuple[int, int, Any]]:
        """Each with its seed and number. A result of many values has met many inputs already, and gets few more."""
        if not self.expected or self.seconds > _SLOW_SECONDS:
            return []
        count = min(_FURTHER_VALUES // max(self._values_per_seed, 1), _FURTHER_SEEDS)
        if len(self.expected) > _INPUT_SETS:  # Most inputs leave one of its outputs zero or NaN.
            count *= _MOST_INPUT_SETS // _INPUT_SETS
        program, results = self.dialect.fresh(self.source.text), []
        for seed in range(self.source.seed + 1, self.source.seed + 1 + count):
            # Nothing can be judged with a seed that the input fails on.
            with contextlib.suppress(Exception, SystemExit):
                results += [(seed, each, _encoded(self._result(program, seed, each))) for each in range(_INPUT_SETS)]
        return results

    @functools.lru_cache(maxsize=256)  # noqa: B019 - `oracle_for` keeps as many alive.
    def fault_of_listing(self, listed: str) -> str | None:
        """How `present` changed what the program computes, if it did. That must not be charged to a pass."""
        try:
            program = self.dialect.parse(listed)
        except Exception:
            return "invalid"
        failure = self.judge(program).failure
        return failure["kind"] if failure else None


oracle_for = functools.lru_cache(maxsize=256)(DialectOracle)


def _encoded(result: object) -> Any:
    """In a form that compares by what the result holds."""
    try:
        return meaning.canonical(meaning.Encoder().encode(result))
    except meaning.TooLarge as error:
        raise Unfit(f"run() gave too much to compare ({error}); judge with compare() instead") from None


def _outputs(results: list[Any]) -> dict[object, list[Any]]:
    """The values that each output had, if `run` gives a few in a list, a tuple or a dict. Otherwise there is one."""
    outputs: dict[object, list[Any]] = {}
    for result in results:
        parts: dict[object, Any] = {"": result}
        if isinstance(result, (list, tuple, Mapping)) and len(result) <= _MOST_OUTPUTS:
            parts = dict(result) if isinstance(result, Mapping) else dict(enumerate(result))
        for name, value in parts.items():
            outputs.setdefault(name, []).append(value)
    return outputs


def _count_values(result: Any) -> int:
    if isinstance(getattr(result, "shape", None), tuple):  # An array or a tensor.
        return math.prod(result.shape)
    if isinstance(result, (list, tuple, Mapping)):
        return sum(map(_count_values, result.values() if isinstance(result, Mapping) else result))
    return 1


def _all_numbers(value: Any, holds: Callable[[float], bool]) -> bool:
    """Whether it is a number or a collection of them, and each one passes the test."""
    if hasattr(value, "tolist"):  # An array or a tensor.
        value = value.tolist()
    if isinstance(value, (list, tuple)):
        return bool(value) and all(_all_numbers(each, holds) for each in value)
    return isinstance(value, (int, float)) and holds(value)


def _is_nan(value: Any) -> bool:
    return _all_numbers(value, lambda number: number != number)


def _is_zero_or_nan(value: Any) -> bool:
    return _all_numbers(value, lambda number: number == 0 or number != number)


def _shows_nothing(result: Any) -> bool:
    if hasattr(result, "tolist"):  # An array or a tensor.
        result = result.tolist()
    if isinstance(result, (list, tuple, Mapping)):
        return all(map(_shows_nothing, result.values() if isinstance(result, Mapping) else result))
    if isinstance(result, float):
        return math.isnan(result)
    return result is None or meaning.is_opaque(_encoded(result))
