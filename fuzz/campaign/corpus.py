"""Reads the user's own programs. A file that cannot be used is named with the reason, and the rest go on."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from anyorder import ir
from anyorder.fuzz.judge.prober import Prober
from anyorder.fuzz.targets import Subject, Unusable
from anyorder.harness.errors import UsageError

IR_SUFFIX = ".air"


def load_corpus(prober: Prober, paths: Sequence[Path]) -> tuple[list[Subject], list[str]]:
    subjects, notes = [], []
    for file in dict.fromkeys(_files(paths, (IR_SUFFIX, *prober.target.suffixes))):
        prober.show_life()
        try:
            loaded = _load(prober, file)
        except (Unusable, ir.IRError, OSError) as reason:
            notes.append(f"skipped {file}: {str(reason).removeprefix(f'{file}: ')}")
            continue
        for subject in loaded:
            try:
                prober.oracle(subject)
                subjects.append(subject)
            except Unusable as reason:
                notes.append(f"skipped {subject.origin}: it fails before any pass runs: {reason}")
    return subjects, notes


def _files(paths: Sequence[Path], suffixes: tuple[str, ...]) -> Iterator[Path]:
    for path in paths:
        if not path.exists():
            raise UsageError(f"{path}: no such file or folder")
        found = sorted(file for file in path.rglob("*") if file.suffix in suffixes) if path.is_dir() else [path]
        if not found:
            raise UsageError(f"{path}: it holds no {' or '.join(suffixes)} file")
        yield from found


def _load(prober: Prober, file: Path) -> list[Subject]:
    origin = os.path.relpath(file)
    if file.suffix not in prober.target.suffixes:
        return [Subject(ir.to_text(ir.load(file)), origin=origin)]
    return [replace(subject, origin=subject.origin or origin) for subject in prober.target.load(file)]
