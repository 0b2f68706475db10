"""What is known of a subject before any pass runs: its SDFG, its inputs, and what it computes."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from anyorder import ir
from anyorder.fuzz.model import IR, Subject, Unusable
from anyorder.fuzz.targets.air.oracle import STEP_BUDGET, Oracle, parsed
from anyorder.fuzz.targets.dace.host import corpus, inputs
from anyorder.fuzz.targets.dace.host.session import Data
from anyorder.harness.blame.swaps import Presentation, presentation_data

Ask = Callable[[str, Data], Data]

_REMEMBERED = 24
"""More than the programs of one batch. Each holds its inputs and results, so not many more."""
_MAX_INTERPRETED_ELEMENTS = 100_000
"""At about this size, interpreting an output takes as long as compiling it."""
_STEPS_BEFORE_COMPILING = 200_000
"""Steps of the interpreter. They take about 4 s, a few times what a compilation does, for the sake of races."""
_GUESSES_FOR_ANY_FAULT = 3
"""The later ones are large and slow. They help a program that overruns small arrays, and hardly any other."""
_DRAWS = 24
"""For one guess at the symbols. A program that fails whatever its inputs are costs this many short runs."""


@dataclass(frozen=True)
class Baseline:
    """The inputs that a subject runs with, and the interpreter's results for them."""

    inputs: Data
    oracle: Oracle | None
    """None if the subject cannot be lifted, or is too long a run for the interpreter."""
    size: tuple[int, ...] = ()


@lru_cache(maxsize=256)
def _text_of(data: str) -> str | ir.IRError:
    try:
        program = ir.from_data(json.loads(data))
        ir.validate(program)
    except ir.IRError as error:
        return error
    return ir.to_text(program)


def text_of(lifted: Data) -> str | ir.IRError:
    """A lifted SDFG as IR text, or the reason why the IR refuses it."""
    return _text_of(json.dumps(lifted))


def key_of(subject: Subject) -> str:
    return json.dumps([subject.text, subject.format, subject.options, subject.inputs, subject.origin], sort_keys=True)


class Baselines:
    """Works out each subject's baseline, and remembers the latest few."""

    def __init__(self, ask: Ask, can_compile: bool) -> None:
        self._ask, self._can_compile = ask, can_compile
        self._known: dict[str, Baseline | Unusable] = {}
        self._converted = lru_cache(maxsize=_REMEMBERED)(self._convert)
        self._inspected = lru_cache(maxsize=_REMEMBERED)(lambda request: ask("inspect", json.loads(request)))

    def source(self, subject: Subject, presentation: Presentation = 0) -> Data:
        """The part of a request that says which SDFG is meant."""
        listed = {"presentation": presentation_data(presentation), "options": subject.options.get("options", {})}
        if subject.format != IR:
            return {"sdfg": self._saved(subject), **listed}
        return {"ir": _data_of(subject.text, max(presentation, 0) if isinstance(presentation, int) else 0), **listed}

    def _saved(self, subject: Subject) -> str:
        if subject.format == corpus.PYTHON:
            function = str(subject.options.get("function"))
            return self._converted(subject.text, function, corpus.folder_of(subject))
        if subject.format != corpus.SDFG:
            raise Unusable(f"the program's format is {subject.format!r}, not one of ir, sdfg and python")
        return subject.text

    def _convert(self, source: str, function: str, folder: str) -> str:
        return str(self._ask("convert", {"source": source, "function": function, "folder": folder})["sdfg"])

    def of(self, subject: Subject) -> Baseline:
        """Raises `Unusable`."""
        key = key_of(subject)
        if (known := self._known.pop(key, None)) is None:
            try:
                known = self._generated(subject) if subject.format == IR else self._from_corpus(subject)
            except Unusable as reason:
                known = reason
        self._known = {**dict(list(self._known.items())[-_REMEMBERED:]), key: known}
        if isinstance(known, Unusable):
            raise Unusable(str(known))
        return known

    def _generated(self, subject: Subject) -> Baseline:
        oracle = Oracle(subject, summaries=False)
        return Baseline(oracle.inputs.to_data(), oracle)

    def with_saved_inputs(self, subjects: list[Subject], path: Path) -> list[Subject]:
        """The programs of a corpus file, with the values in the .npz file beside it. Raises `Unusable`."""
        found = []
        for position, subject in enumerate(subjects):
            if file := inputs.file_beside(path, subject.options.get("function", "")):
                saved = inputs.read_saved(file)
                numbers = {name: array.real.item() for name, array in saved.items() if _is_number(array)}
                request = {"symbols": numbers, "shapes": {name: array.shape for name, array in saved.items()}}
                with suppress(Unusable):  # It is named with the reason when its turn comes.
                    guess = self._ask("inspect", {**self.source(subject), **request})["guesses"][0]
                    found.append((position, file, saved, guess))
        taken = {name for *_, guess in found for name in (*guess["arrays"], *guess["symbols"])}
        supplied = list(subjects)
        for position, file, saved, guess in found:
            try:
                given = inputs.as_given(saved, guess, taken)
            except Unusable as reason:
                raise Unusable(f"{file.name}: {reason}") from None
            supplied[position] = replace(subjects[position], inputs={**subjects[position].inputs, **given})
        return supplied

    def _from_corpus(self, subject: Subject) -> Baseline:
        seen = self._inspected(json.dumps({**self.source(subject), "symbols": subject.inputs.get("symbols", {})}))
        size = tuple(seen["size"])
        text = text_of(seen["program"]) if "program" in seen else ir.IRError(seen["unliftable"])
        if isinstance(text, ir.IRError):
            return self._compiled_only(_first_made_up(seen["guesses"], subject), size, text)
        refusals: list[str] = []
        idle = None
        for position, guess in enumerate(seen["guesses"]):
            # Compiled code would not show that a large guess fails as the smaller ones did.
            if (position and _is_large(guess)) or (idle and position >= _GUESSES_FOR_ANY_FAULT):
                break
            try:
                baseline = self._under(guess, text, subject, size)
            except Unusable as reason:
                refusals.append(f"{reason} (with {guess['symbols']})" if guess["symbols"] else str(reason))
                if position + 1 >= _GUESSES_FOR_ANY_FAULT and _fault_of(reason) in ("race", "uninitialised"):
                    break
                continue
            if not _changes_nothing(baseline):
                return baseline
            idle = idle or baseline  # Its loops may be empty at these sizes.
        if idle is None:
            raise Unusable(refusals[0])
        return idle

    def _under(self, guess: Data, text: str, subject: Subject, size: tuple[int, ...]) -> Baseline:
        if _is_large(guess):
            return self._compiled_only(inputs.make_up(guess, subject.inputs), size, "its size")
        try:
            oracle = _first_that_runs(text, subject, guess, self._budget(subject))
        except Unusable as reason:
            if _fault_of(reason) != "budget":
                raise
            return self._compiled_only(inputs.make_up(guess, subject.inputs), size, "the length of its run")
        made = dict(oracle.reference.inputs)
        if any(list(array.shape) != guess["arrays"][name]["shape"] for name, array in oracle.inputs.arrays.items()):
            return self._compiled_only(made, size, "a shape that SymPy and C++ work out differently")
        return Baseline(made, oracle, size)

    def _budget(self, subject: Subject) -> int:
        was_interpreted = "format" in subject.inputs  # A finding keeps its oracle's inputs, and may be a race.
        return _STEPS_BEFORE_COMPILING if self._can_compile and not was_interpreted else STEP_BUDGET

    def _compiled_only(self, made: Data, size: tuple[int, ...], obstacle: object) -> Baseline:
        if not self._can_compile:
            raise Unusable(f"it cannot be interpreted, because of {obstacle}, and compiling is off")
        return Baseline(made, None, size)


