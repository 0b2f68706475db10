"""What is known of a subject before any pass runs: its SDFG, its inputs, and what it computes."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from anyorder import ir
from anyorder.fuzz.model import IR, Subject, Unusable
from anyorder.fuzz.targets.air.oracle import Oracle, parsed
from anyorder.fuzz.targets.dace import corpus, inputs
from anyorder.fuzz.targets.dace.guest import Data
from anyorder.harness.swaps import Presentation, presentation_data

Ask = Callable[[str, Data], Data]

_REMEMBERED = 24
_MAX_INTERPRETED_ELEMENTS = 100_000


@dataclass(frozen=True)
class Baseline:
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
    def __init__(self, ask: Ask, can_compile: bool) -> None:
        self._ask, self._can_compile = ask, can_compile
        self._known: dict[str, Baseline | Unusable] = {}
        self._converted = lru_cache(maxsize=_REMEMBERED)(self._convert)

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

    def _from_corpus(self, subject: Subject) -> Baseline:
        seen = self._ask("inspect", {**self.source(subject), "symbols": subject.inputs.get("symbols", {})})
        size = tuple(seen["size"])
        text = text_of(seen["program"]) if "program" in seen else ir.IRError(seen["unliftable"])
        refusals = []
        for guess in seen["guesses"]:
            try:
                made = inputs.make_up(guess, subject.inputs)
                if isinstance(text, ir.IRError) or _is_large(guess):
                    return self._compiled_only(made, size, text if isinstance(text, ir.IRError) else "its size")
                # The oracle allows for rounding in a program that has an origin.
                reference = Subject(text, inputs=made, origin=subject.origin or "an SDFG")
                return Baseline(made, Oracle(reference, summaries=False), size)
            except Unusable as reason:
                if getattr(reason.__cause__, "kind", "") == "budget":
                    return self._compiled_only(made, size, "the length of its run")
                refusals.append(f"{reason} (with {guess['symbols']})" if guess["symbols"] else str(reason))
        raise Unusable(refusals[0])

    def _compiled_only(self, made: Data, size: tuple[int, ...], obstacle: object) -> Baseline:
        if not self._can_compile:
            raise Unusable(f"only compiled code could check it, because of {obstacle}")
        return Baseline(made, None, size)


def _is_large(guess: Data) -> bool:
    return inputs.elements(guess) > _MAX_INTERPRETED_ELEMENTS


@lru_cache(maxsize=_REMEMBERED)
def _data_of(text: str, presentation: int) -> dict[str, Any]:
    return ir.to_data(ir.present(parsed(text), presentation))
