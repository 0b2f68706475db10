"""`NAME.passes.json` beside a corpus file: the passes that its program is for, their options, and its inputs."""

from __future__ import annotations

import ast
import contextlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from anyorder.fuzz.model import Subject, TargetSpec, Unusable
from anyorder.harness.paths import write_atomically

SUFFIX = ".passes.json"
_FORMAT = 1
_MAX_BYTES = 2**20


@dataclass(frozen=True)
class RecordedPass:
    """One way in which a program was handed to a pass."""

    name: str
    options: dict[str, str] = field(default_factory=dict)
    """Each as the text of a Python literal."""
    folder: str = ""
    """From which a user's own pass was imported, relative to where it was recorded."""


@dataclass(frozen=True)
class _Record:
    """All that one file holds."""

    passes: Sequence[RecordedPass] = ()
    inputs: object = None
    """Any JSON data, for a plug-in's `run` or `compare`."""


def _read(file: Path) -> _Record:
    if not file.is_file():
        return _Record()
    try:
        if file.stat().st_size > _MAX_BYTES:
            raise ValueError(f"it holds more than {_MAX_BYTES >> 20} MiB")
        data = json.loads(file.read_bytes())
        if data["format"] != _FORMAT:
            raise ValueError(f"its format is {data['format']!r}, and this release reads {_FORMAT}")
        if unknown := data.keys() - {"format", "passes", "inputs"}:
            raise ValueError(f"unknown key {min(unknown)!r}; the keys are format, passes and inputs")
        passes = [RecordedPass(**each) for each in data.get("passes", ())]
        for each in passes:
            if not all(isinstance(text, str) for text in (each.name, each.folder, *each.options.values())):
                raise ValueError("names, folders and options must be strings")
            for text in each.options.values():
                ast.literal_eval(text)
    except (ValueError, LookupError, TypeError, AttributeError, SyntaxError, RecursionError, MemoryError) as error:
        raise Unusable(
            f"{file.name} is not a valid file from `anyorder record` ({type(error).__name__}: {error})"
        ) from error
    return _Record(passes, data.get("inputs"))


def add_record(program: Path, passes: Iterable[RecordedPass]) -> None:
    """The file is sorted, so that it does not depend on the order in which tests ran."""
    file = program.with_suffix(SUFFIX)
    record = _read(file)
    entries = {json.dumps({k: v for k, v in asdict(each).items() if v}) for each in (*record.passes, *passes)}
    data = {"format": _FORMAT, "passes": [json.loads(entry) for entry in sorted(entries)]}
    if record.inputs is not None:
        data["inputs"] = record.inputs
    write_atomically(file, json.dumps(data, indent=1) + "\n")


def with_record(subject: Subject, program: Path) -> list[Subject]:
    """The subject with its own passes. It is there once more for each further set of options that one pass had."""
    record = _read(program.with_suffix(SUFFIX))
    if record.inputs is not None:
        subject = replace(subject, options={**subject.options, "inputs": json.dumps(record.inputs)})
    sets: list[dict[str, RecordedPass]] = [{}]
    for each in record.passes:
        if all(each.name in chosen for chosen in sets):
            sets.append({})
        next(chosen for chosen in sets if each.name not in chosen)[each.name] = each
    subjects = []
    for chosen in sets:
        options = {f"{each.name}.{name}": text for each in chosen.values() for name, text in each.options.items()}
        own = {key: value for key, value in {"passes": list(chosen), "options": options}.items() if value}
        subjects.append(replace(subject, options={**subject.options, **own}))
    return subjects


def with_recorded_passes(spec: TargetSpec, corpus: Sequence[Path]) -> TargetSpec:
    """The spec with the user's own passes that a corpus records, and the folders that hold them."""
    own = [each for each in _all_passes(corpus) if ":" in each.name]
    folders = sorted({os.path.abspath(each.folder) for each in own if each.folder})
    return replace(spec, recorded=tuple(sorted({each.name for each in own})), path=(*spec.path, *folders))


def _all_passes(corpus: Sequence[Path]) -> Iterator[RecordedPass]:
    for path in corpus:
        for file in path.rglob(f"*{SUFFIX}") if path.is_dir() else [path.with_suffix(SUFFIX)]:
            with contextlib.suppress(Unusable, OSError):  # It is named when its program is read.
                yield from _read(file).passes