def _first_that_runs(text: str, subject: Subject, guess: Data, budget: int) -> Oracle:
    """Follows the likeliest remedies first. If none serves, the first failure is the reason."""
    unlikeliness = {inputs.boldest(guess): 0}
    tried: list[Data] = []
    pending = list(unlikeliness)
    failures: list[Unusable] = []
    while pending and len(tried) < _DRAWS:
        pending.sort(key=unlikeliness.__getitem__)
        draw = pending.pop(0)
        if (made := inputs.make_up(guess, subject.inputs, draw)) in tried:
            continue
        tried.append(made)
        try:
            # The oracle allows for rounding in a program that has an origin.
            reference = Subject(text, inputs=made, origin=subject.origin or "an SDFG")
            return Oracle(reference, summaries=False, budget=budget)
        except Unusable as reason:
            if _fault_of(reason) == "budget":
                raise
            failures.append(reason)
            for rank, remedy in enumerate(inputs.remedies(guess, draw, _fault_of(reason)), 1):
                if remedy not in unlikeliness:
                    unlikeliness[remedy] = unlikeliness[draw] + rank
                    pending.append(remedy)
    raise failures[0]


def _first_made_up(guesses: list[Data], subject: Subject) -> Data:
    for guess in guesses:
        with suppress(Unusable):
            return inputs.make_up(guess, subject.inputs)
    return inputs.make_up(guesses[0], subject.inputs)


def _changes_nothing(baseline: Baseline) -> bool:
    oracle = baseline.oracle
    return oracle is not None and ir.first_difference(ir.Result(oracle.inputs.arrays), oracle.expected) is None


def _fault_of(reason: Unusable) -> str:
    return getattr(reason.__cause__, "kind", "")


def _is_number(array: np.ndarray) -> bool:
    return array.size == 1 and bool(np.isfinite(array).all())


def _is_large(guess: Data) -> bool:
    return inputs.elements(guess) > _MAX_INTERPRETED_ELEMENTS


@lru_cache(maxsize=_REMEMBERED)
def _data_of(text: str, presentation: int) -> dict[str, Any]:
    return ir.to_data(ir.present(parsed(text), presentation))
