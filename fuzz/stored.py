"""A failure as the `target`, `program` and `expected` tables of a reproducer, and back."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from anyorder.fuzz.backend import Backend
from anyorder.fuzz.model import IR, Case, CaseVariant, Evidence, Failure, PassStep, Subject, TargetSpec
from anyorder.harness.blame.swaps import presentation_data, presentation_from
from anyorder.harness.errors import UsageError
from anyorder.harness.paths import portable, project_root
from anyorder.harness.stored.reproducer import Reproducer
from anyorder.harness.stored.tables import BadTable, read_table

_EXPECTED = "a valid program with no race that computes what this one does, and the same one in every order"


@dataclass
class _TargetTable:
    """The keys of a reproducer's `target` table."""

    name: str
    plants: tuple[str, ...] = ()
    folder: str = "."
    options: dict[str, str] = field(default_factory=dict)


@dataclass
class _ProgramTable:
    """The keys of a reproducer's `program` table."""

    text: str
    steps: tuple[dict[str, Any], ...]
    format: str = IR
    origin: str = ""
    failing_presentation: Any = 0
    passing_presentation: Any = 0
    needs_compiler: bool = False
    options: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, Any] = field(default_factory=dict)


def _with_arrays(inputs: Mapping[str, Any], convert: Any) -> dict[str, Any]:
    """TOML writers give each number of a list its own line, so an array's values are kept as one line of JSON."""
    arrays = {name: {**array, "values": convert(array["values"])} for name, array in inputs.get("arrays", {}).items()}
    return {**inputs, "arrays": arrays} if arrays else dict(inputs)


def _home_of_pass(spec: TargetSpec, case: Case) -> Path | None:
    """The folder from which a recorded pass was imported."""
    tops = [step.name.partition(":")[0].partition(".")[0] for step in case.steps if step.name in spec.recorded]
    files = (Path(folder, name) for folder in spec.path for top in tops for name in (top, f"{top}.py"))
    return next((file.parent for file in files if file.exists()), None)


def to_reproducer(spec: TargetSpec, evidence: Evidence, versions: Mapping[str, str]) -> Reproducer:
    subject, passing = evidence.case.subject, evidence.passing
    is_own = any(":" in name for name in (spec.name, *(step.name for step in evidence.case.steps)))
    home = (None if ":" in spec.name else _home_of_pass(spec, evidence.case)) or (Path.cwd() if is_own else None)
    folder = home and portable(home, project_root())
    program = {
        "format": subject.format,
        "origin": Path(subject.origin).name or None,
        "steps": [{"pass": step.name, "match": step.match} for step in evidence.case.steps],
        "failing_presentation": presentation_data(evidence.failing.presentation),
        "passing_presentation": passing and presentation_data(passing.presentation),
        "needs_compiler": evidence.audited or None,
        "text": subject.text,
        "options": subject.options or None,
        "inputs": _with_arrays(subject.inputs, json.dumps),
    }
    return Reproducer(
        finding=evidence.reported,
        target={
            "kind": "fuzz",
            "name": spec.name,
            "plants": spec.plants,
            "folder": folder,
            "options": dict(spec.options) or None,
        },
        failing=evidence.failing.order,
        passing=passing.order if passing else None,
        program=program,
        expected={"output": _EXPECTED, "failure_signature": evidence.failure.signature},
        versions=versions,
    )


def from_reproducer(reproducer: Reproducer, path: Path) -> tuple[TargetSpec, Evidence]:
    try:
        return _read(reproducer, path)
    except BadTable as error:
        raise UsageError(f"{path}: malformed reproducer: {error}") from None
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise UsageError(f"{path}: malformed program table: {error!r}") from None


def _read(reproducer: Reproducer, path: Path) -> tuple[TargetSpec, Evidence]:
    target = read_table(reproducer.target, _TargetTable, "target")
    program = read_table(reproducer.program, _ProgramTable, "program")
    steps = tuple(PassStep(str(step["pass"]), step.get("match")) for step in program.steps)
    if not steps:
        raise ValueError("steps is empty")
    inputs = _with_arrays(program.inputs, json.loads)
    subject = Subject(program.text, program.format, program.options, inputs, program.origin)
    int(inputs.get("seed", 0))
    finding = reproducer.finding
    signature = str(reproducer.expected.get("failure_signature", ""))
    evidence = Evidence(
        Case(subject, steps),
        Failure(finding.kind, finding.difference, signature, finding.pass_name or steps[-1].name),
        CaseVariant(reproducer.failing, presentation_from(program.failing_presentation)),
        CaseVariant(reproducer.passing, presentation_from(program.passing_presentation))
        if reproducer.passing
        else None,
        audited=program.needs_compiler,
    )
    roots = dict.fromkeys([project_root(), project_root(path.resolve().parent)])
    passes = tuple(dict.fromkeys(step.name for step in steps))
    # A user's pass may need the arguments that were recorded with the program, even to be constructed.
    own = tuple(f"{name}." for name in passes if ":" in name)
    recorded = {key: text for key, text in subject.options.get("options", {}).items() if key.startswith(own)}
    folders = tuple(str(root / target.folder) for root in roots)
    return TargetSpec(
        target.name, passes, target.plants, path=folders, options=tuple({**recorded, **target.options}.items())
    ), evidence


def require_subject(target: Backend, recorded: Evidence) -> None:
    try:
        target.check_stored(recorded.case.subject)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise UsageError(f"malformed program: {error}") from None
